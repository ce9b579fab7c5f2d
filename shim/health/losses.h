/* Watches the loss on every step, and raises the probes' alarm if it is NaN or Inf.
 *
 * A number that the script tests with item, float, isfinite or isnan is a loss too, if it ends a
 * forward pass that is then dropped. Under a scaler, an Inf that the scaling may have made does
 * not count, and nor does the loss of a job that takes gradients of gradients.
 *
 * `nodes` is how many autograd nodes the thread has made so far, or 0 if that is not known.
 * Threads: any. Fork: the child starts again. */
#ifndef SHIM_HEALTH_LOSSES_H
#define SHIM_HEALTH_LOSSES_H

#include "shim/health/looks.h"

/* A backward pass is about to start from this number, which may have been scaled. `one` is its
 * gradient, for look_add_proof, or NULL. */
void losses_saw_backward(const struct view *loss, const struct view *one, uint64_t nodes);

/* The script tests or reads a number that has gradients. It was a loss if the script then drops the
 * forward pass that made it, to start another or to exit. */
void losses_saw_read(const struct view *number, uint64_t nodes);

/* The job takes gradients of gradients, so a scale that is too high can spoil its loss. */
void losses_saw_second_order(void);

/* For judges: the latest backward call, whether its loss looked as if it had been scaled, and
 * whether all of a step's were finite. */
struct cause losses_backward_call(void);
bool losses_are_large(void);
bool losses_were_finite(uint64_t step);

void losses_saw_step(void);
void losses_finish(void);

#endif
