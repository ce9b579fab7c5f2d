/* How coverage is measured: the --basis and --dtype options, which the client checks and the daemon
 * applies. Constant data: any thread. */
#ifndef COMMON_MODEL_MEASURE_BY_H
#define COMMON_MODEL_MEASURE_BY_H

#include "common/base/error.h"
#include "common/model/vocabulary.h"

enum basis { BASIS_FLOPS, BASIS_BYTES, BASIS_CALLS, BASIS_GPU_TIME, BASIS_TIME, BASIS_COUNT };

#define BASIS_CHOICES "flops, bytes, calls, time or gpu_time" /* for messages */

/* The share of a finding may also be of one of these. */
enum { BASIS_UPDATES = BASIS_COUNT, BASIS_GRADIENTS, BASIS_STEPS, FINDING_BASIS_COUNT };

extern const char *const basis_names[FINDING_BASIS_COUNT];

struct measure_by {
    int basis; /* an enum basis, or negative for the best one that the run has */
    int dtype; /* an enum dtype, or negative for all of low precision */
};

#define DEFAULT_MEASURE ((struct measure_by){-1, -1})

/* Whether ops of this class and dtype take part in coverage on `basis`. For GPU time, it is their
 * kernels that do. */
static inline bool basis_includes(enum basis basis, enum op_class op_class, enum dtype dtype) {
    if (basis == BASIS_FLOPS)
        return op_class_has_flops(op_class);
    if (basis == BASIS_GPU_TIME || basis == BASIS_TIME)
        return op_class != CLASS_COMM;
    return op_class_computes(op_class) && dtype_is_floating(dtype);
}

/* Whether work in this dtype counts as covered. */
static inline bool measure_covers(struct measure_by by, int dtype) {
    return by.dtype < 0 ? dtype_is_low_precision(dtype) : dtype == by.dtype;
}

/* The sum of the amounts in those dtypes. */
static inline double measure_covered_part(struct measure_by by, const double amounts[DTYPE_COUNT]) {
    double covered = 0;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (measure_covers(by, dtype))
            covered += amounts[dtype];
    return covered;
}

/* Either name may be NULL. */
int measure_by_parse(struct measure_by *by, const char *basis, const char *dtype,
                     struct error *error);

#endif
