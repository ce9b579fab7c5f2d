/* Notices kernels that bypass the dispatcher, as Triton's and Transformer Engine's do, and notes a
 * blind spot for them. There are two signs: a launch that no op made (driver_launches.h), and a
 * tensor that an autograd.Function allocated and that no op filled (blank_tensors.h).
 *
 * It looks only while ops are sampled, and never into a compiled graph. Any thread. It keeps errno.
 */
#ifndef SHIM_TORCH_OWN_KERNELS_H
#define SHIM_TORCH_OWN_KERNELS_H

#include "shim/attributes.h"
#include "shim/torch/measure.h"

/* The record of the innermost scope that is being followed on this thread, or NULL. */
extern THREAD_LOCAL const void *own_kernels_scope;

/* Set it if the scope around an autograd node passes unseen. Sampling may come on inside that node,
 * and nothing is then looked at before the next one. */
extern THREAD_LOCAL bool own_kernels_missed_node;

/* For every named scope, sampled or not. Only Functions and compiled code are followed. */
void own_kernels_enter(const struct torch_record *record, const char *name, bool is_unread_graph);

/* Call it when the record that ends is own_kernels_scope. */
void own_kernels_leave(void);

/* A sampled op starts, and has run. `is_inside_op`: another op called it. `record` may be NULL. */
void own_kernels_before_op(const struct torch_op *op, const struct input_summary *summary);
void own_kernels_after_op(const struct torch_op *op, const struct torch_record *record,
                          bool is_inside_op);

/* An op ran on fake tensors, so the process compiles. */
void own_kernels_saw_compiler(void);

/* This thread launches a kernel, outside any op. `kernel` is empty if its name is not known. */
void own_kernels_saw_launch(const char *kernel);

#endif
