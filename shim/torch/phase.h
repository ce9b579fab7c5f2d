/* Which phase of training a thread is in, and when a step ends. State is per thread. */
#ifndef SHIM_TORCH_PHASE_H
#define SHIM_TORCH_PHASE_H

#include "shim/torch/measure.h"

/* Callbacks for user scopes: torch.optim wraps each step() in one. */
torch_start_callback phase_on_scope_start;
torch_end_callback phase_on_scope_end;

/* Tells whether the thread is inside autograd, and lets the step counter know if so. */
bool phase_check_backward(void);

/* The phase of a call that is about to be counted. */
enum phase phase_of_call(const struct torch_op *op, const struct input_summary *summary);

#endif
