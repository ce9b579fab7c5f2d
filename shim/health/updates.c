#include "shim/health/updates.h"

#include "shim/attributes.h"
#include "shim/health/record.h"

enum {
    WINDOW = 1024,
    PICKED_MAX = 128,
    DISTANCE_MAX = 1021,
    DISTANCE_DIVISOR = 4,
    IDLE_STEPS_MAX = 16
};

enum role { FIRST, OPERAND, RESULT };

PER_JOURNAL atomic_bool updates_are_watched;

/* It goes by backward passes, since not every script ends steps. */
static PER_JOURNAL struct schedule {
    _Atomic uint64_t passes, start, last_round, next_round, rounds, opening_step;
    atomic_bool is_between_passes, is_narrow, is_open, has_update;
    atomic_uint looks_lost;
} schedule;

bool updates_are_narrow(void) {
    return schedule.is_narrow;
}

/* A look that was lost may have shown that the loss is made up for. */
static void judge_end(const struct look *look) {
    rounds_end(look->traits == looks_lost() ? look->number : 0, look->step);
}

static void end_round(void) {
    if (!atomic_exchange(&schedule.is_open, false))
        return;
    const uint64_t passes = schedule.passes,
                   distance = (passes - schedule.start) / DISTANCE_DIVISOR;
    struct look *look = look_open(NULL);
    if (look) {
        look->number = (double)(passes > schedule.last_round ? passes - schedule.last_round : 1);
        look->traits = schedule.looks_lost;
        look->step -= look->step > 1;
    }
    look_submit(look, judge_end);
    schedule.last_round = passes;
    schedule.next_round = passes + 1 + (distance < DISTANCE_MAX ? distance : DISTANCE_MAX);
    schedule.rounds++;
    schedule.has_update = false;
}

/* While gradients accumulate, or an average waits for its turn, a round stays open. If no update
 * comes, what looked like one was something else. */
void updates_saw_backward(void) {
    if (schedule.has_update) {
        end_round();
    } else if (schedule.is_open && health_step() > schedule.opening_step + IDLE_STEPS_MAX) {
        schedule.is_narrow = schedule.is_open = false;
    }
    const uint64_t passes = ++schedule.passes;
    const bool is_due = passes >= schedule.next_round && schedule.is_narrow;
    if ((is_due || passes == 1) && !atomic_exchange(&schedule.is_open, true)) {
        schedule.looks_lost = looks_lost();
        schedule.opening_step = health_step();
    }
    updates_are_watched = is_due || passes == 1;
    schedule.is_between_passes = true;
}

void updates_saw_forward_product(void) {
    updates_are_watched = schedule.is_between_passes = false;
}

bool updates_await_first(void) {
    return schedule.is_between_passes && !schedule.is_narrow;
}

void updates_saw_first(void) {
    if (atomic_exchange(&schedule.is_narrow, true))
        return;
    schedule.start = schedule.last_round = schedule.next_round = schedule.passes - 1;
    schedule.opening_step = health_step();
}

void updates_finish(void) {
    if (schedule.has_update)
        end_round();
}

bool updates_pick(size_t index, size_t length) {
    return (index + schedule.rounds) % (1 + (length - 1) / PICKED_MAX) == 0;
}

struct look *updates_open(const struct row_key *key, unsigned traits, double rate) {
    if (updates_in_place(traits)) {
        updates_saw_first();
        schedule.has_update = true;
    }
    struct look *look = look_open(key);
    if (look) {
        look->seed = schedule.rounds;
        look->traits = traits;
        look->number = rate;
    }
    return look;
}

void updates_add_pair(struct look *look, const struct view *first, const struct view *operand) {
    look_add_window(look, FIRST, first, WINDOW);
    look_add_window(look, OPERAND, operand, WINDOW);
}

void updates_add_result(struct look *look, const struct view *first) {
    look_add_window(look, RESULT, first, WINDOW);
}

static void judge_op(const struct look *look) {
    const struct reading *first = look_reading(look, 0), *end = first + look_reading_count(look),
                         *result = first;
    for (; first < end && first->role == FIRST; first += 2) {
        while (result < end && (result->role != RESULT || result->key != first->key ||
                                result->whole != first->whole))
            result++;
        if (first[1].values.count == first->values.count &&
            (result < end || !updates_in_place(look->traits)))
            rounds_add(look, first, first + 1, result < end ? result : NULL);
        result += result < end;
    }
}

void updates_submit(struct look *look) {
    if (look && updates_in_place(look->traits))
        look_submit_with_place(look, judge_op, 0);
    else
        look_submit(look, judge_op);
}

static void judge_noise(const struct look *look) {
    rounds_add_noise((size_t)look->number);
}

void updates_saw_noise(size_t count) {
    struct look *look = look_open(NULL);
    if (look)
        look->number = (double)count;
    look_submit(look, judge_noise);
}
