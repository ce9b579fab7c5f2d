/* The most frequent calls of transformers, convolutional nets and their optimizers. Ops that take
 * lists of tensors, or whose FLOPs need a list of numbers, stay with the observer. */
#include "shim/torch/direct_ops.h"

#include "common/base/text.h"

static const char returning_objects[] =
    /* Casts and allocations */
    "to_dtype to_dtype_layout to_device _to_copy type_as clone contiguous empty_memory_format "
    "empty_strided empty_like zeros zeros_like new_empty_strided new_zeros "
    /* Views */
    "view _unsafe_view reshape _reshape_alias as_strided t transpose_int permute expand detach "
    "alias select_int slice_Tensor narrow squeeze_dim unsqueeze flatten_using_ints unflatten_int "
    "view_as split_Tensor chunk unbind_int select_backward slice_backward item _local_scalar_dense "
    /* Matmuls and attention */
    "linear matmul mm addmm bmm baddbmm scaled_dot_product_attention "
    "_scaled_dot_product_flash_attention_for_cpu "
    "_scaled_dot_product_flash_attention_for_cpu_backward "
    /* Elementwise */
    "add_Tensor add_Scalar sub_Tensor rsub_Scalar mul_Tensor mul_Scalar div_Tensor div_Scalar neg "
    "sqrt rsqrt reciprocal pow_Tensor_Scalar exp tanh tanh_backward sigmoid sigmoid_backward relu "
    "threshold_backward gelu gelu_backward silu silu_backward dropout native_dropout "
    "native_dropout_backward where_self masked_fill_Scalar "
    /* Reductions and norms */
    "sum sum_dim_IntList mean mean_dim linalg_vector_norm softmax_int _softmax "
    "_softmax_backward_data layer_norm native_layer_norm native_layer_norm_backward batch_norm "
    "embedding "
    /* Losses */
    "mse_loss mse_loss_backward log_softmax_int _log_softmax _log_softmax_backward_data "
    "cross_entropy_loss nll_loss_nd nll_loss nll_loss_forward nll_loss_backward";

static const char returning_none[] =
    "copy_ add__Tensor add__Scalar sub__Tensor mul__Tensor mul__Scalar div__Tensor div__Scalar "
    "lerp__Scalar addcmul_ addcdiv_ zero_ fill__Scalar relu_ bernoulli__float";

bool direct_ops_include(const char *name, size_t length, bool *returns_object) {
    *returns_object = text_in_list(name, length, returning_objects);
    return *returns_object || text_in_list(name, length, returning_none);
}
