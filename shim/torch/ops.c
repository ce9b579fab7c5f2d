#include "shim/torch/ops.h"

#include <errno.h>
#include <stdatomic.h>

#include "common/base/text.h"
#include "common/model/row.h"
#include "shim/attributes.h"
#include "shim/spread.h"

enum {
    TABLE_BITS = 13,
    TABLE_SLOTS = 1 << TABLE_BITS,
    TABLE_LIMIT = TABLE_SLOTS / 4 * 3, /* PyTorch 2.16 has about 3,700 overloads in all */
};

/* Filled by compare-and-swap, so there is no lock for a fork to leave held. */
static _Atomic(struct torch_op *) table[TABLE_SLOTS];
static atomic_uint table_used;

/* The ops lie side by side, because a page that is touched costs more than the work on it. */
static void *take_room(size_t size) {
    enum { LINE = 64 };
    static _Alignas(LINE) char room[TABLE_LIMIT * 3 * LINE];
    static atomic_size_t used;
    size = (size + LINE - 1) / LINE * LINE;
    const size_t start = atomic_fetch_add(&used, size);
    return start + size <= sizeof room ? room + start : NULL;
}

static size_t first_slot(const char *schema_name) {
    return spread_slot((uintptr_t)schema_name, TABLE_BITS);
}

static bool is_out_variant(const char *overload) {
    return strcmp(overload, "out") == 0 || text_ends_with(overload, "_out") ||
           text_in_list(overload, strlen(overload), "output grad_input values dim_max dim_min");
}

static __attribute__((noinline)) int
add_op(const struct torch_record *record, const char *schema_name, const struct torch_op **found) {
    char overload[64];
    struct torch_op_kernels kernels;
    int result = abi_describe_op(record, overload, sizeof overload, &kernels);
    if (result)
        return result;
    size_t length = strnlen(schema_name, ROW_NAME_MAX);
    struct torch_op *op = table_used < TABLE_LIMIT ? take_room(sizeof *op + length + 1) : NULL;
    if (!op)
        return -ENOSPC;
    table_used++;
    op->schema_name = schema_name;
    op->kernels = kernels;
    memcpy(op->name, schema_name, length);
    op->rule = torch_rule_for(op->name);
    op->is_in_place = text_ends_with(op->name, "_");
    if (is_out_variant(overload))
        op->out_count = (uint8_t)abi.record_output_count(record);

    /* Two threads may add the same op. That costs a slot; rows are matched by name. */
    for (size_t i = first_slot(schema_name);; i = (i + 1) % TABLE_SLOTS) {
        struct torch_op *vacant = NULL;
        if (atomic_compare_exchange_strong(&table[i], &vacant, op))
            break;
    }
    *found = op;
    return 0;
}

int torch_op_find(const struct torch_record *record, const struct torch_op **found) {
    const char *name = abi.record_name(record);
    for (size_t i = first_slot(name);; i = (i + 1) % TABLE_SLOTS) {
        const struct torch_op *op = atomic_load_explicit(&table[i], memory_order_acquire);
        if (!op)
            break;
        /* A custom op can be unregistered, and another name can then take its address. */
        if (op->schema_name == name &&
            (!(op->rule.traits & OP_CUSTOM) || strncmp(op->name, name, ROW_NAME_MAX) == 0)) {
            *found = op;
            return 0;
        }
    }
    KEEP_ERRNO;
    return add_op(record, name, found);
}
