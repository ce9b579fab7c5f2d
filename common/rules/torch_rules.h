/* How PyTorch's ops are measured, in a live job and in a trace alike. Pure functions: any thread.
 * Those that run for each call of an op are inline. */
#ifndef COMMON_RULES_TORCH_RULES_H
#define COMMON_RULES_TORCH_RULES_H

#include "common/rules/torch_flops.h"
#include "common/rules/torch_types.h"

/* Starts of the names of PyTorch's own scopes. */
#define TORCH_OPTIMIZER_SCOPE "Optimizer.step#"
#define TORCH_COMPILED_SCOPE "Torch-Compiled Region"
#define TORCH_COMPILED_FUNCTION "CompiledFunction"
#define TORCH_NODE_SCOPE "autograd::engine::evaluate_function: "

#define TORCH_FLEX_ATTENTION "higher_order::flex_attention"

enum op_trait {
    /* It is not one of PyTorch's own kernels, and may do its work through other ops. */
    OP_CUSTOM = 1 << 0,
    /* Custom, and from outside PyTorch: if it runs a kernel of its own, the user should know. */
    OP_THIRD_PARTY = 1 << 1,
    /* It has a kernel, but only to call the matmuls that we want to see. */
    OP_WRAPS_MATMULS = 1 << 2,
    /* It computes in its main operand's dtype, whatever its other inputs are. */
    OP_NO_PROMOTION = 1 << 3,
    /* Its last argument, if given, is the dtype that it computes in. */
    OP_TAKES_DTYPE = 1 << 4,
    /* Its last argument says whether it widens fp16 to fp32. */
    OP_TAKES_HALF_TO_FLOAT = 1 << 5,
    /* Without a dtype argument it makes a tensor of the default floating dtype. */
    OP_MAKES_FLOATS = 1 << 6,
    /* (source, dtype, ...) */
    OP_CONVERTS = 1 << 7,
    /* (destination, source, ...), as tensors or as lists. */
    OP_COPIES = 1 << 8,
    /* Autograd saves something of its result, and so is still busy after the kernel has run. */
    OP_SAVES_RESULT = 1 << 9,
    /* A gradient scaler runs it once the backward passes are done, even if it skips the update. */
    OP_ENDS_STEP = 1 << 10,
    /* Given only integers, it computes in the default floating dtype. */
    OP_FLOATS_INTEGERS = 1 << 11,
    /* It multiplies integers, even if it is given floats to quantize first. */
    OP_QUANTIZED = 1 << 12,
    /* What follows it may run outside the dispatcher. */
    OP_LEADS_TO_BYPASS = 1 << 13,
    /* Custom, with a name that rules out matmul, conv and attention work. */
    OP_IS_NO_PRODUCT = 1 << 14,
};

struct torch_rule {
    enum op_class op_class;
    unsigned traits;
    uint8_t operand;     /* the index of the main operand */
    flop_formula *flops; /* NULL if there is none */
};

/* `name` has its namespace and no overload. Linear time: keep the answer. */
struct torch_rule torch_rule_for(const char *name);

/* Whether only running it can show what it does. */
static inline bool torch_op_is_opaque(const struct torch_rule *rule) {
    return (rule->traits & OP_THIRD_PARTY) && !rule->flops;
}

/* False if they are not known. */
static inline bool torch_call_flops(const struct torch_rule *rule, struct torch_args inputs,
                                    wide_count *flops) {
    return RARELY(rule->flops) && rule->flops(torch_args_after(inputs, rule->operand), flops);
}

/* The size of a low-precision matmul's second matrix that Tensor Cores do not take well, or 0. */
uint32_t torch_unaligned_size(const struct torch_rule *rule, enum dtype dtype,
                              const int64_t sizes[2], bool is_on_cpu);

/* Whether a custom op is counted itself, given a bit for each class that was counted inside it. One
 * that did its work through other ops is not. One that only allocated or copied around a kernel of
 * its own is. */
bool torch_custom_op_counts(const struct torch_rule *rule, unsigned classes_inside);

