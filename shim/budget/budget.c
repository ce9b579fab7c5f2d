#include "shim/budget/budget.h"

#include <pthread.h>
#include <sched.h>

#include "common/env/job_env.h"
#include "common/model/notes.h"
#include "shim/attributes.h"
#include "shim/graphs/captures.h"
#include "shim/overhead_meter.h"
#include "shim/recorder.h"
#include "shim/schedule.h"
#include "shim/sites/sampling_schedule.h"
#include "shim/timeline/timeline.h"

enum {
    WINDOW_MS = 100,
    WINDOW_MIN_TICKS = 2048,
    WINDOW_MAX_TICKS = 1 << 20,
    STEPS_REMEMBERED = 8,
    TICKS_TO_JUDGE = 1000, /* the meter times only a few of them */
    TICKS_REMEMBERED = 20000,
    SPARE_PERIODS_MAX = 64,
    WAIT_TRIES = 10000,
};

struct budget_ticks budget_ticks;
THREAD_LOCAL bool budget_thread_rests, budget_thread_left_op;

static double allowed_share;
static atomic_uint wakers, tick_ns;
static atomic_bool step_has_gaps;

/* Whoever sets this may use all below. Another thread does not wait: its period goes on. */
static atomic_flag is_busy = ATOMIC_FLAG_INIT;

static struct progress {
    uint64_t periods, steps, windows;
    uint64_t step_ticks[STEPS_REMEMBERED], ticks_in_step, unsettled_ticks;
    unsigned window_ticks, level;
    double spare_periods;     /* that may be counted outside the schedule */
    unsigned unusual_windows; /* that are still to be counted, unless the step ends first */
    bool is_left_out, has_rested, had_sampling;
    struct meter_reading period_start;
    double cost_ns, busy_ns, ticks; /* of counted periods, the older ones fading */
} progress;

static void start_afresh(void) {
    progress = (struct progress){
        .window_ticks = WINDOW_MIN_TICKS, .spare_periods = SPARE_PERIODS_MAX, .had_sampling = true};
    budget_ticks.limit = WINDOW_MIN_TICKS;
    budget_ticks.hooks_rest = budget_thread_rests = false;
    wakers = 0;
    step_has_gaps = false;
    budget_ticks.total = budget_ticks.period = 0;
    for (size_t i = 0; i < MIX_BUCKETS; i++)
        budget_ticks.by_op[i] = 0;
    kinds_forget();
    atomic_flag_clear(&is_busy);
}

/* It gives up in the end, since a signal handler may have interrupted the holder. */
static bool wait_for_turn(void) {
    for (int i = 0; i < WAIT_TRIES; i++) {
        if (!atomic_flag_test_and_set(&is_busy))
            return true;
        sched_yield();
    }
    return false;
}

double budget_share(void) {
    const char *text = job_env_get(ENV_BUDGET);
    double share = 0;
    return SHIM_IS_PRELOADED && text && job_env_parse_budget(text, &share) == 0 ? share : 0;
}

void budget_start(unsigned resting_ns) {
    if (resting_ns)
        tick_ns = resting_ns;
    if (budget_ticks.is_on)
        return;
    allowed_share = budget_share();
    if (allowed_share > 0 && kinds_create() == 0 && pthread_atfork(NULL, NULL, start_afresh) == 0) {
        start_afresh();
        budget_ticks.is_on = true;
    }
}

static void take_ticks(struct period *period) {
    for (size_t i = 0; i < MIX_BUCKETS; i++) {
        period->by_op[i] = atomic_load_explicit(&budget_ticks.by_op[i], memory_order_relaxed);
        atomic_store_explicit(&budget_ticks.by_op[i], 0, memory_order_relaxed);
        period->ticks += period->by_op[i];
    }
    atomic_store_explicit(&budget_ticks.total, 0, memory_order_relaxed);
}

/* The schedule gets a quarter of what resting leaves of the budget. Spare periods may take as much
 * again, and the rest is for samples and for the meter's error. */
static void learn_cost(const struct period *period) {
    const double fading = TICKS_REMEMBERED / (TICKS_REMEMBERED + (double)period->ticks);
    struct meter_reading now = meter_read();
    progress.cost_ns = progress.cost_ns * fading + now.cost_ns - progress.period_start.cost_ns;
    progress.busy_ns = progress.busy_ns * fading + meter_busy_ns(progress.period_start, now);
    progress.ticks = progress.ticks * fading + (double)period->ticks;
    if (progress.busy_ns <= 0 || progress.ticks < TICKS_TO_JUDGE)
        return;
    double share = progress.cost_ns / progress.busy_ns;
    double left = allowed_share - progress.ticks * tick_ns / progress.busy_ns;
    progress.level = share <= allowed_share / 2 ? 0 : schedule_level(share, left / 4);
    double window = progress.ticks / progress.busy_ns * WINDOW_MS * 1e6;
    progress.window_ticks = window < WINDOW_MIN_TICKS   ? WINDOW_MIN_TICKS
                            : window > WINDOW_MAX_TICKS ? WINDOW_MAX_TICKS
                                                        : (unsigned)window;
}

/* A quarter more than the longest recent step but one, which may have held an evaluation. */
static unsigned find_tick_limit(void) {
    uint64_t longest = 0, second = 0;
    for (size_t i = 0; i < STEPS_REMEMBERED; i++) {
        uint64_t ticks = progress.step_ticks[i];
        second = ticks > longest ? longest : ticks > second ? ticks : second;
        longest = ticks > longest ? ticks : longest;
    }
    uint64_t limit = second + second / 4;
    return !second ? progress.window_ticks : limit < INT32_MAX ? (unsigned)limit : INT32_MAX;
}

