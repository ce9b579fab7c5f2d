#include "daemon/query/reason_work.h"

#include <errno.h>
#include <string.h>

#include "common/base/user_spelling.h"
#include "common/compare/compare_findings.h"
#include "common/run/reason_rules.h"
#include "daemon/query/diagnosis_tables.h"
#include "daemon/query/near_matches.h"

int reason_select(const char *typed, const char **reason, struct error *error) {
    int found = typed_find(reason_names, REASON_COUNT, typed);
    if (found > REASON_NONE) {
        *reason = reason_names[found];
        return 0;
    }
    struct near_matches matches = {.wanted = typed};
    SCOPED(buffer) choices = {0};
    for (int i = REASON_NONE + 1; i < REASON_COUNT; i++) {
        near_matches_add(&matches, reason_names[i], reason_names[i]);
        buffer_printf(&choices, "%s%s", choices.size ? ", " : ": use one of ", reason_names[i]);
    }
    error_set(error, "unknown reason '%s'%s", typed, matches.count ? "" : buffer_text(&choices));
    near_matches_offer(&matches, error);
    return -EINVAL;
}

static bool could_show(const struct run *run, const char *reason) {
    bool is_of_kernels = reason == reason_names[REASON_TF32_OFF];
    return run_would_list(
        run, &(struct finding){reason, .basis = is_of_kernels ? BASIS_GPU_TIME : BASIS_FLOPS});
}

/* The rows of reasons also have the work that is too small for a finding, or is no fault. Findings
 * also have casts, kernels and work in low precision. So the larger of the two counts. */
struct reason_work reason_work_of(struct db *db, int64_t key, const char *reason,
                                  const struct coverage *whole) {
    struct reason_work work = {.finding_basis = -1};
    struct coverage rows = {0};
    SCOPED(run) run = {0};
    diagnosis_read_causes(db, key, &run);
    FOR_EACH(row, run.reasons)
        if (strcmp(row->reason, reason) == 0)
            coverage_add_ops(&rows, (op_list){row, 1});
    FOR_EACH(finding, run.findings) {
        if (strcmp(finding->reason, reason) != 0)
            continue;
        work.shares[finding->basis] += finding->share;
        work.shares[BASIS_TIME] += fmax(finding->time_share, 0);
        work.finding_basis = work.finding_basis < 0 ? finding->basis : work.finding_basis;
    }
    const struct reason_rule *rule = &reason_rules[reason_or_unknown(reason)];
    bool has_rows = coverage_total(&rows, BASIS_CALLS) > 0;
    bool is_absent = !has_rows && work.finding_basis < 0 && could_show(&run, reason);
    work.finding_basis = rule->is_symptom ? rule->basis : work.finding_basis;
    for (int basis = 0; basis < FINDING_BASIS_COUNT; basis++) {
        const double total = basis < BASIS_COUNT ? coverage_total(whole, basis) : 0;
        double own = NAN;
        if (rule->is_symptom)
            own = is_absent && basis == rule->basis ? 0 : own;
        /* The rows have no GPU time. */
        else if (total > 0 && (is_absent || (has_rows && basis != BASIS_GPU_TIME)))
            own = coverage_total(&rows, basis) / total;
        work.shares[basis] = work.shares[basis] > 0 ? fmin(fmax(work.shares[basis], own), 1) : own;
    }
    if (run.failed)
        db_fail(db, EIO, "out of memory");
    return work;
}

void reason_list_numerics(struct db *db, int64_t key, struct run *run, text_list *reasons) {
    if (!stored_run_may_be_unhealthy(db, key))
        return;
    SCOPED(run) own = {0};
    diagnosis_read_causes(db, key, &own);
    FOR_EACH(finding, own.findings) {
        if (finding->kind != FINDING_NUMERICS ||
            vocabulary_find(reasons->items, reasons->count, finding->reason) >= 0)
            continue;
        const char *reason = run_keep(run, finding->reason);
        RUN_APPEND(run, *reasons, reason);
    }
    run->failed |= own.failed;
}
