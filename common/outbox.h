/* Sends a remote daemon the journals that ended processes left behind, as it cannot read them
 * itself. Any number of processes may do so at once. No shared state. */
#ifndef COMMON_OUTBOX_H
#define COMMON_OUTBOX_H

#include "common/endpoint.h"

/* Deletes each journal that the daemon has stored. One that is refused stays untouched. It connects
 * only if there is something to send, and stops at the first failure to deliver. */
int outbox_forward(const char *folder, const struct endpoint *endpoint, struct deadline deadline);

#endif
