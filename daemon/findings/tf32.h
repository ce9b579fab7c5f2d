/* The one finding that only GPU kernels show: fp32 work that could use TF32. Any thread. */
#ifndef DAEMON_FINDINGS_TF32_H
#define DAEMON_FINDINGS_TF32_H

#include "common/base/buffer.h"
#include "common/run/run.h"

/* Appends to `findings` a struct fault for matmuls and one for convolutions, which have separate
 * settings, if the run's GPU rows call for them. They borrow its strings. */
void tf32_find(const struct run *run, struct buffer *findings);

#endif
