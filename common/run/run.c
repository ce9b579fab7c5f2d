#include "common/run/run.h"

#include <string.h>

#include "common/base/text.h"

const char *const run_status_names[RUN_STATUS_COUNT] = {"running", "failed", "killed", "lost",
                                                        "finished"};
const char *const finding_kind_names[FINDING_KIND_COUNT] = {"speed", "numerics"};
const char *const run_kind_names[RUN_KIND_COUNT] = {"live", "static", "trace"};
const char *const verdict_state_names[VERDICT_STATE_COUNT] = {"unhealthy", "unknown", "none",
                                                              "partial", "working"};

enum { MISSING_RANKS_MAX = 4096 };

void coverage_add_ops(struct coverage *coverage, op_list ops) {
    FOR_EACH(row, ops)
        coverage_add(coverage, row->op_class, row->dtype,
                     (struct op_amounts){(double)row->calls, row->flops, row->bytes, row->time_ns});
}

double op_row_amount(const struct op_row *row, enum basis basis) {
    const double amounts[BASIS_COUNT] = {[BASIS_FLOPS] = row->flops,
                                         [BASIS_BYTES] = row->bytes,
                                         [BASIS_CALLS] = (double)row->calls,
                                         [BASIS_GPU_TIME] = NAN,
                                         [BASIS_TIME] = row->time_ns};
    return amounts[basis];
}

double op_row_work(const struct op_row *row, enum basis basis) {
    return basis_includes(basis, row->op_class, row->dtype) ? op_row_amount(row, basis)
                                                            : (double)NAN;
}

bool op_row_is_typical_of_module(const struct op_row *row) {
    return row->phase != PHASE_BACKWARD || op_class_has_flops(row->op_class);
}

bool finding_any_module(const struct finding *finding,
                        bool (*visit)(void *context, const char *module), void *context) {
    FOR_EACH(module, finding->modules)
        if (visit(context, *module))
            return true;
    return !finding->modules.count && visit(context, finding->module);
}

/* With no rank at all, the run has another story to tell. */
void run_list_missing_ranks(struct run *run, const int64_t *present, size_t count) {
    size_t next = 0;
    for (int64_t rank = 0; count && rank < run->facts.world_size && !run->failed &&
                           run->missing_ranks.count < MISSING_RANKS_MAX;
         rank++) {
        if (next < count && present[next] == rank)
            next++;
        else
            RUN_APPEND(run, run->missing_ranks, rank);
    }
}

enum reason reason_or_unknown(const char *name) {
    int reason = vocabulary_find(reason_names, REASON_COUNT, name);
    return reason > REASON_NONE ? reason : REASON_UNKNOWN;
}

const char *run_find_tag(const struct run *run, const char *key) {
    FOR_EACH(tag, run->facts.tags)
        if (strcmp(tag->key, key) == 0)
            return tag->value;
    return NULL;
}

bool run_has_blind_spot(const struct run *run, const char *kinds) {
    FOR_EACH(spot, run->blind_spots)
        if (text_is_among(spot->kind, kinds))
            return true;
    return false;
}

static bool any_finding_names_module(const struct run *run) {
    FOR_EACH(finding, run->findings)
        if (finding->module)
            return true;
    return false;
}

/* A trace may have a finding from its kernels' names, so only a module in one is proof. */
bool run_is_located(const struct run *run) {
    return run->reasons.count || run->modules.count || any_finding_names_module(run);
}

const struct finding *run_first_numerics(const struct run *run) {
    FOR_EACH(finding, run->findings)
        if (finding->kind == FINDING_NUMERICS)
            return finding;
    return NULL;
}

bool run_names_modules(const struct run *run) {
    FOR_EACH(module, run->modules)
        if (module->name)
            return true;
    return false;
}

bool run_places_findings(const struct run *run) {
    return run_names_modules(run) || any_finding_names_module(run);
}

bool run_coverage_is_estimate(const struct run *run) {
    return run->facts.is_sampled ||
           (run->coverage.basis == BASIS_TIME && run->facts.kind == RUN_LIVE) ||
           (run->coverage.basis == BASIS_GPU_TIME && run->gpu.is_estimated > 0);
}
