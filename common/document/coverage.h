/* Coverage: each dtype's share of a set of ops, on each basis. Plain values: start from {0}. */
#ifndef COMMON_DOCUMENT_COVERAGE_H
#define COMMON_DOCUMENT_COVERAGE_H

#include <cjson/cJSON.h>

#include "common/measure_by.h"

struct coverage {
    double work[BASIS_COUNT][DTYPE_COUNT]; /* NaN once a part is not known */
};

/* Takes the names that the database holds. `flops` and `bytes` may be NaN. */
void coverage_add(struct coverage *coverage, const char *class_name, const char *dtype_name,
                  double calls, double flops, double bytes);

/* Adds the "coverage" member to `parent`. */
void coverage_write(const struct coverage *coverage, struct measure_by by, cJSON *parent);

/* Works out again each coverage of a run's document, from its rows. */
void coverage_refresh(cJSON *document, struct measure_by by);

#endif
