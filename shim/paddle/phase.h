/* Which phase a Paddle op belongs to, and where steps end. Any thread. */
#ifndef SHIM_PADDLE_PHASE_H
#define SHIM_PADDLE_PHASE_H

#include "shim/imports.h"
#include "shim/paddle/call.h"

/* For libpaddle. */
extern struct redirect paddle_phase_redirects[];

/* Call it for each op. A repeat changes nothing. */
enum phase paddle_phase_of(const struct paddle_op *op, enum call_mode mode);

#endif
