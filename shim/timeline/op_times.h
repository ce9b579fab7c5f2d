/* Times ops that run on a CPU, in a few of a job's steps. A GPU's ops get their kernels' time,
 * since their calls only launch the work.
 *
 * Timing begins with the first matmul, conv or attention op, so building the model is left out. It
 * is on for some steps after any op makes a new row, and else for one step in 32. Where steps are
 * very long, or there are none, so many ops stand in for one. A row's first four steps hold
 * warm-up, so later ones replace them. Threads: any, without locks. Fork: the child starts again.
 */
#ifndef SHIM_TIMELINE_OP_TIMES_H
#define SHIM_TIMELINE_OP_TIMES_H

#include <stdatomic.h>

#include "common/model/row.h"
#include "shim/attributes.h"

/* For op_times_are_wanted. */
extern atomic_bool op_times_flag;
extern THREAD_LOCAL int op_times_countdown;
void op_times_saw_many_ops(void);

/* Ask once for each op. */
static inline bool op_times_are_wanted(void) {
    if (RARELY(--op_times_countdown < 0))
        op_times_saw_many_ops();
    return atomic_load_explicit(&op_times_flag, memory_order_relaxed);
}

/* Calls may nest on one thread. */
struct op_timing {
    uint64_t started_ns; /* 0 if the call is not timed */
    uint64_t timed_before_ns;
};

struct op_timing op_times_start(void);

/* Returns the call's own time, without that of the calls that were timed inside it. */
uint64_t op_times_stop(struct op_timing *timing);

/* `row` may be negative, for none. */
void op_times_add(int row, uint64_t calls, uint64_t time_ns);

void op_times_saw_new_row(const struct row_key *key);
void op_times_saw_step(void);

#endif
