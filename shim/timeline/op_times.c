#include "shim/timeline/op_times.h"

#include <string.h>

#include "common/base/clock.h"
#include "shim/attributes.h"
#include "shim/overhead_meter.h"
#include "shim/recorder.h"
#include "shim/schedule.h"

enum {
    LEVEL = 5, /* of shim/schedule.h, so a budget counts the steps that are timed */
    WARM_UP_PERIODS = 4,
    PERIODS_AFTER_NEW_ROW = WARM_UP_PERIODS + 12,
    MANY_OPS = 1024,
    PERIOD_OPS_MAX = 32 * MANY_OPS,
    TIMING_NS = 80, /* what it costs to time a call; from the benchmark */
};

PER_JOURNAL atomic_bool op_times_flag;
THREAD_LOCAL int op_times_countdown;
static THREAD_LOCAL uint64_t timed_ns;

static PER_JOURNAL struct op_times {
    atomic_bool has_begun;
    atomic_uint ops_in_period, periods_due, periods;
    atomic_uint row_counts[WARM_UP_PERIODS]; /* as the latest periods ended, in a ring */
    _Atomic uint64_t steps, windows;
} times;

static PER_JOURNAL atomic_bool is_stand_in[JOURNAL_ROWS];

struct op_timing op_times_start(void) {
    return (struct op_timing){steady_ns(), timed_ns};
}

uint64_t op_times_stop(struct op_timing *timing) {
    const uint64_t whole = steady_ns() - timing->started_ns,
                   inside = timed_ns - timing->timed_before_ns;
    timed_ns = timing->timed_before_ns + whole;
    timing->started_ns = 0;
    if (meter_sample())
        meter_add_ns((uint64_t)TIMING_NS * METER_PERIOD);
    return whole > inside ? whole - inside : 0;
}

void op_times_add(int row, uint64_t calls, uint64_t time_ns) {
    struct journal *journal = row >= 0 ? recorder_journal() : NULL;
    if (!journal || (uint32_t)row >= journal->header->row_time_count)
        return;
    struct journal_row_time *timed = &journal->row_times[row];
    if (RARELY(is_stand_in[row]) && atomic_exchange(&is_stand_in[row], false)) {
        journal_set(journal, &timed->calls, 0);
        journal_set(journal, &timed->time_ns, 0);
    }
    journal_add(journal, &timed->time_ns, time_ns);
    journal_add(journal, &timed->calls, calls);
}

/* A row's times start afresh after its first period, which sets libraries up, and again after the
 * next few, in which the heap still grows and an op waits for its result's pages. */
static void end_warm_ups(void) {
    const struct journal *journal = recorder_journal();
    const unsigned row_count = journal ? journal->header->row_count : 0, period = times.periods++;
    atomic_uint *counts = times.row_counts;
    for (unsigned row = counts[(period - 1) % WARM_UP_PERIODS]; row < row_count; row++)
        is_stand_in[row] = true;
    for (unsigned row = atomic_exchange(&counts[period % WARM_UP_PERIODS], row_count);
         row < counts[(period + 1) % WARM_UP_PERIODS]; row++)
        is_stand_in[row] = true;
}

/* A forked child is most often a data worker, whose time is not the step's. */
static void end_period(uint64_t slot, bool is_step) {
    end_warm_ups();
    atomic_store_explicit(&times.ops_in_period, 0, memory_order_relaxed);
    if (!times.has_begun && (is_step || !recorder_is_forked())) {
        times.has_begun = true;
        times.periods_due = PERIODS_AFTER_NEW_ROW;
    }
    const unsigned due = times.periods_due;
    if (due)
        times.periods_due = due - 1;
    atomic_store_explicit(&op_times_flag, times.has_begun && (due || schedule_picks(slot, LEVEL)),
                          memory_order_relaxed);
}

void op_times_saw_many_ops(void) {
    op_times_countdown = MANY_OPS;
    if (atomic_fetch_add(&times.ops_in_period, MANY_OPS) + MANY_OPS >= PERIOD_OPS_MAX)
        end_period(++times.windows, false);
}

void op_times_saw_step(void) {
    end_period(++times.steps, true);
}

void op_times_saw_new_row(const struct row_key *key) {
    if (!times.has_begun && !op_class_has_flops(key->op_class))
        return;
    times.has_begun = op_times_flag = true;
    times.periods_due = PERIODS_AFTER_NEW_ROW;
}
