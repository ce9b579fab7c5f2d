#include "common/rules/paddle_names.h"

#include <stdio.h>
#include <string.h>

#include "common/base/text.h"
#include "common/rules/class_rules.h"

#define SPARSE "sparse_"

/* Legacy names whose API name is not simply the same without "_v2". */
static const struct {
    const char *legacy, *api;
} renamed[] = {
    {"arg_max", "argmax"},
    {"arg_min", "argmin"},
    {"bilinear_tensor_product", "bilinear"},
    {"brelu", "hardtanh"},
    {"crop_tensor", "crop"},
    {"deformable_conv_v1", "deformable_conv"},
    {"determinant", "det"},
    {"elementwise_add", "add"},
    {"elementwise_div", "divide"},
    {"elementwise_floordiv", "floor_divide"},
    {"elementwise_fmax", "fmax"},
    {"elementwise_fmin", "fmin"},
    {"elementwise_heaviside", "heaviside"},
    {"elementwise_max", "maximum"},
    {"elementwise_min", "minimum"},
    {"elementwise_mod", "remainder"},
    {"elementwise_mul", "multiply"},
    {"elementwise_sub", "subtract"},
    {"fill_any", "fill"},
    {"fill_any_like", "full_like"},
    {"fill_constant", "full"},
    {"fill_constant_batch_size_like", "full_batch_size_like"},
    {"flatten_contiguous_range", "flatten"},
    {"gaussian_random", "gaussian"},
    {"graph_reindex", "reindex_graph"},
    {"graph_send_recv", "send_u_recv"},
    {"graph_send_ue_recv", "send_ue_recv"},
    {"graph_send_uv", "send_uv"},
    {"grid_sampler", "grid_sample"},
    {"hard_shrink", "hardshrink"},
    {"hard_sigmoid", "hardsigmoid"},
    {"hard_swish", "hardswish"},
    {"hierarchical_sigmoid", "hsigmoid_loss"},
    {"linear_v2", "linear_v2"},
    {"lookup_table_v2", "embedding"},
    {"mean", "mean_all"},
    {"range", "arange"},
    {"reduce_all", "all"},
    {"reduce_amax", "amax"},
    {"reduce_amin", "amin"},
    {"reduce_any", "any"},
    {"reduce_max", "max"},
    {"reduce_mean", "mean"},
    {"reduce_min", "min"},
    {"reduce_prod", "prod"},
    {"reduce_sum", "sum"},
    {"reshape2", "reshape"},
    {"size", "numel"},
    {"slogdeterminant", "slogdet"},
    {"softmax_with_cross_entropy", "cross_entropy_with_softmax"},
    {"squeeze2", "squeeze"},
    {"sum", "add_n"},
    {"top_k", "topk"},
    {"top_k_v2", "topk"},
    {"transpose2", "transpose"},
    {"uniform_random", "uniform"},
    {"uniform_random_inplace", "uniform_inplace"},
    {"unsqueeze2", "unsqueeze"},
    {"where_index", "nonzero"},
    {"yolov3_loss", "yolo_loss"},
};

/* Each updates parameters, or prepares the gradients for that. */
static const char optimizers[] =
    "adadelta adagrad adam adamax adamw asgd decayed_adagrad dgc_momentum distributed_fused_lamb "
    "dpsgd ftrl fused_adam lamb lars_momentum merged_adam merged_momentum momentum nadam radam "
    "rmsprop rprop sgd sparse_momentum check_finite_and_unscale update_loss_scaling";

