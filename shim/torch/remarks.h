/* What the observer notes about a run, beside its counts: autocast, and work that it cannot see.
 * Any thread. Each thing is noted once, and those that an op can say take no lock after that. */
#ifndef SHIM_TORCH_REMARKS_H
#define SHIM_TORCH_REMARKS_H

#include "shim/torch/ops.h"

/* An op is about to be cast under one of these dispatch keys. */
void remark_autocast(uint64_t autocast_keys);

/* A scope or an op of this name is starting. A few names announce code that bypasses the
 * dispatcher; the rest are ignored. */
void remark_if_bypass(const char *name);

/* A library has loaded. An AOTInductor model is one, and announces itself in no other way. */
void remark_library(const char *path);

/* A third party's op has run, and no op with FLOPs ran inside it. */
void remark_custom_kernel(const struct torch_op *op);

#endif
