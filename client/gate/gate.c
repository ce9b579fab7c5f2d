#include "client/gate/gate.h"

#include <errno.h>
#include <string.h>

#include "client/gate/judgement.h"
#include "common/base/text.h"
#include "common/compare/compare.h"
#include "common/compare/compare_context.h"
#include "common/json/json.h"
#include "common/json/read.h"
#include "common/json/run_json.h"
#include "common/run/number_text.h"

/* The option that would let the check go on despite such a warning, or NULL if it may go on. */
static const char *missing_permission(const struct gate_rules *rules, const char *kind) {
    if (text_is_among(kind, WARNING_INCOMPLETE " " WARNING_STATUS))
        return rules->allow_incomplete ? NULL : JUDGE_ALLOW_INCOMPLETE;
    if (text_is_among(kind, WARNING_DEVICE " " WARNING_FRAMEWORK " " WARNING_STATIC))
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

/* A baseline with no --max-drop means that nothing may get worse, as far as both runs can tell. */
static bool holds_findings_to_baseline(const struct judge *judge) {
    return judge->baseline && isnan(judge->rules->max_drop) && run_is_located(judge->run) &&
           run_is_located(judge->baseline);
}

static bool are_same_amount(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

bool gate_is_own_baseline(const struct run *run, const struct run *baseline) {
    bool is_same = baseline && strcmp(run->facts.id, baseline->facts.id) == 0 &&
                   run->ops.count == baseline->ops.count;
    for (size_t i = 0; is_same && i < run->ops.count; i++) {
        const struct op_row *a = &run->ops.items[i], *b = &baseline->ops.items[i];
        is_same = strcmp(a->op, b->op) == 0 && a->dtype == b->dtype && a->phase == b->phase &&
                  a->calls == b->calls && are_same_amount(a->flops, b->flops) &&
                  are_same_amount(a->bytes, b->bytes);
    }
    return is_same;
}

static void list_blind_spots(const struct run *run, const char *role, cJSON *list) {
    FOR_EACH(spot, run->blind_spots) {
        cJSON *item = json_append_object(list);
        json_add_text(item, "in", role);
        json_add_text(item, "kind", spot->kind);
        json_add_text(item, "detail", spot->detail);
    }
}

static enum gate_result write_result(struct judge *judge, cJSON *report) {
    static const char *const verdicts[GATE_RESULT_COUNT] = {
        "pass: %s meets every check", "regression: %s fails %zu of %zu checks",
        "cannot tell whether %s passes"};
    enum gate_result result = judge->counts[GATE_UNKNOWN] ? GATE_UNKNOWN
                              : judge->counts[GATE_FAIL]  ? GATE_FAIL
                                                          : GATE_PASS;
    buffer_printf(&judge->detail, verdicts[result], label_run(judge->run).text,
                  judge->counts[GATE_FAIL], judge->counts[GATE_FAIL] + judge->counts[GATE_PASS]);
    if (gate_is_own_baseline(judge->run, judge->baseline))
        buffer_printf(&judge->detail, ", %s it was compared with itself",
                      result == GATE_UNKNOWN ? "and" : "but");
    json_add_text(report, "result", gate_result_names[result]);
    json_add_text(report, "verdict", buffer_text(&judge->detail));
    return result;
}

int gate_judge(const struct gate_rules *rules, const struct run *run, const struct run *baseline,
               struct comparison *comparison, cJSON *report, struct error *error) {
    const struct coverage work = run_work(run);
    const struct coverage_shares coverage = coverage_measure(&work, rules->by);
    run_json_add(report, "run", &facts_type, &run->facts);
    run_json_add(report, "coverage", &coverage_type, &coverage);
    run_json_add(report, "run_verdict", &verdict_type, &run->verdict);
    run_json_add(report, "health", &health_type, &run->health);
    if (!baseline)
        cJSON_AddNullToObject(report, "comparison");
    else if (compare_runs(comparison, baseline, run, rules->by,
                          cJSON_AddObjectToObject(report, "comparison"), error))
        return -ENOMEM;

    struct judge judge = {rules,
                          run,
                          baseline,
                          comparison,
                          .checks = cJSON_AddArrayToObject(report, "checks"),
                          .warnings =
                              baseline ? cJSON_Duplicate(member(comparison->json, "warnings"), true)
                                       : cJSON_CreateArray()};
    if (!baseline)
        warn_about_run(run, rules->by, judge.warnings);
    if (!isnan(rules->min_tensor_core) && coverage.basis != BASIS_GPU_TIME)
        warn_about_gpu(run, judge.warnings);
    judge_data(&judge);
    if (gate_is_own_baseline(run, baseline)) {
        buffer_append_text(&judge.detail, GATE_OWN_BASELINE);
        if (rules->baseline_is_file)
            judge_warn(&judge, "self");
        else
            judge_conclude(&judge, "data", GATE_UNKNOWN, NAN, NAN);
    }
    if (!isnan(rules->min_coverage))
        judge_coverage(&judge, &coverage);
    if (baseline)
        judge_drop(&judge);
    for (size_t i = 0; i < rules->keep_fp32.count; i++)
        judge_fp32(&judge, rules->keep_fp32.items[i]);
    if (!isnan(rules->min_tensor_core))
        judge_tensor_core(&judge);
    judge_findings(&judge, rules->no_new_findings || holds_findings_to_baseline(&judge));
    json_add_item(report, "warnings", judge.warnings);
    cJSON *blind_spots = cJSON_AddArrayToObject(report, "blind_spots");
    list_blind_spots(run, "run", blind_spots);
    if (baseline)
        list_blind_spots(baseline, "baseline", blind_spots);

    enum gate_result result = write_result(&judge, report);
    bool failed = json_failed() || judge.failed || judge.detail.failed;
    buffer_free(&judge.detail);
    return failed ? fail(error, ENOMEM, "out of memory") : (int)result;
}
