/* Times Paddle's ops on a CPU. State is per thread.
 *
 * No hook follows an eager kernel, so an op lasts until its thread is next seen between ops. That
 * may be much later for a call that keeps the GIL, so that has no time. */
#ifndef SHIM_PADDLE_TIMING_H
#define SHIM_PADDLE_TIMING_H

#include "shim/paddle/ops.h"
#include "shim/paddle/thread.h"

/* Sets paddle_thread.is_timed if the call can be timed. */
void paddle_timing_start(const struct paddle_op *op, int row, uint8_t backend, enum call_mode mode);

/* Only while that is set. */
void paddle_timing_stop(void);

#endif
