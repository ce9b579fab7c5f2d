/* Says on standard error where runs are that the history lacks, and how to get them. */
#ifndef CLIENT_LINK_RUNS_ELSEWHERE_H
#define CLIENT_LINK_RUNS_ELSEWHERE_H

#include "client/link/connection.h"

/* The copies that a daemon has saved of databases that were taken from it. It asks no daemon. */
void elsewhere_say_rescued(const struct paths *own);

/* Those copies, journals that wait for another daemon, and a fall-back folder that cannot be read.
 * For a command that has listed runs or failed to find one. Only the first call speaks. */
void elsewhere_say_all(struct link *link, struct deadline deadline);

#endif
