#include "shim/paddle/phase.h"

#include <stdatomic.h>

#include "shim/paddle/probes.h"
#include "shim/steps.h"

static atomic_long passes;

atomic_uint paddle_threads_in_backward;

/* A static program's gradients and updates run on several threads and overlap, so its step can only
 * be judged when the whole program has run. */
static atomic_bool program_ran_backward, program_updated;

void paddle_phase_enter_backward(void) {
    if (paddle_thread.backward_depth++ == 0) {
        paddle_threads_in_backward++;
        steps_saw_backward(passes++);
    }
}

void paddle_phase_leave_backward(void) {
    if (--paddle_thread.backward_depth == 0)
        paddle_threads_in_backward--;
}

void paddle_phase_end_program(void) {
    if (atomic_exchange(&program_ran_backward, false))
        steps_saw_backward(passes++);
    if (atomic_exchange(&program_updated, false))
        steps_saw_update(false);
}

void paddle_phase_saw_update(const struct paddle_op *op, bool in_backward) {
    paddle_probe_update(op);
    steps_saw_update(in_backward);
}

void paddle_phase_saw_in_program(enum phase phase) {
    atomic_bool *flag = phase == PHASE_BACKWARD ? &program_ran_backward : &program_updated;
    if (!atomic_load_explicit(flag, memory_order_relaxed))
        *flag = true;
}
