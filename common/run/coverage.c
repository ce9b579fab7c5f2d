#include "common/run/coverage.h"

#include <math.h>

static const double SMALL_SHARE = 0.1;

static inline void add_work(struct coverage *coverage, enum basis basis, int op_class, int dtype,
                            double work) {
    if (!basis_includes(basis, op_class, dtype))
        return;
    coverage->work[basis][dtype] += work;
    if (work > 0 && dtype_is_low_precision(dtype) && op_class_computes(op_class))
        coverage->has_low_precision = true;
}

void coverage_add(struct coverage *coverage, int op_class, int dtype, struct op_amounts amounts) {
    if (op_class < 0 || dtype < 0)
        return;
    const double flops = amounts.flops > 0 ? amounts.flops : 0;
    const bool is_timed = amounts.time_ns > 0;
    add_work(coverage, BASIS_FLOPS, op_class, dtype, flops);
    add_work(coverage, BASIS_BYTES, op_class, dtype, amounts.bytes);
    add_work(coverage, BASIS_CALLS, op_class, dtype, amounts.calls);
    add_work(coverage, BASIS_TIME, op_class, dtype, is_timed ? amounts.time_ns : 0);
    if (op_class_has_flops(op_class)) {
        coverage->product_calls += amounts.calls;
        coverage->unweighed_calls += isnan(amounts.flops) ? amounts.calls : 0;
        coverage->timed_flops += is_timed ? flops : 0;
    }
    if (is_timed && basis_includes(BASIS_CALLS, op_class, dtype))
        coverage->timed_calls += amounts.calls;
}

void coverage_add_kernel(struct coverage *coverage, int op_class, int dtype, double time_ns) {
    if (op_class < 0 || dtype < 0)
        return;
    add_work(coverage, BASIS_GPU_TIME, op_class, dtype, time_ns);
    if (op_class_has_flops(op_class) && time_ns > 0)
        coverage->product_ns += time_ns;
}

static double sum_on(const struct coverage *coverage, enum basis basis) {
    double sum = 0;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        sum += coverage->work[basis][dtype];
    return sum > 0 ? sum : 0;
}

double coverage_total(const struct coverage *coverage, enum basis basis) {
    if (basis != BASIS_TIME)
        return sum_on(coverage, basis);
    const double flops = sum_on(coverage, BASIS_FLOPS);
    const bool is_known = flops > 0 ? 2 * coverage->timed_flops >= flops
                                    : 2 * coverage->timed_calls >= sum_on(coverage, BASIS_CALLS);
    return is_known ? sum_on(coverage, basis) : 0;
}

int coverage_op_basis(const struct coverage *coverage) {
    if (coverage_total(coverage, BASIS_FLOPS) > 0)
        return BASIS_FLOPS;
    return coverage_total(coverage, BASIS_CALLS) > 0 ? BASIS_CALLS : -1;
}

int coverage_default_basis(const struct coverage *coverage) {
    int basis = coverage_op_basis(coverage);
    double time = coverage_total(coverage, BASIS_GPU_TIME);
    /* FLOPs leave out light work anyway. */
    double light = basis == BASIS_FLOPS ? coverage->missed_light_ns : 0;
    bool misses_most = coverage->missed_ns - light > time - coverage->missed_ns;
    bool misses_own =
        coverage->has_own_kernels && coverage->missed_ns - light > coverage->product_ns;
    return time > 0 && (basis < 0 || misses_most || misses_own) ? BASIS_GPU_TIME : basis;
}

int coverage_shared_basis(int one, int other) {
    if (one == BASIS_GPU_TIME || other == BASIS_GPU_TIME)
        return BASIS_GPU_TIME;
    return other < 0 || one == BASIS_CALLS ? one : other;
}

double coverage_share(const struct coverage *coverage, struct measure_by by) {
    double total = by.basis < 0 ? 0 : coverage_total(coverage, by.basis);
    if (total == 0)
        return NAN;
    double covered = measure_covered_part(by, coverage->work[by.basis]);
    bool is_mostly_unknown = coverage->work[by.basis][DTYPE_UNKNOWN] > total / 2;
    return is_mostly_unknown && covered < SMALL_SHARE * total ? (double)NAN : covered / total;
}

bool coverage_has_low_products(const struct coverage *coverage) {
    return coverage_share(coverage, (struct measure_by){BASIS_FLOPS, -1}) > 0;
}

struct coverage_shares coverage_measure(const struct coverage *coverage, struct measure_by by) {
    if (by.basis < 0)
        by.basis = coverage_default_basis(coverage);
    struct coverage_shares shares = {
        (short)by.basis, (short)by.dtype, .covered = coverage_share(coverage, by),
        .unweighed = coverage->unweighed_calls / coverage->product_calls};
    for (int basis = 0; basis < BASIS_COUNT; basis++) {
        double total = coverage_total(coverage, basis);
        for (int dtype = 0; total > 0 && dtype < DTYPE_COUNT; dtype++)
            shares.of[basis][dtype] = coverage->work[basis][dtype] / total;
    }
    return shares;
}

bool coverage_has_basis(const struct coverage_shares *shares, enum basis basis) {
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (shares->of[basis][dtype] > 0)
            return true;
    return false;
}

double without_rounding_error(double difference) {
    return fabs(difference) < 1e-14 ? 0 : difference;
}
