#include "common/document/coverage.h"

#include "common/document/json.h"
#include "common/document/read.h"

static void add_work(struct coverage *coverage, const char *class_name, const char *dtype_name,
                     const double work[BASIS_COUNT]) {
    int op_class = vocabulary_find(op_class_names, CLASS_COUNT, class_name);
    int dtype = vocabulary_find(dtype_names, DTYPE_COUNT, dtype_name);
    for (int basis = 0; op_class >= 0 && dtype >= 0 && basis < BASIS_COUNT; basis++)
        if (basis_includes(basis, op_class, dtype))
            coverage->work[basis][dtype] += work[basis];
}

void coverage_add(struct coverage *coverage, const char *class_name, const char *dtype_name,
                  double calls, double flops, double bytes) {
    const double work[BASIS_COUNT] = {
        [BASIS_FLOPS] = flops, [BASIS_BYTES] = bytes, [BASIS_CALLS] = calls};
    add_work(coverage, class_name, dtype_name, work);
}

void coverage_add_kernel(struct coverage *coverage, const char *class_name, const char *dtype_name,
                         double time_ns) {
    const double work[BASIS_COUNT] = {[BASIS_GPU_TIME] = time_ns};
    add_work(coverage, class_name, dtype_name, work);
}

void coverage_add_rows(struct coverage *coverage, const cJSON *part) {
    const cJSON *row;
    cJSON_ArrayForEach(row, member(part, "ops"))
        coverage_add(coverage, text_of(row, "class"), text_of(row, "dtype"),
                     number_of(row, "calls"), number_of(row, "flops"), number_of(row, "bytes"));
    cJSON_ArrayForEach(row, member(member(part, "gpu"), "rows"))
        coverage_add_kernel(coverage, text_of(row, "class"), text_of(row, "kernel_dtype"),
                            number_of(row, "time_ns"));
}

double coverage_total(const struct coverage *coverage, enum basis basis) {
    double sum = 0;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        sum += coverage->work[basis][dtype];
    return sum > 0 ? sum : 0;
}

int coverage_default_basis(const struct coverage *coverage) {
    if (coverage_total(coverage, BASIS_FLOPS) > 0)
        return BASIS_FLOPS;
    return coverage_total(coverage, BASIS_CALLS) > 0 ? BASIS_CALLS : -1;
}

double coverage_share(const struct coverage *coverage, struct measure_by by) {
    double total = by.basis < 0 ? 0 : coverage_total(coverage, by.basis), covered = 0;
    if (total == 0)
        return NAN;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (by.dtype < 0 ? dtype_is_low_precision(dtype) : dtype == by.dtype)
            covered += coverage->work[by.basis][dtype];
    return covered / total;
}

static void write_shares(const struct coverage *coverage, int basis, cJSON *object) {
    double sum = coverage_total(coverage, basis);
    if (sum == 0) {
        cJSON_AddNullToObject(object, basis_names[basis]);
        return;
    }
    cJSON *shares = cJSON_AddObjectToObject(object, basis_names[basis]);
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (coverage->work[basis][dtype] > 0)
            cJSON_AddNumberToObject(shares, dtype_names[dtype], coverage->work[basis][dtype] / sum);
}

void coverage_write(const struct coverage *coverage, struct measure_by by, cJSON *parent) {
    if (by.basis < 0)
        by.basis = coverage_default_basis(coverage);
    cJSON *object = cJSON_AddObjectToObject(parent, "coverage");
    json_add_text(object, "basis", by.basis < 0 ? NULL : basis_names[by.basis]);
    if (by.dtype >= 0)
        json_add_text(object, "dtype", dtype_names[by.dtype]);
    json_add_share(object, "low_precision", coverage_share(coverage, by));
    for (int basis = 0; basis < BASIS_COUNT; basis++)
        write_shares(coverage, basis, object);
}

static void refresh_part(cJSON *part, struct measure_by by) {
    struct coverage coverage = {0};
    coverage_add_rows(&coverage, part);
    cJSON *holder = cJSON_CreateObject();
    coverage_write(&coverage, by, holder);
    json_set_item(part, "coverage", cJSON_DetachItemFromObjectCaseSensitive(holder, "coverage"));
    cJSON_Delete(holder);
}

void coverage_refresh(cJSON *document, struct measure_by by) {
    refresh_part(document, by);
    cJSON *part;
    cJSON_ArrayForEach(part, member(document, "by_rank"))
        refresh_part(part, by);
    cJSON_ArrayForEach(part, member(document, "by_module"))
        refresh_part(part, by);
}
