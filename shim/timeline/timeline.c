#include "shim/timeline/timeline.h"

#include "common/base/clock.h"
#include "shim/attributes.h"
#include "shim/recorder.h"
#include "shim/timeline/change_watch.h"
#include "shim/timeline/step_work.h"

enum {
    LATEST_MARKS = 4, /* that stay, since news of their steps may still come */
    FIRST_LEAST_STEPS = 3,
    /* A job that keeps changing must then do so for twice as long, so the room never runs out. */
    CHANGES_PER_DOUBLING = 2,
    FREE_CHANGES = 8,
};

_Static_assert(MARKS_ON_GRID + 1 + LATEST_MARKS + 2 * PRECISION_CHANGES_MAX < MARK_SLOTS,
               "a slot must be free");

static PER_JOURNAL atomic_flag is_busy = ATOMIC_FLAG_INIT;

static PER_JOURNAL struct timeline {
    _Atomic uint64_t began_ns;
    atomic_bool has_product, suspects_change;
    _Atomic uint64_t mark_count;
    uint32_t latest_slots[LATEST_MARKS], search_slot, change_count;
    double low_flops, other_flops;
    double calls_without_gradients[DTYPE_COUNT]; /* in the step before */
    struct change_watch watches[WORK_KIND_COUNT];
    uint64_t change_steps[PRECISION_CHANGES_MAX];
} timeline;

void timeline_saw_new_row(const struct row_key *key) {
    if (!timeline.began_ns || (op_class_has_flops(key->op_class) && !timeline.mark_count &&
                               is_first_time(&timeline.has_product)))
        timeline.began_ns = steady_ns();
}

static bool borders_change(uint64_t step) {
    for (size_t i = 0; i < WORK_KIND_COUNT; i++)
        if (timeline.watches[i].pending.step - step <= 1)
            return true;
    for (size_t i = 0; i < timeline.change_count; i++)
        if (timeline.change_steps[i] - step <= 1)
            return true;
    return false;
}

static bool is_spare(const struct journal *journal, uint32_t slot, uint64_t now) {
    const uint64_t step = journal->marks[slot].numbers[MARK_STEP];
    return (step & (mark_stride(now) - 1)) && step != 1 && step + LATEST_MARKS <= now &&
           !borders_change(step);
}

/* MARK_SLOTS if there is none. */
static uint32_t find_slot(const struct journal *journal, uint64_t now) {
    const uint32_t used = journal->header->mark_count,
                   oldest_latest = timeline.latest_slots[timeline.mark_count % LATEST_MARKS];
    if (used && is_spare(journal, oldest_latest, now))
        return oldest_latest;
    for (uint32_t tries = 0; used > MARKS_ON_GRID && tries < used; tries++) {
        timeline.search_slot = (timeline.search_slot + 1) % used;
        if (is_spare(journal, timeline.search_slot, now))
            return timeline.search_slot;
    }
    return used;
}

/* Work without gradients counts only as far as the step before had it too. A teacher or a frozen
 * backbone then does, and an evaluation does not. Returns the dtype with the most FLOPs. */
static enum dtype add_training_flops(const struct step_work *work) {
    enum dtype main = DTYPE_OTHER;
    double most = 0;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        const double calls = work->calls[WORK_WITHOUT_GRADIENTS][dtype],
                     before = timeline.calls_without_gradients[dtype];
        const double flops =
            work->flops[WORK_BACKWARD][dtype] + work->flops[WORK_WITH_GRADIENTS][dtype] +
            work->flops[WORK_WITHOUT_GRADIENTS][dtype] * (calls > before ? before / calls : 1);
        timeline.calls_without_gradients[dtype] = calls;
        *(dtype_is_low_precision(dtype) ? &timeline.low_flops : &timeline.other_flops) += flops;
        main = flops > most ? (enum dtype)dtype : main;
        most = flops > most ? flops : most;
    }
    return main;
}

/* Each kind of work shows the same change, though one that an evaluation blurs does so late. */
static void keep_change(struct journal *journal, struct precision_move move) {
    for (size_t i = 0; i < timeline.change_count; i++)
        if (timeline.change_steps[i] + 1 - move.step <= 2)
            return;
    for (uint32_t slot = 0; slot < journal->header->mark_count; slot++) {
        _Atomic uint64_t *numbers = journal->marks[slot].numbers;
        if (numbers[MARK_STEP] != move.step || timeline.change_count == PRECISION_CHANGES_MAX)
            continue;
        union mark_dtypes dtypes = {numbers[MARK_DTYPES]};
        dtypes.from = move.from;
        dtypes.to = move.to;
        journal_set(journal, &numbers[MARK_DTYPES], dtypes.number);
        timeline.change_steps[timeline.change_count++] = move.step;
    }
}

