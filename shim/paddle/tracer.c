/* Eager ops that still go through the legacy tracer, such as the gradient scaler's check and the
 * fused transformer blocks. Paddle's own table leaves them out. */
#include "shim/attributes.h"
#include "shim/paddle/call.h"
#include "shim/paddle/hooks.h"

static THREAD_LOCAL struct paddle_kernel_key last_key;
static THREAD_LOCAL const struct paddle_op *traced_op; /* until its call has begun */

static void (*trace_op)(void *tracer, const struct paddle_string *name, ANY_PARAMETERS);
static const void *(*select_kernel)(const void *factory, const struct paddle_string *name,
                                    const struct paddle_kernel_key *key);

/* The last kernel selected is the one that runs: a fallback to the CPU comes second. */
static const void *on_select(const void *factory, const struct paddle_string *name,
                             const struct paddle_kernel_key *key) {
    last_key = *key;
    if (traced_op)
        call_announce(traced_op, key->dtype, key->backend);
    return select_kernel(factory, name, key);
}

static void begin(const struct paddle_op *op) {
    traced_op = NULL;
    call_begin(op, last_key.dtype, (struct paddle_backends){last_key.backend, last_key.backend},
               CALL_EAGER);
}

/* The context is also unpacked as it is built, so only the last sight of it is whole. */
void paddle_tracer_take_context(const struct paddle_kernel_context *context) {
    if (traced_op)
        begin(traced_op);
    paddle_thread.wants_context = paddle_thread.waiting && paddle_context_is_readable(context);
    if (paddle_thread.wants_context)
        call_add_context(context);
}

static void on_trace_op(void *tracer, const struct paddle_string *name, ANY_PARAMETERS) {
    last_key = (struct paddle_kernel_key){0};
    const struct paddle_op *op = traced_op = paddle_op_find(name, SPELLING_LEGACY);
    paddle_thread.program_op = NULL;
    paddle_thread.op_is_due = false;
    paddle_thread.wants_context = op && op->formula;
    trace_op(tracer, name, ANY_ARGUMENTS);
    if (traced_op || !op)
        begin(op);
    else if (paddle_thread.wants_context)
        call_end();
    call_leave();
}

struct redirect paddle_tracer_redirects[] = {
    {WRAP(SYMBOL_TRACE_OP, on_trace_op, trace_op)},
    {WRAP(SYMBOL_SELECT, on_select, select_kernel)},
    {0},
};
