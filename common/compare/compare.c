#include "common/compare/compare.h"

#include <errno.h>

#include "common/compare/compare_context.h"
#include "common/compare/compare_findings.h"
#include "common/compare/op_change.h"
#include "common/json/json.h"
#include "common/json/read.h"
#include "common/json/run_json.h"
#include "common/run/number_text.h"
#include "common/run/run.h"

/* The share of a run that must go from one dtype to another for the verdict to name them. */
static const double NAMED_SWITCH = 0.01;

static void write_unknown(const struct comparison *comparison, struct buffer *out) {
    bool a_lacks = isnan(comparison->coverages[RUN_A].covered),
         b_lacks = isnan(comparison->coverages[RUN_B].covered),
         has_basis = comparison->by.basis >= 0;
    const struct run_label lacking = label_run(comparison->runs[a_lacks ? RUN_A : RUN_B]);
    buffer_printf(out, "coverage cannot be compared: it is not known%s%s for %s",
                  has_basis ? " by " : "", has_basis ? label_basis(comparison->by.basis) : "",
                  a_lacks && b_lacks ? "either run" : lacking.text);
}

static void write_coverage(const struct comparison *comparison, struct buffer *out) {
    double delta = comparison->delta;
    struct label a = label_percent(comparison->coverages[RUN_A].covered),
                 b = label_percent(comparison->coverages[RUN_B].covered);
    buffer_printf(
        out, "%s coverage ",
        or_else(word_name(dtype_names, comparison->coverages[RUN_A].dtype), "low-precision"));
    if (delta == 0)
        buffer_printf(out, "is unchanged at %s", b.text);
    else
        buffer_printf(out, "%s by %s points, from %s to %s", delta < 0 ? "fell" : "rose",
                      label_points(delta).text + 1, a.text, b.text);
    buffer_printf(out, " of %s", label_basis(comparison->by.basis));
    if (!comparison->runs[RUN_A]->facts.is_complete || !comparison->runs[RUN_B]->facts.is_complete)
        buffer_append_text(out, " in what was seen");
}

/* A move within low precision leaves the coverage as it was, so it needs words of its own. */
static void write_switch(const struct comparison *comparison, struct buffer *out) {
    const double *a = comparison->coverages[RUN_A].of[comparison->by.basis];
    const double *b = comparison->coverages[RUN_B].of[comparison->by.basis];
    const char *from = NULL, *to = NULL;
    double loss = NAMED_SWITCH, gain = NAMED_SWITCH;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        const char *name = dtype_names[dtype];
        double shift = b[dtype] - a[dtype];
        if (dtype_is_low_precision(dtype) && shift > gain) {
            gain = shift;
            to = name;
        } else if (dtype_is_low_precision(dtype) && -shift > loss) {
            loss = -shift;
            from = name;
        }
    }
    if (from && to)
        buffer_printf(out, "; work moved from %s to %s", from, to);
}

static void write_changes(const cJSON *comparison, struct buffer *out) {
    size_t counts[OP_CHANGE_COUNT] = {0}, listed = 0;
    JSON_EACH(op, member(comparison, "ops")) {
        int change = vocabulary_find(op_change_names, OP_CHANGE_COUNT, text_of(op, "change"));
        if (change >= 0 && cJSON_IsTrue(member(op, "notable")))
            counts[change]++;
    }
    for (int change = 0; change < OP_SAME; change++) {
        if (counts[change] && listed++)
            buffer_printf(out, ", %zu %s", counts[change], op_change_names[change]);
        else if (counts[change])
            buffer_printf(out, "; %zu op%s %s", counts[change], counts[change] == 1 ? "" : "s",
                          op_change_names[change]);
    }
    if (!listed)
        buffer_append_text(out, "; no op that computes changed its dtype");
}

static void write_main_cause(const cJSON *comparison, struct buffer *out) {
    JSON_EACH(op, member(comparison, "ops")) {
        if (number_of(op, "contribution") * number_of(comparison, "delta") > 0) {
            buffer_printf(out, "; %s contributed most", text_or(op, "op", "?"));
            return;
        }
    }
}