static void watch_for_change(struct journal *journal, const struct step_work *work, uint64_t step,
                             unsigned passes, bool is_whole) {
    const unsigned excess =
        timeline.change_count > FREE_CHANGES ? timeline.change_count - FREE_CHANGES : 0;
    const uint64_t least = (uint64_t)FIRST_LEAST_STEPS << excess / CHANGES_PER_DOUBLING;
    for (size_t kind = 0; kind < WORK_KIND_COUNT; kind++) {
        struct dtype_calls calls;
        for (size_t dtype = 0; dtype < DTYPE_COUNT; dtype++)
            calls.of[dtype] = (float)work->calls[kind][dtype] / (float)(passes ? passes : 1);
        if (!is_whole) {
            change_watch_part_of_step(&timeline.watches[kind], step, &calls);
            continue;
        }
        const struct precision_move move =
            change_watch_step(&timeline.watches[kind], step, &calls, least);
        if (move.step)
            keep_change(journal, move);
    }
    bool is_pending = false;
    for (size_t kind = 0; kind < WORK_KIND_COUNT; kind++)
        is_pending |= timeline.watches[kind].pending.step != 0;
    timeline.suspects_change = is_pending;
}

static void add_mark(struct journal *journal, unsigned passes, bool is_whole) {
    const struct journal_header *header = journal->header;
    const uint64_t step = header->steps;
    struct step_work work;
    const bool has_work = step_work_take(journal, &work);
    const union mark_dtypes dtypes = {has_work && is_whole ? add_training_flops(&work)
                                                           : DTYPE_OTHER};
    const struct step_mark mark = {{
        [MARK_STEP] = step,
        [MARK_TIME_MS] = header->updated_ms,
        [MARK_ELAPSED_US] = timeline.began_ns ? (steady_ns() - timeline.began_ns) / 1000 : 0,
        [MARK_LOW_FLOPS] = mark_number_of_flops(timeline.low_flops),
        [MARK_OTHER_FLOPS] = mark_number_of_flops(timeline.other_flops),
        [MARK_SKIPPED_STEPS] = header->health[HEALTH_SKIPPED_STEPS],
        [MARK_LOSS_SCALE] = header->health[HEALTH_LOSS_SCALE],
        [MARK_DTYPES] = dtypes.number,
    }};
    const uint32_t slot = find_slot(journal, step);
    if (slot < MARK_SLOTS) {
        journal_write_mark(journal, slot, &mark);
        timeline.latest_slots[timeline.mark_count++ % LATEST_MARKS] = slot;
    }
    if (has_work)
        watch_for_change(journal, &work, step, passes, is_whole);
}

static struct journal *take_turn(void) {
    struct journal *journal = recorder_journal();
    return journal && !atomic_flag_test_and_set(&is_busy) ? journal : NULL;
}

void timeline_saw_step(unsigned passes, bool is_whole) {
    struct journal *journal = take_turn();
    if (!journal)
        return;
    add_mark(journal, passes, is_whole);
    atomic_flag_clear(&is_busy);
}

bool timeline_suspects_change(void) {
    return timeline.suspects_change;
}

void timeline_skip_work(void) {
    const struct journal *journal = take_turn();
    if (!journal)
        return;
    step_work_take(journal, &(struct step_work){0});
    atomic_flag_clear(&is_busy);
}

void timeline_saw_scaler(uint64_t step) {
    struct journal *journal = take_turn();
    if (!journal)
        return;
    const _Atomic uint64_t *health = journal->header->health;
    for (size_t i = 0; i < LATEST_MARKS && i < timeline.mark_count; i++) {
        _Atomic uint64_t *numbers = journal->marks[timeline.latest_slots[i]].numbers;
        if (numbers[MARK_STEP] < step)
            continue;
        journal_set(journal, &numbers[MARK_SKIPPED_STEPS], health[HEALTH_SKIPPED_STEPS]);
        journal_set(journal, &numbers[MARK_LOSS_SCALE], health[HEALTH_LOSS_SCALE]);
    }
    atomic_flag_clear(&is_busy);
}
