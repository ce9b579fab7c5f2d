/* Eager mode. abi.h gives the order in which an op makes these calls. */
#include <string.h>

#include "common/text.h"
#include "shim/paddle/call.h"
#include "shim/paddle/hooks.h"
#include "shim/shim.h"

/* An op makes all its calls from one function, so its hooks all get the same frame. A helper that
 * it calls gets a deeper one. */
#define FRAME ((uintptr_t)__builtin_frame_address(0))

static THREAD_LOCAL struct {
    uint8_t backend;                  /* of the last kernel selected */
    const struct paddle_op *selected; /* an op that was counted as its kernel was selected */
    uintptr_t frame;                  /* of the op that waits for its shapes; 0 if none does */
    unsigned output_count, profiler_questions;
    const struct paddle_tensor *outputs[PADDLE_OPERANDS_MAX];
} thread;

static struct {
    struct paddle_selection (*select)(const void *factory, const struct paddle_string *name,
                                      const struct paddle_kernel_key *key, bool strided);
    const struct paddle_tensor **(*prepare)(const struct paddle_tensor **result, const void *input,
                                            const void *wanted, const void *flags, bool strided);
    struct paddle_optional_tensor *(*prepare_optional)(struct paddle_optional_tensor *result,
                                                       const void *input, const void *wanted,
                                                       const void *flags, bool strided);
    const struct paddle_tensor *(*set_output)(void *output);
    bool (*is_profiling)(void);
} real;

/* These two are written by hand, and may never call the counter. */
static const struct paddle_op *find_uncounted_op(const struct paddle_string *kernel) {
    static const struct paddle_string add_n = {"add_n", 5}, embedding_grad = {"embedding_grad", 14};
    const char *name = kernel->data;
    if (name[0] == 'a' && text_in_list(name, kernel->length, "add_n add_n_sr"))
        return paddle_op_find(&add_n, SPELLING_API);
    if (name[0] == 'e' &&
        text_in_list(name, kernel->length,
                     "embedding_grad embedding_sparse_grad sparse_weight_embedding_grad "
                     "sparse_weight_embedding_sparse_grad"))
        return paddle_op_find(&embedding_grad, SPELLING_API);
    return NULL;
}

static struct paddle_selection on_select(const void *factory, const struct paddle_string *name,
                                         const struct paddle_kernel_key *key, bool strided) {
    /* The op that waited has thrown, and its outputs are gone. */
    if (FRAME >= thread.frame)
        thread.frame = 0;
    struct paddle_selection selection = real.select(factory, name, key, strided);
    thread.backend = selection.falls_back_to_cpu ? PADDLE_BACKEND_CPU : key->backend;
    thread.selected = find_uncounted_op(name);
    if (thread.selected) {
        thread.frame = 0;
        call_begin(thread.selected, key->dtype, thread.backend, CALL_EAGER);
    }
    return selection;
}

static void on_count(void *factory, const struct paddle_string *name, const int32_t *dtype) {
    const struct paddle_op *op = paddle_op_find(name, SPELLING_API);
    bool is_counted = op && thread.selected && strcmp(op->name, thread.selected->name) == 0;
    bool waits = !is_counted && call_begin(op, *dtype, thread.backend, CALL_EAGER);
    thread.frame = waits ? FRAME : 0;
    thread.output_count = thread.profiler_questions = 0;
    call_count_natively(op, factory, name, dtype);
}

static const struct paddle_tensor **on_prepare(const struct paddle_tensor **result,
                                               const void *input, const void *wanted,
                                               const void *flags, bool strided) {
    real.prepare(result, input, wanted, flags, strided);
    if (thread.frame == FRAME)
        call_add_input(*result);
    return result;
}

static struct paddle_optional_tensor *on_prepare_optional(struct paddle_optional_tensor *result,
                                                          const void *input, const void *wanted,
                                                          const void *flags, bool strided) {
    real.prepare_optional(result, input, wanted, flags, strided);
    if (thread.frame == FRAME)
        call_add_input(result->present ? (const struct paddle_tensor *)&result->storage : NULL);
    return result;
}

static const struct paddle_tensor *on_set_output(void *output) {
    const struct paddle_tensor *tensor = real.set_output(output);
    if (thread.frame == FRAME && thread.output_count < PADDLE_OPERANDS_MAX)
        thread.outputs[thread.output_count++] = tensor;
    return tensor;
}

static bool on_is_profiling(void) {
    if (thread.frame == FRAME && thread.output_count &&
        ++thread.profiler_questions == PROFILER_QUESTIONS_BEFORE_KERNEL) {
        thread.frame = 0;
        for (unsigned i = 0; i < thread.output_count; i++)
            call_add_output(thread.outputs[i]);
        call_end();
    }
    return real.is_profiling();
}

struct redirect paddle_eager_redirects[] = {
    {SYMBOL_COUNTER, (any_function *)on_count, .is_required = true},
    {WRAP(SYMBOL_SELECT_OR_THROW, on_select, real.select), .is_required = true},
    {WRAP(SYMBOL_PREPARE_INPUT, on_prepare, real.prepare)},
    {WRAP(SYMBOL_PREPARE_OPTIONAL_INPUT, on_prepare_optional, real.prepare_optional)},
    {WRAP(SYMBOL_SET_OUTPUT, on_set_output, real.set_output)},
    {WRAP(SYMBOL_IS_PROFILING, on_is_profiling, real.is_profiling)},
    {0},
};
