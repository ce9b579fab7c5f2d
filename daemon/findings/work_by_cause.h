/* A run's work, cut up by module and by cause. Plain values; one thread for each list. */
#ifndef DAEMON_FINDINGS_WORK_BY_CAUSE_H
#define DAEMON_FINDINGS_WORK_BY_CAUSE_H

#include <stdlib.h>

#include "common/base/buffer.h"
#include "common/model/row.h"
#include "common/run/run.h"

struct amounts {
    int64_t calls;       /* negative once beyond 64 bits */
    double flops, bytes; /* NaN if not known */
    double time_ns;      /* 0 if not known */
};

/* What one site accounts for in one op row. Strings are borrowed; what is not known is empty. */
struct part {
    const char *op, *device, *module;
    enum op_class op_class;
    enum dtype dtype;
    enum phase phase;
    struct cause cause;
    struct amounts amounts;
    int64_t facts[SITE_FACT_COUNT];
};

struct parts {
    struct part *items;
    size_t count;
};

static inline struct parts parts_in(const struct buffer *buffer) {
    return (struct parts){(struct part *)buffer->data, buffer->size / sizeof(struct part)};
}

static inline bool is_wide_product(const struct part *part) {
    return op_class_has_flops(part->op_class) && dtype_is_wide(part->dtype);
}

void amounts_add(struct amounts *sum, struct amounts more);

/* Puts more work first: by FLOPs, then bytes, then calls. What is not known is least. */
int amounts_compare(struct amounts a, struct amounts b);

/* Orders for parts: by the module that did the work, byte by byte, and by the module of the cause,
 * in the order of module_path_compare. */
int parts_compare_modules(const void *left, const void *right);
int parts_compare_cause_modules(const void *left, const void *right);

void parts_sort(struct parts parts, comparison_fn_t compare);

/* Takes from the front of `rest` the parts that compare equal to its first. Empty at the end. */
struct parts parts_take_alike(struct parts *rest, comparison_fn_t compare);

struct amounts parts_sum(struct parts parts);

/* The file of a cause's `caller`, kept in the run, and its line; or NULL and -1. */
const char *caller_split(struct run *run, const char *caller, int64_t *line);

#endif
