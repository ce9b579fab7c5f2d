/* Compares runs by their documents, stored or exported alike. docs/compare.md gives the JSON.
 *
 * The documents are borrowed, and `out` is an empty object. Coverage is worked out from their rows.
 * Check json_failed afterwards. Any thread. */
#ifndef COMMON_DOCUMENT_COMPARE_H
#define COMMON_DOCUMENT_COMPARE_H

#include "common/document/lineup.h"

int compare_runs(const cJSON *a, const cJSON *b, struct measure_by by, cJSON *out,
                 struct error *error);

/* The matrix of op by run, for at most LINEUP_RUNS_MAX. */
int compare_matrix(const cJSON *const *documents, size_t count, struct measure_by by, cJSON *out,
                   struct error *error);

#endif
