/* The FLOPs of Paddle's matmul, conv and attention ops, from the shapes of their inputs and
 * outputs. Only einsum needs an attribute: an output's shape gives away transposes, strides and
 * padding. Any thread. */
#ifndef COMMON_RULES_PADDLE_FLOPS_H
#define COMMON_RULES_PADDLE_FLOPS_H

#include "common/base/base.h"

enum { PADDLE_RANK_MAX = 9, PADDLE_OPERANDS_MAX = 44 /* an LSTM of 4 layers in both directions */ };

struct paddle_shape {
    bool present; /* false for an optional input that is left out, or a gradient nobody wants */
    int rank;
    int64_t dims[PADDLE_RANK_MAX]; /* negative if not known */
};

/* Tensors in the order of the op's API. A gradient op's last input is its output's gradient.
 * A list stands for its items, in its place or after the other inputs. */
struct paddle_operands {
    struct paddle_shape inputs[PADDLE_OPERANDS_MAX], outputs[PADDLE_OPERANDS_MAX];
    size_t input_count, output_count;
    size_t first_listed;  /* where the lists start, if they come after the other inputs; else 0 */
    const char *equation; /* of an einsum; may be NULL */
};

struct paddle_formula;

/* For a canonical name; NULL if the op has none. Linear time: cache the answer. */
const struct paddle_formula *paddle_formula_of(const char *name);

/* -EDOM if a dimension is not known, or if the shapes do not fit the op. */
int paddle_flops(const struct paddle_formula *formula, const struct paddle_operands *operands,
                 wide_count *flops);

/* The number of elements; negative if it is not known or is beyond 63 bits. */
int64_t paddle_shape_size(const struct paddle_shape *shape);

#endif
