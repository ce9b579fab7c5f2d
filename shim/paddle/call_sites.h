/* Remembers which op each place in Paddle's code selects a kernel for, so that later calls from
 * there need neither a name nor Paddle's counter.
 *
 * Any thread, without locks. Entries last for ever, and a forked child keeps them. */
#ifndef SHIM_PADDLE_CALL_SITES_H
#define SHIM_PADDLE_CALL_SITES_H

#include "shim/paddle/ops.h"

/* NULL if it has not been learned. */
struct paddle_op *call_site_op(const void *site);

/* Does nothing if the table is full. */
void call_site_learn(const void *site, struct paddle_op *op);

#endif
