/* The executors of legacy programs. abi.h gives the ways in which they run an op. */
#include "shim/attributes.h"
#include "shim/overhead_meter.h"
#include "shim/paddle/call.h"
#include "shim/paddle/hooks.h"
#include "shim/paddle/probes.h"
#include "shim/paddle/programs.h"

static THREAD_LOCAL struct program_op *last_chosen;

static struct {
    void (*construct)(void *object, const struct paddle_string *name,
                      const struct paddle_slots *inputs, const struct paddle_slots *outputs,
                      const struct paddle_name_set *attributes);
    object_return (*choose_kernel_type)(object_place type, const void *object, const void *context);
    void (*build_context)(const void *object, const void *variables, void *device_context,
                          struct paddle_kernel_context *context);
    void (*transform_inputs)(void *, void *, void *, void *, void *, void *, void *, bool,
                             bool only_plans);
    void (*run_instruction)(void *interpreter, const void *instruction);
    void (*run_operator)(void *object, const void *scope, const void *place);
    paddle_any_call *build_list;
} real;

static void on_construct(void *object, const struct paddle_string *name,
                         const struct paddle_slots *inputs, const struct paddle_slots *outputs,
                         const struct paddle_name_set *attributes) {
    /* The eager tracer makes one with no variables at each call, and never runs it. */
    struct program_op *entry = inputs->root || outputs->root ? program_op_add(object) : NULL;
    if (entry) {
        entry->op = paddle_op_find(name, SPELLING_LEGACY);
        program_op_describe(entry, (struct paddle_attributes){attributes, true}, inputs);
    }
    real.construct(object, name, inputs, outputs, attributes);
}

STATIC_OBJECT_HOOK(on_choose_kernel_type, object_place place, const void *object,
                   const void *context) {
    void *type = object_address(place);
    CALL_FOR_OBJECT(real.choose_kernel_type, type, object, context);
    struct program_op *entry = last_chosen = program_op_find(object);
    if (entry && !(entry->traits & PROGRAM_OP_HAS_RUN)) {
        const struct paddle_kernel_key key = paddle_key_of_kernel_type(type);
        entry->dtype = (uint8_t)key.dtype;
        entry->backend = key.backend;
        entry->traits |= PROGRAM_OP_HAS_KERNEL;
    }
    return object_made(type);
}

static void on_build_context(const void *object, const void *variables, void *device_context,
                             struct paddle_kernel_context *context) {
    struct program_op *entry = paddle_thread.program_op;
    if (RARELY(!entry || entry->address != object))
        entry = program_op_find(object);
    const bool is_known = entry && (entry->traits & PROGRAM_OP_HAS_KERNEL);
    program_await_context(is_known ? entry : NULL);
    real.build_context(object, variables, device_context, context);
    const uint64_t started = meter_sample();
    if (is_known)
        program_take_context(context);
    else
        program_miss_op();
    meter_end_sample(started, paddle_op_cost.legacy);
}

/* The ops that it adds, to move or to cast the inputs, run inside it. */
static void on_transform_inputs(void *type, void *place, void *inputs, void *outputs, void *scope,
                                void *node, void *list, bool has_own_scope, bool only_plans) {
    struct program_op *entry = last_chosen;
    program_expect_op(NULL);
    real.transform_inputs(type, place, inputs, outputs, scope, node, list, has_own_scope,
                          only_plans);
    if (!only_plans)
        program_expect_op(entry);
}

STATIC_OBJECT_HOOK(on_build_list, object_place result, ANY_PARAMETERS) {
    object_return returned = PASS_ON(real.build_list);
    program_expect_op(NULL);
    return returned;
}

static inline void end_op(const struct program_op *entry) {
    /* One that is still due has shown no tensors. */
    if (RARELY(entry && (entry->traits & PROGRAM_OP_MAKES_LOSS) && !paddle_thread.op_is_due))
        paddle_probe_made_loss();
    program_expect_op(NULL);
}

static void on_run_instruction(void *interpreter, const void *instruction) {
    const uint64_t started = meter_sample();
    struct program_op *entry = program_op_find(paddle_abi.operator_of(instruction));
    program_expect_op(entry);
    meter_end_sample(started, paddle_op_cost.legacy);
    real.run_instruction(interpreter, instruction);
    end_op(entry);
}

static void on_run_operator(void *object, const void *scope, const void *place) {
    const uint64_t started = meter_sample();
    struct program_op *entry = program_op_find(object);
    if (!paddle_thread.op_is_due || paddle_thread.program_op != entry)
        program_expect_op(entry);
    meter_end_sample(started, paddle_op_cost.legacy);
    real.run_operator(object, scope, place);
    end_op(entry);
}

#define REQUIRED(symbol, name) {WRAP(symbol, on_##name, real.name), .is_required = true}

struct redirect paddle_legacy_redirects[] = {
    REQUIRED(SYMBOL_NEW_OPERATOR, construct),
    REQUIRED(SYMBOL_CHOOSE_KERNEL_TYPE, choose_kernel_type),
    REQUIRED(SYMBOL_BUILD_CONTEXT, build_context),
    REQUIRED(SYMBOL_TRANSFORM_INPUTS, transform_inputs),
    REQUIRED(SYMBOL_BUILD_LIST, build_list),
    REQUIRED(SYMBOL_RUN_INSTRUCTION, run_instruction),
    REQUIRED(SYMBOL_RUN_OPERATOR, run_operator),
    {0},
};
