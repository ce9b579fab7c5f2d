#include "client/gate.h"

#include <errno.h>
#include <string.h>

#include "client/gate/judge.h"
#include "common/document/compare.h"
#include "common/document/compare_context.h"
#include "common/document/json.h"
#include "common/document/label.h"
#include "common/document/read.h"
#include "common/text.h"

/* Enough to spell a limit as the user gave it. */
enum { LIMIT_DIGITS = 12 };

static struct label label_limit(double share) {
    return label_decimal(share * 100, LIMIT_DIGITS);
}

/* A value that is on its limit passes, however the two were rounded. */
static bool exceeds(double value, double limit) {
    return without_rounding_error(value - limit) > 0;
}

/* In percent, with as many decimals as tell it from its limit. */
static void write_percent(struct buffer *out, double share, double limit) {
    double gap = fabs(without_rounding_error(share - limit)) * 100;
    int decimals = 1;
    while (decimals < 12 && gap > 0 && gap < pow(10, -decimals))
        decimals++;
    if (gap == 0)
        buffer_printf(out, "%s", label_limit(limit).text);
    else
        buffer_printf(out, "%.*f", decimals, share * 100);
}

/* The detail so far names what `share` is. */
static void judge_floor(struct judge *judge, const char *name, double share, double floor) {
    bool is_below = exceeds(floor, share);
    if (isnan(share)) {
        buffer_append_text(&judge->detail, " is not known for this run");
    } else {
        buffer_append_text(&judge->detail, " is ");
        write_percent(&judge->detail, share, floor);
        buffer_printf(&judge->detail, "%%, %s the floor of %s%%", is_below ? "below" : "not below",
                      label_limit(floor).text);
    }
    judge_conclude(judge, name,
                   isnan(share) ? GATE_UNKNOWN
                   : is_below   ? GATE_FAIL
                                : GATE_PASS,
                   share, floor);
}

static void name_coverage(struct judge *judge, const cJSON *measure) {
    const char *basis = text_of(measure, "basis");
    buffer_printf(&judge->detail, "%s coverage%s%s", text_or(measure, "dtype", "low-precision"),
                  basis ? " by " : "", basis ? label_basis(basis).text : "");
}

static void judge_coverage(struct judge *judge, const cJSON *coverage) {
    name_coverage(judge, coverage);
    judge_floor(judge, "min-coverage", number_of(coverage, "low_precision"),
                judge->rules->min_coverage);
}

static void judge_tensor_core(struct judge *judge) {
    const cJSON *gpu = member(judge->run, "gpu");
    buffer_append_text(&judge->detail, "the Tensor Cores' share of GPU time");
    if (number_of(gpu, "traced_share") < 1)
        buffer_printf(&judge->detail, ", in the %s that was traced,",
                      label_percent(number_of(gpu, "traced_share")).text);
    judge_floor(judge, "min-tensor-core", number_of(gpu, "tensor_core"),
                judge->rules->min_tensor_core);
}

static void judge_drop(struct judge *judge, const cJSON *comparison) {
    double drop = 0 - number_of(comparison, "delta"), limit = judge->rules->max_drop;
    if (isnan(drop)) {
        buffer_append_text(&judge->detail, text_or(comparison, "verdict", ""));
        judge_conclude(judge, "max-drop", GATE_UNKNOWN, drop, limit);
        return;
    }
    name_coverage(judge, comparison);
    buffer_printf(
        &judge->detail, " went from %s to %s",
        label_percent(number_of(member(member(comparison, "a"), "coverage"), "low_precision")).text,
        label_percent(number_of(member(member(comparison, "b"), "coverage"), "low_precision"))
            .text);
    if (drop > 0) {
        buffer_append_text(&judge->detail, ": a drop of ");
        write_percent(&judge->detail, drop, limit);
        buffer_printf(&judge->detail, " points, %s the %s allowed",
                      exceeds(drop, limit) ? "more than" : "within", label_limit(limit).text);
    }
    judge_conclude(judge, "max-drop", exceeds(drop, limit) ? GATE_FAIL : GATE_PASS, drop, limit);
}

/* The option that would let the check go on despite such a warning, or NULL if it may go on. */
static const char *missing_permission(const struct gate_rules *rules, const char *kind) {
    if (text_in_list(kind, strlen(kind), WARNING_INCOMPLETE " " WARNING_STATUS))
        return rules->allow_incomplete ? NULL : "--allow-incomplete judges what was seen";
    if (text_in_list(kind, strlen(kind), WARNING_DEVICE " " WARNING_FRAMEWORK " " WARNING_STATIC))
        return rules->allow_mismatch ? NULL : "--allow-mismatch compares them anyway";
    return NULL;
}

