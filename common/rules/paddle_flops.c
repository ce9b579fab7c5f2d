#include "common/rules/paddle_flops.h"

#include <errno.h>
#include <string.h>

#include "common/base/text.h"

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
    /* Ranks vary from call to call, so a usual one takes no branch. */
    enum { USUAL_RANK_MAX = 4 };
    bool is_bad = false;
#pragma GCC unroll 4
    for (int i = 0; i < USUAL_RANK_MAX; i++) {
        const int64_t dim =
            1 + ((int64_t)((uint64_t)shape->dims[i] - 1) & -(int64_t)(i < shape->rank));
        is_bad |= (dim < 0) | __builtin_mul_overflow(size, dim, &size);
    }
    for (int i = USUAL_RANK_MAX; RARELY(i < shape->rank); i++)
        is_bad |= (shape->dims[i] < 0) | __builtin_mul_overflow(size, shape->dims[i], &size);
    return is_bad ? -1 : size;
}

static int64_t from_end(const struct paddle_shape *shape, int place) {
    return shape->rank >= place ? shape->dims[shape->rank - place] : -1;
}

/* Of x's last two dimensions, one is the result's rows and the other is summed over. */
static struct sums matmul(struct product p) {
    int64_t size = paddle_shape_size(p.out), rows = from_end(p.out, 2);
    if (p.x->rank == 1 || p.y->rank == 1)
        return (struct sums){size, p.x->rank == 1 ? p.x->dims[0] : p.y->dims[0]};
    if (USUALLY(rows == from_end(p.x, 2)))
        return (struct sums){size, from_end(p.x, 1)};
    return rows == from_end(p.x, 1) ? (struct sums){size, from_end(p.x, 2)} : unknown;
}

