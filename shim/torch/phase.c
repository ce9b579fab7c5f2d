#include "shim/torch/phase.h"

#include "common/base/text.h"
#include "shim/attributes.h"
#include "shim/steps.h"

static THREAD_LOCAL struct {
    const struct torch_record *optimizer_scope; /* the outermost, as optimizers can wrap others */
    unsigned backward_count_at_scope, backward_count_at_closure;
    bool in_closure;   /* step(closure) is running the model's forward pass */
    bool uses_closure; /* it did so in an earlier step */
} thread;

OBJECT_HOOK(phase_on_scope_start, object_place result, const struct torch_record *record) {
    if (!thread.optimizer_scope &&
        text_starts_with(abi.record_name(record), TORCH_OPTIMIZER_SCOPE)) {
        thread.optimizer_scope = record;
        thread.backward_count_at_scope = steps_backward_count();
    }
    return abi_no_context(result);
}

/* Scopes can end in any order, so ours is recognised by its address. */
void phase_on_scope_end(const struct torch_record *record, void *context) {
    (void)context;
    if (record != thread.optimizer_scope)
        return;
    thread.optimizer_scope = NULL;
    thread.in_closure = false;
    steps_saw_update(abi.backward_pass_id() >= 0);
}

void phase_saw_compiled_update(void) {
    if (!thread.optimizer_scope)
        steps_saw_update(abi.backward_pass_id() >= 0);
}

bool phase_check_backward(void) {
    int pass = abi.backward_pass_id();
    if (pass < 0)
        return false;
    steps_saw_backward(pass);
    return true;
}

static bool closure_goes_on(void) {
    return thread.in_closure && steps_backward_count() == thread.backward_count_at_closure;
}

bool phase_is_updating(void) {
    return thread.optimizer_scope && !closure_goes_on();
}

/* Lightning and L-BFGS run the whole model inside step(). An op that autograd records starts such a
 * forward pass, and the next backward pass ends it. Once closures are known to be in use, ops
 * before that one, such as a frozen backbone's, are taken as forward too. */
static bool is_in_closure(const struct torch_op *op, const struct input_summary *summary) {
    if (closure_goes_on())
        return true;
    unsigned backward_count = steps_backward_count();
    thread.uses_closure |= thread.in_closure;
    bool expected = thread.uses_closure && backward_count == thread.backward_count_at_scope;
    /* An optimizer written without no_grad may call zeros_like or norm on a parameter. So when
     * there are gradients to apply, only a matmul is evidence. */
    bool telling = steps_is_update_due() && !thread.uses_closure
                       ? op_class_has_flops(op->rule.op_class)
                       : op->rule.op_class != CLASS_MEMORY && op->rule.op_class != CLASS_VIEW;
    thread.in_closure =
        abi.is_grad_enabled() && (expected || (telling && measure_any_requires_grad(summary)));
    thread.backward_count_at_closure = backward_count;
    return thread.in_closure;
}

enum phase phase_of_call(const struct torch_op *op, const struct input_summary *summary) {
    bool backward = phase_check_backward();
    if (op->rule.traits & OP_ENDS_STEP)
        steps_saw_update(backward);
    if (backward)
        return PHASE_BACKWARD;
    if (thread.optimizer_scope && !is_in_closure(op, summary))
        return PHASE_OPTIMIZER;
    steps_saw_forward();
    return PHASE_FORWARD;
}
