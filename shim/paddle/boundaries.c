/* Hooks the moments at which a thread is known to be between two ops: a return to Python, the start
 * of an autograd node, and the ends of a backward pass and of a static program. */
#include <unwind.h>

#include "shim/paddle/call.h"
#include "shim/paddle/hooks.h"
#include "shim/paddle/phase.h"
#include "shim/paddle/probes.h"
#include "shim/paddle/sampler.h"
#include "shim/paddle/script.h"

static paddle_any_call *run_backward, *run_program, *run_in_older_executor;
static void (*enter_node)(const void *node);

void paddle_on_return(void) {
    script_forget_call();
    call_leave();
}

static void leave_backward(void) {
    call_leave();
    paddle_sample_forget();
    paddle_phase_leave_backward();
}

/* The unwinder calls this as an exception leaves on_backward. */
static __attribute__((used)) _Unwind_Reason_Code on_unwind(int version, _Unwind_Action actions) {
    (void)version;
    if (actions & _UA_CLEANUP_PHASE)
        leave_backward();
    return _URC_CONTINUE_UNWIND;
}

STATIC_OBJECT_HOOK(on_backward, object_place result, ANY_PARAMETERS) {
    ON_UNWIND(on_unwind);
    if (!paddle_thread.backward_depth)
        paddle_probe_backward(a1);
    paddle_phase_enter_backward();
    script_forget_call();
    object_return returned = PASS_ON(run_backward);
    leave_backward();
    return returned;
}

static object_return end_program(object_return returned) {
    call_leave();
    paddle_phase_end_program();
    paddle_probe_end_program();
    return returned;
}

STATIC_OBJECT_HOOK(on_program, object_place result, ANY_PARAMETERS) {
    return end_program(PASS_ON(run_program));
}

STATIC_OBJECT_HOOK(on_older_executor, object_place result, ANY_PARAMETERS) {
    return end_program(PASS_ON(run_in_older_executor));
}

static void on_enter_node(const void *node) {
    script_forget_call();
    call_leave();
    paddle_sample_enter_node(node);
    enter_node(node);
}

struct redirect paddle_boundary_redirects[] = {
    {WRAP(SYMBOL_RUN_BACKWARD, on_backward, run_backward), .is_required = true},
    {WRAP(SYMBOL_RUN_PROGRAM, on_program, run_program), .is_required = true},
    {WRAP(SYMBOL_RUN_IN_OLDER_EXECUTOR, on_older_executor, run_in_older_executor)},
    {WRAP(SYMBOL_ENTER_NODE, on_enter_node, enter_node)},
    {0},
};