/* Takes from the warnings those that stand in the way of a judgement. */
static void judge_data(struct judge *judge) {
    cJSON *warnings = judge->warnings;
    for (cJSON *warning = warnings ? warnings->child : NULL, *next; warning; warning = next) {
        next = warning->next;
        const char *advice = missing_permission(judge->rules, text_or(warning, "kind", ""));
        if (!advice)
            continue;
        buffer_printf(&judge->detail, "%s; %s", text_or(warning, "detail", "?"), advice);
        judge_conclude(judge, "data", GATE_UNKNOWN, NAN, NAN);
        cJSON_Delete(cJSON_DetachItemViaPointer(warnings, warning));
    }
}

bool gate_is_own_baseline(const cJSON *run, const cJSON *baseline) {
    const char *id = text_of(member(baseline, "run"), "id");
    return id && strcmp(id, text_or(member(run, "run"), "id", "")) == 0 &&
           cJSON_Compare(member(run, "ops"), member(baseline, "ops"), true);
}

static enum gate_result write_result(struct judge *judge, cJSON *report) {
    static const char *const verdicts[GATE_RESULT_COUNT] = {
        "pass: %s meets every check", "regression: %s fails %zu of %zu checks",
        "cannot tell whether %s passes"};
    enum gate_result result = judge->counts[GATE_UNKNOWN] ? GATE_UNKNOWN
                              : judge->counts[GATE_FAIL]  ? GATE_FAIL
                                                          : GATE_PASS;
    buffer_printf(&judge->detail, verdicts[result], label_run(member(judge->run, "run")).text,
                  judge->counts[GATE_FAIL], judge->counts[GATE_FAIL] + judge->counts[GATE_PASS]);
    if (gate_is_own_baseline(judge->run, judge->baseline))
        buffer_append_text(&judge->detail, ", but it was compared with itself");
    json_add_text(report, "result", gate_result_names[result]);
    json_add_text(report, "verdict", buffer_text(&judge->detail));
    return result;
}

static cJSON *gather_warnings(const struct gate_rules *rules, const cJSON *run,
                              const cJSON *comparison) {
    if (comparison)
        return cJSON_Duplicate(member(comparison, "warnings"), true);
    cJSON *warnings = cJSON_CreateArray();
    warn_about_run(run, rules->by, warnings);
    return warnings;
}

int gate_judge(const struct gate_rules *rules, const cJSON *run, const cJSON *baseline,
               cJSON *report, struct error *error) {
    json_add_item(report, "run", cJSON_Duplicate(member(run, "run"), true));
    struct coverage coverage = {0};
    coverage_add_rows(&coverage, run);
    coverage_write(&coverage, rules->by, report);
    cJSON *comparison = baseline ? cJSON_AddObjectToObject(report, "comparison") : NULL;
    if (!baseline)
        cJSON_AddNullToObject(report, "comparison");
    else if (compare_runs(baseline, run, rules->by, comparison, error))
        return -ENOMEM;

    struct judge judge = {rules,
                          run,
                          baseline,
                          comparison,
                          .checks = cJSON_AddArrayToObject(report, "checks"),
                          .warnings = gather_warnings(rules, run, comparison)};
    if (!isnan(rules->min_tensor_core) && rules->by.basis != BASIS_GPU_TIME)
        warn_about_gpu(run, judge.warnings);
    judge_data(&judge);
    if (gate_is_own_baseline(run, baseline)) {
        buffer_append_text(&judge.detail, GATE_OWN_BASELINE);
        judge_warn(&judge, "self");
    }
    if (!isnan(rules->min_coverage))
        judge_coverage(&judge, member(report, "coverage"));
    if (baseline)
        judge_drop(&judge, comparison);
    for (size_t i = 0; i < rules->keep_fp32.count; i++)
        judge_fp32(&judge, rules->keep_fp32.items[i]);
    if (!isnan(rules->min_tensor_core))
        judge_tensor_core(&judge);
    if (rules->no_new_findings)
        judge_findings(&judge);
    json_add_item(report, "warnings", judge.warnings);

    enum gate_result result = write_result(&judge, report);
    bool failed = json_failed() || judge.failed || judge.detail.failed;
    buffer_free(&judge.detail);
    return failed ? fail(error, ENOMEM, "out of memory") : (int)result;
}
