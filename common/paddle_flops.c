#include "common/paddle_flops.h"

#include <errno.h>
#include <string.h>

#include "common/text.h"

/* A forward op's two factors and its result, all with known sizes. */
struct product {
    const struct paddle_shape *x, *y, *out;
};

/* The multiply-adds of an op, as `count` sums of `length` products. Negative if it cannot tell. */
struct sums {
    int64_t count, length;
};

static const struct sums unknown = {-1, -1};

int64_t paddle_shape_size(const struct paddle_shape *shape) {
    int64_t size = 1;
    if (!shape->present || shape->rank < 0 || shape->rank > PADDLE_RANK_MAX)
        return -1;
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] < 0 || __builtin_mul_overflow(size, shape->dims[i], &size))
            return -1;
    return size;
}

static int64_t from_end(const struct paddle_shape *shape, int place) {
    return shape->rank >= place ? shape->dims[shape->rank - place] : -1;
}

/* Of x's last two dimensions, one is the result's rows and the other is summed over. */
static struct sums matmul(struct product p) {
    int64_t size = paddle_shape_size(p.out), rows = from_end(p.out, 2);
    if (p.x->rank == 1 || p.y->rank == 1)
        return (struct sums){size, p.x->rank == 1 ? p.x->dims[0] : p.y->dims[0]};
    if (rows == from_end(p.x, 2))
        return (struct sums){size, from_end(p.x, 1)};
    return rows == from_end(p.x, 1) ? (struct sums){size, from_end(p.x, 2)} : unknown;
}

static struct sums dot(struct product p) {
    return (struct sums){1, paddle_shape_size(p.x)};
}

/* Each of `positions` elements meets one of the `slices` equal parts of the weight. */
static struct sums through_weight(const struct paddle_shape *positions,
                                  const struct paddle_shape *weight, int64_t slices) {
    int64_t size = paddle_shape_size(weight);
    if (slices <= 0 || size % slices)
        return unknown;
    return (struct sums){paddle_shape_size(positions), size / slices};
}

static struct sums dense(struct product p) {
    return through_weight(p.out, p.y, from_end(p.out, 1));
}

static struct sums conv(struct product p) {
    return p.y->rank > 2 && p.out->rank == p.y->rank ? through_weight(p.out, p.y, p.y->dims[0])
                                                     : unknown;
}

static struct sums conv_transpose(struct product p) {
    return conv((struct product){p.out, p.y, p.x});
}

/* The weight's gradient alone, from the layer's input and its output's gradient. */
static struct sums weight_gradient(struct product p) {
    return (struct sums){paddle_shape_size(p.x), from_end(p.y, 1)};
}

/* The scores: one sum over the width for each pair of a query and a key, in each head.
 * The layout is batch, length, heads, width. */
static struct sums attention(struct product p) {
    if (p.x->rank != 4 || p.y->rank != 4)
        return unknown;
    return (struct sums){paddle_shape_size(p.x), p.y->dims[1]};
}

struct paddle_formula {
    const char *names;
    struct sums (*sums)(struct product product);
    uint8_t first; /* the place of x among the inputs, and of its gradient among the outputs */
    bool is_gradient;
};

static const struct paddle_formula formulas[] = {
    {"matmul legacy_matmul bmm mv", matmul, 0, false},
    {"matmul_grad legacy_matmul_grad bmm_grad mv_grad", matmul, 0, true},
    {"addmm baddbmm", matmul, 1, false},
    {"addmm_grad baddbmm_grad", matmul, 1, true},
    {"dot", dot, 0, false},
    {"dot_grad", dot, 0, true},
    {"linear_v2 fc mul matmul_with_flatten fused_gemm_epilogue gemm_epilogue", dense, 0, false},
    {"linear_v2_grad mul_grad matmul_with_flatten_grad fused_gemm_epilogue_grad", dense, 0, true},
    {"fused_linear_param_grad_add", weight_gradient, 0, false},
    {"conv2d conv3d depthwise_conv2d depthwise_conv2d_bias depthwise_conv3d_bias fused_conv2d "
     "fused_conv3d fused_conv2d_add_act",
     conv, 0, false},
    {"conv2d_grad conv3d_grad depthwise_conv2d_grad depthwise_conv2d_bias_grad "
     "depthwise_conv3d_bias_grad",
     conv, 0, true},
    {"conv2d_transpose conv2d_transpose_bias conv3d_transpose depthwise_conv2d_transpose",
     conv_transpose, 0, false},
    {"conv2d_transpose_grad conv3d_transpose_grad depthwise_conv2d_transpose_grad", conv_transpose,
     0, true},
    {"flash_attn flash_attn_v3 flashmask_attention memory_efficient_attention", attention, 0,
     false},
    {"flash_attn_grad flash_attn_v3_grad flashmask_attention_grad memory_efficient_attention_grad",
     attention, 0, true},
};

const struct paddle_formula *paddle_formula_of(const char *name) {
    for (size_t i = 0; i < COUNT_OF(formulas); i++)
        if (text_in_list(name, strlen(name), formulas[i].names))
            return &formulas[i];
    return NULL;
}

/* Attention also weighs the values, whose width may differ. Its gradient computes the scores again,
 * and takes two more products of each kind. */
static int add_values(const struct paddle_formula *formula, const struct paddle_operands *operands,
                      wide_count *flops) {
    const struct paddle_shape *values = &operands->inputs[2];
    if (operands->input_count < 3 || paddle_shape_size(values) < 0 || values->rank != 4)
        return -EDOM;
    wide_count key_width = (wide_count)operands->inputs[0].dims[3];
    wide_count weighing = key_width ? *flops / key_width * (wide_count)values->dims[3] : 0;
    *flops = formula->is_gradient ? 3 * *flops + 2 * weighing : *flops + weighing;
    return 0;
}

int paddle_flops(const struct paddle_formula *formula, const struct paddle_operands *operands,
                 wide_count *flops) {
    size_t first = formula->first, factors_end = first + 2;
    if (operands->input_count < factors_end + formula->is_gradient ||
        operands->output_count < (formula->is_gradient ? factors_end : 1))
        return -EDOM;
    const struct product product = {&operands->inputs[first], &operands->inputs[first + 1],
                                    formula->is_gradient
                                        ? &operands->inputs[operands->input_count - 1]
                                        : &operands->outputs[0]};
    int64_t x_size = paddle_shape_size(product.x), y_size = paddle_shape_size(product.y);
    if (x_size < 0 || y_size < 0 || paddle_shape_size(product.out) < 0)
        return -EDOM;
    struct sums sums = x_size && y_size ? formula->sums(product) : (struct sums){0, 0};
    if (sums.count < 0 || sums.length < 0)
        return -EDOM;
    *flops = 2 * (wide_count)sums.count * (wide_count)sums.length;
    if (formula->sums == attention)
        return add_values(formula, operands, flops);
    if (formula->is_gradient)
        *flops *= (unsigned)operands->outputs[first].present + operands->outputs[first + 1].present;
    return 0;
}
