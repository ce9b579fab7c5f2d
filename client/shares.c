#include "client/shares.h"

#include "client/gpu_report.h"
#include "common/document/label.h"
#include "common/document/read.h"
#include "common/measure_by.h"

static bool is_gpu_time(const char *basis) {
    return vocabulary_find(basis_names, BASIS_COUNT, basis) == BASIS_GPU_TIME;
}

static double counted_work(const cJSON *op, const char *basis_name) {
    int basis = vocabulary_find(basis_names, BASIS_COUNT, basis_name);
    int op_class = vocabulary_find(op_class_names, CLASS_COUNT, text_of(op, "class"));
    int dtype = vocabulary_find(dtype_names, DTYPE_COUNT, text_of(op, "dtype"));
    if (basis < 0 || op_class < 0 || dtype < 0 || !basis_includes(basis, op_class, dtype))
        return NAN;
    return number_of(op, basis_name);
}

double shares_work_of(const cJSON *document, const cJSON *op, const char *basis) {
    return is_gpu_time(basis) ? gpu_report_op_time(document, op) : counted_work(op, basis);
}

double shares_total_work(const cJSON *document, const char *basis) {
    if (!basis || !cJSON_IsObject(member(member(document, "coverage"), basis)))
        return NAN;
    if (is_gpu_time(basis))
        return gpu_report_op_time(document, NULL);
    double total = 0;
    const cJSON *op;
    cJSON_ArrayForEach(op, member(document, "ops")) {
        double work = counted_work(op, basis);
        total += isnan(work) ? 0 : work;
    }
    return total;
}

void shares_write_mix(struct buffer *out, const double shares[DTYPE_COUNT]) {
    bool shown[DTYPE_COUNT] = {false};
    for (const char *separator = "";; separator = ", ") {
        int largest = -1;
        for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
            if (!shown[dtype] && shares[dtype] > (largest < 0 ? 0 : shares[largest]))
                largest = dtype;
        if (largest < 0)
            return;
        shown[largest] = true;
        buffer_printf(out, "%s%s %s", separator, dtype_names[largest],
                      label_percent(shares[largest]).text);
    }
}

void shares_write(struct buffer *out, const cJSON *coverage, const char *basis) {
    double shares[DTYPE_COUNT];
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        shares[dtype] = number_of(member(coverage, basis), dtype_names[dtype]);
    shares_write_mix(out, shares);
}
