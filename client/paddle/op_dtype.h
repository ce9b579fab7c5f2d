/* The dtype that an op of a saved program computes in. */
#ifndef CLIENT_PADDLE_OP_DTYPE_H
#define CLIENT_PADDLE_OP_DTYPE_H

#include "client/paddle/program.h"

struct op_dtype {
    enum dtype dtype;
    /* Another floating dtype among its inputs or outputs, where the op should have only one;
     * DTYPE_OTHER if there is none. */
    enum dtype stray_input, stray_output;
};

/* For a legacy op, exactly what paddle.static.amp.debugging.collect_operator_stats finds. */
struct op_dtype op_dtype(const struct program *program, const struct op *op);

/* Whether the op only structures the program, and so has no kernel. */
bool op_is_structure(const struct op *op);

#endif
