/* The PIR interpreter, which runs static programs and to_static functions. */
#include "shim/paddle/call.h"
#include "shim/paddle/hooks.h"
#include "shim/shim.h"

static THREAD_LOCAL const void *current_instruction;

static void (*record_instruction)(const void *instruction);
static const void *(*unpack_output)(const struct paddle_kernel_context *context, size_t index);

static void on_instruction(const void *instruction) {
    call_leave();
    current_instruction = instruction;
    record_instruction(instruction);
    current_instruction = NULL;
}

static void on_count(void *factory, const struct paddle_string *name, const int32_t *dtype) {
    const struct paddle_op *op = paddle_op_find(name, SPELLING_API);
    uint8_t backend = current_instruction ? paddle_backend_of_instruction(current_instruction)
                                          : PADDLE_BACKEND_CPU;
    call_begin(op, *dtype, (struct paddle_backends){backend, backend}, CALL_STATIC);
    call_count_natively(op, factory, name, dtype);
}

static __attribute__((noinline)) void measure(const struct paddle_kernel_context *context) {
    if (!paddle_context_is_readable(context)) {
        call_give_up();
        return;
    }
    for (uint32_t i = 0; i < context->inputs.count; i++)
        call_add_input(context->inputs.items[i]);
    for (uint32_t i = 0; i < context->outputs.count; i++)
        call_add_output(context->outputs.items[i]);
    call_end();
}

static const void *on_unpack_output(const struct paddle_kernel_context *context, size_t index) {
    if (call_is_waiting(CALL_STATIC))
        measure(context);
    return unpack_output(context, index);
}

struct redirect paddle_static_redirects[] = {
    {SYMBOL_COUNTER, (any_function *)on_count, .is_required = true},
    {WRAP(SYMBOL_RECORD_INSTRUCTION, on_instruction, record_instruction), .is_required = true},
    {0},
};

struct redirect paddle_kernel_redirects[] = {
    {WRAP(SYMBOL_UNPACK_OUTPUT, on_unpack_output, unpack_output)},
    {0},
};
