/* Eager ops that still go through the legacy tracer, such as the gradient scaler's check. Paddle's
 * own table leaves them out. */
#include "shim/attributes.h"
#include "shim/paddle/call.h"
#include "shim/paddle/hooks.h"

static THREAD_LOCAL struct paddle_kernel_key last_key;
static THREAD_LOCAL const struct paddle_op *traced_op;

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

static void on_trace_op(void *tracer, const struct paddle_string *name, ANY_PARAMETERS) {
    last_key = (struct paddle_kernel_key){0};
    const struct paddle_op *op = traced_op = paddle_op_find(name, SPELLING_LEGACY);
    trace_op(tracer, name, ANY_ARGUMENTS);
    traced_op = NULL;
    call_begin(op, last_key.dtype, (struct paddle_backends){last_key.backend, last_key.backend},
               CALL_EAGER);
    call_leave();
}

struct redirect paddle_tracer_redirects[] = {
    {WRAP(SYMBOL_TRACE_OP, on_trace_op, trace_op)},
    {WRAP(SYMBOL_SELECT, on_select, select_kernel)},
    {0},
};