static void write_findings(compared_findings findings, struct buffer *out) {
    size_t added = compared_findings_count(findings, FINDING_NEW),
           fixed = compared_findings_count(findings, FINDING_FIXED);
    if (added)
        buffer_printf(out, "; %zu new finding%s", added, added == 1 ? "" : "s");
    if (fixed)
        buffer_printf(out, "; %zu finding%s fixed", fixed, fixed == 1 ? "" : "s");
}

/* It comes first, since coverage is worth nothing to a run that does not train. */
static void write_health(const struct comparison *comparison, struct buffer *out) {
    const struct run *a = comparison->runs[RUN_A], *b = comparison->runs[RUN_B];
    const struct finding *before = run_first_numerics(a), *now = run_first_numerics(b);
    if (now)
        buffer_printf(out, "the second run is %sunhealthy, because of %s; ", before ? "still " : "",
                      now->reason);
    else if (before && run_would_list(b, before))
        buffer_append_text(out, "the second run is no longer unhealthy; ");
}

/* The comparison in one sentence, from its other members. It holds users' text, not escaped. */
static void write_verdict(const struct comparison *comparison, struct buffer *out) {
    write_health(comparison, out);
    if (comparison->by.basis < 0 || isnan(comparison->delta)) {
        write_unknown(comparison, out);
        return;
    }
    write_coverage(comparison, out);
    write_switch(comparison, out);
    write_changes(comparison->json, out);
    write_main_cause(comparison->json, out);
    write_findings(comparison->findings, out);
}

static void write_gpu(const struct run_gpu *a, const struct run_gpu *b, cJSON *out) {
    if (!a->is_known || !b->is_known) {
        cJSON_AddNullToObject(out, "gpu");
        return;
    }
    cJSON *gpu = cJSON_AddObjectToObject(out, "gpu");
    run_json_add(gpu, "a", &gpu_type, a);
    run_json_add(gpu, "b", &gpu_type, b);
    json_add_share(gpu, "tensor_core_delta",
                   without_rounding_error(b->tensor_core - a->tensor_core));
}

static void write_side(const struct aligned_ops *aligned, size_t run, cJSON *side) {
    aligned_write_run(aligned, run, side);
    run_json_add(side, "health", &health_type, &aligned->runs[run].run->health);
    run_json_add(side, "timeline", &timeline_type, &aligned->runs[run].run->timeline);
    run_json_add(side, "precision_changes", &precision_changes_type,
                 &aligned->runs[run].run->changes);
    json_add_flag(side, "located", run_is_located(aligned->runs[run].run));
}

int compare_runs(struct comparison *comparison, const struct run *a, const struct run *b,
                 struct measure_by by, cJSON *out, struct error *error) {
    struct aligned_ops aligned;
    aligned_start(&aligned, (const struct run *[]){a, b}, RUN_PAIR, by);
    *comparison = (struct comparison){{a, b},
                                      {aligned.runs[RUN_A].coverage, aligned.runs[RUN_B].coverage},
                                      aligned.by,
                                      aligned_delta(&aligned, RUN_A, RUN_B),
                                      .json = out};
    write_side(&aligned, RUN_A, cJSON_AddObjectToObject(out, "a"));
    write_side(&aligned, RUN_B, cJSON_AddObjectToObject(out, "b"));
    aligned_write_measure(&aligned, out);
    json_add_share(out, "delta", comparison->delta);

    cJSON *warnings = cJSON_AddArrayToObject(out, "warnings");
    warn_about_pair(a, b, warnings);
    /* One run may take both to GPU time. */
    by = aligned.by.basis == BASIS_GPU_TIME ? aligned.by : by;
    warn_about_run(a, by, warnings);
    warn_about_run(b, by, warnings);
    list_environment_changes(a, b, cJSON_AddArrayToObject(out, "environment"));
    write_gpu(&a->gpu, &b->gpu, out);

    int result = compare_ops(&aligned, out, error);
    if (!result)
        result = compare_speed(a, b, out, error);
    if (!result)
        result = compare_findings(a, b, &comparison->findings, error);
    compared_findings_write(comparison->findings, cJSON_AddArrayToObject(out, "findings"));

    SCOPED(buffer) verdict = {0};
    write_verdict(comparison, &verdict);
    json_add_text(out, "verdict", buffer_text(&verdict));
    if (verdict.failed)
        result = fail(error, ENOMEM, "out of memory");
    return result;
}

void comparison_free(struct comparison *comparison) {
    free(comparison->findings.items);
}
