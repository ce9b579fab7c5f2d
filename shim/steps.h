/* Counts training steps: backward passes, and then an update.
 *
 * A framework's hook reports both events, on the thread where they happen. An update ends a step
 * only if a backward pass came since the last one. So gradient accumulation makes one step, and so
 * does a second optimizer. What a graph captures counts only as it is replayed.
 * Any thread, without locks. */
#ifndef SHIM_STEPS_H
#define SHIM_STEPS_H

#include <stdatomic.h>

#include "shim/graphs/tape.h"

/* `pass` identifies the backward pass and grows from one to the next. Repeats are cheap. */
void steps_saw_backward(int64_t pass);

/* Changes whenever a backward pass starts on any thread. */
unsigned steps_backward_count(void);

/* Whether a backward pass has run since the last step ended. */
bool steps_is_update_due(void);

/* An optimizer has stepped, or a gradient scaler has decided whether it may. Optimizers that run
 * from hooks, `inside_backward`, all belong to one step until the next forward op. */
void steps_saw_update(bool inside_backward);

/* A framework may set this. It is told at the end of steps 1, 2, 4, 8 and so on. */
extern void (*steps_on_doubling)(void);

/* An event that a graph captured happens now. */
void steps_replay(enum step_event event);

/* Set while optimizers that ran inside a backward pass wait for the next forward op. */
extern atomic_bool steps_await_forward;

/* Only for steps_saw_forward. */
void steps_end_wait(void);

static inline void steps_saw_forward(void) {
    if (RARELY(atomic_load_explicit(&steps_await_forward, memory_order_relaxed)))
        steps_end_wait();
}

#endif
