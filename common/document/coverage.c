#include "common/document/coverage.h"

#include "common/document/json.h"
#include "common/document/read.h"

void coverage_add(struct coverage *coverage, const char *class_name, const char *dtype_name,
                  double calls, double flops, double bytes) {
    int op_class = vocabulary_find(op_class_names, CLASS_COUNT, class_name);
    int dtype = vocabulary_find(dtype_names, DTYPE_COUNT, dtype_name);
    const double work[BASIS_COUNT] = {
        [BASIS_FLOPS] = flops, [BASIS_BYTES] = bytes, [BASIS_CALLS] = calls};
    for (int basis = 0; op_class >= 0 && dtype >= 0 && basis < BASIS_COUNT; basis++)
        if (basis_includes(basis, op_class, dtype))
            coverage->work[basis][dtype] += work[basis];
}

/* 0 if there is no work, or if any of it is not known. */
static double total(const struct coverage *coverage, int basis) {
    double sum = 0;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        sum += coverage->work[basis][dtype];
    return sum > 0 ? sum : 0;
}

static double covered_share(const struct coverage *coverage, struct measure_by by) {
    double covered = 0;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (by.dtype < 0 ? dtype_is_low_precision(dtype) : dtype == by.dtype)
            covered += coverage->work[by.basis][dtype];
    return covered / total(coverage, by.basis);
}

static void write_shares(const struct coverage *coverage, int basis, cJSON *object) {
    double sum = total(coverage, basis);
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
    if (by.basis < 0 && total(coverage, BASIS_FLOPS) > 0)
        by.basis = BASIS_FLOPS;
    if (by.basis < 0 && total(coverage, BASIS_CALLS) > 0)
        by.basis = BASIS_CALLS;

    cJSON *object = cJSON_AddObjectToObject(parent, "coverage");
    json_add_text(object, "basis", by.basis < 0 ? NULL : basis_names[by.basis]);
    if (by.dtype >= 0)
        json_add_text(object, "dtype", dtype_names[by.dtype]);
    if (by.basis >= 0 && total(coverage, by.basis) > 0)
        cJSON_AddNumberToObject(object, "low_precision", covered_share(coverage, by));
    else
        cJSON_AddNullToObject(object, "low_precision");
    for (int basis = 0; basis < BASIS_COUNT; basis++)
        write_shares(coverage, basis, object);
}

static void refresh_part(cJSON *part, struct measure_by by) {
    struct coverage coverage = {0};
    const cJSON *op;
    cJSON_ArrayForEach(op, member(part, "ops"))
        coverage_add(&coverage, text_of(op, "class"), text_of(op, "dtype"), number_of(op, "calls"),
                     number_of(op, "flops"), number_of(op, "bytes"));
    cJSON *holder = cJSON_CreateObject();
    coverage_write(&coverage, by, holder);
    cJSON *fresh = cJSON_DetachItemFromObjectCaseSensitive(holder, "coverage");
    if (!cJSON_ReplaceItemInObjectCaseSensitive(part, "coverage", fresh) &&
        !cJSON_AddItemToObject(part, "coverage", fresh))
        cJSON_Delete(fresh);
    cJSON_Delete(holder);
}

void coverage_refresh(cJSON *document, struct measure_by by) {
    refresh_part(document, by);
    cJSON *rank;
    cJSON_ArrayForEach(rank, member(document, "by_rank"))
        refresh_part(rank, by);
}
