#include "shim/health/scalers.h"

#include "shim/attributes.h"
#include "shim/health/losses.h"
#include "shim/health/overflows.h"
#include "shim/health/probes.h"
#include "shim/health/record.h"
#include "shim/health/update_rounds.h"
#include "shim/timeline/timeline.h"

enum {
    SCALERS_MAX = 4,
    /* In steps that are skipped in a row. A scaler halves its scale at each. */
    SUSPECT_SKIPS = 8,
    STALLED_SKIPS = 12,
    FIRST_SKIPS_MAX = 32, /* to find a scale that cannot be read */
};

static const double SUSPECT_SCALE = 8, COLLAPSED_SCALE = 1.0 / 16;

/* Under the samples' lock. A scale that is not known is NaN. */
static PER_JOURNAL struct scaler {
    uint64_t key;
    bool has_stepped;
    double scale, first_scale; /* the second is that of its first update */
    uint64_t skips, skip_step; /* the present row of skips, and its first */
    uint64_t stalled_step;
} scalers[SCALERS_MAX];

static struct scaler *find_scaler(uint64_t key) {
    struct scaler *scaler = scalers;
    while (scaler->key && scaler->key != key && scaler < scalers + SCALERS_MAX - 1)
        scaler++;
    if (scaler->key != key)
        *scaler = (struct scaler){.key = key};
    return scaler;
}

/* Skips are healthy while they find a scale, and when they undo its growth. A script may keep the
 * scale from falling below some floor. */
static bool is_stalled(const struct scaler *scaler, double scale, bool loss_is_finite) {
    if (scaler->has_stepped)
        return scaler->skips >= STALLED_SKIPS ||
               (scale <= COLLAPSED_SCALE && scale <= scaler->first_scale / (1 << STALLED_SKIPS));
    if (__builtin_isnan(scale) && scaler->skips > FIRST_SKIPS_MAX)
        return true;
    return scaler->skips >= SUSPECT_SKIPS &&
           (!loss_is_finite || scale < 1 || scale >= scaler->scale);
}

static void record_step(bool is_skipped, double scale) {
    uint64_t stalled_step = 0;
    for (const struct scaler *each = scalers; each < scalers + SCALERS_MAX; each++)
        if (each->stalled_step && (!stalled_step || each->stalled_step < stalled_step))
            stalled_step = each->stalled_step;
    health_add(HEALTH_SCALER_STEPS, 1);
    health_add(HEALTH_SKIPPED_STEPS, is_skipped);
    health_set(HEALTH_STALLED_STEP, stalled_step);
    health_set(HEALTH_LOSS_SCALE, health_number_of_scale(scale));
}

static void judge_step(const struct look *look) {
    const bool has_scale = look_reading_count(look) > 1;
    const bool is_skipped = values_at(look_reading(look, 0)->values, 0) != 0;
    const double scale =
        has_scale ? values_at(look_reading(look, 1)->values, 0) : __builtin_nan("");
    const uint64_t step = look->step - (look->step > 1);
    struct scaler *scaler = find_scaler(has_scale ? look_reading(look, 1)->key : 1);
    if (!is_skipped && !scaler->has_stepped)
        scaler->first_scale = scale;
    scaler->has_stepped |= !is_skipped;
    scaler->skip_step = is_skipped && !scaler->skips ? step : scaler->skip_step;
    scaler->skips = is_skipped ? scaler->skips + 1 : 0;
    const bool loss_is_finite = losses_were_finite(step), was_stalled = scaler->stalled_step;
    if (!is_stalled(scaler, scale, loss_is_finite))
        scaler->stalled_step = 0;
    else if (!was_stalled)
        scaler->stalled_step = scaler->skip_step ? scaler->skip_step : step;
    scaler->scale = scale;
    record_step(is_skipped, scale);
    timeline_saw_scaler(step);
    if (!is_skipped)
        return;
    rounds_skip();
    /* Until then, what overflows first tells only that the scale is too high. */
    const bool is_suspect =
        scaler->skips >= SUSPECT_SKIPS && (scaler->has_stepped || scale <= SUSPECT_SCALE);
    if (scaler->stalled_step || is_suspect || !loss_is_finite) {
        overflows_blame_gradients(look->step);
        probes_raise_alarm(scaler->stalled_step && !was_stalled);
    }
}

void scalers_saw_step(const struct view *skipped, const struct view *scale) {
    struct look *look = look_open(NULL);
    look_add_window(look, 0, skipped, 1);
    if (scale)
        look_add_window(look, 0, scale, 1);
    look_submit(look, judge_step);
}
