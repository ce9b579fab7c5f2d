#include "client/paddle/plan_walk.h"

#include "client/paddle/analysis.h"
#include "client/paddle/op_facts.h"
#include "common/json/json.h"

/* One op being planned. */
struct step {
    struct plan_walk *walk;
    const struct op *op;
    struct planned_op *planned;
};

static uint8_t size_of(enum dtype castable) {
    return castable == DTYPE_FP32 ? 4 : 2;
}

static void retype(struct value *value, enum dtype dtype) {
    if (amp_can_cast(value) && amp_can_cast(&(struct value){.dtype = dtype})) {
        value->dtype = dtype;
        value->element_size = size_of(dtype);
    }
}

/* Each of `results` takes the dtype of its counterpart, which is `skipped` places further on. */
static void pass_through(struct operands sources, size_t skipped, struct operands results) {
    for (size_t i = 0; i < results.count && i + skipped < sources.count; i++)
        retype(results.items[i].value, sources.items[i + skipped].value->dtype);
}

static void decorate(const struct program *program, enum dtype dtype) {
    /* The second pass undoes the first where any one reader wants fp32. */
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < program_op_count(program); i++) {
            const struct op *op = program_op(program, i);
            for (size_t k = 0; op->phase == PHASE_FORWARD && k < op->inputs.count; k++) {
                const struct operand *input = &op->inputs.items[k];
                if (input->value->is_parameter &&
                    (!pass || amp_parameter_stays_fp32(op, input, dtype)))
                    retype(input->value, pass ? DTYPE_FP32 : dtype);
            }
        }
    }
}

static void add_cast(struct step *step, const struct operand *input, const struct value *source,
                     enum dtype to) {
    if (source->dtype == to)
        return;
    analysis_count_cast(&step->walk->totals, source, to);
    cJSON *cast = json_append_object(step->planned->casts);
    if (input->slot)
        json_add_text(cast, "input", input->slot);
    else
        json_add_count(cast, "input", input->position);
    json_add_text(cast, "from", dtype_names[source->dtype]);
    json_add_text(cast, "to", dtype_names[to]);
}

/* A loop's next values are cast back to the dtypes that it started with, but not at OD. */
static void end_loop_body(struct step *step) {
    struct operands yielded = step->op->inputs, arguments = step->op->block->arguments;
    for (size_t i = 0; i < arguments.count && i + 1 < yielded.count; i++) {
        const struct operand *next = &yielded.items[i + 1];
        if (step->walk->settings->level != LEVEL_OD && amp_can_cast(next->value))
            add_cast(step, next, next->value, arguments.items[i].value->dtype);
    }
}

/* Where two branches disagree, fp16 is widened; with bf16 the first branch has its way. */
static void end_second_branch(struct step *step) {
    struct operands yielded = step->op->inputs, results = step->op->block->owner->outputs;
    for (size_t i = 0; i < results.count && i < yielded.count; i++) {
        struct value *first = results.items[i].value, *second = yielded.items[i].value;
        if (!amp_can_cast(first) || !amp_can_cast(second) || first->dtype == second->dtype)
            continue;
        enum dtype common = step->walk->settings->dtype == DTYPE_FP16 ? DTYPE_FP32 : first->dtype;
        struct step first_end = {step->walk, first->maker, &step->walk->ops[first->maker->index]};
        add_cast(&first_end, &yielded.items[i], first, common);
        add_cast(step, &yielded.items[i], second, common);
        retype(first, common);
    }
}

/* A legacy sub-block shares its parent's variables, so only PIR has values to hand over. */
static void plan_structure(struct step *step) {
    const struct op *op = step->op, *owner = op->block->owner;
    if (op_is(op, "while") && op->first_sub_block) {
        pass_through(op->inputs, 1, op->first_sub_block->arguments);
        pass_through(op->inputs, 1, op->outputs);
    } else if (!op_is(op, "cf.yield") || !owner) {
        pass_through(op->inputs, 0, op->outputs);
    } else if (op_is(owner, "while")) {
        end_loop_body(step);
    } else if (op->block == owner->first_sub_block) {
        pass_through(op->inputs, 0, owner->outputs);
        FOR_EACH(output, owner->outputs)
            output->value->maker = op;
    } else {
        end_second_branch(step);
    }
}

