/* What the Python side of a Paddle job is doing. Any thread; each has its own state. */
#ifndef SHIM_PADDLE_SCRIPT_H
#define SHIM_PADDLE_SCRIPT_H

#include "common/base.h"

/* Inside dlopen, once libpaddle is hooked. */
void script_start(const char *library_path);

bool script_wants_gradients(void);

/* Whether an optimizer's step is running, with its clipping and its weight decay. */
bool script_is_in_optimizer(void);

/* Whether Python made the call that is running. Not so for the ops of a backward pass, but for
 * those of a hook, a PyLayer or a recomputation inside it. */
bool script_is_calling(void);
void script_forget_call(void);

enum amp_request { AMP_NOT_ASKED, AMP_ASKED_OFF, AMP_ASKED_ON };

/* What the innermost auto_cast was given, which Paddle may have overruled. Needs the GIL. */
enum amp_request script_amp_request(void);

#endif
