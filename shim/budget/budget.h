/* `--budget`: counts some of a job's steps, and lets the hooks rest during the others.
 *
 * The job's life is cut into periods. One is a whole step, or a window of it where there are no
 * steps or one runs long, as it does with an evaluation in it. A resting hook still ticks once for
 * each op. The ticks tell what kind of period it was, and a counted one of that kind stands in.
 *
 * Threads: any, without waiting. Each changes over only between its ops, or it would take an op's
 * helpers for ops. Every function keeps errno. Fork: the child starts again, counting. */
#ifndef SHIM_BUDGET_BUDGET_H
#define SHIM_BUDGET_BUDGET_H

#include <stdatomic.h>

#include "shim/budget/kinds.h"
#include "shim/shim.h"

/* Hooks may read `is_on`. The rest is for the inline functions. */
extern struct budget_ticks {
    atomic_bool is_on;
    atomic_bool hooks_rest;
    atomic_uint limit, total, by_op[MIX_BUCKETS];
} budget_ticks;

/* While it is set, a hook only ticks and looks out for steps. */
extern THREAD_LOCAL bool budget_thread_rests;

/* Set as an op returns to Python. A hook that cannot tell ops from their helpers clears it. */
extern THREAD_LOCAL bool budget_thread_left_op;

/* The share of the job's time that the shim may take, or 0 if there is no budget. */
double budget_share(void);

/* Inside dlopen, for each framework that ticks. `switch_hooks`, which may be NULL, turns the
 * framework's hooks off and on again for all threads. They are on whenever the job forks. */
void budget_start(void (*switch_hooks)(bool on));

/* Threads that tick at once may lose a tick. That costs less than a locked instruction would. */
static inline void budget_count_tick(atomic_uint *ticks) {
    atomic_store_explicit(ticks, atomic_load_explicit(ticks, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

/* `op` is any address that tells one op from another. */
static inline void budget_tick(const void *op) {
    if (!budget_ticks.is_on)
        return;
    budget_count_tick(&budget_ticks.total);
    budget_count_tick(&budget_ticks.by_op[(uintptr_t)op * 0x9E3779B97F4A7C15u >> (64 - MIX_BITS)]);
}

void budget_end_window(void);

/* The thread is not inside an op. */
static inline void budget_between_ops(void) {
    if (!budget_ticks.is_on)
        return;
    if (budget_ticks.total >= budget_ticks.limit)
        budget_end_window();
    budget_thread_rests = budget_ticks.hooks_rest;
}

void budget_saw_step(void);

/* While GPU kernels are traced they need their ops, so no hook rests. */
void budget_keep_awake(bool is_needed);

/* At exit: adds what the periods that were left out are still owed. */
void budget_finish(void);

#endif
