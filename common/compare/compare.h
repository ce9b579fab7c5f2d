/* Compares runs, stored or exported alike. docs/api.md gives the JSON.
 *
 * The runs are borrowed, and `out` is an empty object. Coverage is worked out from their rows.
 * Check json_failed afterwards. Any thread. */
#ifndef COMMON_COMPARE_COMPARE_H
#define COMMON_COMPARE_COMPARE_H

#include "common/compare/aligned_ops.h"
#include "common/compare/compare_findings.h"

/* Free it with comparison_free, even after a failure. */
struct comparison {
    const struct run *runs[RUN_PAIR];
    struct coverage_shares coverages[RUN_PAIR]; /* on one basis */
    struct measure_by by;
    double delta;
    compared_findings findings;
    const cJSON *json; /* `out`, which also has the warnings, the settings and the ops */
};

int compare_runs(struct comparison *comparison, const struct run *a, const struct run *b,
                 struct measure_by by, cJSON *out, struct error *error);

void comparison_free(struct comparison *comparison);

/* The matrix of op by run, for at most ALIGNED_RUNS_MAX. */
int compare_matrix(const struct run *const *runs, size_t count, struct measure_by by, cJSON *out,
                   struct error *error);

/* For compare_runs. Takes two runs that have just been started, and ends with them. It adds "ops"
 * and "modules". */
int compare_ops(struct aligned_ops *aligned, cJSON *comparison, struct error *error);

/* For compare_runs too. It adds "speed". */
int compare_speed(const struct run *a, const struct run *b, cJSON *comparison, struct error *error);

#endif
