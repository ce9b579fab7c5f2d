#include "shim/paddle/phase.h"

#include <stdatomic.h>
#include <unwind.h>

#include "shim/paddle/sampler.h"
#include "shim/paddle/script.h"
#include "shim/shim.h"
#include "shim/steps.h"

static atomic_long passes;

atomic_uint paddle_threads_in_backward;

/* A static program's gradients and updates run on several threads and overlap, so its step can only
 * be judged when the whole program has run. */
static atomic_bool program_ran_backward, program_updated;

static paddle_any_call *run_backward, *run_program;

static void leave_backward(void) {
    call_leave();
    paddle_sample_forget();
    if (--paddle_thread.backward_depth == 0)
        paddle_threads_in_backward--;
}

/* The unwinder calls this as an exception leaves on_backward. A C cleanup would need libgcc. */
static __attribute__((used)) _Unwind_Reason_Code on_unwind(int version, _Unwind_Action actions) {
    (void)version;
    if (actions & _UA_CLEANUP_PHASE)
        leave_backward();
    return _URC_CONTINUE_UNWIND;
}

static void *on_backward(ANY_PARAMETERS) {
    __asm__(".cfi_personality 0x1b, on_unwind");
    if (paddle_thread.backward_depth++ == 0) {
        paddle_threads_in_backward++;
        steps_saw_backward(passes++);
    }
    script_forget_call();
    void *result = run_backward(ANY_ARGUMENTS);
    leave_backward();
    return result;
}

static void *on_program(ANY_PARAMETERS) {
    void *result = run_program(ANY_ARGUMENTS);
    call_leave();
    if (atomic_exchange(&program_ran_backward, false))
        steps_saw_backward(passes++);
    if (atomic_exchange(&program_updated, false))
        steps_saw_update(false);
    return result;
}

void paddle_phase_saw_in_program(enum phase phase) {
    atomic_bool *flag = phase == PHASE_BACKWARD ? &program_ran_backward : &program_updated;
    if (!atomic_load_explicit(flag, memory_order_relaxed))
        *flag = true;
}

struct redirect paddle_phase_redirects[] = {
    {WRAP(SYMBOL_RUN_BACKWARD, on_backward, run_backward), .is_required = true},
    {WRAP(SYMBOL_RUN_PROGRAM, on_program, run_program), .is_required = true},
    {0},
};
