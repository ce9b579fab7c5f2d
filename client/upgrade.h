/* Notices a daemon that has outlived an upgrade. It is not replaced unasked: it may be serving
 * others, under a supervisor that knows better how to start it. */
#ifndef CLIENT_UPGRADE_H
#define CLIENT_UPGRADE_H

#include "client/link.h"

/* Call it on a link that has connected. It says, at most once in a process, if the user's daemon is
 * older than this client or of another build. The usual answer costs no message to the daemon. */
void upgrade_notice(struct link *link, struct deadline deadline);

#endif
