/* `--budget`: counts some of a job's steps, and lets the hooks rest during the others.
 *
 * The job's life is cut into periods. One is a whole step, or a window of it where there are no
 * steps, where one runs long, or from where it does something unusual, such as an evaluation.
 * A resting hook still ticks once for each op. The ticks tell what kind of period it was, and a
 * counted one of that kind stands in.
 *
 * Threads: any, without waiting. Each changes over only between its ops, or it would take an op's
 * helpers for ops. Every function keeps errno. Fork: the child starts again, counting. */
#ifndef SHIM_BUDGET_BUDGET_H
#define SHIM_BUDGET_BUDGET_H

#include <stdatomic.h>

#include "shim/attributes.h"
#include "shim/budget/step_kinds.h"
#include "shim/graphs/tape.h"
#include "shim/spread.h"

enum { HABIT_BITS = 12, HABIT_PERIODS = 8 };

/* Hooks may read `is_on`. The rest is for the inline functions. */
extern struct budget_ticks {
    atomic_bool is_on;
    atomic_bool hooks_rest;
    atomic_uint limit, period, total, by_op[MIX_BUCKETS];
    _Atomic uint16_t last_period[1 << HABIT_BITS]; /* in which each way of calling was seen */
} budget_ticks;

/* While it is set, a hook only ticks and looks out for steps. */
extern THREAD_LOCAL bool budget_thread_rests;

/* Set as an op returns to Python. A hook that cannot tell ops from their helpers clears it. */
extern THREAD_LOCAL bool budget_thread_left_op;

/* The share of the job's time that the shim may take, or 0 if there is no budget. A profiled
 * block has none. */
double budget_share(void);

/* Inside dlopen, for each framework that ticks. `resting_ns` is what a tick costs the job while the
 * hooks rest, or 0 if they then go on timing themselves. */
void budget_start(unsigned resting_ns);

/* Threads that tick at once may lose a tick. That costs less than a locked instruction would. */
static inline void budget_add_one(atomic_uint *sum) {
    atomic_store_explicit(sum, atomic_load_explicit(sum, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

/* `op` is any address that tells one op from another. */
static inline void budget_tick(const void *op) {
    if (USUALLY(!budget_ticks.is_on))
        return;
    budget_add_one(&budget_ticks.total);
    budget_add_one(&budget_ticks.by_op[spread_slot((uintptr_t)op, MIX_BITS)]);
}

void budget_end_window(void);
void budget_saw_unusual_call(void);

/* The thread is not inside an op. */
static inline void budget_between_ops(void) {
    if (USUALLY(!budget_ticks.is_on))
        return;
    if (RARELY(budget_ticks.total >= budget_ticks.limit))
        budget_end_window();
    budget_thread_rests = budget_ticks.hooks_rest;
}

/* In place of budget_between_ops, as the script starts an op. `way` is a small number that tells
 * how it is called, such as with or without autocast. */
static inline void budget_before_op(const void *op, unsigned way) {
    if (USUALLY(!budget_ticks.is_on))
        return;
    size_t habit = spread_slot((uintptr_t)op ^ (uintptr_t)way << 48, HABIT_BITS);
    uint16_t now = (uint16_t)budget_ticks.period, last = budget_ticks.last_period[habit];
    atomic_store_explicit(&budget_ticks.last_period[habit], now, memory_order_relaxed);
    if (RARELY((uint16_t)(now - last) > HABIT_PERIODS))
        budget_saw_unusual_call();
    budget_between_ops();
}

/* Whether some ops since the last step's end were not counted. */
bool budget_left_out_of_step(void);

void budget_saw_step(void);

/* As the capture of a graph begins and as it ends, with sampling on. The time between is one
 * period, which is counted and stands in for no other. Returns false if it could not cut. */
bool budget_cut_at_capture(void);

/* Adds a replay's rows to the journal, whether or not its period is counted. They are never scaled.
 */
void budget_add_replay(struct journal *journal, const struct tape *tape);

/* No hook rests while GPU kernels are traced, which need their ops, or while a compiler traces. */
enum waker { FOR_KERNELS = 1, FOR_COMPILER = 2 };
void budget_keep_awake(enum waker waker, bool is_needed);

/* At exit: adds what the periods that were left out are still owed. */
void budget_finish(void);

#endif
