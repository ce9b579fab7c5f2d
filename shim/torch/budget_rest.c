#include "shim/torch/budget_rest.h"

#include "shim/budget/budget.h"
#include "shim/steps.h"
#include "shim/torch/observer.h"
#include "shim/torch/phase.h"

/* Only the first call after Python had the GIL is sure to be no op's helper. */
void budget_rest_before_first_call(const void *op) {
    budget_thread_left_op = false;
    budget_before_op(op, 2 * observer_sees_autocast() + abi.is_grad_enabled());
    if (steps_await_forward && budget_thread_rests && abi.backward_pass_id() < 0)
        steps_saw_forward();
}

void budget_rest_saw_scaler(void) {
    if (budget_thread_rests)
        steps_saw_update(phase_check_backward());
}
