/* The inputs have not been checked yet: an op with wrong shapes gets here before it throws. So
 * every formula looks before it indexes or divides. */
#include "shim/torch/flops.h"

/* The dense tensor at `index`, if it has at least `min_dim` dimensions. */
static const struct torch_tensor *dense(struct torch_values inputs, size_t index, size_t min_dim) {
    const struct torch_tensor *tensor = abi_tensor(abi_at(inputs, index));
    return tensor && !(tensor->keys & abi.shapeless_keys) && tensor->dim >= min_dim ? tensor : NULL;
}

static wide_count size_at(const struct torch_tensor *tensor, size_t dim) {
    return (uint64_t)abi_sizes(tensor)[dim];
}

static wide_count size_from_end(const struct torch_tensor *tensor, size_t place) {
    return size_at(tensor, tensor->dim - place);
}

static wide_count elements(const struct torch_tensor *tensor) {
    bool packed = abi_scalar_type(tensor->scalar_type).dtype == DTYPE_FP4;
    return (wide_count)(uint64_t)tensor->numel << packed;
}

/* The product of all sizes but the last. */
static wide_count vectors(const struct torch_tensor *tensor) {
    wide_count count = 1;
    for (size_t i = 0; i + 1 < tensor->dim; i++)
        count *= size_at(tensor, i);
    return count;
}

/* [..., M, K] by [..., K, N] */
bool flops_matmul(struct torch_values inputs, wide_count *flops) {
    const struct torch_tensor *left = dense(inputs, 0, 2), *right = dense(inputs, 1, 2);
    if (!left || !right)
        return false;
    *flops = 2 * elements(left) * size_from_end(right, 1);
    return true;
}

bool flops_matmul_lists(struct torch_values inputs, wide_count *flops) {
    struct torch_values left = abi_list(abi_at(inputs, 0)), right = abi_list(abi_at(inputs, 1));
    *flops = 0;
    for (size_t i = 0; i < left.count && i < right.count; i++) {
        const struct torch_value pair[] = {left.items[i], right.items[i]};
        wide_count one;
        if (!flops_matmul((struct torch_values){pair, 2}, &one))
            return false;
        *flops += one;
    }
    return true;
}

/* As a matmul, except that [groups, M, K] by [K, N] splits N among the groups. */
bool flops_grouped_matmul(struct torch_values inputs, wide_count *flops) {
    if (!flops_matmul(inputs, flops))
        return false;
    const struct torch_tensor *left = dense(inputs, 0, 3);
    if (left && !dense(inputs, 1, 3) && size_at(left, 0))
        *flops /= size_at(left, 0);
    return true;
}

/* [M, K] by [K], or [K] by [K] */
bool flops_matvec(struct torch_values inputs, wide_count *flops) {
    const struct torch_tensor *left = dense(inputs, 0, 1);
    if (!left)
        return false;
    *flops = 2 * elements(left);
    return true;
}

bool flops_outer(struct torch_values inputs, wide_count *flops) {
    const struct torch_tensor *left = dense(inputs, 0, 1), *right = dense(inputs, 1, 1);
    if (!left || !right)
        return false;
    *flops = 2 * elements(left) * elements(right);
    return true;
}

/* [..., K] by a weight [N, K] */
bool flops_linear(struct torch_values inputs, wide_count *flops) {
    const struct torch_tensor *input = dense(inputs, 0, 1), *weight = dense(inputs, 1, 2);
    if (!input || !weight)
        return false;
    *flops = 2 * elements(input) * size_at(weight, 0);
    return true;
}

/* (input, packed weight, group size, scales [groups, N, ...]) */
bool flops_int4_linear(struct torch_values inputs, wide_count *flops) {
    const struct torch_tensor *input = dense(inputs, 0, 1), *scales = dense(inputs, 3, 2);
    if (!input || !scales)
        return false;
    *flops = 2 * elements(input) * size_at(scales, 1);
    return true;
}

/* A list of one value stands for all dimensions. */
static int64_t per_dimension(struct torch_values inputs, size_t index, size_t dimension) {
    struct torch_values list = abi_list(abi_at(inputs, index));
    return abi_int(abi_at(list, list.count == 1 ? 0 : dimension), -1);
}

/* (input, weight, bias, stride, padding, dilation, transposed, ...). The whole weight is applied at
 * each position of the output, or for a transposed convolution of the input. */
bool flops_convolution(struct torch_values inputs, wide_count *flops) {
    enum { STRIDE = 3, PADDING, DILATION, TRANSPOSED };
    const struct torch_tensor *input = dense(inputs, 0, 3), *weight = dense(inputs, 1, 3);
    if (!input || !weight || weight->dim != input->dim)
        return false;
    wide_count positions = size_at(input, 0);
    for (size_t i = 0; i + 2 < input->dim; i++) {
        int64_t size = abi_sizes(input)[i + 2], kernel = abi_sizes(weight)[i + 2];
        if (!abi_bool(abi_at(inputs, TRANSPOSED))) {
            int64_t stride = per_dimension(inputs, STRIDE, i);
            __extension__ __int128 reach =
                size + (__int128)2 * per_dimension(inputs, PADDING, i) -
                (__int128)per_dimension(inputs, DILATION, i) * (kernel - 1) - 1;
            if (stride <= 0 || reach < 0)
                return false;
            size = (int64_t)reach / stride + 1;
        }
        positions *= (uint64_t)size;
    }
    *flops = 2 * positions * elements(weight);
    return true;
}

