/* What the Python side of a Paddle job is doing. Any thread; each has its own state. */
#ifndef SHIM_PADDLE_SCRIPT_H
#define SHIM_PADDLE_SCRIPT_H

#include "shim/paddle/thread.h"

/* Inside dlopen, once libpaddle is hooked. `on_return` is told as each call returns to Python. */
void script_start(const char *library_path, void (*on_return)(void));

static inline bool script_wants_gradients(void) {
    return !paddle_thread.lacks_gradients;
}

/* Whether an optimizer's step is running, with its clipping and its weight decay. */
static inline bool script_is_in_optimizer(void) {
    return paddle_thread.is_judged & paddle_thread.is_in_optimizer;
}

/* Whether Python made the call that is running. Not so for the ops of a backward pass, but for
 * those of a hook, a PyLayer or a recomputation inside it. */
static inline bool script_is_calling(void) {
    return paddle_thread.is_calling;
}

static inline void script_forget_call(void) {
    paddle_thread.is_calling = false;
}

enum amp_request { AMP_NOT_ASKED, AMP_ASKED_OFF, AMP_ASKED_ON };

/* What the innermost auto_cast was given, which Paddle may have overruled. Needs the GIL. */
enum amp_request script_amp_request(void);

/* Whether a layer is running that paddle.amp.decorate has neither cast nor been told to leave in
 * fp32. Needs the GIL. */
bool script_layer_is_undecorated(void);

#endif
