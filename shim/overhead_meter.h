/* Estimates what the shim costs the job, by timing a few of its own calls.
 *
 * The estimate is a share of the time that the process was busy: the wall clock's, or its CPU time
 * if that is less. It reaches the journal a few times a second, and only that makes system calls.
 * Threads: any, without locks.
 * Fork: the child starts again from nothing. */
#ifndef SHIM_OVERHEAD_METER_H
#define SHIM_OVERHEAD_METER_H

#include "shim/attributes.h"

enum { METER_PERIOD = 61 }; /* a prime, so as not to lock onto a period of the job */

extern THREAD_LOCAL unsigned meter_countdown;

/* Inside dlopen, before a framework attaches. Repeats do nothing. */
void meter_prepare(void);
void meter_restart(void);

uint64_t meter_now(void);

/* Begins a span for one call in METER_PERIOD, and returns 0 for the others. */
static inline uint64_t meter_sample(void) {
    if (USUALLY(meter_countdown--))
        return 0;
    meter_countdown = METER_PERIOD - 1;
    return meter_now();
}

/* Ends a span, which stands for `weight` times its own length. */
void meter_add_span(uint64_t started, double weight);

/* `whole` is the call's cost as a multiple of the part that could be timed. */
static inline void meter_end_sample(uint64_t started, double whole) {
    if (RARELY(started))
        meter_add_span(started, whole * METER_PERIOD);
}

/* For a cost that is known, and cannot be timed. */
void meter_add_ns(uint64_t cost_ns);

struct meter_reading {
    double cost_ns, wall_ns, cpu_ns;
};

/* Totals so far. Makes a system call. */
struct meter_reading meter_read(void);

double meter_busy_ns(struct meter_reading from, struct meter_reading to);

/* Start-up, with its imports and its first samples, says little of a long run. So the estimate
 * leaves out what came before this call. */
void meter_leave_out_start(void);

/* At exit. A job that ended soon after its start gets an estimate for all of its life. */
void meter_finish(void);

#endif
