/* What Paddle's auto_cast decides for one op, given the dtypes that its inputs have by then. */
#ifndef CLIENT_PADDLE_AMP_RULES_H
#define CLIENT_PADDLE_AMP_RULES_H

#include <cjson/cJSON.h>

#include "client/paddle/program.h"

enum amp_level { LEVEL_OD, LEVEL_O1, LEVEL_O2, LEVEL_COUNT };

enum amp_reason {
    WHY_ALLOW_LIST,
    WHY_BLOCK_LIST,
    WHY_PROMOTION,
    WHY_NO_KERNEL,
    WHY_LEVEL,    /* it is on no list, and the level does not look at its inputs */
    WHY_DECORATE, /* it is a parameter that paddle.amp.decorate casts */
    WHY_NOT_CAST, /* auto_cast leaves it alone */
    WHY_COUNT
};

extern const char *const amp_level_names[LEVEL_COUNT];
extern const char *const amp_reason_names[WHY_COUNT];

struct amp_settings {
    enum amp_level level;
    enum dtype dtype;
    bool promotes;      /* can be false only at O2 */
    bool decorates;     /* can be true only at O2 */
    const cJSON *lists; /* the answer of paddle_facts.py */
};

/* Which of Paddle's lists hold an op. */
struct amp_listing {
    bool is_allowed, is_blocked, lacks_kernel;
};

struct amp_decision {
    enum dtype dtype;
    enum amp_reason reason;
};

static inline bool amp_can_cast(const struct value *value) {
    return value->dtype == DTYPE_FP32 || value->dtype == DTYPE_FP16 || value->dtype == DTYPE_BF16;
}

/* The name that Paddle's lists know the op by. */
const char *amp_list_name(const struct program *program, const struct op_type *type,
                          const cJSON *lists);

/* Linear time: cache the answer. */
struct amp_listing amp_look_up(const char *list_name, const cJSON *lists);

/* NULL if the op has no input that auto_cast can cast. */
const struct value *amp_first_castable_input(const struct op *op);

/* False if auto_cast would not touch the op's inputs, whatever the lists say. */
bool amp_applies_to(const struct op *op);

struct amp_decision amp_decide(const struct op *op, struct amp_listing listing,
                               const struct amp_settings *settings);

/* The dtype in which the input reaches an op that computes in `dtype`. */
enum dtype amp_input_dtype(const struct op *op, const struct operand *input, enum dtype dtype);

/* Whether an output that was fp32 stays so, in an op that computes in `dtype`. */
bool amp_output_stays_fp32(const struct op *op, const struct operand *output, enum dtype dtype);

/* For `x > 0` and the like, Paddle's Python makes a constant of x's dtype. Returns that x if
 * `input` is where such a constant would be, and else NULL. */
const struct value *amp_constant_model(const struct op *op, const struct operand *input);

/* Whether paddle.amp.decorate leaves this parameter of the op in fp32. */
bool amp_parameter_stays_fp32(const struct op *op, const struct operand *input, enum dtype dtype);

#endif
