/* The inputs have not been checked: an op with wrong shapes gets here before it throws, and a trace
 * may say anything. So every formula looks before it indexes or divides. */
#include "common/rules/torch_flops.h"

/* A dense tensor's shape; without sizes if there is no such tensor. */
struct shape {
    const int64_t *sizes;
    size_t dim;
    bool is_packed; /* two values to an element */
};

static struct shape dense(struct torch_args inputs, size_t index, size_t min_dim) {
    struct torch_arg arg = torch_arg_at(inputs, index);
    return (struct shape){arg.dim >= min_dim ? arg.sizes : NULL, arg.dim, arg.dtype == DTYPE_FP4};
}

static wide_count size_at(struct shape tensor, size_t dim) {
    return (uint64_t)tensor.sizes[dim];
}

static wide_count size_from_end(struct shape tensor, size_t place) {
    return size_at(tensor, tensor.dim - place);
}

/* The product of all sizes but the last. */
static wide_count vectors(struct shape tensor) {
    wide_count count = 1;
    for (size_t i = 0; i + 1 < tensor.dim; i++)
        count *= size_at(tensor, i);
    return count;
}

static wide_count elements(struct shape tensor) {
    return vectors(tensor) * size_from_end(tensor, 1) << tensor.is_packed;
}

/* [..., M, K] by [..., K, N] */
static bool product(struct shape left, struct shape right, wide_count *flops) {
    if (!left.sizes || !right.sizes)
        return false;
    *flops = 2 * elements(left) * size_from_end(right, 1);
    return true;
}

bool flops_matmul(struct torch_args inputs, wide_count *flops) {
    return product(dense(inputs, 0, 2), dense(inputs, 1, 2), flops);
}

bool flops_matmul_lists(struct torch_args inputs, wide_count *flops) {
    struct torch_args left = torch_arg_at(inputs, 0).list, right = torch_arg_at(inputs, 1).list;
    *flops = 0;
    for (size_t i = 0; i < left.count; i++) {
        wide_count one;
        if (!product(dense(left, i, 2), dense(right, i, 2), &one))
            return false;
        *flops += one;
    }
    return left.count > 0;
}

/* As a matmul, except that [groups, M, K] by [K, N] splits N among the groups. */
bool flops_grouped_matmul(struct torch_args inputs, wide_count *flops) {
    if (!flops_matmul(inputs, flops))
        return false;
    struct shape left = dense(inputs, 0, 3);
    if (left.sizes && !dense(inputs, 1, 3).sizes && size_at(left, 0))
        *flops /= size_at(left, 0);
    return true;
}

/* [M, K] by [K], or [K] by [K] */
bool flops_matvec(struct torch_args inputs, wide_count *flops) {
    struct shape left = dense(inputs, 0, 1);
    if (!left.sizes)
        return false;
    *flops = 2 * elements(left);
    return true;
}

bool flops_outer(struct torch_args inputs, wide_count *flops) {
    struct shape left = dense(inputs, 0, 1), right = dense(inputs, 1, 1);
    if (!left.sizes || !right.sizes)
        return false;
    *flops = 2 * elements(left) * elements(right);
    return true;
}

/* [..., K] by a weight with `width` outputs, which is negative if it is not known. */
static bool linear(struct torch_args inputs, int64_t width, wide_count *flops) {
    struct shape input = dense(inputs, 0, 1);
    if (!input.sizes || width < 0)
        return false;
    *flops = 2 * elements(input) * (uint64_t)width;
    return true;
}

static int64_t size_of(struct shape tensor, size_t dim) {
    return tensor.sizes ? tensor.sizes[dim] : -1;
}

/* (input, weight [N, K]) */
bool flops_linear(struct torch_args inputs, wide_count *flops) {
    return linear(inputs, size_of(dense(inputs, 1, 2), 0), flops);
}

/* (input, packed weight, scales [N]), or (input, its scales, packed weight [N, ...]) */
bool flops_scaled_linear(struct torch_args inputs, wide_count *flops) {
    return linear(inputs, size_of(dense(inputs, 2, 1), 0), flops);
}

/* (input, packed weight, group size, scales [groups, N, ...]) */
bool flops_int4_linear(struct torch_args inputs, wide_count *flops) {
    return linear(inputs, size_of(dense(inputs, 3, 2), 1), flops);
}

/* (input, packed weight, block size, K, N) */
bool flops_sized_linear(struct torch_args inputs, wide_count *flops) {
    return linear(inputs, torch_arg_at(inputs, 4).integer, flops);
}

/* (input, packed weight, [N, K]) */
bool flops_shaped_linear(struct torch_args inputs, wide_count *flops) {
    return linear(inputs, torch_arg_at(torch_arg_at(inputs, 2).list, 0).integer, flops);
}

