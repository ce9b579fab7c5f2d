#include "daemon/findings/breakdown.h"

#include <string.h>

#include "common/model/cause_detail.h"
#include "common/run/module_path.h"

static int compare_ops(const struct part *a, const struct part *b) {
    int order = strcmp(a->op, b->op);
    order = order ? order : ORDER_OF(a->dtype, b->dtype);
    order = order ? order : ORDER_OF(a->phase, b->phase);
    order = order ? order : ORDER_OF(!isnan(b->amounts.flops), !isnan(a->amounts.flops));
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

/* Whether it is a cast that is known not to give low precision. */
static bool casts_elsewhere(const struct part *part) {
    enum dtype result = part->cause.detail & DETAIL_DTYPE_BITS;
    return part->op_class == CLASS_CAST && part->phase != PHASE_BACKWARD && result &&
           !dtype_is_low_precision(result);
}

/* The rows are added up in the place of `scratch`. */
static op_list sum_up(struct run *run, struct parts scratch, comparison_fn_t compare) {
    struct parts rows = {scratch.items, 0};
    parts_sort(scratch, compare);
    while (scratch.count) {
        const struct parts alike = parts_take_alike(&scratch, compare);
        alike.items->amounts = parts_sum(alike);
        for (size_t i = 0; i < alike.count; i++)
            if (!casts_elsewhere(&alike.items[i]))
                alike.items->cause.detail = 0;
        rows.items[rows.count++] = *alike.items;
    }
    parts_sort(rows, compare_weights);
    op_list list = {0};
    FOR_EACH(part, rows) {
        struct op_row row = {.op = run_keep(run, part->op),
                             .device = run_keep(run, part->device),
                             .reason = reason_names[part->cause.reason],
                             .op_class = part->op_class,
                             .dtype = part->dtype,
                             .phase = part->phase,
                             .casts_down = casts_elsewhere(part) ? 0 : -1,
                             .calls = part->amounts.calls,
                             .flops = part->amounts.flops,
                             .bytes = part->amounts.bytes,
                             .time_ns =
                                 part->amounts.time_ns > 0 ? part->amounts.time_ns : (double)NAN};
        RUN_APPEND(run, list, row);
    }
    return list;
}

static void add_modules(struct run *run, struct parts scratch) {
    parts_sort(scratch, compare_modules);
    while (scratch.count) {
        const struct parts own = parts_take_alike(&scratch, compare_modules);
        struct run_section module = {.name = *own.items->module ? run_keep(run, own.items->module)
                                                                : NULL};
        module.ops = sum_up(run, own, compare_with_device);
        RUN_APPEND(run, run->modules, module);
    }
}

void breakdown_add(struct run *run, struct parts parts) {
    SCOPED(buffer) all = {0}, wide = {0};
    FOR_EACH(part, parts) {
        if (run->members & WITH_MODULES)
            buffer_append(&all, part, sizeof *part);
        if (dtype_is_wide(part->dtype) && op_class_computes(part->op_class))
            buffer_append(&wide, part, sizeof *part);
    }
    run->reasons = sum_up(run, parts_in(&wide), compare_with_reason);
    add_modules(run, parts_in(&all));
    run->failed |= all.failed || wide.failed;
}