static struct torch_values without_first(struct torch_values inputs) {
    return inputs.count ? (struct torch_values){inputs.items + 1, inputs.count - 1} : inputs;
}

/* (grad_output, then the forward's arguments, output_mask). The input's gradient and the weight's
 * each cost as much as the forward pass. */
bool flops_convolution_backward(struct torch_values inputs, wide_count *flops) {
    enum { OUTPUT_MASK = 10 };
    if (!flops_convolution(without_first(inputs), flops))
        return false;
    struct torch_values mask = abi_list(abi_at(inputs, OUTPUT_MASK));
    *flops *= (unsigned)abi_bool(abi_at(mask, 0)) + abi_bool(abi_at(mask, 1));
    return true;
}

/* Query [..., L, E], key [..., S, E] and value [..., S, V]. Each product over the L by S scores is
 * E or V wide. A causal mask is not discounted, as in PyTorch's own counter. */
static bool attention(struct torch_values inputs, unsigned products_of_e, unsigned products_of_v,
                      wide_count *flops) {
    const struct torch_tensor *query = dense(inputs, 0, 2), *key = dense(inputs, 1, 2),
                              *value = dense(inputs, 2, 2);
    if (!query || !key || !value)
        return false;
    *flops = 2 * vectors(query) * size_from_end(key, 2) *
             (products_of_e * size_from_end(query, 1) + products_of_v * size_from_end(value, 1));
    return true;
}

bool flops_attention(struct torch_values inputs, wide_count *flops) {
    return attention(inputs, 1, 1, flops);
}

/* The scores are computed again, and then the gradients of value, scores, query and key. */
bool flops_attention_backward(struct torch_values inputs, wide_count *flops) {
    return attention(without_first(inputs), 3, 2, flops);
}

/* Self-attention over [batch, L, E] with its four projections. */
bool flops_multi_head_attention(struct torch_values inputs, wide_count *flops) {
    const struct torch_tensor *input = dense(inputs, 0, 3);
    if (!input)
        return false;
    *flops = 2 * elements(input) * (4 * size_from_end(input, 1) + 2 * size_from_end(input, 2));
    return true;
}

/* The fast path of nn.TransformerEncoderLayer: that attention and two feed-forward layers. */
bool flops_encoder_layer(struct torch_values inputs, wide_count *flops) {
    enum { FIRST_WEIGHT = 14, SECOND_WEIGHT = 16 };
    const struct torch_tensor *input = dense(inputs, 0, 3), *first = dense(inputs, FIRST_WEIGHT, 2),
                              *second = dense(inputs, SECOND_WEIGHT, 2);
    if (!input || !first || !second || !flops_multi_head_attention(inputs, flops))
        return false;
    *flops += 2 * vectors(input) * (elements(first) + elements(second));
    return true;
}

/* Each weight matrix of a recurrent layer is applied once to each token. */
static bool recurrent(const struct torch_tensor *input, struct torch_values weights,
                      wide_count *flops) {
    if (!input || !weights.count)
        return false;
    *flops = 0;
    for (size_t i = 0; i < weights.count; i++) {
        const struct torch_tensor *matrix = dense(weights, i, 2);
        if (matrix)
            *flops += 2 * vectors(input) * elements(matrix);
    }
    return true;
}

/* (input, input weight, hidden weight, ...) */
bool flops_rnn_layer(struct torch_values inputs, wide_count *flops) {
    return inputs.count >= 3 &&
           recurrent(dense(inputs, 0, 2), (struct torch_values){inputs.items + 1, 2}, flops);
}

bool flops_rnn_layer_backward(struct torch_values inputs, wide_count *flops) {
    if (!flops_rnn_layer(inputs, flops))
        return false;
    *flops *= 2;
    return true;
}

/* (input, the weights and biases of all layers, ...) */
bool flops_rnn(struct torch_values inputs, wide_count *flops) {
    return recurrent(dense(inputs, 0, 2), abi_list(abi_at(inputs, 1)), flops);
}

/* The input's gradient is always computed, and the weights' if the last argument asks for it. */
bool flops_rnn_backward(struct torch_values inputs, wide_count *flops) {
    enum { WEIGHT_GRADIENT = 3 };
    if (!flops_rnn(inputs, flops))
        return false;
    *flops *= 1u + abi_bool(abi_at(abi_list(abi_at(inputs, inputs.count - 1)), WEIGHT_GRADIENT));
    return true;
}
