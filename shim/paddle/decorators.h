/* What `paddle.static.amp.decorate` and `decorate_bf16` were told. They rewrite a legacy program in
 * Python, and leave no trace of their level or lists in it. The latest one counts. Any thread. */
#ifndef SHIM_PADDLE_DECORATORS_H
#define SHIM_PADDLE_DECORATORS_H

#include "shim/paddle/amp.h"

/* As amp_look_up_as_built, for an op of a legacy program. */
enum reason decorator_look_up(const struct paddle_op *op, uint8_t backend,
                              struct amp_settings *settings);

#endif
