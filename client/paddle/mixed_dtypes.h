/* Warns of the ops of a saved program whose floating operands disagree. */
#ifndef CLIENT_PADDLE_MIXED_DTYPES_H
#define CLIENT_PADDLE_MIXED_DTYPES_H

#include "client/paddle/program.h"

/* Says so on standard error, once for each name. */
void mixed_dtypes_warn(const struct program *program);

#endif