static void retype_constant(struct plan_walk *walk, struct value *value, enum dtype dtype) {
    if (value->maker && op_is(value->maker, "full full_with_tensor full_batch_size_like")) {
        retype(value, dtype);
        walk->ops[value->maker->index].decision.dtype = value->dtype;
    }
}

/* The file has such constants in fp32, so their dtype is known only at the op that reads them. */
static void settle_constants(struct plan_walk *walk, const struct op *op) {
    FOR_EACH(input, op->inputs) {
        const struct value *model = amp_constant_model(op, input);
        struct value *value = input->value;
        if (!model)
            continue;
        retype_constant(walk, value, model->dtype);
        const struct op *list = value->maker;
        if (list && op_is(list, "builtin.combine") && value == list->outputs.items[0].value) {
            for (size_t k = 0; k < list->inputs.count; k++)
                retype_constant(walk, list->inputs.items[k].value, model->dtype);
            pass_through(list->inputs, 0, list->outputs);
        }
    }
}

/* The layer's Python casts the mask to the scores' dtype, which leaves no op in an fp32 program.
 * Other layers share the mask, so this op gets a copy. */
static void settle_mask(struct step *step) {
    struct operand *mask = &step->op->inputs.items[1];
    const struct value *scores = step->op->inputs.items[0].value;
    if (!amp_can_cast(scores) || !amp_can_cast(mask->value))
        return;
    add_cast(step, mask, mask->value, scores->dtype);
    step->planned->mask = *mask->value;
    mask->value = &step->planned->mask;
    retype(mask->value, scores->dtype);
}

static void set_outputs(const struct op *op, enum dtype dtype) {
    FOR_EACH(output, op->outputs)
        if (!amp_output_stays_fp32(op, output, dtype))
            retype(output->value, dtype);
}

static struct amp_decision plan_untouched(struct step *step) {
    const struct op *op = step->op;
    const struct program *program = step->walk->program;
    const struct value *result = operands_find(op->outputs, "Out", 0);
    if (op_is(op, "builtin.parameter") && result)
        return (struct amp_decision){
            result->dtype, dtype_is_low_precision(result->dtype) ? WHY_DECORATE : WHY_NOT_CAST};
    if (op_is_structure(op)) {
        if (!program->is_legacy)
            plan_structure(step);
        return (struct amp_decision){DTYPE_OTHER, WHY_NOT_CAST};
    }
    const struct value *source = amp_first_castable_input(op);
    if (source)
        set_outputs(op, source->dtype);
    return (struct amp_decision){op_dtype(program, op).dtype, WHY_NOT_CAST};
}

static struct amp_decision plan_cast(struct step *step) {
    const struct op *op = step->op;
    struct amp_decision decision =
        amp_decide(op, step->walk->listings[op->type->index], step->walk->settings);
    FOR_EACH(input, op->inputs) {
        enum dtype dtype = amp_input_dtype(op, input, decision.dtype);
        add_cast(step, input, input->value, dtype);
        if (dtype != input->value->dtype)
            step->planned->bytes += (double)paddle_shape_size(&input->value->shape) *
                                    (size_of(dtype) - input->value->element_size);
    }
    /* Python asks `zeros_like` and the like for the dtype that their input had before any cast. */
    if (op_is(op, "full_like empty_like") && op->outputs.count) {
        retype(op->outputs.items[0].value, amp_first_castable_input(op)->dtype);
        decision.dtype = op->outputs.items[0].value->dtype;
    } else {
        set_outputs(op, decision.dtype);
    }
    return decision;
}

static void plan_op(struct plan_walk *walk, const struct op *op) {
    settle_constants(walk, op);
    struct step step = {walk, op, &walk->ops[op->index]};
    step.planned->casts = cJSON_CreateArray();
    if (op->adds_mask)
        settle_mask(&step);
    step.planned->bytes = op_bytes(op);
    step.planned->decision = amp_applies_to(op) ? plan_cast(&step) : plan_untouched(&step);
}

void plan_walk(struct plan_walk *walk) {
    if (walk->settings->decorates)
        decorate(walk->program, walk->settings->dtype);
    for (size_t i = 0; i < program_op_count(walk->program); i++)
        if (program_op(walk->program, i)->phase == PHASE_FORWARD)
            plan_op(walk, program_op(walk->program, i));
}
