/* What PyTorch needs for `--budget`: no op is observed while the hooks rest, so the ends of
 * steps and the moments between ops are watched in other ways. Any thread. */
#ifndef SHIM_TORCH_BUDGET_REST_H
#define SHIM_TORCH_BUDGET_REST_H

/* The gradient scaler's ops end a step even if it skips the update. Unless they can be watched, the
 * hooks must never rest. */
void budget_rest_saw_scaler(void);

/* The dispatcher is starting a call, and budget_thread_left_op is set. */
void budget_rest_before_first_call(const void *op);

#endif
