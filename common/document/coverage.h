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

/* Takes the class of a GPU kernel's op, and the kernel's own dtype. */
void coverage_add_kernel(struct coverage *coverage, const char *class_name, const char *dtype_name,
                         double time_ns);

/* Adds the rows of "ops" and of "gpu", in a run's document or in one of its ranks or modules. */
void coverage_add_rows(struct coverage *coverage, const cJSON *part);

/* All the work on `basis`: 0 if there is none, or if any of it is not known. */
double coverage_total(const struct coverage *coverage, enum basis basis);

/* FLOPs if they are known, else calls; negative with no data. */
int coverage_default_basis(const struct coverage *coverage);

/* The share that `by` covers; NaN with no data, or with no basis. */
double coverage_share(const struct coverage *coverage, struct measure_by by);

/* Adds the "coverage" member to `parent`. */
void coverage_write(const struct coverage *coverage, struct measure_by by, cJSON *parent);

/* Works out again each coverage of a run's document, from its rows. */
void coverage_refresh(cJSON *document, struct measure_by by);

#endif
