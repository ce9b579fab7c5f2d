/* Explains ops while Dynamo traces them. It runs each of the user's calls once on fake tensors,
 * under the real autocast, and does so whether or not its caches are warm. So the rules of an eager
 * run give each op its module, line and reason. Nothing is counted here.
 *
 * Threads: the one that traces, with the GIL. */
#ifndef SHIM_COMPILED_TRACING_H
#define SHIM_COMPILED_TRACING_H

#include "shim/sites/frames.h"
#include "shim/sites/lasting_texts.h"

/* One call begins. `stack` must last until it ends. */
void tracing_begin(const struct traced_stack *stack, const char *device, bool is_update);

/* The number, within this call, of the op that is running, if it has this name and has not been
 * asked for before; or else -1. `reads_parameter`: its first input is one. */
int tracing_take_op(const char *name, bool reads_parameter);

/* FlexAttention does not go through the dispatcher. This explains it from the TensorImpl of its
 * query, and returns its number or -1. */
int tracing_add_flex(const void *query);

/* The call ends. Writes the places of its first `count` ops; NULL for one that has none. */
void tracing_end(const struct traced_place **places, size_t count);

#endif
