/* What an op of a saved program computes in, and the work of one pass through it.
 *
 * A legacy op's dtype is that of X for casts and norms, else of Param, else of the first
 * floating input by slot name. A PIR op takes its first floating input's that is not an
 * attribute. */
#ifndef CLIENT_PADDLE_OP_FACTS_H
#define CLIENT_PADDLE_OP_FACTS_H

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

/* By the formulas of a live run. Each is NaN where a shape is dynamic or the op has no formula: a
 * batch size is never guessed. */
double op_flops(const struct op *op);

/* Those of its tensor inputs. */
double op_bytes(const struct op *op);

double value_bytes(const struct value *value);

#endif
