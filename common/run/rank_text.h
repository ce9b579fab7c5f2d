/* The ranks of a run that stand out, in words, for the summary and the page. Any thread. */
#ifndef COMMON_RUN_RANK_TEXT_H
#define COMMON_RUN_RANK_TEXT_H

#include "common/base/buffer.h"
#include "common/run/run.h"

/* Appends remarks that each end with a NUL: one for the missing ranks, and one for each group that
 * differs from the rest in the same way. They are few, however many ranks there are. */
void rank_write_remarks(struct buffer *out, const struct run *run);

#endif