static const struct class_rule rules[] = {
    {CLASS_CAST, "cast transfer_dtype", ""},
    {CLASS_COMM,
     "all_gather all_reduce all_to_all alltoall barrier broadcast c_allgather c_broadcast c_concat "
     "c_identity c_reducescatter c_scatter c_split global_gather global_scatter p_recv "
     "p_recv_array "
     "p_send p_send_array partial_allgather partial_recv partial_send recv recv_v2 reduce "
     "reduce_scatter send send_v2 sync_calc_stream sync_comm_stream",
     "allreduce"},
    {CLASS_ATTENTION, "fused_multi_transformer multihead_matmul qkv_unpack_mha", "attention attn"},
    {CLASS_CONV, "resnet_unit resnet_basic_block", "conv conv2d conv3d"},
    {CLASS_MATMUL,
     "mul mv dot multi_dot einsum bilinear linear linear_v2 fc batch_fc weight_only_linear "
     "llm_int8_linear fused_feedforward fused_linear_param_grad_add",
     "matmul bmm addmm baddbmm gemm rnn lstm gru"},
    {CLASS_NORM, "fast_ln lrn spectral_norm", "layernorm"},
    {CLASS_REDUCE,
     "accuracy all amax amin any argmax argmin argsort auc bincount clip_by_norm cummax cummin "
     "cumprod cumsum dist equal_all allclose frobenius_norm histogram kthvalue l1_norm "
     "logcumsumexp logsumexp max max_with_index mean mean_all median min min_with_index mode "
     "nanmedian nansum norm p_norm prod reduce_as renorm segment_pool squared_l2_norm std sum topk "
     "trace var variance warpctc warprnnt",
     "softmax loss entropy entropy2 pool2d pool3d"},
    {CLASS_ELEMENTWISE,
     "abs acos acosh add add_n angle asin asinh atan atan2 atanh ceil celu clip complex conj "
     "copysign cos cosh digamma div_scale divide dropout dropout_nd elementwise_pow elu equal erf "
     "erfinv exp expm1 floor floor_divide fmax fmin fused_bias_act fused_dropout_add "
     "fused_rotary_position_embedding gammaln gelu grad_add greater_equal greater_than hardshrink "
     "hardsigmoid hardswish hardtanh heaviside i0 i0e i1 i1e increment isclose isfinite isinf "
     "isnan "
     "label_smooth leaky_relu lerp less_equal less_than lgamma log log10 log1p log2 logit "
     "logsigmoid masked_fill maximum minimum mish multiply negative nextafter not_equal polygamma "
     "pow prelu reciprocal relu relu6 remainder rint round rrelu rsqrt scale selu sigmoid sign "
     "silu "
     "sin sinh softplus softshrink softsign sqrt square stanh subtract swiglu swish tan tanh "
     "tanh_shrink thresholded_relu trunc trunc_divide where",
     "bitwise logical elementwise elemwise"},
    {CLASS_VIEW,
     "as_complex as_real as_strided depend flatten flatten2 index_select_strided is_empty numel "
     "reshape shape shape64 share_buffer share_data share_var squeeze tensor_unfold unsqueeze "
     "view_dtype view_shape view_slice",
     ""},
    {CLASS_MEMORY,
     "arange bernoulli broadcast_tensors channel_shuffle coalesce_tensor concat contiguous crop "
     "data diag diag_embed diagonal exponential eye flip fold linspace logspace lookup_table "
     "masked_select meshgrid multinomial nonzero one_hot onednn_to_paddle_layout pixel_shuffle "
     "pixel_unshuffle put_along_axis randint randperm range range_v2 repeat_interleave reverse "
     "roll "
     "seed set shadow_output stack take_along_axis tile trans_layout transfer_layout transpose "
     "tril "
     "tril_triu triu unbind unfold unstack embedding c_embedding",
     "array assign copy empty expand feed fetch fill full gather gaussian index memcpy ones pad "
     "pad3d parameter scatter slice split uniform value zeros"},
};

