/* The secrets with which a browser reads the pages, so that it never has to keep the token.
 *
 * A ticket is good for one sign-in, soon. The session's key is what a signed-in browser has in its
 * cookie; it lasts until the daemon stops. There is one set for the process. Any thread. */
#ifndef DAEMON_SIGN_IN_H
#define DAEMON_SIGN_IN_H

#include "common/token.h"

/* Call once, before the others. */
int sign_in_init(struct error *error);

const struct token *sign_in_session(void);

/* With too many unused, the oldest stops working. */
int sign_in_issue_ticket(struct token *ticket, struct error *error);

/* Whether `offered` is a ticket that is still good. It is not, after this. */
bool sign_in_use_ticket(const char *offered);

#endif
