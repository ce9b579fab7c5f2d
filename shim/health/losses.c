#include "shim/health/losses.h"

#include "shim/attributes.h"
#include "shim/health/overflows.h"
#include "shim/health/probes.h"
#include "shim/health/record.h"
#include "shim/sites/samples.h"

static const double LARGE_LOSS = 128;
static const double HUGE_SCALE = 0x1p64; /* without fp16, nothing stops a scale's growth */
static const double MOST_OF_A_PASS = 0.6;

/* Of a loss: its step, which is 0 for none, and its number among all losses. */
struct moment {
    uint64_t step, number;
};

static PER_BLOCK atomic_bool is_second_order;

/* Under the samples' lock. */
static PER_JOURNAL struct losses {
    struct cause backward_call;
    bool are_large, counts_calls;
    uint64_t flawed_step;
    struct moment doubtful; /* a flaw that a scaler may have made, before any has been seen */

    /* In autograd nodes. */
    double pass_start, pass_sizes[2];
    struct {
        uint64_t step;
        double end;
    } read; /* a flawed number at the end of a forward pass */
} losses;

void losses_saw_second_order(void) {
    is_second_order = true;
}

struct cause losses_backward_call(void) {
    return losses.backward_call.op ? losses.backward_call : cause_without_blame(REASON_NONE);
}

bool losses_are_large(void) {
    return losses.are_large;
}

bool losses_were_finite(uint64_t step) {
    return losses.flawed_step != step;
}

static struct moment count_loss(uint64_t step) {
    health_add(HEALTH_LOSSES, 1);
    return (struct moment){step, health_get(HEALTH_LOSSES)};
}

/* A script that updates its weights by hand ends no step, so until one ends, losses are counted. */
static void note_non_finite(struct moment moment) {
    const bool is_first = !health_get(HEALTH_FIRST_NON_FINITE_STEP);
    if (is_first) {
        losses.counts_calls = health_step() == 1;
        health_set(HEALTH_FIRST_NON_FINITE_STEP, losses.counts_calls ? moment.number : moment.step);
    }
    health_add(HEALTH_NON_FINITE_LOSSES, 1);
    losses.flawed_step = moment.step;
    probes_raise_alarm(is_first);
}

void losses_saw_step(void) {
    if (!losses.counts_calls || !samples_lock())
        return;
    losses.counts_calls = false;
    health_set(HEALTH_FIRST_NON_FINITE_STEP, 1);
    samples_unlock();
}

static void settle_doubt(void) {
    if (losses.doubtful.step && !health_get(HEALTH_SCALER_STEPS))
        note_non_finite(losses.doubtful);
    losses.doubtful.step = 0;
}

static double pass_size(void) {
    return losses.pass_sizes[0] > losses.pass_sizes[1] ? losses.pass_sizes[0]
                                                       : losses.pass_sizes[1];
}

static void drop_pass(void) {
    note_non_finite(count_loss(losses.read.step));
    losses.pass_start = losses.read.end;
    losses.read.step = 0;
}

static void judge_read(const struct look *look) {
    /* -Inf may be the least of some masked scores. */
    if (!(look_reading(look, 0)->flaws & (FLAW_NAN | FLAW_PLUS_INF)) ||
        (is_second_order && health_get(HEALTH_SCALER_STEPS)))
        return;
    const double size = pass_size() > 0 ? pass_size() : losses.read.end - losses.pass_start;
    if (losses.read.step && look->number - losses.read.end > MOST_OF_A_PASS * size)
        drop_pass();
    if (losses.read.step || look->number - losses.pass_start <= MOST_OF_A_PASS * pass_size())
        return;
    losses.read.step = look->step;
    losses.read.end = look->number;
    overflows_blame_loss(look);
}

static void end_pass(double nodes) {
    if (losses.read.step && pass_size() > 0 &&
        nodes - losses.read.end > MOST_OF_A_PASS * pass_size())
        drop_pass();
    losses.read.step = 0;
    losses.pass_sizes[1] = losses.pass_sizes[0];
    losses.pass_sizes[0] = nodes - losses.pass_start;
    losses.pass_start = nodes;
}

static bool scaler_may_have_made(const struct reading *loss) {
    return is_second_order || (!(loss->flaws & FLAW_NAN) &&
                               (loss->values.dtype == DTYPE_FP16 ||
                                health_scale_in(health_get(HEALTH_LOSS_SCALE)) >= HUGE_SCALE));
}

static void judge_backward(const struct look *look) {
    const struct reading *loss = look_reading(look, 0);
    if (look->step != losses.doubtful.step)
        settle_doubt();
    end_pass(look->number);
    const struct moment moment = count_loss(look->step);
    losses.backward_call = look->place;
    losses.backward_call.op = "";
    losses.are_large = !(__builtin_fabs(values_at(loss->values, 0)) < LARGE_LOSS);
    if (!loss->flaws || (scaler_may_have_made(loss) && health_get(HEALTH_SCALER_STEPS)))
        return;
    overflows_blame_loss(look);
    if (!scaler_may_have_made(loss)) {
        settle_doubt();
        note_non_finite(moment);
    } else if (!losses.doubtful.step) {
        losses.doubtful = moment;
    }
}

static struct look *look_at(const struct view *number, uint64_t nodes) {
    struct look *look = look_open(NULL);
    look_add_window(look, 0, number, 1);
    if (look)
        look->number = (double)nodes;
    return look;
}

void losses_saw_backward(const struct view *loss, const struct view *one, uint64_t nodes) {
    struct look *look = look_at(loss, nodes);
    if (one)
        look_add_proof(look, one);
    if (sampling_is_on())
        look_submit_with_place(look, judge_backward, 0);
    else
        look_submit(look, judge_backward);
}

void losses_saw_read(const struct view *number, uint64_t nodes) {
    if (number->reader || values_flaws(number->values))
        look_submit(look_at(number, nodes), judge_read);
}

void losses_finish(void) {
    if (!(losses.doubtful.step || losses.read.step) || !samples_lock())
        return;
    settle_doubt();
    if (losses.read.step)
        drop_pass();
    samples_unlock();
}
