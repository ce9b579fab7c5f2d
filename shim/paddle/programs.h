/* Counts the ops of static programs as they run, for both executors. State is per thread. */
#ifndef SHIM_PADDLE_PROGRAMS_H
#define SHIM_PADDLE_PROGRAMS_H

#include "shim/paddle/program_ops.h"

/* Counts an op whose kernel is about to run. Its shapes come as that unpacks its context. */
void program_begin_op(struct program_op *entry);

/* In its place, for an op of which nothing is known. */
void program_miss_op(void);

/* A legacy op is due: it will be counted when its kernel's context is seen, or else without shapes
 * at the next call of this. `entry` may be NULL. */
void program_expect_op(struct program_op *entry);

/* The context is half built until program_take_context. */
void program_await_context(struct program_op *entry);
void program_take_context(const struct paddle_kernel_context *context);

#endif
