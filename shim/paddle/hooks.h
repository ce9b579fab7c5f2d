/* The functions of Paddle's that the shim stands in front of. attach.c says in which libraries.
 * Each hook calls the original, holds no lock across it, and lets its exceptions through. */
#ifndef SHIM_PADDLE_HOOKS_H
#define SHIM_PADDLE_HOOKS_H

#include "shim/elf_imports.h"
#include "shim/paddle/abi.h"

extern struct redirect paddle_eager_redirects[], paddle_tracer_redirects[];
extern struct redirect paddle_pir_redirects[], paddle_counter_redirects[];
extern struct redirect paddle_legacy_redirects[], paddle_legacy_bypasses[];
extern struct redirect paddle_amp_redirects[], paddle_older_amp_redirects[];
extern struct redirect paddle_decorator_redirects[], paddle_einsum_redirects[];
extern struct redirect paddle_node_redirects[], paddle_note_redirects[];
extern struct redirect paddle_boundary_redirects[];
extern struct redirect paddle_kernel_redirects[], paddle_error_redirects[];

/* What all of an op's hooks cost, as a multiple of the parts that they time. From the benchmark.
 * An eager op's part includes Paddle's search for its kernel, which waits for memory much as the
 * untimed hooks do. No fixed time would do: an op costs three times as much on some processors. */
static const struct {
    double eager, pir, legacy;
} paddle_op_cost = {0.85, 1.1, 3.3};

/* Paddle's ops read this in place of their flag, and call the counter unless it is 0. The script
 * reads and writes the real flag, and sees nothing of ours. */
extern _Atomic int32_t paddle_threads_needing_counter;

/* Among the eager redirects. */
struct paddle_selection paddle_on_select(const void *factory, const struct paddle_string *name,
                                         const struct paddle_kernel_key *key, bool strided);

/* For script_start. */
void paddle_on_return(void);

/* The kernel of the op that the legacy tracer is running unpacks its context. */
void paddle_tracer_take_context(const struct paddle_kernel_context *context);

#endif
