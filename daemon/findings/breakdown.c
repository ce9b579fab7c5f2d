#include "daemon/findings/breakdown.h"

#include <errno.h>
#include <string.h>

#include "common/document/json.h"
#include "common/document/module_path.h"

/* Besides its op, what tells a table's rows apart. */
struct split {
    const char *key;
    const char *(*value_of)(const struct part *part);
    comparison_fn_t compare;
};

static int compare_ops(const struct part *a, const struct part *b) {
    int order = strcmp(a->op, b->op);
    order = order ? order : ORDER_OF(a->dtype, b->dtype);
    order = order ? order : ORDER_OF(a->phase, b->phase);
    return order ? order : ORDER_OF(a->op_class, b->op_class);
}

static int compare_with_device(const void *left, const void *right) {
    const struct part *a = left, *b = right;
    int order = compare_ops(a, b);
    return order ? order : strcmp(a->device, b->device);
}

static int compare_with_reason(const void *left, const void *right) {
    const struct part *a = left, *b = right;
    int order = compare_ops(a, b);
    return order ? order : ORDER_OF(a->cause.reason, b->cause.reason);
}

static const char *device_of(const struct part *part) {
    return part->device;
}

static const char *reason_of(const struct part *part) {
    return reason_names[part->cause.reason];
}

static const struct split BY_DEVICE = {"device", device_of, compare_with_device};
static const struct split BY_REASON = {"reason", reason_of, compare_with_reason};

static int compare_weights(const void *left, const void *right) {
    const struct part *a = left, *b = right;
    int order = amounts_compare(a->amounts, b->amounts);
    order = order ? order : compare_with_device(a, b);
    return order ? order : compare_with_reason(a, b);
}

/* layers.2 comes before layers.10, and work outside any module last. */
static int compare_modules(const void *left, const void *right) {
    const char *a = ((const struct part *)left)->module, *b = ((const struct part *)right)->module;
    return *a && *b ? module_path_compare(a, b) : ORDER_OF(!*a, !*b);
}

void amounts_write(struct amounts amounts, cJSON *object) {
    json_add_count(object, "calls", amounts.calls);
    json_add_amount(object, "flops", amounts.flops);
    json_add_amount(object, "bytes", amounts.bytes);
}

/* The rows are added up in the place of `scratch`. */
static void write_rows(struct parts scratch, const struct split *split, cJSON *list) {
    struct parts rows = {scratch.items, 0};
    parts_sort(scratch, split->compare);
    while (scratch.count) {
        const struct parts alike = parts_take_alike(&scratch, split->compare);
        alike.items->amounts = parts_sum(alike);
        rows.items[rows.count++] = *alike.items;
    }
    parts_sort(rows, compare_weights);
    for (size_t i = 0; i < rows.count; i++) {
        const struct part *row = &rows.items[i];
        cJSON *object = json_append_object(list);
        json_add_text(object, "op", row->op);
        json_add_text(object, "class", op_class_names[row->op_class]);
        json_add_text(object, "dtype", dtype_names[row->dtype]);
        json_add_text(object, "phase", phase_names[row->phase]);
        json_add_text(object, split->key, split->value_of(row));
        amounts_write(row->amounts, object);
    }
}

static void write_modules(struct parts scratch, cJSON *list) {
    parts_sort(scratch, compare_modules);
    while (scratch.count) {
        const struct parts own = parts_take_alike(&scratch, compare_modules);
        cJSON *module = json_append_object(list);
        json_add_text(module, "module", *own.items->module ? own.items->module : NULL);
        cJSON_AddNullToObject(module, "coverage");
        write_rows(own, &BY_DEVICE, cJSON_AddArrayToObject(module, "ops"));
    }
}

int breakdown_write(struct parts parts, cJSON *document) {
    struct buffer all = {0}, wide = {0};
    for (size_t i = 0; i < parts.count; i++) {
        const struct part *part = &parts.items[i];
        buffer_append(&all, part, sizeof *part);
        if (dtype_is_wide(part->dtype) && op_class_computes(part->op_class))
            buffer_append(&wide, part, sizeof *part);
    }
    write_rows(parts_in(&wide), &BY_REASON, cJSON_AddArrayToObject(document, "reasons"));
    write_modules(parts_in(&all), cJSON_AddArrayToObject(document, "by_module"));
    int result = all.failed || wide.failed ? -ENOMEM : 0;
    buffer_free(&all);
    buffer_free(&wide);
    return result;
}
