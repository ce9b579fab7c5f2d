/* Counts PyTorch's ops, each once, as it reaches its kernel. State is per thread.
 *
 * A call is known by any address that is its own while it runs. */
#ifndef SHIM_TORCH_OBSERVER_H
#define SHIM_TORCH_OBSERVER_H

#include "shim/shim.h"
#include "shim/torch/measure.h"

/* While it is set, calls are some op's helpers, and must not be begun. */
extern THREAD_LOCAL bool observer_in_kernel;

/* The inputs are read before this returns. */
void observer_begin(const void *call, const struct torch_op *op, struct torch_values inputs);

/* The same for an op or a named scope that PyTorch has recorded. The record is the call. */
void observer_begin_record(const struct torch_record *record);

/* Also for a call that was never begun. `record` gives its outputs, and may be NULL. */
void observer_end(const void *call, const struct torch_record *record);

/* Whether this thread has autocast on, for any device. */
bool observer_sees_autocast(void);

#endif