/* oneDNN may fold the split into heads, or their merging, into a product of stacks of matrices. */
static struct sums fused_matmul(struct product p) {
    wide_count x = (wide_count)paddle_shape_size(p.x), y = (wide_count)paddle_shape_size(p.y);
    int64_t size = paddle_shape_size(p.out);
    if (p.out->rank == 4 && p.x->rank == 3 && size) {
        wide_count rows = (wide_count)p.out->dims[2], columns = (wide_count)p.out->dims[3];
        if (x * columns == y * rows && x * columns % (wide_count)size == 0)
            return (struct sums){size, (int64_t)(x * columns / (wide_count)size)};
    }
    if (p.out->rank == 3 && p.x->rank == 4)
        return (struct sums){(int64_t)x, p.out->dims[2] / p.x->dims[1]};
    return matmul(p);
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

/* The weight holds one matrix for each output. */
static struct sums bilinear(struct product p) {
    return p.y->rank == 3 ? through_weight(p.out, p.y, p.y->dims[0]) : unknown;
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

enum order { FORWARD, GRADIENT, DOUBLE_GRADIENT };

typedef int whole_formula(const struct paddle_formula *formula,
                          const struct paddle_operands *operands, wide_count *flops);

struct paddle_formula {
    const char *names;
    struct sums (*sums)(struct product product); /* NULL unless it is one product */
    uint8_t x, y; /* their places among the inputs, and their gradients' among the outputs */
    enum order order;
    whole_formula *whole; /* in place of `sums` */
};

static whole_formula recurrent_flops, einsum_flops, chain_flops, block_flops;

static const struct paddle_formula formulas[] = {
    {"matmul legacy_matmul bmm mv", matmul, 0, 1, FORWARD, NULL},
    {"matmul_grad legacy_matmul_grad bmm_grad mv_grad", matmul, 0, 1, GRADIENT, NULL},
    {"matmul_double_grad legacy_matmul_double_grad", matmul, 0, 1, DOUBLE_GRADIENT, NULL},
    {"fused_matmul", fused_matmul, 0, 1, FORWARD, NULL},
    {"addmm baddbmm", matmul, 1, 2, FORWARD, NULL},
    {"addmm_grad baddbmm_grad", matmul, 1, 2, GRADIENT, NULL},
    {"dot", dot, 0, 1, FORWARD, NULL},
    {"dot_grad", dot, 0, 1, GRADIENT, NULL},
    {"linear_v2 fc mul matmul_with_flatten fused_gemm_epilogue gemm_epilogue", dense, 0, 1, FORWARD,
     NULL},
    {"linear_v2_grad mul_grad matmul_with_flatten_grad fused_gemm_epilogue_grad", dense, 0, 1,
     GRADIENT, NULL},
    {"fused_linear_param_grad_add", weight_gradient, 0, 1, FORWARD, NULL},
    {"bilinear", bilinear, 0, 2, FORWARD, NULL},
    {"bilinear_grad", bilinear, 0, 2, GRADIENT, NULL},
    {"rnn", .order = FORWARD, recurrent_flops},
    {"rnn_grad", .order = GRADIENT, recurrent_flops},
    {"einsum", .order = FORWARD, einsum_flops},
    {"einsum_grad", .order = GRADIENT, einsum_flops},
    {"multi_dot", .order = FORWARD, chain_flops},
    {"multi_dot_grad", .order = GRADIENT, chain_flops},
    /* Here x and y are the places of the two weights. */
    {"fused_attention", NULL, 3, 7, FORWARD, block_flops},
    {"fused_attention_grad", NULL, 2, 7, GRADIENT, block_flops},
    {"fused_feedforward", NULL, 3, 5, FORWARD, block_flops},
    {"fused_feedforward_grad", NULL, 2, 4, GRADIENT, block_flops},
    {"conv2d conv3d depthwise_conv2d depthwise_conv2d_bias depthwise_conv3d_bias fused_conv2d "
     "fused_conv3d fused_conv2d_add_act",
     conv, 0, 1, FORWARD, NULL},
    {"conv2d_grad conv3d_grad depthwise_conv2d_grad depthwise_conv2d_bias_grad "
     "depthwise_conv3d_bias_grad",
     conv, 0, 1, GRADIENT, NULL},
    {"conv2d_grad_grad conv2d_double_grad conv3d_double_grad depthwise_conv2d_double_grad", conv, 0,
     1, DOUBLE_GRADIENT, NULL},
    {"deformable_conv", conv, 0, 2, FORWARD, NULL},
    {"deformable_conv_grad", conv, 0, 2, GRADIENT, NULL},
    {"conv2d_transpose conv2d_transpose_bias conv3d_transpose depthwise_conv2d_transpose",
     conv_transpose, 0, 1, FORWARD, NULL},
    {"conv2d_transpose_grad conv3d_transpose_grad depthwise_conv2d_transpose_grad", conv_transpose,
     0, 1, GRADIENT, NULL},
    {"conv2d_transpose_double_grad", conv_transpose, 0, 1, DOUBLE_GRADIENT, NULL},
    {"flash_attn flash_attn_v3 flashmask_attention memory_efficient_attention", attention, 0, 1,
     FORWARD, NULL},
    {"flash_attn_grad flash_attn_v3_grad flashmask_attention_grad memory_efficient_attention_grad",
     attention, 0, 1, GRADIENT, NULL},
};

const struct paddle_formula *paddle_formula_of(const char *name) {
    for (size_t i = 0; i < COUNT_OF(formulas); i++)
        if (text_is_among(name, formulas[i].names))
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
    *flops = formula->order == GRADIENT ? 3 * *flops + 2 * weighing : *flops + weighing;
    return 0;
}

/* Each position of the sequence meets each weight matrix once. Those follow the initial state, and
 * the biases follow them. */
static int recurrent_flops(const struct paddle_formula *formula,
                           const struct paddle_operands *operands, wide_count *flops) {
    const struct paddle_shape *x = operands->inputs, *end = x + operands->input_count;
    if (x == end || x->rank != 3 || paddle_shape_size(x) < 0)
        return -EDOM;
    const struct paddle_shape *weight = x + 1;
    while (weight + 1 < end &&
           !(weight[-1].rank == 3 && weight[0].rank == 2 && weight[1].rank == 2))
        weight++;
    if (weight + 1 >= end)
        return -EDOM;
    wide_count size = 0;
    for (; weight < end && weight->rank == 2; weight++) {
        if (paddle_shape_size(weight) < 0)
            return -EDOM;
        size += (wide_count)paddle_shape_size(weight);
    }
    *flops = (formula->order == GRADIENT ? 4 : 2) * size * (wide_count)(x->dims[0] * x->dims[1]);
    return 0;
}

/* A letter's size is in its own place. Those that "..." stands for take the first places. */
enum { LABELS = 128 };

/* Reads the subscripts of one operand, and returns what follows them; NULL if they do not fit. */
static const char *read_subscripts(const char *text, const struct paddle_shape *shape,
                                   int64_t sizes[LABELS], uint8_t uses[LABELS], uint8_t use) {
    const size_t length = strcspn(text, ",-");
    const char *dots = memchr(text, '.', length);
    if (dots && (strspn(dots, ".") != 3 || memrchr(text, '.', length) != dots + 2))
        return NULL;
    int broadcast = shape->rank - (int)(dots ? length - strlen("...") : length), axis = 0;
    if (paddle_shape_size(shape) < 0 || broadcast < 0 || (broadcast && !dots))
        return NULL;
    for (const char *at = text; axis < shape->rank; axis++) {
        while (*at == '.' && !broadcast)
            at++;
        const unsigned label = *at == '.' ? (unsigned)--broadcast : (unsigned char)*at++ % LABELS;
        sizes[label] = shape->dims[axis] != 1 || !uses[label] ? shape->dims[axis] : sizes[label];
        uses[label] |= use;
    }
    return text + length;
}

/* Paddle splits longer equations into pairs. It first sums over each label that only one operand
 * has and the result lacks, and then takes one product. */
static int einsum_flops(const struct paddle_formula *formula,
                        const struct paddle_operands *operands, wide_count *flops) {
    enum { IN_X = 1, IN_Y = 2 };
    const char *equation = operands->equation, *result = equation ? strstr(equation, "->") : NULL;
    const struct paddle_shape *x = operands->inputs + operands->first_listed;
    *flops = 0;
    if (!result || !strchr(equation, ','))
        return result ? 0 : -EDOM;
    int64_t sizes[LABELS];
    uint8_t uses[LABELS] = {0};
    const char *comma = operands->input_count >= operands->first_listed + 2
                            ? read_subscripts(equation, x, sizes, uses, IN_X)
                            : NULL;
    if (!comma || *comma != ',' || read_subscripts(comma + 1, x + 1, sizes, uses, IN_Y) != result)
        return -EDOM;
    *flops = 2;
    for (unsigned label = 0; label < LABELS; label++)
        if (uses[label] == (IN_X | IN_Y) ||
            (uses[label] && strchr(result, label < PADDLE_RANK_MAX ? '.' : (int)label)))
            *flops *= (wide_count)sizes[label];
    if (formula->order == GRADIENT)
        *flops *= (wide_count)(operands->outputs[0].present + operands->outputs[1].present);
    return 0;
}

/* Paddle multiplies a chain in its cheapest order. Either end may be a vector. */
static int chain_flops(const struct paddle_formula *formula, const struct paddle_operands *operands,
                       wide_count *flops) {
    enum { CHAIN_MAX = 16 };
    const struct paddle_shape *chain = operands->inputs + operands->first_listed;
    const size_t count = operands->input_count - (formula->order == GRADIENT);
    if (count < 2 || count > CHAIN_MAX)
        return -EDOM;
    wide_count sides[CHAIN_MAX + 1], least[CHAIN_MAX][CHAIN_MAX];
    for (size_t i = 0; i < count; i++) {
        if (paddle_shape_size(&chain[i]) < 0 || chain[i].rank < 1)
            return -EDOM;
        const bool is_row = !i && chain[i].rank == 1;
        sides[i] = is_row ? 1 : (wide_count)chain[i].dims[0];
        sides[i + 1] = chain[i].rank == 1 && i ? 1 : (wide_count)from_end(&chain[i], 1);
    }
    for (size_t first = count; first-- > 0;) {
        least[first][first] = 0;
        for (size_t last = first + 1; last < count; last++) {
            for (size_t split = first; split < last; split++) {
                const wide_count cost = least[first][split] + least[split + 1][last] +
                                        sides[first] * sides[split + 1] * sides[last + 1];
                if (split == first || cost < least[first][last])
                    least[first][last] = cost;
            }
        }
    }
    *flops = (formula->order == GRADIENT ? 4 : 2) * least[0][count - 1];
    return 0;
}

/* Half of a transformer layer: each token meets two weights. Attention also takes the scores and
 * weighs the values, over its own tokens and those of a cache. The first input has the tokens'
 * shape, in a gradient too. */
static int block_flops(const struct paddle_formula *formula, const struct paddle_operands *operands,
                       wide_count *flops) {
    enum { CACHE_PLACE = 5 };
    const struct paddle_shape *in = operands->inputs;
    if (operands->input_count <= formula->y || in->rank < 2 || from_end(in, 1) <= 0)
        return -EDOM;
    const int64_t size = paddle_shape_size(in), first = paddle_shape_size(&in[formula->x]),
                  second = paddle_shape_size(&in[formula->y]), width = from_end(in, 1);
    if (size < 0 || first < 0 || second < 0)
        return -EDOM;
    wide_count per_token = (wide_count)first + (wide_count)second;
    if (strstr(formula->names, "attention")) {
        const bool has_cache = formula->order == FORWARD && in[CACHE_PLACE].rank == 5 &&
                               paddle_shape_size(&in[CACHE_PLACE]) >= 0;
        const int64_t keys = from_end(in, 2) + (has_cache ? in[CACHE_PLACE].dims[3] : 0);
        per_token += 2 * (wide_count)keys * (wide_count)(second / width);
    }
    *flops = (formula->order == GRADIENT ? 4 : 2) * (wide_count)(size / width) * per_token;
    return 0;
}

/* How many products of the forward op's size it takes. A double gradient takes x, y, dout, ddx and
 * ddy. It gives dx from ddy, dy from ddx, and ddout from each. */
static unsigned product_count(const struct paddle_formula *formula,
                              const struct paddle_operands *operands) {
    const struct paddle_shape *in = operands->inputs, *out = operands->outputs;
    if (formula->order == FORWARD)
        return 1;
    if (formula->order == DOUBLE_GRADIENT)
        return (unsigned)(in[4].present * (out[0].present + out[2].present) +
                          in[3].present * (out[1].present + out[2].present));
    /* Where an input stands between the two, its gradient takes the same product as x's. */
    return (unsigned)(out[formula->x].present || out[formula->y - 1].present) +
           out[formula->y].present;
}

int paddle_flops(const struct paddle_formula *formula, const struct paddle_operands *operands,
                 wide_count *flops) {
    if (RARELY(formula->whole))
        return formula->whole(formula, operands, flops);
    const size_t factors_end = formula->y + 1u;
    const size_t least_inputs[] = {factors_end, factors_end + 1, 5},
                 least_outputs[] = {1, factors_end, 3};
    if (operands->input_count < least_inputs[formula->order] ||
        operands->output_count < least_outputs[formula->order])
        return -EDOM;
    const struct paddle_shape *inputs = operands->inputs;
    const struct paddle_shape *const results[] = {operands->outputs,
                                                  &inputs[operands->input_count - 1], &inputs[2]};
    const struct product product = {&inputs[formula->x], &inputs[formula->y],
                                    results[formula->order]};
    int64_t x_size = paddle_shape_size(product.x), y_size = paddle_shape_size(product.y);
    if (x_size < 0 || y_size < 0 || paddle_shape_size(product.out) < 0)
        return -EDOM;
    struct sums sums = x_size && y_size ? formula->sums(product) : (struct sums){0, 0};
    if (sums.count < 0 || sums.length < 0)
        return -EDOM;
    *flops = 2 * (wide_count)sums.count * (wide_count)sums.length;
    if (RARELY(formula->sums == attention))
        return add_values(formula, operands, flops);
    *flops *= product_count(formula, operands);
    return 0;
}
