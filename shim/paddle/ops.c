#include "shim/paddle/ops.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/id.h"
#include "common/paddle_names.h"
#include "common/text.h"

enum {
    TABLE_SLOTS = 1 << 13,
    TABLE_LIMIT = TABLE_SLOTS / 4 * 3, /* Paddle 3.3 has about 1,400 ops, most in two spellings */
};

/* Filled by compare-and-swap, so there is no lock for a fork to leave held. */
static _Atomic(struct paddle_op *) table[TABLE_SLOTS];
static atomic_uint table_used;

/* Paddle's counter renames the op, and then drops any name that holds "_grad". */
static bool find_native_name(const struct paddle_string *name, char native[ROW_NAME_MAX + 1]) {
    utf8_copy(native, ROW_NAME_MAX + 1, paddle_abi.legacy_name(name)->data);
    return !strstr(native, "_grad");
}

static struct paddle_op *describe(const struct paddle_string *name, enum paddle_spelling spelling) {
    char canonical[ROW_NAME_MAX + 1], native[ROW_NAME_MAX + 1] = "";
    static void (*const readers[])(const char *name, char *canonical) = {
        [SPELLING_API] = paddle_name_from_api,
        [SPELLING_LEGACY] = paddle_name_from_legacy,
        [SPELLING_SPARSE] = paddle_name_from_sparse_api};
    readers[spelling](name->data, canonical);
    bool is_native = spelling != SPELLING_LEGACY && find_native_name(name, native);
    size_t canonical_size = strlen(canonical) + 1, native_size = strlen(native) + 1;
    struct paddle_op *op = calloc(1, sizeof *op + name->length + canonical_size + native_size);
    if (!op)
        return NULL;
    op->spelling = spelling;
    op->given_length = name->length;
    memcpy(op->given, name->data, name->length);
    op->name = memcpy(op->given + name->length, canonical, canonical_size);
    if (is_native)
        op->native_name = memcpy(op->given + name->length + canonical_size, native, native_size);
    op->op_class = paddle_op_class(canonical);
    op->phase = paddle_op_phase(canonical);
    op->formula = paddle_formula_of(canonical);
    op->is_measured = op->formula || op->op_class == CLASS_CAST;
    return op;
}

/* Two threads may add the same op. That costs a slot; rows are matched by name. */
static __attribute__((noinline)) struct paddle_op *
add_op(const struct paddle_string *name, enum paddle_spelling spelling, size_t slot) {
    int saved_errno = errno;
    struct paddle_op *op = table_used < TABLE_LIMIT ? describe(name, spelling) : NULL;
    errno = saved_errno;
    if (!op)
        return NULL;
    table_used++;
    for (;; slot = (slot + 1) % TABLE_SLOTS) {
        struct paddle_op *vacant = NULL;
        if (atomic_compare_exchange_strong(&table[slot], &vacant, op))
            return op;
    }
}

/* Eager ops pass a temporary string, so only its content can be the key. */
struct paddle_op *paddle_op_find(const struct paddle_string *name, enum paddle_spelling spelling) {
    for (size_t slot = id_hash(ID_HASH_START, name->data) % TABLE_SLOTS;;
         slot = (slot + 1) % TABLE_SLOTS) {
        struct paddle_op *op = atomic_load_explicit(&table[slot], memory_order_acquire);
        if (!op)
            return add_op(name, spelling, slot);
        if (op->given_length == name->length && op->spelling == spelling &&
            memcmp(op->given, name->data, name->length) == 0)
            return op;
    }
}
