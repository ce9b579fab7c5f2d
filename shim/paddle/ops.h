/* What the shim knows of each of Paddle's ops, found by the name that Paddle gives at the call.
 * Any thread, without locks. Entries last for ever, and a forked child keeps them. */
#ifndef SHIM_PADDLE_OPS_H
#define SHIM_PADDLE_OPS_H

#include <string.h>

#include "shim/paddle/abi.h"

enum paddle_spelling {
    SPELLING_API,
    SPELLING_LEGACY,
    SPELLING_SPARSE /* the API of sparse tensors */
};

/* A name, in a form that is compared without a call or a loop. The words hold all of a short name,
 * and the start of a longer one. */
struct paddle_op_key {
    uint64_t words[3];
};

enum { OP_SHORTCUTS = 4 };

struct paddle_op {
    /* A usual call reads only these, which fill one cache line. */
    _Alignas(64) struct paddle_op_key key;
    uint16_t given_length;
    uint8_t spelling, op_class, phase;
    bool is_measured; /* its shapes are worth reading */
    bool is_sparse_kernel : 1, has_uncounted : 1, sets_loss_scale : 1, checks_gradients : 1;
    _Atomic uint64_t shortcuts[OP_SHORTCUTS]; /* for row_shortcuts.h; 0 if vacant */

    const char *given;       /* as Paddle spelled it */
    const char *name;        /* canonical */
    const char *native_name; /* as in Paddle's own table; NULL if that leaves the op out */
    const struct paddle_formula *formula;
    struct paddle_op *uncounted; /* the op that a kernel of this name must be counted as */
    struct {
        _Atomic uint8_t level, dtype, reason;
    } built; /* for amp.c */
};

/* The words overlap where the name is short. What follows its NUL is shifted out. */
static inline struct paddle_op_key paddle_op_key_of(const struct paddle_string *name) {
    _Static_assert(PADDLE_STRING_READABLE >= sizeof(uint64_t), "a whole word is read");
    size_t size = name->length + 1, padded = size < 8 ? 8 : size, last = padded - 8;
    unsigned surplus_bits = 8 * (unsigned)(padded - size);
    uint64_t first, second, third;
    memcpy(&first, name->data, 8);
    memcpy(&second, name->data + (last < 8 ? last : 8), 8);
    memcpy(&third, name->data + (last < 16 ? last : 16), 8);
    return (struct paddle_op_key){
        {first << surplus_bits, second << surplus_bits, third << surplus_bits}};
}

static inline bool paddle_op_is(const struct paddle_op *op, const struct paddle_string *name,
                                enum paddle_spelling spelling) {
    const struct paddle_op_key key = paddle_op_key_of(name);
    uint64_t differences = (op->key.words[0] ^ key.words[0]) | (op->key.words[1] ^ key.words[1]) |
                           (op->key.words[2] ^ key.words[2]) | (op->given_length ^ name->length) |
                           (op->spelling ^ spelling);
    return USUALLY(!differences) && (USUALLY(name->length <= sizeof key) ||
                                     memcmp(op->given, name->data, name->length) == 0);
}

/* `name` must be a string of Paddle's. NULL if the table is full, memory has run out or the name is
 * absurdly long. Keeps errno. */
struct paddle_op *paddle_op_find(const struct paddle_string *name, enum paddle_spelling spelling);

/* paddle_op_find for an API name of our own. */
struct paddle_op *paddle_op_named(const char *name);

/* The op of which this is a gradient, or else the same op. NULL as for paddle_op_find. */
const struct paddle_op *paddle_op_forward(const struct paddle_op *op);

/* In a forked child, whose journal has other rows, and at the edge of a block. */
void paddle_ops_forget_shortcuts(void);

#endif
