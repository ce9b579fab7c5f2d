/* Finds damage in an export that has no checksum, by the counts that it holds twice. An error's
 * text is a clause that follows the file's name. One thread. */
#ifndef CLIENT_FILES_EXPORT_SUMS_H
#define CLIENT_FILES_EXPORT_SUMS_H

#include "common/base/error.h"
#include "common/run/run.h"

/* Holds "ops" against "by_rank", and the totals of "gpu" against its rows. Damage changes a few
 * numbers. Where many disagree, someone has put the document together, perhaps with only some of
 * its ranks, and it is left alone. */
int run_sums_check(const struct run *run, struct error *error);

#endif
