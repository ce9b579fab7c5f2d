/* The PyTorch ops that need more than their class to be measured. */
#include "common/rules/torch_rules.h"

#include <string.h>

#include "common/base/text.h"
#include "common/rules/op_classes.h"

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
    {"_mixed_dtypes_linear", flops_scaled_linear, 0, 0},
    {"_dyn_quant_matmul_4bit", flops_sized_linear, 0, 0},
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
    {"_flash_attention_forward _efficient_attention_forward", flops_flash, 0, 0},
    {"_flash_attention_forward_no_dropout_inplace", flops_flash, 1, 0},
    {"_flash_attention_backward _efficient_attention_backward", flops_flash_backward, 0, 0},
    {"_cudnn_attention_forward", flops_cudnn_attention, 0, 0},
    {"_cudnn_attention_forward_no_dropout_inplace", flops_cudnn_attention, 1, 0},
    {"_cudnn_attention_backward", flops_cudnn_attention_backward, 0, 0},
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

/* The products of other libraries. `library` is a part of the namespace, which often has a version
 * or a build's hash in it too. */
static const struct {
    const char *library, *names;
    enum op_class op_class;
    uint8_t operand;
    flop_formula *flops;
} custom_rules[] = {
    {"flash_attn", "_flash_attn_forward _flash_attn_varlen_forward fwd varlen_fwd fwd_kvcache",
     CLASS_ATTENTION, 0, flops_flash},
    {"flash_attn", "_flash_attn_backward _flash_attn_varlen_backward bwd varlen_bwd",
     CLASS_ATTENTION, 0, flops_flash_backward},
    {"xformers", "flash_fwd efficient_attention_forward_cutlass efficient_attention_forward_ck",
     CLASS_ATTENTION, 0, flops_flash},
    {"xformers", "efficient_attention_backward_cutlass efficient_attention_backward_ck",
     CLASS_ATTENTION, 0, flops_flash_backward},
    {"xformers", "flash_bwd", CLASS_ATTENTION, 1, flops_flash_backward},
    {"bitsandbytes", "int8_linear_matmul int8_scaled_mm", CLASS_MATMUL, 0, flops_linear},
    {"bitsandbytes", "int8_mixed_scaled_mm", CLASS_MATMUL, 1, flops_linear},
    {"bitsandbytes", "gemv_4bit gemm_4bit", CLASS_MATMUL, 0, flops_shaped_linear},
    {"torchao",
     "int_matmul int_scaled_matmul swizzle_mm swizzle_scaled_mm mx_fp8_bf16 blockwise_scaled_mm "
     "triton_fp8_gemm_1x128_128x1 triton_fp8_gemm_1x128_128x128",
     CLASS_MATMUL, 0, flops_matmul},
    {"torchao", "rowwise_scaled_linear_sparse_cutlass_f8f8", CLASS_MATMUL, 0, flops_scaled_linear},
    {"torchao", "float8_linear_cpu", CLASS_MATMUL, 0, flops_blocked_linear},
    {"higher_order", "flex_attention", CLASS_ATTENTION, 0, flops_attention},
    {"higher_order", "flex_attention_backward", CLASS_ATTENTION, 0, flops_attention_backward},
    {"torchao", "qscaled_dot_product", CLASS_ATTENTION, 0, flops_attention},
    /* These mostly multiply through other ops. What is gathered first has a size that only the
     * process group knows. */
    {"symm_mem", "_async_input_mm fused_matmul_reduce_scatter fused_scaled_matmul_reduce_scatter",
     CLASS_MATMUL, 0, flops_matmul},
    {"symm_mem", "fused_all_gather_matmul fused_all_gather_scaled_matmul", CLASS_MATMUL, 0, NULL},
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

static struct torch_rule custom_rule_for(const char *name) {
    const char *separator = strstr(name, "::");
    for (size_t i = 0; separator && i < COUNT_OF(custom_rules); i++) {
        const char *library = strstr(name, custom_rules[i].library), *bare = separator + 2;
        if (library && library < separator && text_is_among(bare, custom_rules[i].names))
            return (struct torch_rule){custom_rules[i].op_class, .flops = custom_rules[i].flops,
                                       .operand = custom_rules[i].operand};
    }
    return (struct torch_rule){.op_class = torch_op_class(name)};
}

struct torch_rule torch_rule_for(const char *name) {
    struct torch_rule rule = custom_rule_for(name);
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
        if (torch_op_is_plainly_no_product(name))
            rule.traits |= OP_IS_NO_PRODUCT;
    }
    return rule;
}

/* The size that is summed over always matters. The result's width matters only on a GPU, and the
 * batch's size is not the model's to choose. */
uint32_t torch_unaligned_size(const struct torch_rule *rule, enum dtype dtype,
                              const int64_t sizes[2], bool is_on_cpu) {
    enum { WORTH_A_WORD_ABOVE = 64 };
    if (rule->flops != flops_matmul || !dtype_is_low_precision(dtype))
        return 0;
    int64_t multiple = dtype_size_multiple(dtype);
    for (size_t i = 0; i < (is_on_cpu ? 1u : 2u); i++)
        if (sizes[i] > WORTH_A_WORD_ABOVE && sizes[i] <= UINT32_MAX && sizes[i] % multiple)
            return (uint32_t)sizes[i];
    return 0;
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
    return (rule->traits & OP_THIRD_PARTY) && !(rule->traits & OP_IS_NO_PRODUCT) && !rule->flops &&
           op_class_computes(rule->op_class) && !any_inside(classes_inside, op_class_has_flops);
}