/* The name up to its "_grad", "_double_grad" and the like, which is all of it for a forward op. */
static struct stem stem_of(const char *name) {
    static const char *const suffixes[] = {"_double_grad", "_triple_grad", "_grad_grad",
                                           "_sparse_grad", "_grad_dense",  "_grad_add_to",
                                           "_grad2",       "_grad"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (text_ends_with(name, suffixes[i]))
            return (struct stem){name, strlen(name) - strlen(suffixes[i])};
    return (struct stem){name, strlen(name)};
}

static void mark_sparse(char canonical[ROW_NAME_MAX + 1]) {
    char joined[2 * ROW_NAME_MAX];
    snprintf(joined, sizeof joined, SPARSE "%s", canonical);
    if (!text_starts_with(canonical, SPARSE))
        utf8_copy(canonical, ROW_NAME_MAX + 1, joined);
}

void paddle_name_from_api(const char *name, char canonical[ROW_NAME_MAX + 1]) {
    static const char *const dialects[] = {"pd_op.", "onednn_op."};
    for (size_t i = 0; i < COUNT_OF(dialects); i++)
        if (text_starts_with(name, dialects[i]))
            name += strlen(dialects[i]);
    size_t length = utf8_copy(canonical, ROW_NAME_MAX + 1, name);
    while (length > 1 && canonical[length - 1] == '_')
        canonical[--length] = '\0';
    if (length > strlen("_sp") && text_ends_with(canonical, "_sp")) {
        canonical[length - strlen("_sp")] = '\0';
        mark_sparse(canonical);
    }
}

void paddle_name_from_sparse_api(const char *name, char canonical[ROW_NAME_MAX + 1]) {
    paddle_name_from_api(name, canonical);
    mark_sparse(canonical);
}

void paddle_name_from_legacy(const char *name, char canonical[ROW_NAME_MAX + 1]) {
    char whole[ROW_NAME_MAX + 1], joined[2 * ROW_NAME_MAX];
    paddle_name_from_api(name, whole);
    struct stem stem = stem_of(whole);
    const char *suffix = whole + stem.length;
    size_t i = 0;
    while (i < COUNT_OF(renamed) && !text_in_list(stem.start, stem.length, renamed[i].legacy))
        i++;
    if (i < COUNT_OF(renamed))
        stem = (struct stem){renamed[i].api, strlen(renamed[i].api)};
    else if (stem.length > strlen("_v2") && text_starts_with(suffix - strlen("_v2"), "_v2"))
        stem.length -= strlen("_v2");
    snprintf(joined, sizeof joined, "%.*s%s", (int)stem.length, stem.start,
             strcmp(suffix, "_grad_grad") == 0 ? "_double_grad" : suffix);
    utf8_copy(canonical, ROW_NAME_MAX + 1, joined);
}

void paddle_name_of_forward(const char *name, char forward[ROW_NAME_MAX + 1]) {
    snprintf(forward, ROW_NAME_MAX + 1, "%.*s", (int)stem_of(name).length, name);
}

enum op_class paddle_op_class(const char *name) {
    if (text_starts_with(name, SPARSE))
        name += strlen(SPARSE);
    if (name_is_normalization(name))
        return CLASS_NORM;
    if (paddle_op_phase(name) == PHASE_OPTIMIZER)
        return CLASS_ELEMENTWISE;
    return class_rules_apply(rules, COUNT_OF(rules), stem_of(name));
}

enum phase paddle_op_phase(const char *name) {
    if (text_is_among(name, optimizers))
        return PHASE_OPTIMIZER;
    bool is_gradient =
        name[stem_of(name).length] || text_is_among(name, "grad_add fused_linear_param_grad_add");
    return is_gradient ? PHASE_BACKWARD : PHASE_FORWARD;
}

enum {
    OP_ROLE_BACKWARD = 0x1,
    OP_ROLE_OPTIMIZE = 0x2,
    OP_ROLE_LEARNING_RATE = 0x10,
    OP_ROLE_LOSS = 0x100
};

enum phase paddle_role_phase(int64_t role) {
    if (role & (OP_ROLE_OPTIMIZE | OP_ROLE_LEARNING_RATE))
        return PHASE_OPTIMIZER;
    return role & OP_ROLE_BACKWARD ? PHASE_BACKWARD : PHASE_FORWARD;
}

bool paddle_role_is_loss(int64_t role) {
    return role == OP_ROLE_LOSS;
}
