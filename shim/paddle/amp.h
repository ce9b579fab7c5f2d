/* Paddle's auto_cast: when it decides an op's dtype, and what its lists and the device's kernels
 * say. Any thread. Nothing here calls a function of Paddle's that can throw. */
#ifndef SHIM_PADDLE_AMP_H
#define SHIM_PADDLE_AMP_H

#include "shim/paddle/ops.h"
#include "shim/paddle/thread.h"

/* Those with which auto_cast has just decided on this thread. The op runs at level O0, after the
 * casts of its inputs, and then has them forgotten. */
static inline struct amp_settings amp_decision(void) {
    return paddle_thread.decision;
}

static inline void amp_forget_decision(void) {
    paddle_thread.decision = (struct amp_settings){0};
}

/* Notes them in the run. The level must be one that paddle_amp_level_name knows. */
void amp_note_settings(struct amp_settings settings);

bool amp_was_used(void);

/* Whether this thread is in a region where auto_cast works. Not to be asked from inside an op. */
bool amp_is_on(void);

/* Why the level and the lists leave an op in fp32: REASON_POLICY, REASON_NO_KERNEL, or
 * REASON_PROMOTION if they leave it to its inputs. REASON_NONE if they want it low, and
 * REASON_UNKNOWN if they cannot be read. Needs the GIL, which keeps the lists from changing. */
enum reason amp_look_up(const char *list_name, struct amp_settings settings);

/* What amp_look_up said as programs were built with this op, or with the one whose gradient it is:
 * REASON_UNKNOWN if the answers differed. `settings` stay zero if auto_cast never saw the op. */
enum reason amp_look_up_as_built(const struct paddle_op *op, struct amp_settings *settings);

/* Whether the op has a kernel of fp32 and none of `dtype`, for the backend that it asked for and
 * the one that it ran on. */
bool amp_lacks_kernel(const struct paddle_op *op, int32_t dtype, struct paddle_backends backends,
                      bool is_static);

#endif
