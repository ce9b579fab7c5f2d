#include "common/run/gpu_time.h"

#include <string.h>

#include "common/base/ascii.h"
#include "common/base/text.h"
#include "common/rules/kernel_names.h"
#include "common/run/kernel_label.h"

static int compare_ops(const struct gpu_row *a, const struct gpu_row *b) {
    int order = strcmp(or_else(a->op, ""), or_else(b->op, ""));
    if (!order)
        order = strcmp(or_else(word_name(dtype_names, a->dtype), ""),
                       or_else(word_name(dtype_names, b->dtype), ""));
    return order ? order
                 : strcmp(or_else(word_name(phase_names, a->phase), ""),
                          or_else(word_name(phase_names, b->phase), ""));
}

static int by_op_time(const void *left, const void *right) {
    const struct ranked_row *a = left, *b = right;
    int order = ORDER_OF(b->op_time, a->op_time);
    if (!order)
        order = compare_ops(a->row, b->row);
    return order ? order : ORDER_OF(b->time, a->time);
}

static int by_missed_time(const void *left, const void *right) {
    const struct ranked_row *a = left, *b = right;
    int order = ORDER_OF(b->op_missed_time, a->op_missed_time);
    if (!order && !compare_ops(a->row, b->row))
        order = b->has_missed - a->has_missed;
    return order ? order : by_op_time(left, right);
}

bool gpu_row_multiplies(const struct gpu_row *row) {
    static const char *const words[] = {"gemm",      "gemv", "cudnn_", "convol",  "_engine",
                                        "depthwise", "fmha", "Cijk_A", "AsmConv", "naive_conv"};
    /* These helpers are named after the product that they serve. */
    static const char *const helpers[] = {"split_k_kernel", "segment_k_reduction", "cuda_reorder_",
                                          "ReduceSplitK"};
    const char *kernel = or_else(row->kernel, "");
    for (size_t i = 0; i < COUNT_OF(helpers); i++)
        if (strstr(kernel, helpers[i]))
            return false;
    struct kernel_label label = label_kernel(kernel);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (holds_in_any_case(label.text, words[i]))
            return true;
    return false;
}

/* An op that never got to the Tensor Cores missed them with all its kernels. One that did missed
 * them only where it multiplied without them. */
static void sum_op(struct ranked_row *rows, size_t count) {
    double time = 0, missed_time = 0;
    bool may_use_tensor_cores = false;
    for (size_t i = 0; i < count; i++)
        may_use_tensor_cores |= rows[i].row->tensor_core != TENSOR_CORE_NO;
    for (size_t i = 0; i < count; i++) {
        const struct gpu_row *row = rows[i].row;
        rows[i].has_missed = row->tensor_core == TENSOR_CORE_NO &&
                             op_class_has_flops(row->op_class) &&
                             (!may_use_tensor_cores || gpu_row_multiplies(row));
        time += rows[i].time;
        missed_time += rows[i].has_missed ? rows[i].time : 0;
    }
    for (size_t i = 0; i < count; i++) {
        rows[i].op_time = time;
        rows[i].op_missed_time = missed_time;
    }
}

size_t gpu_end_of_op(struct ranking ranking, size_t first) {
    size_t end = first + 1;
    while (end < ranking.count && !compare_ops(ranking.rows[first].row, ranking.rows[end].row))
        end++;
    return end;
}

struct ranking gpu_rank_rows(const struct run *run, enum gpu_order order) {
    struct ranking ranking = {calloc(run->gpu.rows.count + 1, sizeof *ranking.rows), 0};
    if (!ranking.rows)
        return ranking;
    FOR_EACH(row, run->gpu.rows)
        ranking.rows[ranking.count++] = (struct ranked_row){row, .time = (double)row->time_ns};
    qsort(ranking.rows, ranking.count, sizeof *ranking.rows, by_op_time); /* so far, by op */
    for (size_t first = 0, end; first < ranking.count; first = end) {
        end = gpu_end_of_op(ranking, first);
        sum_op(ranking.rows + first, end - first);
    }
    qsort(ranking.rows, ranking.count, sizeof *ranking.rows,
          order == BY_OP_TIME ? by_op_time : by_missed_time);
    return ranking;
}

static bool launched(const struct op_row *op, const struct gpu_row *row) {
    return !compare_ops(row, &(struct gpu_row){op->op, .dtype = op->dtype, .phase = op->phase});
}

double gpu_time_of(const struct run_gpu *gpu, const struct op_row *op, int kernels) {
    double time = NAN;
    if (op && !op_row_is_on_gpu(op))
        return time;
    FOR_EACH(row, gpu->rows)
        if ((!op || launched(op, row)) && (kernels < 0 || row->tensor_core == kernels) &&
            (kernels == ALL_KERNELS ||
             basis_includes(BASIS_GPU_TIME, row->op_class, row->kernel_dtype)))
            time = (isnan(time) ? 0 : time) + (double)row->time_ns;
    return time;
}

double gpu_row_share(const struct gpu_row *row, double computing_time) {
    bool computes = basis_includes(BASIS_GPU_TIME, row->op_class, row->kernel_dtype);
    return computes ? (double)row->time_ns / computing_time : (double)NAN;
}

bool gpu_row_is_missed(const struct gpu_row *row) {
    return row->op_class == CLASS_OTHER;
}

/* PyTorch's own ops have a class if they multiply matrices, and other kernels' names may show that
 * they do not. That says nothing of the work in a graph, or of what else runs outside any op. */
static bool is_light(const struct gpu_row *row) {
    const char *op = or_else(row->op, ""), *family = or_else(row->family, "");
    bool is_plain = row->tensor_core == TENSOR_CORE_NO &&
                    text_is_among(family, *op ? "triton aten paddle cub custom" : "triton");
    return text_starts_with(op, "aten::") || (is_plain && strcmp(op, KERNEL_GRAPH_OP) != 0);
}

bool gpu_row_may_hide_products(const struct gpu_row *row) {
    return gpu_row_is_missed(row) && !is_light(row);
}

bool coverage_misses(const struct coverage *coverage, const struct gpu_row *row) {
    bool is_in_graph = kernel_op_is_graph(or_else(row->op, ""));
    return gpu_row_is_missed(row) && !(coverage->ops_weigh_graphs && is_in_graph);
}

void coverage_add_missed(struct coverage *coverage, const struct gpu_row *row) {
    double time = coverage_misses(coverage, row) ? (double)row->time_ns : 0;
    coverage->missed_ns += time;
    coverage->missed_light_ns += is_light(row) ? time : 0;
}

bool op_row_is_on_gpu(const struct op_row *op) {
    return text_is_among(op->device, "cuda gpu hip");
}
