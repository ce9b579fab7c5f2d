/* The op that a thread is running, from the moment Paddle names it until it is counted.
 *
 * Most ops are counted at once. A matmul, a convolution or a cast waits for its shapes, which come
 * just before its kernel runs. If they never come, it is counted without them when the thread
 * starts its next op. Any thread; each has its own. Every function keeps errno. */
#ifndef SHIM_PADDLE_CALL_H
#define SHIM_PADDLE_CALL_H

#include "shim/paddle/ops.h"

enum call_mode { CALL_EAGER, CALL_STATIC };

/* `op` may be NULL, which counts as a dropped call. Returns whether it waits for its shapes. */
bool call_begin(const struct paddle_op *op, int32_t dtype, uint8_t backend, enum call_mode mode);

/* Stands in for Paddle's counter: keeps our copy of its table, and lets it fill its own if the
 * script has asked for that. */
void call_count_natively(const struct paddle_op *op, void *factory,
                         const struct paddle_string *name, const int32_t *dtype);

bool call_is_waiting(enum call_mode mode);

/* For a call that waits: its tensors in order, NULL for an absent one, and then call_end. */
void call_add_input(const struct paddle_tensor *tensor);
void call_add_output(const struct paddle_tensor *tensor);
void call_end(void);

/* Counts a call that still waits, without its shapes. */
void call_give_up(void);

/* In a forked child: the parent will count it. */
void call_forget(void);

#endif
