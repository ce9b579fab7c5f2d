/* The PyTorch ops that need more than their class to be measured. */
#include "common/torch_rules.h"

#include <string.h>

#include "common/op_classes.h"
#include "common/text.h"

/* Names are without "aten::" and without the underscore of an in-place form. An op gets the traits
 * of every rule that lists it. */
static const struct {
    const char *names;
    flop_formula *flops;
    uint8_t operand;
    unsigned traits;
} rules[] = {
    {"mm bmm _int_mm _scaled_mm _scaled_mm_v2", flops_matmul, 0, 0},
    {"addmm addbmm baddbmm _addmm_activation _scaled_addmm", flops_matmul, 1, 0},
    {"_foreach_mm", flops_matmul_lists, 0, 0},
    {"_grouped_mm _scaled_grouped_mm _scaled_grouped_mm_v2", flops_grouped_matmul, 0, 0},
    {"mv dot vdot", flops_matvec, 0, 0},
    {"addmv", flops_matvec, 1, 0},
    {"addr", flops_outer, 1, 0},
    {"linear mkldnn_linear _weight_int8pack_mm", flops_linear, 0, 0},
    {"_weight_int4pack_mm _weight_int4pack_mm_for_cpu _weight_int4pack_mm_with_scales_and_zeros",
     flops_int4_linear, 0, 0},
    {"convolution _convolution convolution_overrideable", flops_convolution, 0, 0},
    {"convolution_backward", flops_convolution_backward, 0, 0},
    {"_scaled_dot_product_flash_attention _scaled_dot_product_flash_attention_for_cpu "
     "_scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention "
     "_scaled_dot_product_fused_attention_overrideable",
     flops_attention, 0, 0},
    {"_scaled_dot_product_flash_attention_backward "
     "_scaled_dot_product_flash_attention_for_cpu_backward "
     "_scaled_dot_product_efficient_attention_backward "
     "_scaled_dot_product_cudnn_attention_backward "
     "_scaled_dot_product_fused_attention_overrideable_backward",
     flops_attention_backward, 0, 0},
    {"_native_multi_head_attention", flops_multi_head_attention, 0, 0},
    {"_transformer_encoder_layer_fwd", flops_encoder_layer, 0, 0},
    {"mkldnn_rnn_layer", flops_rnn_layer, 0, OP_SAVES_RESULT},
    {"mkldnn_rnn_layer_backward", flops_rnn_layer_backward, 0, 0},
    {"_cudnn_rnn miopen_rnn", flops_rnn, 0, OP_SAVES_RESULT},
    {"_cudnn_rnn_backward miopen_rnn_backward", flops_rnn_backward, 0, 0},

    {"_trilinear _euclidean_dist", NULL, 0, OP_WRAPS_MATMULS},
    {"sum nansum mean prod cumsum cumprod linalg_vector_norm _foreach_norm", NULL, 0,
     OP_TAKES_DTYPE},
    {"_softmax _log_softmax", NULL, 0, OP_TAKES_HALF_TO_FLOAT},
    {"empty empty_strided empty_permuted zeros ones eye rand randn linspace logspace scalar_tensor",
     NULL, 0, OP_MAKES_FLOATS},
    {"div sqrt rsqrt reciprocal exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan "
     "atan2 sinh cosh tanh asinh acosh atanh sigmoid logit erf erfc erfinv lgamma digamma",
     NULL, 0, OP_FLOATS_INTEGERS},
    {"to_mkldnn", NULL, 0, OP_LEADS_TO_BYPASS},
    {"_to_copy", NULL, 0, OP_CONVERTS},
    {"copy _foreach_copy", NULL, 0, OP_COPIES},
    {"_softmax _log_softmax _safe_softmax relu sigmoid tanh exp sqrt rsqrt reciprocal pow "
     "native_dropout nll_loss_forward nll_loss2d_forward max_pool2d_with_indices "
     "max_pool3d_with_indices adaptive_max_pool2d max min amax amin topk sort logsumexp "
     "linalg_vector_norm log_sigmoid_forward",
     NULL, 0, OP_SAVES_RESULT},
    {"_amp_foreach_non_finite_check_and_unscale _amp_update_scale", NULL, 0, OP_ENDS_STEP},
};

/* Namespaces of helper ops that come with PyTorch and hide no work worth a warning. */
static const char bundled_namespaces[] = "prims inductor inductor_prims fsdp profiler export";

static void apply_aten_rules(struct torch_rule *rule, const char *name) {
    size_t length = strlen(name);
    if (length && name[length - 1] == '_')
        length--;
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (!text_in_list(name, length, rules[i].names))
            continue;
        rule->traits |= rules[i].traits;
        if (rules[i].flops) {
            rule->flops = rules[i].flops;
            rule->operand = rules[i].operand;
        }
    }
}

struct torch_rule torch_rule_for(const char *name) {
    struct torch_rule rule = {.op_class = torch_op_class(name)};
    /* These take fp32 statistics, scales or parameters beside a low-precision operand. */
    if (op_class_has_flops(rule.op_class) || rule.op_class == CLASS_NORM)
        rule.traits |= OP_NO_PROMOTION;
    /* The fp16 forms only store their weights that way. */
    if (op_class_has_flops(rule.op_class) && strstr(name, "quantized") && !strstr(name, "fp16"))
        rule.traits |= OP_QUANTIZED;
    if (rule.op_class == CLASS_ATTENTION || rule.op_class == CLASS_NORM)
        rule.traits |= OP_SAVES_RESULT;

    if (text_starts_with(name, "aten::")) {
        apply_aten_rules(&rule, name + strlen("aten::"));
    } else if (rule.op_class != CLASS_COMM) {
        rule.traits |= OP_CUSTOM;
        if (!text_in_list(name, strcspn(name, ":"), bundled_namespaces))
            rule.traits |= OP_THIRD_PARTY;
    }
    return rule;
}

static bool any_inside(unsigned classes_inside, bool (*is_such)(enum op_class)) {
    for (enum op_class inside = 0; inside < CLASS_COUNT; inside++)
        if ((classes_inside & 1u << inside) && is_such(inside))
            return true;
    return false;
}

bool torch_custom_op_counts(const struct torch_rule *rule, unsigned classes_inside) {
    return !any_inside(classes_inside, op_class_has_flops) &&
           (op_class_has_flops(rule->op_class) || !any_inside(classes_inside, op_class_computes));
}

/* A few light ops inside leave it open whether there is such a kernel too. */
bool torch_custom_op_may_hide_work(const struct torch_rule *rule, unsigned classes_inside) {
    return (rule->traits & OP_THIRD_PARTY) && op_class_computes(rule->op_class) &&
           !any_inside(classes_inside, op_class_has_flops);
}
