/* What the shim knows of each of Paddle's ops, found by the name that Paddle gives at the call.
 * Any thread, without locks. Entries last for ever, and a forked child keeps them. */
#ifndef SHIM_PADDLE_OPS_H
#define SHIM_PADDLE_OPS_H

#include "shim/paddle/abi.h"

enum paddle_spelling {
    SPELLING_API,
    SPELLING_LEGACY,
    SPELLING_SPARSE /* the API of sparse tensors */
};

enum { OP_SHORTCUTS = 4 };

struct paddle_op {
    /* A usual call reads only these, which fill one cache line. */
    _Alignas(64) _Atomic uint64_t shortcuts[OP_SHORTCUTS]; /* for row_shortcuts.h; 0 if vacant */
    uint8_t spelling, op_class, phase;
    bool is_measured; /* its shapes are worth reading */
    bool is_sparse_kernel, sets_loss_scale, checks_gradients;
    const struct paddle_formula *formula;

    const char *given;           /* as Paddle spelled it */
    const char *name;            /* canonical */
    const char *native_name;     /* as in Paddle's own table; NULL if that leaves the op out */
    struct paddle_op *uncounted; /* the op that a kernel of this name must be counted as */
    struct {
        _Atomic uint8_t level, dtype, reason;
    } built; /* for amp.c */
};

/* NULL if the table is full or memory has run out. Keeps errno. */
struct paddle_op *paddle_op_find(const struct paddle_string *name, enum paddle_spelling spelling);

/* paddle_op_find for an API name of our own. */
struct paddle_op *paddle_op_named(const char *name);

/* The op of which this is a gradient, or else the same op. NULL as for paddle_op_find. */
const struct paddle_op *paddle_op_forward(const struct paddle_op *op);

/* In a forked child, whose journal has other rows, and at the edge of a block. */
void paddle_ops_forget_shortcuts(void);

#endif
