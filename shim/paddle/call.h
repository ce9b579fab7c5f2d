/* The op that a thread is running, from the moment Paddle names it until it is counted.
 *
 * Most ops are counted at once. A matmul, a convolution or a cast waits for its shapes, which come
 * just before its kernel runs. If they never come, it is counted without them when the thread
 * starts its next op, unless it has raised an error. Any thread; each has its own. Every function
 * keeps errno. */
#ifndef SHIM_PADDLE_CALL_H
#define SHIM_PADDLE_CALL_H

#include "shim/gpu/gpu.h"
#include "shim/paddle/amp.h"
#include "shim/paddle/row_shortcuts.h"
#include "shim/paddle/sampler.h"
#include "shim/paddle/timing.h"
#include "shim/recorder.h"

/* With CALL_STATIC, paddle_thread.program_op is the op's entry.
 * `op` may be NULL, which counts as a dropped call. Returns whether it waits for its shapes. */
bool call_begin(const struct paddle_op *op, int32_t dtype, struct paddle_backends backends,
                enum call_mode mode);

/* For an eager op that will be counted only after its kernel: GPU kernels are now its own. */
void call_announce(const struct paddle_op *op, int32_t dtype, uint8_t backend);

/* Adds to our copy of Paddle's own table. */
void call_count_natively(const struct paddle_op *op, int32_t dtype);

/* call_begin and call_count_natively in one. It is far cheaper for an op that has been called in
 * the same way before. */
bool call_begin_natively(struct paddle_op *op, int32_t dtype, struct paddle_backends backends,
                         enum call_mode mode);

/* Starts fetching the memory that this op will probably be counted in, so that the wait for it
 * overlaps with Paddle's own work. `op` may be NULL. */
static inline void call_expect(const struct paddle_op *op) {
    __builtin_prefetch(paddle_thread.walker.state, 1);
    const struct journal_row *rows = recorder_rows();
    if (RARELY(!op) || RARELY(!rows))
        return;
    const union shortcut first = {
        .word = atomic_load_explicit(&op->shortcuts[0], memory_order_relaxed)};
    __builtin_prefetch(rows + first.row - 1, 1);
    __builtin_prefetch(rows + first.native_row - 1, 1);
}

/* A call's tensors in order, NULL for an absent one, and then call_end. Ignored unless it waits. */
void call_add_input(const struct paddle_tensor *tensor);
void call_add_output(const struct paddle_tensor *tensor);
void call_add_list(const struct paddle_tensor_vector *inputs);
void call_add_context(const struct paddle_kernel_context *context); /* in place of all the others */
void call_end(void);

/* Whether the running op is to be a sample, which needs its tensors too. */
static inline bool call_is_sampled(void) {
    const bool waits = paddle_thread.waiting;
    return RARELY(USUALLY(waits) ? paddle_thread.is_sampled : paddle_sample_is_held());
}

/* Counts a call that still waits, without its shapes. */
void call_give_up(void);

/* The thread is known to be between ops. Cheap enough for each of them. */
static inline void call_leave(void) {
    if (RARELY(paddle_thread.is_timed))
        paddle_timing_stop();
    if (RARELY(paddle_thread.waiting))
        call_give_up();
    if (RARELY(paddle_sample_is_held()))
        paddle_sample_flush();
    paddle_thread.wants_context = false;
    amp_forget_decision();
    gpu_set_row(-1);
}

/* In a forked child, whose parent will count the call, and at the edge of a block. */
void call_forget(void);

#endif
