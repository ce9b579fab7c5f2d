/* Coverage: each dtype's share of a set of ops, on each basis. Plain values: start from {0}. */
#ifndef COMMON_RUN_COVERAGE_H
#define COMMON_RUN_COVERAGE_H

#include "common/model/measure_by.h"
#include "common/run/field_table.h"

struct coverage {
    /* Bytes are NaN once a part is not known. FLOPs leave out the calls that have none. */
    double work[BASIS_COUNT][DTYPE_COUNT];
    double product_calls, unweighed_calls; /* all products, and those that have no FLOPs */
    /* The GPU time that no op weighs, and the part of it that is known to hold no product. See
     * coverage_add_missed. */
    double missed_ns, missed_light_ns;
    double timed_flops, timed_calls; /* the parts of those two bases whose ops have a time */
    double product_ns;               /* the GPU time of matmul, conv and attention ops */
    bool has_own_kernels;            /* the run has that blind spot */
    bool ops_weigh_graphs;           /* it has none of BLIND_IN_GRAPHS */
    bool has_low_precision;          /* some op or kernel computed in it */
};

/* Coverage as it is reported. */
struct coverage_shares {
    short basis;      /* an enum basis; negative with no data */
    short dtype;      /* the one that is measured; negative for all of low precision */
    double covered;   /* its share on the basis; NaN if that is not known */
    double unweighed; /* the share of product calls that have no FLOPs; NaN if there are none */
    double of[BASIS_COUNT][DTYPE_COUNT]; /* all 0 on a basis that has no data */
    struct as_read as_read;
};

/* All but the calls may be NaN. A time of 0 is not known either. */
struct op_amounts {
    double calls, flops, bytes, time_ns;
};

/* A negative class or dtype adds nothing. */
void coverage_add(struct coverage *coverage, int op_class, int dtype, struct op_amounts amounts);

/* Takes the class of a GPU kernel's op, and the kernel's own dtype. */
void coverage_add_kernel(struct coverage *coverage, int op_class, int dtype, double time_ns);

/* All the work on `basis`: 0 if there is none, or if it is not known. Time is known only if most
 * of the work has some. */
double coverage_total(const struct coverage *coverage, enum basis basis);

/* FLOPs if any are known, else calls; negative with no data. */
int coverage_op_basis(const struct coverage *coverage);

/* The same, but GPU time if the ops miss most of that, or the job's own kernels outlast the
 * products. */
int coverage_default_basis(const struct coverage *coverage);

/* The basis on which runs with these two default ones are compared. Either may be negative. */
int coverage_shared_basis(int one, int other);

/* The share that `by` covers; NaN with no data or no basis, and where it is small only because most
 * of the GPU time has no known dtype. */
double coverage_share(const struct coverage *coverage, struct measure_by by);

/* Whether some matmul, conv or attention op has FLOPs in low precision. */
bool coverage_has_low_products(const struct coverage *coverage);

/* With no basis in `by`, on the default one. */
struct coverage_shares coverage_measure(const struct coverage *coverage, struct measure_by by);

bool coverage_has_basis(const struct coverage_shares *shares, enum basis basis);

/* A difference of two shares, or exactly 0 if rounding alone can explain it. */
double without_rounding_error(double difference);

#endif
