/* Opens a URL in the user's browser, which outlives this command. No shell is involved. */
#ifndef CLIENT_BROWSER_H
#define CLIENT_BROWSER_H

#include "common/error.h"

/* True if $BROWSER names one, or if there is a display and this is not an ssh session. */
bool browser_is_in_reach(void);

/* Starts the first command in $BROWSER that can be started, or else xdg-open, and does not wait.
 * $BROWSER is a list with colons between commands and spaces between words. The URL takes the
 * place of a word that is %s, or comes last. */
int browser_open(const char *url, struct error *error);

#endif
