/* The work of one pass through an op of a saved program, by the formulas of a live run. Each is NaN
 * where a shape is dynamic or the op has no formula: a batch size is never guessed. */
#ifndef CLIENT_PADDLE_OP_WORK_H
#define CLIENT_PADDLE_OP_WORK_H

#include "client/paddle/program.h"

double op_flops(const struct op *op);

/* Those of its tensor inputs. */
double op_bytes(const struct op *op);

double value_bytes(const struct value *value);

#endif