static bool counts_next(bool after_step) {
    const unsigned level = progress.level;
    if (progress.spare_periods < SPARE_PERIODS_MAX)
        progress.spare_periods += 1.0 / (1u << level);
    if (sampling_is_on() || schedule_picks(after_step ? progress.steps : progress.windows, level))
        return true;
    const bool is_wanted =
        progress.unusual_windows || kinds_expect_unsampled() || timeline_suspects_change();
    if (progress.spare_periods < 1 || !is_wanted)
        return false;
    progress.spare_periods--;
    return true;
}

static void close_period(struct journal *journal, const struct period *period) {
    progress.periods++;
    if (progress.is_left_out) {
        meter_add_ns(period->ticks * tick_ns);
        kinds_add_left_out(period);
        progress.unsettled_ticks += period->ticks;
    } else {
        kinds_add_counted(period, journal, progress.window_ticks);
        if (!progress.had_sampling)
            learn_cost(period);
    }
    /* Often enough that a job which is killed loses little. */
    if (progress.unsettled_ticks >= progress.window_ticks) {
        kinds_settle(journal, false);
        timeline_skip_work();
        progress.unsettled_ticks = 0;
    }
}

static void open_period(struct journal *journal, bool is_counted) {
    if (is_counted) {
        kinds_begin_counting(journal);
        progress.period_start = meter_read();
        progress.had_sampling = sampling_is_on();
    } else if (!progress.has_rested) {
        progress.has_rested = true;
        sampling_stop_following();
        recorder_note(NOTE_SAMPLED, "1");
    }
    progress.is_left_out = !is_counted;
    step_has_gaps = !is_counted || (step_has_gaps && progress.ticks_in_step);
    recorder_pause(!is_counted);
    budget_ticks.hooks_rest = !is_counted && !wakers;
}

enum cut { AT_STEP, AT_LIMIT, AT_UNUSUAL_CALL, AT_CAPTURE };

static void next_period(enum cut cut) {
    KEEP_ERRNO;
    bool after_step = cut == AT_STEP;
    struct journal *journal = recorder_journal();
    bool is_cut_short = cut == AT_UNUSUAL_CALL || cut == AT_CAPTURE;
    struct period period = {.is_window = !after_step, .is_remnant = is_cut_short};
    take_ticks(&period);
    progress.ticks_in_step += period.ticks;
    if (after_step) {
        progress.step_ticks[progress.steps++ % STEPS_REMEMBERED] = progress.ticks_in_step;
        progress.ticks_in_step = 0;
    } else {
        progress.windows++;
    }
    /* By the end of these, going back to training is unusual in its turn. */
    if (cut == AT_UNUSUAL_CALL)
        progress.unusual_windows = HABIT_PERIODS + 1;
    else if (progress.unusual_windows)
        progress.unusual_windows = after_step ? 0 : progress.unusual_windows - 1;
    if (journal && period.ticks)
        close_period(journal, &period);
    if (journal && (period.ticks || is_cut_short))
        open_period(journal, counts_next(after_step));
    budget_ticks.period = (unsigned)progress.periods;
    budget_ticks.limit = find_tick_limit();
}

static void cut_period(enum cut cut) {
    if (atomic_flag_test_and_set(&is_busy))
        return;
    if (!captures_are_open() && (cut != AT_UNUSUAL_CALL || !progress.unusual_windows))
        next_period(cut);
    atomic_flag_clear(&is_busy);
}

void budget_end_window(void) {
    cut_period(AT_LIMIT);
}

void budget_saw_unusual_call(void) {
    cut_period(AT_UNUSUAL_CALL);
}

bool budget_left_out_of_step(void) {
    return step_has_gaps;
}

void budget_saw_step(void) {
    if (budget_ticks.is_on)
        cut_period(AT_STEP);
    budget_between_ops();
}

bool budget_cut_at_capture(void) {
    if (!budget_ticks.is_on)
        return true;
    if (!wait_for_turn())
        return false;
    next_period(AT_CAPTURE);
    atomic_flag_clear(&is_busy);
    budget_between_ops();
    return true;
}

void budget_add_replay(struct journal *journal, const struct tape *tape) {
    bool has_turn = budget_ticks.is_on && wait_for_turn();
    BUFFER_EACH(struct tape_entry, entry, tape->rows.items) {
        journal_row_add(&journal->rows[entry->index], entry->calls, &entry->work);
        if (has_turn)
            kinds_ignore(entry->index, entry->calls, &entry->work);
    }
    if (has_turn)
        atomic_flag_clear(&is_busy);
}

void budget_keep_awake(enum waker waker, bool is_needed) {
    if (is_needed)
        wakers |= waker;
    else
        wakers &= ~(unsigned)waker;
    if (budget_ticks.is_on && wait_for_turn()) {
        budget_ticks.hooks_rest = progress.is_left_out && !wakers;
        atomic_flag_clear(&is_busy);
    }
}

void budget_finish(void) {
    struct journal *journal = budget_ticks.is_on ? recorder_own_journal() : NULL;
    if (!journal || !wait_for_turn())
        return;
    budget_ticks.is_on = false;
    struct period period = {.is_window = true, .is_remnant = true};
    take_ticks(&period);
    if (period.ticks)
        close_period(journal, &period);
    kinds_settle(journal, true);
}
