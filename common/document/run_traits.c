#include "common/document/run_traits.h"

#include "common/document/coverage.h"
#include "common/document/read.h"

static bool any_names_module(const cJSON *rows) {
    const cJSON *row;
    cJSON_ArrayForEach(row, rows)
        if (text_of(row, "module"))
            return true;
    return false;
}

/* A trace may have a finding from its kernels' names, so only a module in one is proof. */
bool run_is_located(const cJSON *document) {
    return cJSON_GetArrayItem(member(document, "reasons"), 0) ||
           cJSON_GetArrayItem(member(document, "by_module"), 0) ||
           any_names_module(member(document, "findings"));
}

bool run_names_modules(const cJSON *document) {
    return any_names_module(member(document, "by_module"));
}

bool run_places_findings(const cJSON *document) {
    return run_names_modules(document) || any_names_module(member(document, "findings"));
}

bool run_is_sampled(const cJSON *document) {
    return cJSON_IsTrue(member(member(document, "run"), "sampled"));
}

bool run_coverage_is_estimate(const cJSON *document) {
    const char *basis = text_of(member(document, "coverage"), "basis");
    return run_is_sampled(document) ||
           (vocabulary_find(basis_names, BASIS_COUNT, basis) == BASIS_GPU_TIME &&
            cJSON_IsTrue(member(member(document, "gpu"), "estimated")));
}

bool run_has_low_precision(const cJSON *document) {
    struct coverage coverage = {0};
    coverage_add_rows(&coverage, document);
    return coverage_share(&coverage, (struct measure_by){BASIS_CALLS, -1}) > 0;
}

bool row_is_typical_of_module(const cJSON *row) {
    int op_class = vocabulary_find(op_class_names, CLASS_COUNT, text_of(row, "class"));
    return vocabulary_find(phase_names, PHASE_COUNT, text_of(row, "phase")) != PHASE_BACKWARD ||
           (op_class >= 0 && op_class_has_flops(op_class));
}
