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
    /* For an op with no phase of its own: by whether a backward pass is running, and then by
     * whether an optimizer is, as when it clips. Only an update itself ends a step. */
    static const uint8_t phases[2][2] = {{PHASE_FORWARD, PHASE_OPTIMIZER},
                                         {PHASE_BACKWARD, PHASE_BACKWARD}};
    const bool is_static = mode == CALL_STATIC;
    const bool in_backward =
        RARELY(is_static) ? paddle_threads_in_backward : paddle_thread.backward_depth;
    const enum phase around = phases[in_backward][script_is_in_optimizer()];
    const enum phase phase = op->phase == PHASE_FORWARD ? around : op->phase;
    if (RARELY(steps_await_forward) && phase == PHASE_FORWARD)
        steps_saw_forward();
    if (RARELY(is_static) && !in_backward && op->phase != PHASE_FORWARD)
        paddle_phase_saw_in_program(phase);
    else if (RARELY(op->phase == PHASE_OPTIMIZER))
        paddle_phase_saw_update(op, in_backward);
    return phase;
}

#endif
