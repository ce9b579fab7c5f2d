#include "shim/paddle/probes.h"

#include <stdatomic.h>

#include "shim/attributes.h"
#include "shim/health/losses.h"
#include "shim/health/overflows.h"
#include "shim/health/probes.h"
#include "shim/health/scalers.h"
#include "shim/paddle/thread.h"

static THREAD_LOCAL struct thread {
    struct look *search;
    const struct paddle_tensor *outputs[PADDLE_OPERANDS_MAX];
    size_t output_count;
    const struct paddle_tensor *loss;     /* that a program's op is making */
    bool scaler_has_checked, has_updated; /* since the last backward pass */
} thread;

/* What a program's scaler found, until the program ends. */
static struct {
    atomic_bool is_fresh;
    _Atomic float is_skipped, scale;
} program_scaler;

static struct view view_of_number(const float *number) {
    return (struct view){{(const char *)number, 1, DTYPE_FP32}, .is_dense = true, .key = 1};
}

static bool view_of(const void *owner, const struct paddle_tensor *tensor, struct view *view) {
    struct paddle_shape shape;
    const struct paddle_tensor_facts facts = paddle_read_tensor(tensor, &shape);
    const size_t width = values_width(facts.dtype);
    const char *data = width ? paddle_host_data(tensor, facts.bytes) : NULL;
    if (data)
        *view = (struct view){{data, (size_t)facts.bytes / width, facts.dtype},
                              .is_dense = true,
                              .key = (uintptr_t)owner};
    return data;
}

void paddle_probe_input(const void *owner, const struct paddle_tensor *tensor) {
    struct view view;
    if (!probes_are_allowed() || paddle_thread.backward_depth || !view_of(owner, tensor, &view) ||
        probes_saw_op() == SEARCH_NOTHING || paddle_thread.lacks_gradients)
        return;
    thread.search = thread.search ? thread.search : look_open(NULL);
    overflows_add_input(thread.search, &view);
}

void paddle_probe_output(const struct paddle_tensor *tensor) {
    if (thread.search && thread.output_count < PADDLE_OPERANDS_MAX)
        thread.outputs[thread.output_count++] = tensor;
}

void paddle_probe_end(const struct row_key *key) {
    struct look *search = thread.search;
    struct view view;
    if (!search)
        return;
    search->key = *key;
    for (size_t i = 0; i < thread.output_count; i++)
        if (view_of(thread.outputs[i], thread.outputs[i], &view))
            overflows_add_result(search, &view);
    thread.search = NULL;
    thread.output_count = 0;
    overflows_end_op(search, false, 0);
}

void paddle_probe_drop(void) {
    look_drop(thread.search);
    thread.search = NULL;
    thread.output_count = 0;
}

/* The scaler decides in Python. It has skipped a step if no update followed its check. */
void paddle_probe_finish(void) {
    const float is_skipped = !thread.has_updated;
    const struct view skipped = view_of_number(&is_skipped);
    if (thread.scaler_has_checked)
        scalers_saw_step(&skipped, NULL);
    thread.scaler_has_checked = thread.has_updated = false;
}

static void watch_loss(const struct paddle_tensor *loss) {
    struct view view;
    if (view_of(loss, loss, &view) && view.values.count == 1)
        losses_saw_backward(&view, NULL, 0);
}

void paddle_probe_backward(const void *losses) {
    paddle_probe_finish();
    watch_loss(paddle_first_tensor(losses));
}

/* Its inputs end with whether a gradient overflowed, the scale, and two counts of steps. */
static void watch_scaler(const struct paddle_tensor_list *inputs) {
    const struct paddle_tensor *const *last = inputs->items + inputs->count - 4;
    struct paddle_shape shape;
    struct view scale;
    if (inputs->count < 4 || paddle_read_tensor(last[0], &shape).bytes != 1 ||
        !view_of(last[1], last[1], &scale))
        return;
    const char *has_overflowed = paddle_host_data(last[0], 1);
    program_scaler.is_skipped = has_overflowed && *has_overflowed;
    program_scaler.scale = (float)values_at(scale.values, 0);
    program_scaler.is_fresh = has_overflowed != NULL;
}

void paddle_probe_program_op(const struct program_op *entry,
                             const struct paddle_kernel_context *context) {
    if (entry->op->sets_loss_scale)
        watch_scaler(&context->inputs);
    else if (entry->traits & PROGRAM_OP_MAKES_LOSS)
        thread.loss = context->outputs.count ? context->outputs.items[0] : NULL;
    else if (context->inputs.count && strcmp(entry->op->name, "full_like") == 0)
        watch_loss(context->inputs.items[0]);
}

void paddle_probe_made_loss(void) {
    watch_loss(thread.loss);
    thread.loss = NULL;
}

void paddle_probe_end_program(void) {
    const float is_skipped = program_scaler.is_skipped, scale = program_scaler.scale;
    const struct view views[] = {view_of_number(&is_skipped), view_of_number(&scale)};
    if (atomic_exchange(&program_scaler.is_fresh, false))
        scalers_saw_step(&views[0], &views[1]);
}

void paddle_probe_update(const struct paddle_op *op) {
    if (op->checks_gradients)
        thread.scaler_has_checked = true;
    else
        thread.has_updated |= !op->sets_loss_scale;
}

void paddle_probe_forget(void) {
    thread = (struct thread){0};
}
