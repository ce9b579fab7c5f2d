#include "daemon/findings/tf32.h"

#include <string.h>

#include "common/document/coverage.h"
#include "common/document/json.h"
#include "common/document/read.h"
#include "common/text.h"
#include "daemon/findings/finding.h"
#include "daemon/findings/reasons.h"

enum { AMPERE = 80 /* its compute capability */ };

static bool is(const cJSON *row, const char *key, const char *words) {
    const char *word = text_or(row, key, "");
    return text_in_list(word, strlen(word), words);
}

/* As in sm90_xmma_gemm and cutlass_80_simt_sgemm. */
static bool names_recent_capability(const char *kernel, const char *prefix) {
    for (const char *at = kernel; (at = strcasestr(at, prefix)); at++)
        if (strtol(at + strlen(prefix), NULL, 10) >= AMPERE)
            return true;
    return false;
}

static bool needs_ampere(const cJSON *row) {
    const char *kernel = text_or(row, "kernel", "");
    /* Older GPUs store bf16, but their Tensor Cores do not take it. */
    return (is(row, "kernel_dtype", "tf32 bf16 fp8 fp4") && is(row, "tensor_core", "yes")) ||
           strstr(kernel, "ampere_") || strstr(kernel, "nvjet_") ||
           names_recent_capability(kernel, "sm") || names_recent_capability(kernel, "cutlass_");
}

/* The framework's own kernels and products with a vector have no TF32 form. */
static bool could_use_tf32(const cJSON *row) {
    const char *kernel = text_or(row, "kernel", "");
    const char *family = text_or(row, "family", "");
    return text_of(row, "op") && is(row, "dtype", "fp32") && is(row, "kernel_dtype", "fp32") &&
           is(row, "tensor_core", "no") &&
           text_in_list(family, strcspn(family, "-"), "cublas cudnn cutlass") &&
           !strstr(kernel, "gemv") && !strstr(kernel, "dot_kernel");
}

static void find_in_class(const cJSON *rows, enum op_class op_class, double all_time,
                          struct buffer *findings) {
    struct finding finding = {.amounts = {0, NAN, NAN}, .basis = BASIS_GPU_TIME};
    const char *op = NULL;
    double time = 0;
    const cJSON *row;
    cJSON_ArrayForEach(row, rows) {
        if (!is(row, "class", op_class_names[op_class]))
            continue;
        /* The setting is on, and the library chose the other kernels for their shapes. */
        if (is(row, "kernel_dtype", "tf32"))
            return;
        if (!could_use_tf32(row))
            continue;
        /* The rows come longest first. */
        op = op ? op : text_of(row, "op");
        time += number_of(row, "time_ns");
        amounts_add(&finding.amounts, (struct amounts){.calls = json_count(row, "kernels")});
    }
    finding.share = time / all_time;
    finding.heaviest = (struct part){
        .device = "cuda",
        .op_class = op_class,
        .dtype = DTYPE_FP32,
        .cause = {.op = op, .location = {"", "", 0}, .reason = REASON_TF32_OFF},
    };
    if (op && finding.share >= reason_rules[REASON_TF32_OFF].least_with_flops)
        buffer_append(findings, &finding, sizeof finding);
}

void tf32_find(const cJSON *document, struct buffer *findings) {
    const cJSON *rows = member(member(document, "gpu"), "rows"), *row;
    bool has_tf32 = false;
    cJSON_ArrayForEach(row, rows)
        has_tf32 = has_tf32 || needs_ampere(row);
    if (!has_tf32)
        return;
    struct coverage coverage = {0};
    coverage_add_rows(&coverage, document);
    double all_time = coverage_total(&coverage, BASIS_GPU_TIME);
    find_in_class(rows, CLASS_MATMUL, all_time, findings);
    find_in_class(rows, CLASS_CONV, all_time, findings);
}
