/* Counts PyTorch's ops, each once, as it reaches its kernel. State is per thread.
 *
 * A call is known by any address that is its own while it runs. */
#ifndef SHIM_TORCH_OBSERVER_H
#define SHIM_TORCH_OBSERVER_H

#include "shim/attributes.h"
#include "shim/torch/sampler.h"

/* While it is set, calls are some op's helpers, and must not be begun. */
extern THREAD_LOCAL bool observer_in_kernel;

/* Which of a thread's ops are looked at. ampprof_shim.py repeats VIEW_NOTHING's number. */
enum observer_view {
    VIEW_ALL,
    VIEW_NOTHING,    /* in a compiler, or in a graph that is counted as a whole */
    VIEW_OPAQUE_OPS, /* in such a graph: only torch_op_is_opaque, and what those call */
    VIEW_TRACING,    /* those on fake tensors, which go to observer_on_traced_op uncounted */
};

/* `view` is one of those, or an earlier result, which it puts back. */
int observer_set_view(int view);

/* A compiled graph is about to run ops of these classes, a bit for each. False if it is the helper
 * of an op that counts by itself, or of a compiler. */
bool observer_admits_graph(unsigned classes);

/* While it is set, the matmul, conv and attention calls that VIEW_OPAQUE_OPS hides add their time.
 */
extern THREAD_LOCAL struct product_times {
    uint64_t ns[CLASS_COUNT][DTYPE_COUNT];
} *observer_product_times;

/* Fake tensors are on the meta device. This is the one that they stand for. */
extern THREAD_LOCAL int observer_traced_device;

/* It begins the op's sample. */
extern void (*observer_on_traced_op)(struct sample *sample, const struct torch_op *op,
                                     struct input_summary *summary, uint64_t keys,
                                     const struct enclosing_calls *enclosing);

/* The inputs are read before this returns. */
void observer_begin(const void *call, const struct torch_op *op, struct torch_values inputs);

/* The same for an op or a named scope that PyTorch has recorded. The record is the call. */
void observer_begin_record(const struct torch_record *record);

/* Also for a call that was never begun. `record` gives its outputs, and may be NULL. */
void observer_end(const void *call, const struct torch_record *record);

/* Whether an op that is counted as itself, or may be, is running on this thread. */
bool observer_is_in_op(void);

/* Whether this thread has autocast on, for any device. */
bool observer_sees_autocast(void);

#endif
