#include "shim/sites/sampling_schedule.h"

#include "shim/graphs/captures.h"
#include "shim/overhead_meter.h"

enum {
    STEP_DISTANCE_MAX = 1009, /* a prime, so as not to lock onto a period of the job */
    /* In ops that bring no new site and no new module. */
    QUIET_OPS = 5000,
    QUIET_OPS_MAX = 30000,
    STEP_OPS_MAX = 100000,
    /* What new places may spend on samples, which other steps and ops earn back. */
    SAMPLE_PRICE = 1 << 20,
    STEP_EARNS = SAMPLE_PRICE / 64,
    CALL_EARNS = 1,
    DEBT_MAX = 16 * SAMPLE_PRICE,
    URGENT_DEBT_MAX = 64 * SAMPLE_PRICE,
};

atomic_bool sampling_flag;

static struct {
    atomic_uint epoch, quiet_ops, forks;
    atomic_int kind, debt;
    atomic_bool wants_step, awaits_matmul, began_midway, has_gaps;
    _Atomic uint64_t steps, next_step, steps_before_block;
    uint32_t newest_site;
} sampling;

unsigned sampling_epoch(void) {
    return sampling.epoch;
}

enum sample_kind sampling_kind(void) {
    return sampling.kind;
}

uint64_t sampling_steps(void) {
    return sampling.steps;
}

bool sampling_began_midway(void) {
    return sampling.began_midway;
}

bool sampling_follows(void) {
    return !sampling.awaits_matmul && !sampling.has_gaps;
}

void sampling_stop_following(void) {
    sampling.has_gaps = true;
}

static void begin(enum sample_kind kind) {
    sampling.began_midway = kind == SAMPLE_ONE_OFF;
    sampling.kind = kind;
    sampling.quiet_ops = 0;
    sampling.epoch++;
    sampling_flag = true;
}

void sampling_want_step(void) {
    sampling.wants_step = true;
}

/* The rest of this step may have begun unseen, so the next one is sampled whole. */
static void begin_at_once(void) {
    sampling.wants_step = true;
    if (!sampling_is_on())
        begin(SAMPLE_ONE_OFF);
}

void sampling_saw_new_row(const struct row_key *key) {
    if (op_class_has_flops(key->op_class))
        sampling.awaits_matmul = false;
    if (!sampling.awaits_matmul)
        begin_at_once();
}

void sampling_saw_new_place(bool is_urgent) {
    if (sampling_is_on() || sampling.debt >= (is_urgent ? URGENT_DEBT_MAX : DEBT_MAX))
        return;
    sampling.debt += SAMPLE_PRICE;
    begin_at_once();
}

void sampling_keep_on(void) {
    sampling.quiet_ops = 0;
    if (!sampling_is_on())
        begin(SAMPLE_ONE_OFF);
}

static void earn(int amount) {
    if (sampling.debt > 0)
        sampling.debt -= amount;
}

void sampling_saw_followed(unsigned calls) {
    earn((int)calls * CALL_EARNS);
}

void sampling_saw_step(void) {
    earn(STEP_EARNS);
    uint64_t steps = ++sampling.steps - sampling.steps_before_block;
    if (!atomic_exchange(&sampling.wants_step, false) && steps < sampling.next_step &&
        !captures_are_open()) {
        sampling_flag = false;
        meter_leave_out_start();
        return;
    }
    sampling.next_step =
        steps + (3 * steps < STEP_DISTANCE_MAX ? 3 * steps + 4 : STEP_DISTANCE_MAX);
    begin(SAMPLE_TYPICAL);
}

/* With no step to end it, sampling stops as the newest site comes round again. It has then seen
 * whole passes, and no part of the model more often than another. */
void sampling_saw_sample(uint32_t site, bool is_news) {
    if (is_news || captures_are_open()) {
        sampling.newest_site = is_news ? site : sampling.newest_site;
        sampling.quiet_ops = 0;
        return;
    }
    unsigned quiet = ++sampling.quiet_ops;
    bool came_round = quiet >= QUIET_OPS && site && site == sampling.newest_site;
    if (sampling.kind == SAMPLE_TYPICAL ? quiet >= STEP_OPS_MAX
                                        : came_round || quiet >= QUIET_OPS_MAX)
        sampling_flag = false;
}

void sampling_after_fork(void) {
    sampling_flag = false;
    sampling.epoch++;
    sampling.awaits_matmul = true;
    sampling.has_gaps = false;
    sampling.newest_site = 0;
    sampling.forks++;
}

void sampling_restart(void) {
    sampling_after_fork();
    sampling.awaits_matmul = sampling.wants_step = false;
    sampling.steps_before_block = sampling.steps;
    sampling.next_step = 0;
    sampling.debt = 0;
}

unsigned sampling_forks(void) {
    return sampling.forks;
}
