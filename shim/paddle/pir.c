/* The PIR interpreter, which runs static programs and to_static functions. */
#include "shim/attributes.h"
#include "shim/overhead_meter.h"
#include "shim/paddle/call.h"
#include "shim/paddle/hooks.h"
#include "shim/paddle/programs.h"

static void (*construct)(void *instruction, size_t id, const void *place);
static void (*give_operation)(void *instruction, const void *operation, const void *values);
static void (*run_instruction)(void *interpreter, void *instruction);

static void on_construct(void *instruction, size_t id, const void *place) {
    program_op_add(instruction);
    construct(instruction, id, place);
}

static void on_give_operation(void *instruction, const void *operation, const void *values) {
    const struct paddle_attributes attributes = {operation, false};
    const struct paddle_kernel_key *key = paddle_kernel_attribute(attributes);
    const struct paddle_text given = paddle_text_attribute(attributes, "op_name");
    struct program_op *entry = key && given.length ? program_op_find(instruction) : NULL;
    char name[ROW_NAME_MAX + 1] = "";
    if (entry) {
        memcpy(name, given.start, given.length < ROW_NAME_MAX ? given.length : ROW_NAME_MAX);
        entry->op = paddle_op_named(name);
        entry->dtype = (uint8_t)key->dtype;
        entry->backend = key->backend;
        entry->traits |= PROGRAM_OP_HAS_KERNEL;
        program_op_describe(entry, attributes, NULL);
    }
    give_operation(instruction, operation, values);
}

static void on_run_instruction(void *interpreter, void *instruction) {
    const uint64_t started = meter_sample();
    struct program_op *entry = program_op_find(instruction);
    if (RARELY(!entry))
        program_miss_op();
    else if (entry->traits & PROGRAM_OP_HAS_KERNEL)
        program_begin_op(entry);
    meter_end_sample(started, paddle_op_cost.pir);
    run_instruction(interpreter, instruction);
    call_leave();
}

struct redirect paddle_pir_redirects[] = {
    {WRAP(SYMBOL_NEW_INSTRUCTION, on_construct, construct), .is_required = true},
    {WRAP(SYMBOL_GIVE_OPERATION, on_give_operation, give_operation), .is_required = true},
    {WRAP(SYMBOL_RUN_PIR_INSTRUCTION, on_run_instruction, run_instruction), .is_required = true},
    {0},
};
