/* Makes samples of Paddle's ops, for shim/sites/.
 *
 * An eager op is counted before its tensors and its autograd node exist. So its sample is held
 * until the thread starts another op or returns to Python. That of a program's op is held until its
 * kernel starts. Any thread; each has its own. */
#ifndef SHIM_PADDLE_SAMPLER_H
#define SHIM_PADDLE_SAMPLER_H

#include "common/model/row.h"
#include "shim/paddle/program_ops.h"
#include "shim/paddle/thread.h"
#include "shim/spread.h"

/* Addresses come back. With a trait mixed in, the next object there is seldom taken for the last.
 */
static inline uint64_t paddle_number_of(const void *object, uint64_t trait) {
    return ((uintptr_t)object + trait * SPREAD) | 1;
}

/* Its trait is its class. A node of the same class replaces the entry as its own op is sampled. */
static inline uint64_t paddle_number_of_node(const void *node) {
    return node ? paddle_number_of(node, *(const uintptr_t *)node) : 0;
}

/* A backward pass is about to run this autograd node. */
static inline void paddle_sample_enter_node(const void *node) {
    paddle_thread.running_node = paddle_number_of_node(node);
}

/* For each op that may be sampled, before it is counted. `in_program` is NULL if it is eager. */
void paddle_sample_begin(const struct paddle_op *op, struct paddle_backends backends,
                         const struct program_op *in_program);

/* `held` is the script's paddle::Tensor, of which `tensor` may be a copy. */
void paddle_sample_add_input(const void *held, const struct paddle_tensor *tensor);
void paddle_sample_add_output(const struct paddle_tensor *tensor);

/* In their place, for a program's op. A gradient op finds its forward op by their tensors. */
void paddle_sample_link(const struct paddle_kernel_context *context);

/* For an op that is wanted as a sample. `walker` is NULL unless it is followed. */
void paddle_sample_counted(const struct row_key *key, const struct work *work,
                           struct walker *walker);

static inline bool paddle_sample_is_held(void) {
    return paddle_thread.holds_sample;
}

/* Hands over the sample that is held, if there is one. */
void paddle_sample_flush(void);

/* The thread has left a backward pass, or is a forked child. */
void paddle_sample_forget(void);

#endif
