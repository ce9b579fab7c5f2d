#include "client/gpu_report.h"

#include <stdio.h>
#include <string.h>

#include "client/display.h"
#include "client/kernel_label.h"
#include "common/document/read.h"
#include "common/text.h"
#include "common/vocabulary.h"

enum { MISSES_SHOWN = 3 };

/* A row of gpu.rows, with sums over all the rows of its op. */
struct ranked_row {
    const cJSON *row;
    double time, op_time, op_missed_time;
};

struct ranking {
    struct ranked_row *rows; /* each op's are together; the caller frees them */
    size_t count;
};

static bool has_text(const cJSON *object, const char *key, const char *text) {
    return strcmp(text_or(object, key, ""), text) == 0;
}

static int compare_ops(const cJSON *a, const cJSON *b) {
    static const char *const keys[] = {"op", "dtype", "phase"};
    int order = 0;
    for (size_t i = 0; !order && i < COUNT_OF(keys); i++)
        order = strcmp(text_or(a, keys[i], ""), text_or(b, keys[i], ""));
    return order;
}

static int larger_first(double a, double b) {
    return (a < b) - (a > b);
}

static int by_op_time(const void *left, const void *right) {
    const struct ranked_row *a = left, *b = right;
    int order = larger_first(a->op_time, b->op_time);
    if (!order)
        order = compare_ops(a->row, b->row);
    return order ? order : larger_first(a->time, b->time);
}

static int by_missed_time(const void *left, const void *right) {
    const struct ranked_row *a = left, *b = right;
    int order = larger_first(a->op_missed_time, b->op_missed_time);
    return order ? order : by_op_time(left, right);
}

/* False for the kernels around the product, which transpose, pad or add up. */
static bool multiplies(const cJSON *row) {
    static const char *const words[] = {"gemm",    "gemv",      "cudnn_", "convol",
                                        "_engine", "depthwise", "fmha"};
    /* These helpers are named after the product that they serve. */
    static const char *const helpers[] = {"split_k_kernel", "segment_k_reduction", "cuda_reorder_",
                                          "ReduceSplitK"};
    const char *kernel = text_or(row, "kernel", "");
    for (size_t i = 0; i < COUNT_OF(helpers); i++)
        if (strstr(kernel, helpers[i]))
            return false;
    struct kernel_label label = label_kernel(kernel);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasestr(label.text, words[i]))
            return true;
    return false;
}

/* An op that never got to the Tensor Cores missed them with all its kernels. One that did missed
 * them only where it multiplied without them. */
static void sum_op(struct ranked_row *rows, size_t count) {
    double time = 0, plain = 0, plain_products = 0;
    bool may_use_tensor_cores = false;
    for (size_t i = 0; i < count; i++) {
        int op_class = vocabulary_find(op_class_names, CLASS_COUNT, text_of(rows[i].row, "class"));
        bool is_plain = has_text(rows[i].row, "tensor_core", "no");
        time += rows[i].time;
        may_use_tensor_cores |= !is_plain;
        if (is_plain && op_class >= 0 && op_class_has_flops(op_class)) {
            plain += rows[i].time;
            plain_products += multiplies(rows[i].row) ? rows[i].time : 0;
        }
    }
    for (size_t i = 0; i < count; i++) {
        rows[i].op_time = time;
        rows[i].op_missed_time = may_use_tensor_cores ? plain_products : plain;
    }
}

static size_t end_of_op(struct ranking ranking, size_t first) {
    size_t end = first + 1;
    while (end < ranking.count && !compare_ops(ranking.rows[first].row, ranking.rows[end].row))
        end++;
    return end;
}

static struct ranking rank_rows(const cJSON *document, int (*order)(const void *, const void *)) {
    const cJSON *rows = member(member(document, "gpu"), "rows"), *row;
    struct ranking ranking = {calloc((size_t)cJSON_GetArraySize(rows) + 1, sizeof *ranking.rows),
                              0};
    if (!ranking.rows)
        return ranking;
    cJSON_ArrayForEach(row, rows)
        ranking.rows[ranking.count++] = (struct ranked_row){row, .time = number_of(row, "time_ns")};
    qsort(ranking.rows, ranking.count, sizeof *ranking.rows, by_op_time); /* so far, by op */
    for (size_t first = 0, end; first < ranking.count; first = end) {
        end = end_of_op(ranking, first);
        sum_op(ranking.rows + first, end - first);
    }
    qsort(ranking.rows, ranking.count, sizeof *ranking.rows, order);
    return ranking;
}

/* Without communication. `op` and `tensor_core` choose rows, unless they are NULL. */
static double computing_time(const cJSON *document, const cJSON *op, const char *tensor_core) {
    double time = NAN;
    const cJSON *row;
    cJSON_ArrayForEach(row, member(member(document, "gpu"), "rows"))
        if ((!op || !compare_ops(row, op)) && !has_text(row, "class", "comm") &&
            (!tensor_core || has_text(row, "tensor_core", tensor_core)))
            time = (isnan(time) ? 0 : time) + number_of(row, "time_ns");
    return time;
}

static bool is_on_gpu(const cJSON *op) {
    const char *device = text_or(op, "device", "");
    return text_in_list(device, strlen(device), "cuda gpu hip");
}

double gpu_report_op_time(const cJSON *document, const cJSON *op) {
    return !op || is_on_gpu(op) ? computing_time(document, op, NULL) : NAN;
}

