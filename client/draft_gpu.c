#include "client/draft_gpu.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "common/document/json.h"

struct kernel_row {
    const char *op, *kernel; /* the op is empty if there is none */
    enum dtype dtype;
    enum phase phase;
    struct kernel_traits traits;
    struct kernel_labels labels;
    int64_t kernels, time_ns;
    char text[]; /* the two strings */
};

static int compare_rows(const void *left, const void *right) {
    const struct kernel_row *a = left, *b = right;
    if (a->dtype != b->dtype)
        return (int)a->dtype - (int)b->dtype;
    if (a->phase != b->phase)
        return (int)a->phase - (int)b->phase;
    int order = strcmp(a->op, b->op);
    return order ? order : strcmp(a->kernel, b->kernel);
}

static struct kernel_row *find_or_add(struct draft_gpu *gpu, const struct kernel_row *wanted) {
    struct kernel_row **found = tfind(wanted, &gpu->tree, compare_rows);
    if (found)
        return *found;
    size_t op_size = strlen(wanted->op) + 1, kernel_size = strlen(wanted->kernel) + 1;
    struct kernel_row *row = malloc(sizeof *row + op_size + kernel_size);
    if (!row)
        return NULL;
    *row = *wanted;
    row->op = memcpy(row->text, wanted->op, op_size);
    row->kernel = memcpy(row->text + op_size, wanted->kernel, kernel_size);
    if (!tsearch(row, &gpu->tree, compare_rows)) {
        free(row);
        return NULL;
    }
    buffer_append(&gpu->rows, &row, sizeof(struct kernel_row *));
    return gpu->rows.failed ? NULL : row;
}

void draft_gpu_add(struct draft_gpu *gpu, const struct row_key *op, const char *kernel,
                   struct kernel_traits traits, int64_t time_ns) {
    const struct kernel_row wanted = {.op = op->name ? op->name : "",
                                      .kernel = kernel,
                                      .dtype = op->dtype,
                                      .phase = op->name ? op->phase : PHASE_FORWARD,
                                      .traits = traits,
                                      .labels = kernel_settle(traits, op->op_class, op->dtype)};
    struct kernel_row *row = find_or_add(gpu, &wanted);
    if (!row) {
        gpu->failed = true;
        return;
    }
    row->kernels++;
    if (time_ns < 0 || time_ns > INT64_MAX - row->time_ns)
        gpu->untimed++;
    else
        row->time_ns += time_ns;
}

static void write_row(const struct kernel_row *row, cJSON *object) {
    json_add_text(object, "op", *row->op ? row->op : NULL);
    json_add_text(object, "class", op_class_names[row->labels.op_class]);
    json_add_text(object, "dtype", dtype_names[row->dtype]);
    json_add_text(object, "phase", *row->op ? phase_names[row->phase] : NULL);
    json_add_text(object, "kernel", row->kernel);
    json_add_text(object, "family", row->traits.family);
    json_add_text(object, "kernel_dtype", dtype_names[row->labels.kernel_dtype]);
    json_add_text(object, "tensor_core", tensor_core_names[row->traits.tensor_core]);
    json_add_count(object, "kernels", row->kernels);
    json_add_count(object, "time_ns", row->time_ns);
}

void draft_gpu_write(const struct draft_gpu *gpu, cJSON *document) {
    if (!gpu->rows.size) {
        cJSON_AddNullToObject(document, "gpu");
        return;
    }
    cJSON *object = cJSON_AddObjectToObject(document, "gpu");
    json_add_share(object, "traced_share", 1);
    json_add_flag(object, "estimated", false);
    json_add_count(object, "dropped", 0);
    json_add_count(object, "untimed", gpu->untimed);
    cJSON *rows = cJSON_AddArrayToObject(object, "rows");
    for (size_t i = 0; i < gpu->rows.size / sizeof(struct kernel_row *); i++)
        write_row(((struct kernel_row **)gpu->rows.data)[i], json_append_object(rows));
}

void draft_gpu_free(struct draft_gpu *gpu) {
    tdestroy(gpu->tree, free);
    buffer_free(&gpu->rows);
}
