/* The health of a Paddle job: its loss, its scaler and its eager forward ops where they are on the
 * host, and on any device the steps that an eager scaler skips. Any thread. */
#ifndef SHIM_PADDLE_PROBES_H
#define SHIM_PADDLE_PROBES_H

#include "common/model/row.h"
#include "shim/paddle/program_ops.h"

/* The tensors of an op that is sampled. `owner` is the one that the script holds. */
void paddle_probe_input(const void *owner, const struct paddle_tensor *tensor);
void paddle_probe_output(const struct paddle_tensor *tensor);

/* The op has been given its autograd node, so its kernel has run and its outputs still live. */
void paddle_probe_end(const struct row_key *key);

/* The op is over, with no such sign. */
void paddle_probe_drop(void);

/* `losses` is the vector that the outermost backward pass starts from. */
void paddle_probe_backward(const void *losses);

/* An eager op of the optimizer's phase. */
void paddle_probe_update(const struct paddle_op *op);

/* A program's op that makes the loss, takes it or sets its scale is about to run its kernel. */
void paddle_probe_program_op(const struct program_op *entry,
                             const struct paddle_kernel_context *context);

/* The op that makes the loss has run its kernel, on this thread. */
void paddle_probe_made_loss(void);

/* After the program has ended its step. */
void paddle_probe_end_program(void);

/* At exit, and before each backward pass: tells of the last step of an eager scaler. */
void paddle_probe_finish(void);

/* In a forked child, and at the edge of a block. */
void paddle_probe_forget(void);

#endif
