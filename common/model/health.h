/* What a process has learned from the values of its tensors.
 *
 * Its totals are the numbers below. A symptom, which has a place in the code, is a site under a row
 * that counts no calls. The site's `flops` hold how much was examined, and its `bytes` how much of
 * that was affected. Journals and the wire hold these numbers, so add only at the end. */
#ifndef COMMON_MODEL_HEALTH_H
#define COMMON_MODEL_HEALTH_H

#include "common/base/base.h"

/* The context of a symptom's row. */
#define ROW_CONTEXT_SYMPTOM "symptom"

/* Steps count from 1, so 0 is none. */
enum health_number {
    HEALTH_PROBED_STEPS,
    HEALTH_FIRST_NON_FINITE_STEP,
    HEALTH_LOSSES,
    HEALTH_NON_FINITE_LOSSES,
    HEALTH_SCALER_STEPS,
    HEALTH_SKIPPED_STEPS,
    HEALTH_STALLED_STEP, /* since which the scaler skips for no good reason, while that lasts */
    HEALTH_LOSS_SCALE,   /* a health_number_of_scale */
    /* Two shares, each as a whole and a part of it. */
    HEALTH_UPDATES,
    HEALTH_LOST_UPDATES,
    HEALTH_GRADIENTS,
    HEALTH_UNDERFLOWS,
    HEALTH_NUMBER_COUNT
};

/* A scale is held as the bits of a float, plus 1. One that is not known is 0 there, and NaN here.
 */
static inline uint64_t health_number_of_scale(double scale) {
    const union {
        float scale;
        uint32_t bits;
    } narrow = {(float)scale};
    return __builtin_isfinite(narrow.scale) && scale >= 0 ? narrow.bits + UINT64_C(1) : 0;
}

static inline double health_scale_in(uint64_t number) {
    const union {
        uint32_t bits;
        float scale;
    } narrow = {(uint32_t)(number - 1)};
    return __builtin_isfinite(narrow.scale) && narrow.scale >= 0 ? (double)narrow.scale
                                                                 : __builtin_nan("");
}

#endif
