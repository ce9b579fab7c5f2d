#include "client/trace/suspects.h"

#include <string.h>

#include "common/run/reason_rules.h"

void suspects_add(struct suspects *suspects, const struct row_key *key, const struct call *call,
                  const struct call *attention, double time_ns) {
    if (key->phase != PHASE_FORWARD || !op_class_has_flops(key->op_class))
        return;
    bool fell_back = attention && key->dtype == DTYPE_FP32;
    const struct call *blamed = fell_back ? attention : call;
    bool is_on_cpu = strcmp(key->device, "cpu") == 0;
    uint32_t detail = is_on_cpu ? blamed->measure.detail_on_cpu : blamed->measure.detail_on_gpu;
    /* On a CPU, a library's sizes are no finding, and a trace does not tell whose they are. */
    enum reason reason = fell_back                  ? REASON_ATTENTION_FALLBACK
                         : key->dtype == DTYPE_FP64 ? REASON_FP64
                         : detail && !is_on_cpu     ? REASON_UNALIGNED
                                                    : REASON_NONE;
    if (reason == REASON_NONE)
        return;
    struct suspect *suspect = &suspects->of[reason];
    if (!*suspect->op || call->measure.flops > suspect->heaviest_flops) {
        memcpy(suspect->op, blamed->name->text, sizeof suspect->op);
        suspect->heaviest_flops = call->measure.flops;
        suspect->wording.device = strcmp(key->device, "unknown") ? key->device : "its device";
        suspect->wording.op_class = key->op_class;
        suspect->wording.dtype = key->dtype;
    }
    wording_add_detail(&suspect->wording, detail);
    coverage_add(&suspect->work, key->op_class, key->dtype,
                 (struct op_amounts){1, call->measure.flops, call->measure.bytes, time_ns});
}

/* A run's matmuls, convolutions and attention. */
struct products {
    struct coverage all, in_phase[PHASE_COUNT];
};

static struct products sum_products(const struct run *run) {
    struct products sums = {0};
    FOR_EACH(row, run->ops) {
        if (!op_class_has_flops(row->op_class))
            continue;
        coverage_add_ops(&sums.all, (op_list){row, 1});
        coverage_add_ops(&sums.in_phase[row->phase], (op_list){row, 1});
    }
    return sums;
}

/* Gradients are taken to keep pace with the forward ops of their dtype. */
static double with_gradients(const struct suspect *suspect, const struct products *sums,
                             enum basis basis) {
    const double *own = suspect->work.work[basis],
                 *forward = sums->in_phase[PHASE_FORWARD].work[basis],
                 *backward = sums->in_phase[PHASE_BACKWARD].work[basis];
    double total = 0;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (own[dtype] != 0)
            total += own[dtype] + own[dtype] * backward[dtype] / forward[dtype];
    return total;
}

static void judge(struct run *run, enum reason reason, const struct suspect *suspect,
                  const struct products *sums) {
    enum basis basis = coverage_total(&sums->all, BASIS_FLOPS) > 0 && !suspect->work.unweighed_calls
                           ? BASIS_FLOPS
                           : BASIS_CALLS;
    double share = with_gradients(suspect, sums, basis) / coverage_total(&sums->all, basis);
    if (!(share >= reason_rules[reason].least_with_flops))
        return;
    const struct coverage work = run_work(run);
    const double time_ns = with_gradients(suspect, sums, BASIS_TIME),
                 all_time = coverage_total(&work, BASIS_TIME);
    struct finding finding = {
        .reason = reason_names[reason],
        .kind = (word_index)reason_rules[reason].kind,
        .op = run_keep(run, suspect->op),
        .line = -1,
        .caller_line = -1,
        .first_step = -1,
        .time_share = time_ns > 0 && all_time > 0 ? fmin(time_ns / all_time, 1) : (double)NAN,
        .memory_bytes = NAN,
        .basis = (word_index)basis,
        .share = fmin(share, 1),
        .dtype = (word_index)suspect->wording.dtype,
        .calls = llround(with_gradients(suspect, sums, BASIS_CALLS)),
        .flops = suspect->work.unweighed_calls ? (double)NAN
                                               : round(with_gradients(suspect, sums, BASIS_FLOPS)),
        .bytes = round(with_gradients(suspect, sums, BASIS_BYTES))};
    finding.bytes_per_step = round(finding.bytes / count_or_nan(run->facts.steps));
    RUN_APPEND(run, finding.ops, finding.op);
    struct wording wording = suspect->wording;
    wording.op = finding.op;
    wording.low = run_low_dtype_name(run);
    wording.framework = FRAMEWORK_TORCH;
    finding_explain(run, &finding, &wording);
    RUN_APPEND(run, run->findings, finding);
}

void suspects_judge(const struct suspects *suspects, struct run *run) {
    const struct products sums = sum_products(run);
    /* Attention falls back only from low precision, even if nothing else ran in it. */
    bool is_mixed = run_has_low_precision(run) || *suspects->of[REASON_ATTENTION_FALLBACK].op;
    for (enum reason reason = 0; is_mixed && reason < REASON_COUNT; reason++)
        if (*suspects->of[reason].op && trace_can_show(run, reason))
            judge(run, reason, &suspects->of[reason], &sums);
    if (run->findings.count)
        qsort(run->findings.items, run->findings.count, sizeof *run->findings.items,
              finding_larger_first);
}
