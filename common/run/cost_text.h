/* What a run and its findings cost in time and memory, in words. Each function appends to a line,
 * or appends nothing if that is not known. None says what a remedy would save. Any thread. */
#ifndef COMMON_RUN_COST_TEXT_H
#define COMMON_RUN_COST_TEXT_H

#include "common/base/buffer.h"
#include "common/run/run.h"

/* "12.3% of op time, 4.1 MB of extra memory at once, first in step 381" */
void cost_write_finding(struct buffer *out, const struct finding *finding);

/* If the run has findings about speed, and its own times show that low precision does not pay. */
void cost_write_doubt(struct buffer *out, const struct run *run);

/* "weights fp32 4.1 MB; gradients fp32 4.1 MB; optimizer state fp32 8.2 MB" */
void cost_write_memory(struct buffer *out, const struct run *run);

#endif
