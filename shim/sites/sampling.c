#include "shim/sites/sampling.h"

#include "shim/meter.h"

enum {
    STEP_DISTANCE_MAX = 1009, /* a prime, so as not to lock onto a period of the job */
    /* In ops that bring no new site. */
    QUIET_OPS = 5000,
    QUIET_OPS_MAX = 30000,
    STEP_OPS_MAX = 100000,
};

atomic_bool sampling_flag;

static struct {
    atomic_uint epoch, quiet_ops;
    atomic_int kind;
    atomic_bool wants_step, awaits_matmul;
    _Atomic uint64_t steps, next_step;
    const void *newest_site;
} sampling;

unsigned sampling_epoch(void) {
    return sampling.epoch;
}

enum sample_kind sampling_kind(void) {
    return sampling.kind;
}

static void begin(enum sample_kind kind) {
    sampling.kind = kind;
    sampling.quiet_ops = 0;
    sampling.epoch++;
    sampling_flag = true;
}

/* The rest of this step may have begun unseen, so the next one is sampled whole. */
void sampling_saw_new_row(const struct row_key *key) {
    if (op_class_has_flops(key->op_class))
        sampling.awaits_matmul = false;
    if (sampling.awaits_matmul)
        return;
    sampling.wants_step = true;
    if (!sampling_is_on())
        begin(SAMPLE_ONE_OFF);
}

void sampling_saw_step(void) {
    uint64_t steps = ++sampling.steps;
    if (!atomic_exchange(&sampling.wants_step, false) && steps < sampling.next_step) {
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
void sampling_saw_sample(const void *site, bool is_new_site) {
    if (is_new_site) {
        sampling.newest_site = site;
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
    sampling.newest_site = NULL;
}
