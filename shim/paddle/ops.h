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

struct paddle_op {
    const char *name;        /* canonical */
    const char *native_name; /* as in Paddle's own table; NULL if that leaves the op out */
    const struct paddle_formula *formula;
    const struct paddle_op *uncounted; /* the op that a kernel of this name must be counted as */
    uint8_t op_class, phase;
    bool is_measured; /* its shapes are worth reading */
    bool is_sparse_kernel;
    struct {
        _Atomic uint8_t level, dtype, reason;
    } built; /* for amp.c, and the only part that changes */
    uint8_t spelling;
    size_t given_length;
    const char *given; /* not ended by a NUL */
    char short_given[24];
};

static inline bool paddle_op_is(const struct paddle_op *op, const struct paddle_string *name,
                                enum paddle_spelling spelling) {
    return op->given_length == name->length && op->spelling == spelling &&
           memcmp(op->given, name->data, name->length) == 0;
}

/* NULL if the table is full or memory has run out. Keeps errno. */
struct paddle_op *paddle_op_find(const struct paddle_string *name, enum paddle_spelling spelling);

#endif
