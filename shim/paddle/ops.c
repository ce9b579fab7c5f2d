#include "shim/paddle/ops.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/id.h"
#include "common/base/text.h"
#include "common/rules/paddle_names.h"
#include "shim/attributes.h"
#include "shim/spread.h"

enum {
    TABLE_BITS = 13,
    TABLE_SLOTS = 1 << TABLE_BITS,
    OPS_MAX = TABLE_SLOTS / 4 * 3, /* Paddle 3.3 has about 1,400 ops, most in two spellings */
};

static struct paddle_op ops[OPS_MAX];
static atomic_uint ops_used;

/* An op's place plus one. Filled by compare-and-swap, so there is no lock for a fork to leave held.
 */
static _Atomic uint16_t table[TABLE_SLOTS];

/* Paddle's counter gives the op its legacy name, and then drops any that holds "_grad". */
static bool find_native_name(const struct paddle_string *name, enum paddle_spelling spelling,
                             char native[ROW_NAME_MAX + 1]) {
    utf8_copy(native, ROW_NAME_MAX + 1,
              (spelling == SPELLING_LEGACY ? name : paddle_abi.legacy_name(name))->data);
    return !strstr(native, "_grad");
}

/* These two are written by hand, and may never call the counter. */
static struct paddle_op *find_uncounted_op(struct paddle_op *self) {
    static const struct {
        const char *op, *kernels;
    } uncounted[] = {
        {"add_n", "add_n add_n_sr"},
        {"embedding_grad", "embedding_grad embedding_sparse_grad sparse_weight_embedding_grad "
                           "sparse_weight_embedding_sparse_grad"},
    };
    for (size_t i = 0; i < COUNT_OF(uncounted); i++)
        if (text_is_among(self->given, uncounted[i].kernels))
            return strcmp(self->given, uncounted[i].op) ? paddle_op_named(uncounted[i].op) : self;
    return NULL;
}

static int describe(struct paddle_op *op, const struct paddle_string *name,
                    enum paddle_spelling spelling) {
    char canonical[ROW_NAME_MAX + 1], native[ROW_NAME_MAX + 1] = "";
    static void (*const readers[])(const char *name, char *canonical) = {
        [SPELLING_API] = paddle_name_from_api,
        [SPELLING_LEGACY] = paddle_name_from_legacy,
        [SPELLING_SPARSE] = paddle_name_from_sparse_api};
    readers[spelling](name->data, canonical);
    bool is_native = find_native_name(name, spelling, native);
    size_t given_size = name->length + 1, canonical_size = strlen(canonical) + 1;
    size_t native_size = strlen(native) + 1;
    char *text = malloc(given_size + canonical_size + native_size);
    if (!text)
        return -ENOMEM;
    op->spelling = spelling;
    op->given = memcpy(text, name->data, given_size);
    op->name = memcpy(text + given_size, canonical, canonical_size);
    if (is_native)
        op->native_name = memcpy(text + given_size + canonical_size, native, native_size);
    op->op_class = paddle_op_class(canonical);
    op->phase = paddle_op_phase(canonical);
    op->formula = paddle_formula_of(canonical);
    op->is_measured = op->formula || op->op_class == CLASS_CAST;
    /* The kernel key's layout does not tell. */
    op->is_sparse_kernel = strstr(name->data, "coo") || strstr(name->data, "csr");
    op->uncounted = spelling == SPELLING_API ? find_uncounted_op(op) : NULL;
    op->sets_loss_scale = strcmp(canonical, "update_loss_scaling") == 0;
    op->checks_gradients = strcmp(canonical, "check_finite_and_unscale") == 0;
    return 0;
}

static size_t slot_of(const struct paddle_string *name, size_t probe) {
    return (spread_slot(id_hash(ID_HASH_START, name->data), TABLE_BITS) + probe) % TABLE_SLOTS;
}

/* Two threads may add the same op. That costs a slot; rows are matched by name. */
static struct paddle_op *add_op(const struct paddle_string *name, enum paddle_spelling spelling) {
    size_t number = ops_used < OPS_MAX ? ops_used++ : OPS_MAX;
    KEEP_ERRNO;
    if (number >= OPS_MAX || describe(&ops[number], name, spelling))
        return NULL;
    for (size_t probe = 0;; probe++) {
        uint16_t vacant = 0;
        if (atomic_compare_exchange_strong(&table[slot_of(name, probe)], &vacant, number + 1))
            return &ops[number];
    }
}

/* Eager ops pass a temporary string, so only its content can be the key. */
struct paddle_op *paddle_op_find(const struct paddle_string *name, enum paddle_spelling spelling) {
    for (size_t probe = 0;; probe++) {
        unsigned held = atomic_load_explicit(&table[slot_of(name, probe)], memory_order_acquire);
        if (!held)
            return add_op(name, spelling);
        if (ops[held - 1].spelling == spelling && strcmp(ops[held - 1].given, name->data) == 0)
            return &ops[held - 1];
    }
}

struct paddle_op *paddle_op_named(const char *name) {
    return paddle_op_find(&(struct paddle_string){name, strlen(name), ""}, SPELLING_API);
}

const struct paddle_op *paddle_op_forward(const struct paddle_op *op) {
    char name[ROW_NAME_MAX + 1];
    paddle_name_of_forward(op->name, name);
    return paddle_op_named(name);
}

void paddle_ops_forget_shortcuts(void) {
    for (size_t i = 0; i < ops_used && i < OPS_MAX; i++)
        for (size_t way = 0; way < OP_SHORTCUTS; way++)
            ops[i].shortcuts[way] = 0;
}
