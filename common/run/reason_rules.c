#include "common/run/reason_rules.h"

#include <float.h>
#include <string.h>

#define PERCENT 0.01
#define ANY_REAL_WORK (0.1 * PERCENT)
#define ANY_WORK DBL_MIN
#define SYMPTOM(of) .kind = FINDING_NUMERICS, .is_symptom = true, .basis = (of)

const struct reason_rule reason_rules[REASON_COUNT] = {
    [REASON_UNKNOWN] = {1 * PERCENT, .reach = REACH_MODULE},
    [REASON_NO_AUTOCAST] = {ANY_REAL_WORK, .reach = REACH_MODULE},
    [REASON_WRONG_DEVICE] = {ANY_REAL_WORK, .reach = REACH_MODULE, .without_amp = ALWAYS},
    [REASON_OTHER_THREAD] = {ANY_REAL_WORK, .reach = REACH_MODULE, .without_amp = ALWAYS},
    [REASON_AUTOCAST_DISABLED] = {ANY_REAL_WORK, .reach = REACH_LINE, .without_amp = ALWAYS},
    [REASON_IN_PLACE] = {ANY_REAL_WORK, .without_amp = ALWAYS},
    [REASON_NO_RULE] = {ANY_REAL_WORK, .without_amp = ALWAYS},
    [REASON_FP64] = {ANY_REAL_WORK, 1 * PERCENT, .without_amp = IF_AMP_WAS_ENTERED,
                     .shows_in_traces = true},
    [REASON_EXPLICIT_CAST] = {ANY_REAL_WORK, .least_without_flops = 0.5 * PERCENT},
    [REASON_PROMOTION] = {ANY_REAL_WORK, .least_without_flops = 5 * PERCENT},
    [REASON_ATTENTION_FALLBACK] = {ANY_REAL_WORK, .least_without_flops = 1 * PERCENT,
                                   .shows_in_traces = true},
    [REASON_RECAST] = {.least_without_flops = 1 * PERCENT},
    [REASON_UNALIGNED] = {.least_with_flops = 5 * PERCENT, .shows_in_traces = true},
    [REASON_BACKWARD_LOWERED] = {ANY_WORK, .reach = REACH_LINE, .kind = FINDING_NUMERICS},
    [REASON_STALE_CAST] = {SYMPTOM(BASIS_CALLS), .least_affected = ANY_WORK},
    [REASON_LOST_UPDATES] = {SYMPTOM(BASIS_UPDATES), .least_affected = 2.0 / 3},
    [REASON_NO_SCALER] = {SYMPTOM(BASIS_GRADIENTS), .least_affected = 10 * PERCENT},
    [REASON_SKIPPED_STEPS] = {SYMPTOM(BASIS_STEPS)},
    [REASON_NON_FINITE] = {SYMPTOM(BASIS_STEPS)},
    [REASON_TF32_OFF] = {.least_with_flops = 1 * PERCENT},
    [REASON_NO_KERNEL] = {ANY_REAL_WORK, .least_without_flops = 5 * PERCENT},
};

bool trace_can_show(const struct run *run, enum reason reason) {
    const struct coverage work = run_work(run);
    int basis = coverage_default_basis(&work);
    return run->facts.kind == RUN_TRACE && reason_rules[reason].shows_in_traces && basis >= 0 &&
           basis != BASIS_GPU_TIME;
}

const char *run_low_dtype_name(const struct run *run) {
    const struct coverage work = run_work(run);
    const double *calls = work.work[BASIS_CALLS];
    int most = -1;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (dtype_is_low_precision(dtype) && calls[dtype] > (most < 0 ? 0 : calls[most]))
            most = dtype;
    return or_else(word_name(dtype_names, run->facts.amp.dtype),
                   or_else(word_name(dtype_names, (word_index)most), "bf16 or fp16"));
}

int costs_compare(double a_time, double a_share, double b_time, double b_share) {
    int order = ORDER_OF(fmax(b_time, -1), fmax(a_time, -1));
    return order ? order : ORDER_OF(b_share, a_share);
}

int finding_larger_first(const void *left, const void *right) {
    const struct finding *a = left, *b = right;
    int order = costs_compare(a->time_share, a->share, b->time_share, b->share);
    order = order ? order : strcmp(a->reason, b->reason);
    return order ? order : strcmp(or_else(a->op, ""), or_else(b->op, ""));
}
