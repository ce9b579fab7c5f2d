/* Which daemon to start, where several installations of ampprof share one history.
 *
 * Only the newest is sure to open the database, and it serves the older commands too. So a link in
 * the daemon's private folder leads to the program that was last started. */
#ifndef CLIENT_LINK_NEWEST_DAEMON_H
#define CLIENT_LINK_NEWEST_DAEMON_H

#include "common/env/paths.h"

/* This installation's daemon, unless the link leads to a newer one. Hold the daemon's lock. */
int newest_daemon_find(char program[PATH_MAX], const struct paths *paths, struct error *error);

#endif
