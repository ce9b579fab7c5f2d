#include "client/paddle/op_work.h"

#include <math.h>
#include <stdio.h>

/* The legacy slots that hold the factors of products, in an order that suits every op's API. */
static const char *const factor_slots[] = {"Input", "input",  "X",   "q", "Y", "Filter",
                                           "W",     "weight", "Vec", "k", "v"};
static const char *const result_slots[] = {"Out", "Output", "out"};

/* Not present if the op has no such tensor. */
static struct paddle_shape shape_in(struct operands operands, const char *slot,
                                    const char *suffix) {
    char name[32];
    snprintf(name, sizeof name, "%s%s", slot, suffix);
    const struct value *value = operands_find(operands, name, UINT32_MAX);
    return value && value->element_size ? value->shape : (struct paddle_shape){0};
}

static void arrange_legacy(const struct op *op, struct paddle_operands *arranged) {
    for (size_t i = 0; i < COUNT_OF(factor_slots); i++) {
        struct paddle_shape factor = shape_in(op->inputs, factor_slots[i], "");
        if (factor.present) {
            arranged->inputs[arranged->input_count++] = factor;
            arranged->outputs[arranged->output_count++] =
                shape_in(op->outputs, factor_slots[i], "@GRAD");
        }
    }
    for (size_t i = 0; i < COUNT_OF(result_slots); i++) {
        struct paddle_shape result = shape_in(op->outputs, result_slots[i], "");
        struct paddle_shape gradient = shape_in(op->inputs, result_slots[i], "@GRAD");
        if (result.present)
            arranged->outputs[0] = result;
        if (gradient.present && arranged->input_count < PADDLE_OPERANDS_MAX)
            arranged->inputs[arranged->input_count++] = gradient;
    }
}

/* Returns how many places are in use, with those of tensors that are left out. */
static size_t arrange_pir(struct operands operands, struct paddle_shape *shapes) {
    size_t count = 0;
    for (size_t i = 0; i < operands.count && operands.items[i].position < PADDLE_OPERANDS_MAX;
         i++) {
        count = operands.items[i].position + 1;
        shapes[count - 1] = operands.items[i].value->shape;
    }
    return count;
}

double op_flops(const struct op *op) {
    if (!op->type->formula || !op->inputs.count)
        return NAN;
    struct paddle_operands arranged = {0};
    if (op->inputs.items[0].slot) {
        arrange_legacy(op, &arranged);
    } else {
        arranged.input_count = arrange_pir(op->inputs, arranged.inputs);
        arrange_pir(op->outputs, arranged.outputs);
        arranged.output_count = PADDLE_OPERANDS_MAX;
    }
    wide_count flops;
    return paddle_flops(op->type->formula, &arranged, &flops) ? (double)NAN : (double)flops;
}

double value_bytes(const struct value *value) {
    int64_t size = paddle_shape_size(&value->shape);
    return size >= 0 && value->element_size ? (double)size * value->element_size : (double)NAN;
}

double op_bytes(const struct op *op) {
    double bytes = 0;
    for (size_t i = 0; i < op->inputs.count; i++)
        if (!op->inputs.items[i].is_setting)
            bytes += value_bytes(op->inputs.items[i].value);
    return bytes;
}
