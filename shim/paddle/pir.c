/* The PIR interpreter, which runs static programs and to_static functions. */
#include "shim/attributes.h"
#include "shim/paddle/call.h"
#include "shim/paddle/hooks.h"
#include "shim/paddle/programs.h"

static THREAD_LOCAL struct {
    const void *instruction; /* that Paddle is looking up for us */
    struct program_op *entry;
    struct program_op unlisted; /* stands in for an entry that there is no room for */
} thread;

static void (*construct)(void *instruction, size_t id, const void *place);
static void (*give_operation)(void *instruction, const void *operation, const void *values);
static void (*record_instruction)(const void *instruction);

static void on_construct(void *instruction, size_t id, const void *place) {
    program_op_add(instruction);
    construct(instruction, id, place);
}

static void on_give_operation(void *instruction, const void *operation, const void *values) {
    struct program_op *entry = program_op_find(instruction);
    if (entry)
        program_op_describe(entry, (struct paddle_attributes){operation, false}, NULL);
    give_operation(instruction, operation, values);
}

static PER_OP void on_instruction(const void *instruction) {
    call_leave();
    struct program_op *entry = program_op_find(instruction);
    if (USUALLY(entry && (entry->traits & PROGRAM_OP_IS_KNOWN) && *paddle_abi.flag < 1)) {
        if (entry->op)
            program_begin_op(entry);
        return;
    }
    if (entry)
        entry->traits |= PROGRAM_OP_IS_KNOWN;
    thread.instruction = instruction;
    thread.entry = entry;
    record_instruction(instruction);
    thread.instruction = thread.entry = NULL;
}

static void on_count(void *factory, const struct paddle_string *name, const int32_t *dtype) {
    struct program_op *entry = thread.entry ? thread.entry : &thread.unlisted;
    entry->op = paddle_op_find(name, SPELLING_API);
    entry->dtype = (uint8_t)*dtype;
    entry->backend = paddle_backend_of_context(
        thread.instruction ? paddle_abi.device_context(thread.instruction) : NULL);
    if (!entry->op) /* so that each of its calls is counted as dropped */
        entry->traits &= (uint8_t)~PROGRAM_OP_IS_KNOWN;
    program_begin_op(entry);
    paddle_abi_count(factory, name, dtype);
}

struct redirect paddle_pir_redirects[] = {
    {SYMBOL_COUNTER, (any_function *)on_count, .is_required = true},
    {WRAP(SYMBOL_RECORD_INSTRUCTION, on_instruction, record_instruction), .is_required = true},
    {WRAP(SYMBOL_NEW_INSTRUCTION, on_construct, construct)},
    {WRAP(SYMBOL_GIVE_OPERATION, on_give_operation, give_operation)},
    {0},
};
