#include "daemon/findings/tf32.h"

#include <string.h>

#include "common/base/text.h"
#include "common/run/gpu_time.h"
#include "common/run/reason_rules.h"
#include "daemon/findings/fault.h"

enum { AMPERE = 80 /* its compute capability */ };

/* As in sm90_xmma_gemm and cutlass_80_simt_sgemm. */
static bool names_recent_capability(const char *kernel, const char *prefix) {
    for (const char *at = kernel; (at = strcasestr(at, prefix)); at++)
        if (strtol(at + strlen(prefix), NULL, 10) >= AMPERE)
            return true;
    return false;
}

static bool needs_ampere(const struct gpu_row *row) {
    const char *kernel = or_else(row->kernel, ""), *dtype = dtype_names[row->kernel_dtype];
    /* Older GPUs store bf16, but their Tensor Cores do not take it. */
    return (text_is_among(dtype, "tf32 bf16 fp8 fp4") && row->tensor_core == TENSOR_CORE_YES) ||
           strstr(kernel, "ampere_") || strstr(kernel, "nvjet_") ||
           names_recent_capability(kernel, "sm") || names_recent_capability(kernel, "cutlass_");
}

/* The framework's own kernels and products with a vector have no TF32 form. Nor does the remedy
 * hold for ROCm's libraries, where TF32 depends on the GPU and on the release. */
static bool could_use_tf32(const struct gpu_row *row) {
    const char *kernel = or_else(row->kernel, ""), *family = or_else(row->family, "");
    return (row->dtype == DTYPE_FP32 || row->dtype == DTYPE_OTHER) &&
           row->kernel_dtype == DTYPE_FP32 && row->tensor_core == TENSOR_CORE_NO &&
           text_in_list(family, strcspn(family, "-"), "cublas cudnn cutlass") &&
           !strstr(kernel, "gemv") && !strstr(kernel, "dot_kernel");
}

/* Where no op was seen, as in a graph, the library tells. cuDNN also has kernels for other work. */
static enum op_class class_of(const struct gpu_row *row) {
    const char *family = or_else(row->family, "");
    if (!gpu_row_is_missed(row) || text_starts_with(or_else(row->op, ""), "aten::") ||
        !gpu_row_multiplies(row))
        return row->op_class;
    return text_starts_with(family, "cudnn") ? CLASS_CONV : CLASS_MATMUL;
}

static void find_in_class(const struct run_gpu *gpu, enum op_class op_class, double all_time,
                          struct buffer *findings) {
    struct fault finding = {.amounts = {0, NAN, NAN, 0}, .basis = BASIS_GPU_TIME};
    const char *op = NULL;
    double time = 0;
    FOR_EACH(row, gpu->rows) {
        if (class_of(row) != op_class)
            continue;
        /* The setting is on, and the library chose the other kernels for their shapes. */
        if (row->kernel_dtype == DTYPE_TF32)
            return;
        if (!could_use_tf32(row))
            continue;
        /* The rows come longest first. */
        op = or_else(op, or_else(row->op, row->kernel));
        time += (double)row->time_ns;
        amounts_add(&finding.amounts, (struct amounts){.calls = row->kernels});
    }
    finding.share = finding.time_share = time / all_time;
    finding.heaviest = (struct part){
        .device = "cuda",
        .op_class = op_class,
        .dtype = DTYPE_FP32,
        .cause = {.op = op, .location = nowhere, .reason = REASON_TF32_OFF},
    };
    if (op && finding.share >= reason_rules[REASON_TF32_OFF].least_with_flops)
        buffer_append(findings, &finding, sizeof finding);
}

void tf32_find(const struct run *run, struct buffer *findings) {
    bool has_tf32 = false;
    FOR_EACH(row, run->gpu.rows)
        has_tf32 = has_tf32 || needs_ampere(row);
    if (!has_tf32)
        return;
    const struct coverage work = run_work(run);
    double all_time = coverage_total(&work, BASIS_GPU_TIME);
    find_in_class(&run->gpu, CLASS_MATMUL, all_time, findings);
    find_in_class(&run->gpu, CLASS_CONV, all_time, findings);
}