/* (input, its scales, a weight in blocks of any shape) */
bool flops_blocked_linear(struct torch_args inputs, wide_count *flops) {
    struct shape input = dense(inputs, 0, 1), weight = dense(inputs, 2, 2);
    if (!input.sizes || !weight.sizes)
        return false;
    *flops = 2 * vectors(input) * elements(weight);
    return true;
}

/* A list of one value stands for all dimensions. */
static int64_t per_dimension(struct torch_args inputs, size_t index, size_t dimension) {
    struct torch_args list = torch_arg_at(inputs, index).list;
    return torch_arg_at(list, list.count == 1 ? 0 : dimension).integer;
}

/* (input, weight, bias, stride, padding, dilation, transposed, ...). The whole weight is applied at
 * each position of the output, or for a transposed convolution of the input. */
bool flops_convolution(struct torch_args inputs, wide_count *flops) {
    enum { STRIDE = 3, PADDING, DILATION, TRANSPOSED };
    struct shape input = dense(inputs, 0, 3), weight = dense(inputs, 1, 3);
    if (!input.sizes || !weight.sizes || weight.dim != input.dim)
        return false;
    wide_count positions = size_at(input, 0);
    for (size_t i = 0; i + 2 < input.dim; i++) {
        int64_t size = input.sizes[i + 2], kernel = weight.sizes[i + 2];
        if (torch_arg_at(inputs, TRANSPOSED).flag <= 0) {
            int64_t stride = per_dimension(inputs, STRIDE, i);
            __extension__ __int128 reach =
                size + (__int128)2 * per_dimension(inputs, PADDING, i) -
                (__int128)per_dimension(inputs, DILATION, i) * (kernel - 1) - 1;
            if (stride <= 0 || reach < 0)
                return false;
            size = (int64_t)(reach / stride + 1);
        }
        positions *= (uint64_t)size;
    }
    *flops = 2 * positions * elements(weight);
    return true;
}

/* (grad_output, then the forward's arguments, output_mask). The input's gradient and the weight's
 * each cost as much as the forward pass. */
bool flops_convolution_backward(struct torch_args inputs, wide_count *flops) {
    enum { OUTPUT_MASK = 10 };
    struct torch_args mask = torch_arg_at(inputs, OUTPUT_MASK).list;
    if (!mask.count || !flops_convolution(torch_args_after(inputs, 1), flops))
        return false;
    *flops *= (unsigned)(torch_arg_at(mask, 0).flag > 0) + (torch_arg_at(mask, 1).flag > 0);
    return true;
}

/* How many keys each query meets, given the inputs from the query on; negative if not known. */
typedef int64_t key_count(struct torch_args inputs);

/* Key [..., S, E] */
static int64_t keys_after_heads(struct torch_args inputs) {
    struct shape key = dense(inputs, 1, 2);
    return size_of(key, key.dim - 2);
}

/* [tokens, heads, E], or the same in a batch of one. */
static bool holds_exactly(struct shape packed, int64_t sequences, int64_t length) {
    bool is_packed = packed.sizes && (packed.dim == 3 || (packed.dim == 4 && packed.sizes[0] == 1));
    return is_packed && sequences > 0 && length > 0 &&
           size_from_end(packed, 3) == (wide_count)sequences * (uint64_t)length;
}

/* Every library gives the starts or lengths of sequences, and the pages of a cache, as int32
 * tensors, and then the longest query and key as its first integers. The tensors' values are on the
 * device. So the work is known only if there are just the starts, and no sequence can be short. */
static int64_t keys_unless_packed(struct torch_args inputs, int64_t otherwise) {
    int64_t starts[2] = {0}, longest[2] = {0};
    size_t tensors = 0, integers = 0;
    for (size_t i = 0; i < inputs.count; i++) {
        struct torch_arg arg = torch_arg_at(inputs, i);
        if (arg.dtype == DTYPE_INT && arg.element_size == sizeof(int32_t) && arg.sizes && arg.dim)
            starts[tensors++ % 2] = arg.dim == 1 ? arg.sizes[0] : 0;
        else if (tensors && !arg.is_tensor && arg.integer >= 0 && integers < 2)
            longest[integers++] = arg.integer;
    }
    if (!tensors)
        return otherwise;
    bool are_even = tensors == 2 && starts[0] == starts[1] &&
                    holds_exactly(dense(inputs, 0, 2), starts[0] - 1, longest[0]) &&
                    holds_exactly(dense(inputs, 1, 2), starts[1] - 1, longest[1]);
    return are_even ? longest[1] : -1;
}

/* Key [batch, S, heads..., E], or packed */
static int64_t keys_before_heads(struct torch_args inputs) {
    return keys_unless_packed(inputs, size_of(dense(inputs, 1, 4), 1));
}