static void write_count(struct buffer *out, double count, const char *what) {
    if (count > 0)
        buffer_printf(out, "; %.0f kernel%s %s", count, count == 1 ? "" : "s", what);
}

void gpu_report_write_totals(struct buffer *out, const cJSON *document) {
    const cJSON *gpu = member(document, "gpu");
    if (!cJSON_IsObject(gpu))
        return;
    double kernels = number_of(gpu, "kernels"), time = number_of(gpu, "time_ns");
    double computing = computing_time(document, NULL, NULL),
           traced = number_of(gpu, "traced_share");
    bool is_estimate = cJSON_IsTrue(member(gpu, "estimated"));
    buffer_printf(out, "GPU%s: %s in %s kernel%s", is_estimate ? ", estimated" : "",
                  label_duration(time).text, label_count(kernels).text, kernels == 1 ? "" : "s");
    bool communicates = computing < time;
    if (communicates)
        buffer_printf(out, ", %s of it communication", label_percent(1 - computing / time).text);
    if (!isnan(number_of(gpu, "tensor_core")))
        buffer_printf(out, "; Tensor Cores ran %s of %s",
                      label_percent(number_of(gpu, "tensor_core")).text,
                      communicates ? "the rest" : "that time");
    double unsure = computing_time(document, NULL, "unknown");
    if (unsure > 0)
        buffer_printf(out, ", and perhaps another %s", label_percent(unsure / computing).text);
    if (!isnan(traced) && !has_text(member(document, "run"), "kind", "trace"))
        buffer_printf(out, "; %s of the run was traced", label_percent(traced).text);
    write_count(out, kernels - number_of(gpu, "attributed"), "had no op");
    write_count(out, number_of(gpu, "dropped"), "went unrecorded");
    write_count(out, number_of(gpu, "untimed"), "had no time");
}

void gpu_report_write_misses(struct buffer *out, const cJSON *document) {
    struct ranking ranking = rank_rows(document, by_missed_time);
    double total = computing_time(document, NULL, NULL);
    for (size_t i = 0, shown = 0; i < ranking.count && shown < MISSES_SHOWN;
         i = end_of_op(ranking, i)) {
        const cJSON *row = ranking.rows[i].row;
        if (!(ranking.rows[i].op_missed_time > 0))
            break;
        buffer_printf(
            out, "%s%s (%s, %s) %s",
            shown++ ? ", " : "missed the Tensor Cores, by GPU time: ", text_or(row, "op", "?"),
            text_or(row, "dtype", "?"), text_or(row, "phase", "?"),
            label_percent(ranking.rows[i].op_missed_time / total).text);
    }
    free(ranking.rows);
}

static bool used_gpu(const cJSON *document) {
    const cJSON *op;
    cJSON_ArrayForEach(op, member(document, "ops"))
        if (is_on_gpu(op))
            return true;
    return cJSON_IsObject(member(document, "gpu"));
}

static void write_note(struct buffer *out, const cJSON *document) {
    const char *note = text_of(member(document, "run"), "gpu_note");
    if (note)
        buffer_printf(out, "%s: %s",
                      cJSON_IsObject(member(document, "gpu")) ? "GPU" : "no GPU data", note);
}

void gpu_report_write_note(struct buffer *out, const cJSON *document) {
    if (used_gpu(document))
        write_note(out, document);
}

static void print_kernels(const cJSON *document, enum format format) {
    bool is_estimate = cJSON_IsTrue(member(member(document, "gpu"), "estimated"));
    const struct column columns[] = {
        {"op", false},           {"dtype", false},
        {"phase", false},        {"kernel", false},
        {"kernel dtype", false}, {"Tensor Cores", false},
        {"kernels", true},       {is_estimate ? "estimated time" : "time", true},
        {"share", true},         {0}};
    struct table table = {.columns = columns, .format = format};
    struct ranking ranking = rank_rows(document, by_op_time);
    double total = computing_time(document, NULL, NULL);
    for (size_t i = 0; i < ranking.count; i++) {
        const cJSON *row = ranking.rows[i].row;
        double time = ranking.rows[i].time, kernels = number_of(row, "kernels");
        double share = has_text(row, "class", "comm") ? NAN : time / total;
        table_add(&table, text_or(row, "op", "(no op)"));
        table_add(&table, text_of(row, "op") ? text_of(row, "dtype") : NULL);
        table_add(&table, text_of(row, "phase"));
        table_add(&table, label_kernel(text_or(row, "kernel", "?")).text);
        table_add(&table, text_of(row, "kernel_dtype"));
        table_add(&table, text_of(row, "tensor_core"));
        table_add_number(&table, kernels, label_count(kernels).text);
        table_add_number(&table, time, label_duration(time).text);
        table_add_number(&table, share, label_percent(share).text);
    }
    free(ranking.rows);
    table_print(&table);
}

void gpu_report_print(const cJSON *document, enum format format) {
    struct buffer note = {0};
    if (!used_gpu(document))
        write_note(&note, document);
    if (note.size) {
        putchar('\n');
        print_paragraph(format, buffer_text(&note));
    }
    buffer_free(&note);
    if (cJSON_GetArraySize(member(member(document, "gpu"), "rows"))) {
        putchar('\n');
        print_kernels(document, format);
    }
}
