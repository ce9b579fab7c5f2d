#include "client/paddle/amp_rules.h"

#include <string.h>

#include "client/paddle/op_facts.h"
#include "common/base/text.h"
#include "common/json/read.h"

const char *const amp_level_names[LEVEL_COUNT] = {"OD", "O1", "O2"};
const char *const amp_reason_names[WHY_COUNT] = {
    "allow list", "block list", "promotion", "no kernel", "level", "decorate", "not cast"};

/* Their statistics, scale and bias stay in fp32, and only `x` decides their dtype. */
static const char norms[] = "batch_norm layer_norm sync_batch_norm";

/* They move data in or out, or have a hand-written API with no AMP in it. */
static const char untouched[] =
    "cast feed fetch assign print share_data coalesce_tensor select_input select_output "
    "array_length array_pop array_read array_to_tensor array_write slice_array slice_array_dense "
    "lod_array_length read_from_array tensor_array_to_tensor write_to_array";

const char *amp_list_name(const struct program *program, const struct op_type *type,
                          const cJSON *lists) {
    return program->is_legacy ? type->native
                              : text_or(member(lists, "legacy_names"), type->name, type->name);
}

static bool is_on(const cJSON *list, const char *name) {
    JSON_EACH(item, list)
        if (cJSON_IsString(item) && strcmp(item->valuestring, name) == 0)
            return true;
    return false;
}

struct amp_listing amp_look_up(const char *list_name, const cJSON *lists) {
    return (struct amp_listing){is_on(member(lists, "allow"), list_name),
                                is_on(member(lists, "block"), list_name),
                                is_on(member(lists, "no_kernel"), list_name)};
}

static bool is_castable(const struct operand *input) {
    return !input->is_setting && amp_can_cast(input->value);
}

const struct value *amp_first_castable_input(const struct op *op) {
    FOR_EACH(input, op->inputs)
        if (is_castable(input))
            return input->value;
    return NULL;
}

bool amp_applies_to(const struct op *op) {
    bool is_in_place = text_ends_with(op->type->native, "_");
    if (is_in_place || op_is_structure(op) || op_is(op, untouched) ||
        text_starts_with(op->type->native, "custom_op."))
        return false;
    return amp_first_castable_input(op) != NULL;
}

static bool is_norm_weight(const struct op *op, const struct operand *input, const char *names) {
    return op_is(op, names) && !operand_is(input, "X", 0);
}

/* The weights of the layer norms inside a fused transformer op. */
static bool is_fused_norm_weight(const struct op *op, const struct operand *input) {
    uint32_t at = input->position;
    if (!op_is(op, "fused_attention fused_feedforward"))
        return false;
    if (input->slot)
        return text_starts_with(input->slot, "Ln");
    return op_is(op, "fused_attention") ? at == 1 || at == 2 || at == 9 || at == 10 : at >= 7;
}

static enum dtype promote(const struct op *op, enum dtype low) {
    FOR_EACH(input, op->inputs) {
        if (is_castable(input) && input->value->dtype == DTYPE_FP32 &&
            !is_norm_weight(op, input, norms))
            return DTYPE_FP32;
    }
    return low;
}

static struct amp_decision decide_by_lists(const struct op *op, struct amp_listing listing,
                                           const struct amp_settings *settings) {
    if (listing.is_allowed)
        return (struct amp_decision){settings->dtype, WHY_ALLOW_LIST};
    if (listing.is_blocked)
        return (struct amp_decision){DTYPE_FP32, WHY_BLOCK_LIST};
    if (settings->level == LEVEL_OD)
        return (struct amp_decision){DTYPE_FP32, WHY_LEVEL};
    if (!settings->promotes)
        return (struct amp_decision){settings->dtype, WHY_LEVEL};
    return (struct amp_decision){promote(op, settings->dtype), WHY_PROMOTION};
}

struct amp_decision amp_decide(const struct op *op, struct amp_listing listing,
                               const struct amp_settings *settings) {
    struct amp_decision decision = decide_by_lists(op, listing, settings);
    if (decision.dtype != DTYPE_FP32 && listing.lacks_kernel)
        return (struct amp_decision){DTYPE_FP32, WHY_NO_KERNEL};
    return decision;
}

enum dtype amp_input_dtype(const struct op *op, const struct operand *input, enum dtype dtype) {
    bool is_spared = (dtype != DTYPE_FP32 && is_norm_weight(op, input, norms)) ||
                     (dtype == DTYPE_FP16 && is_fused_norm_weight(op, input));
    return is_spared || !is_castable(input) ? input->value->dtype : dtype;
}

bool amp_output_stays_fp32(const struct op *op, const struct operand *output, enum dtype dtype) {
    if (op_is(op, "cross_entropy_with_softmax") && dtype == DTYPE_BF16)
        return operand_is(output, "Loss", 1);
    if (op_is(op, norms) || op_is(op, "group_norm instance_norm"))
        return !operand_is(output, "Y", 0);
    return op->asks_for_fp32 || op_is(op, "cast");
}

const struct value *amp_constant_model(const struct op *op, const struct operand *input) {
    static const struct {
        const char *names, *slot, *model_slot;
        uint32_t position, model_position;
        bool is_scalar;
    } places[] = {
        {"equal not_equal less_than less_equal greater_than greater_equal elementwise_pow "
         "floor_divide remainder maximum",
         "Y", "X", 1, 0, true},
        {"divide elementwise_pow floor_divide remainder", "X", "Y", 0, 1, false},
        {"masked_fill", "value", "x", 2, 0, true},
        {"rnn", "PreState", "Input", 1, 0, false},
    };
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (operand_is(input, places[i].slot, places[i].position) && op_is(op, places[i].names) &&
            (!places[i].is_scalar || paddle_shape_size(&input->value->shape) == 1))
            return operands_find(op->inputs, places[i].model_slot, places[i].model_position);
    return NULL;
}

bool amp_parameter_stays_fp32(const struct op *op, const struct operand *input, enum dtype dtype) {
    if (is_norm_weight(op, input, "batch_norm sync_batch_norm"))
        return true;
    return dtype == DTYPE_FP16 && (is_norm_weight(op, input, "layer_norm instance_norm") ||
                                   is_fused_norm_weight(op, input));
}