/* Key [batch, heads, S, E], or packed */
static int64_t keys_for_cudnn(struct torch_args inputs) {
    return keys_unless_packed(inputs, size_of(dense(inputs, 1, 4), 2));
}

/* A query's and a key's last size is E, and a value's is V. Each product over the scores is E or V
 * wide. The backward pass computes the scores again, and then the gradients of value, scores, query
 * and key. A causal mask is not discounted, as in PyTorch's own counter. */
static bool attention(struct torch_args inputs, key_count *count_keys, bool is_backward,
                      wide_count *flops) {
    inputs = torch_args_after(inputs, is_backward);
    struct shape query = dense(inputs, 0, 2), value = dense(inputs, 2, 2);
    int64_t keys = query.sizes && value.sizes ? count_keys(inputs) : -1;
    if (keys < 0)
        return false;
    wide_count e = size_from_end(query, 1), v = size_from_end(value, 1);
    *flops = 2 * vectors(query) * (uint64_t)keys * (is_backward ? 3 * e + 2 * v : e + v);
    return true;
}

bool flops_attention(struct torch_args inputs, wide_count *flops) {
    return attention(inputs, keys_after_heads, false, flops);
}

bool flops_attention_backward(struct torch_args inputs, wide_count *flops) {
    return attention(inputs, keys_after_heads, true, flops);
}

bool flops_flash(struct torch_args inputs, wide_count *flops) {
    return attention(inputs, keys_before_heads, false, flops);
}

bool flops_flash_backward(struct torch_args inputs, wide_count *flops) {
    return attention(inputs, keys_before_heads, true, flops);
}

bool flops_cudnn_attention(struct torch_args inputs, wide_count *flops) {
    return attention(inputs, keys_for_cudnn, false, flops);
}

bool flops_cudnn_attention_backward(struct torch_args inputs, wide_count *flops) {
    return attention(inputs, keys_for_cudnn, true, flops);
}

/* Self-attention over [batch, L, E] with its four projections. */
bool flops_multi_head_attention(struct torch_args inputs, wide_count *flops) {
    struct shape input = dense(inputs, 0, 3);
    if (!input.sizes)
        return false;
    *flops = 2 * elements(input) * (4 * size_from_end(input, 1) + 2 * size_from_end(input, 2));
    return true;
}

/* The fast path of nn.TransformerEncoderLayer: that attention and two feed-forward layers. */
bool flops_encoder_layer(struct torch_args inputs, wide_count *flops) {
    enum { FIRST_WEIGHT = 14, SECOND_WEIGHT = 16 };
    struct shape input = dense(inputs, 0, 3), first = dense(inputs, FIRST_WEIGHT, 2),
                 second = dense(inputs, SECOND_WEIGHT, 2);
    if (!input.sizes || !first.sizes || !second.sizes || !flops_multi_head_attention(inputs, flops))
        return false;
    *flops += 2 * vectors(input) * (elements(first) + elements(second));
    return true;
}

/* Each weight matrix of a recurrent layer is applied once to each token. */
static bool recurrent(struct shape input, struct torch_args weights, wide_count *flops) {
    if (!input.sizes || !weights.count)
        return false;
    *flops = 0;
    for (size_t i = 0; i < weights.count; i++) {
        struct shape matrix = dense(weights, i, 2);
        if (matrix.sizes)
            *flops += 2 * vectors(input) * elements(matrix);
    }
    return true;
}

/* (input, input weight, hidden weight, ...) */
bool flops_rnn_layer(struct torch_args inputs, wide_count *flops) {
    struct torch_args weights = torch_args_after(inputs, 1);
    if (weights.count < 2)
        return false;
    weights.count = 2;
    return recurrent(dense(inputs, 0, 2), weights, flops);
}

bool flops_rnn_layer_backward(struct torch_args inputs, wide_count *flops) {
    if (!flops_rnn_layer(inputs, flops))
        return false;
    *flops *= 2;
    return true;
}

/* (input, the weights and biases of all layers, ...) */
bool flops_rnn(struct torch_args inputs, wide_count *flops) {
    return recurrent(dense(inputs, 0, 2), torch_arg_at(inputs, 1).list, flops);
}

/* The input's gradient is always computed, and the weights' if the last argument asks for it. */
bool flops_rnn_backward(struct torch_args inputs, wide_count *flops) {
    enum { WEIGHT_GRADIENT = 3 };
    struct torch_args mask = torch_arg_at(inputs, inputs.count - 1).list;
    if (!mask.count || !flops_rnn(inputs, flops))
        return false;
    *flops *= 1u + (torch_arg_at(mask, WEIGHT_GRADIENT).flag > 0);
    return true;
}
