/* Which phase a Paddle op belongs to, and where steps end. Any thread. */
#ifndef SHIM_PADDLE_PHASE_H
#define SHIM_PADDLE_PHASE_H

#include "shim/paddle/ops.h"
#include "shim/paddle/script.h"
#include "shim/steps.h"

/* Around each backward pass of this thread; they may nest. */
void paddle_phase_enter_backward(void);
void paddle_phase_leave_backward(void);

/* A static program has run to its end. */
void paddle_phase_end_program(void);

/* For paddle_phase_of. The backward pass of a to_static function runs on the executor's threads. */
extern atomic_uint paddle_threads_in_backward;
void paddle_phase_saw_in_program(enum phase phase);
void paddle_phase_saw_update(const struct paddle_op *op, bool in_backward);

/* Call it for each op. A repeat changes nothing. */
static inline enum phase paddle_phase_of(const struct paddle_op *op, enum call_mode mode) {
    bool in_backward =
        mode == CALL_STATIC ? paddle_threads_in_backward > 0 : paddle_thread.backward_depth > 0;
    enum phase phase = op->phase == PHASE_FORWARD && in_backward ? PHASE_BACKWARD : op->phase;
    /* Clipping and the like. Only an update itself ends a step. */
    if (phase == PHASE_FORWARD && script_is_in_optimizer())
        return PHASE_OPTIMIZER;
    if (phase == PHASE_FORWARD)
        steps_saw_forward();
    else if (mode == CALL_STATIC && !in_backward)
        paddle_phase_saw_in_program(phase);
    else if (phase == PHASE_OPTIMIZER)
        paddle_phase_saw_update(op, in_backward);
    return phase;
}

#endif