/* Whether the user should hear that the custom op may have done FLOPs in a kernel of its own. */
bool torch_custom_op_may_hide_work(const struct torch_rule *rule, unsigned classes_inside);

/* The tensors among a call's inputs. Start from {0}. */
struct torch_operands {
    /* A bit for each enum dtype. As in PyTorch's promotion, tensors with no dimensions count only
     * if there is no floating tensor that has some. */
    uint16_t dtypes, scalar_dtypes;
    uint8_t first_dtype; /* enum dtype */
    bool has_complex, has_python_float;
};

/* Python numbers are not added. */
static inline void torch_operands_add(struct torch_operands *operands, enum dtype dtype,
                                      bool is_complex, bool has_dimensions) {
    if (!(operands->dtypes | operands->scalar_dtypes))
        operands->first_dtype = dtype;
    operands->has_complex |= is_complex;
    operands->dtypes |= (unsigned)has_dimensions << dtype;
    operands->scalar_dtypes |= (unsigned)!has_dimensions << dtype;
}

static inline enum dtype torch_promoted_dtype(const struct torch_operands *operands) {
    enum {
        BOTH_HALVES = 1 << DTYPE_BF16 | 1 << DTYPE_FP16,
        FLOATING = 1 << DTYPE_FP64 | 1 << DTYPE_FP32 | BOTH_HALVES | 1 << DTYPE_FP8 |
            1 << DTYPE_FP4,
    };
    unsigned floating = operands->dtypes & FLOATING;
    if (!floating)
        floating = operands->scalar_dtypes & FLOATING;
    if (operands->has_complex)
        return DTYPE_OTHER;
    if (!floating)
        return (operands->dtypes | operands->scalar_dtypes) == 1u << DTYPE_INT ? DTYPE_INT
                                                                               : DTYPE_OTHER;
    if ((floating & BOTH_HALVES) == BOTH_HALVES)
        floating |= 1u << DTYPE_FP32;
    return (enum dtype)__builtin_ctz(floating); /* enum dtype lists the widest first */
}

/* The dtype in which a call with at least one tensor computes. `default_dtype` gives PyTorch's
 * default floating one. */
static inline enum dtype torch_call_dtype(const struct torch_rule *rule, struct torch_args inputs,
                                          const struct torch_operands *operands,
                                          enum dtype (*default_dtype)(void)) {
    if (rule->traits & OP_QUANTIZED)
        return DTYPE_INT;
    if (rule->traits & OP_NO_PROMOTION) {
        struct torch_arg operand = torch_arg_at(inputs, rule->operand);
        if (!operand.is_tensor)
            return operands->first_dtype;
        /* Only an op with a formula is known to take its other matrix next. */
        bool may_widen = (operand.dtype == DTYPE_FP8 || operand.dtype == DTYPE_FP4) &&
                         rule->flops && rule->op_class == CLASS_MATMUL;
        return may_widen
                   ? dtype_of_product(operand.dtype, torch_arg_at(inputs, rule->operand + 1u).dtype)
                   : operand.dtype;
    }
    if (rule->traits & (OP_TAKES_DTYPE | OP_TAKES_HALF_TO_FLOAT)) {
        struct torch_arg last = torch_arg_at(inputs, inputs.count - 1);
        if ((rule->traits & OP_TAKES_DTYPE) && last.integer >= 0)
            return torch_dtype(last.integer);
        if ((rule->traits & OP_TAKES_HALF_TO_FLOAT) && last.flag > 0)
            return DTYPE_FP32;
    }
    enum dtype dtype = torch_promoted_dtype(operands);
    /* A third input of div is a rounding mode, under which integers stay integers. */
    bool floats = ((rule->traits & OP_FLOATS_INTEGERS) && inputs.count <= 2) ||
                  (operands->has_python_float && rule->op_class == CLASS_ELEMENTWISE);
    return dtype == DTYPE_INT && floats ? default_dtype() : dtype;
}

#endif
