/* Tells whether the daemon on this machine is outdated, and helps to replace it. Its build, its
 * command and its variables come from /proc, so they are not known for a process hidden there. */
#ifndef CLIENT_LINK_DAEMON_PROCESS_H
#define CLIENT_LINK_DAEMON_PROCESS_H

#include "client/link/connection.h"

/* Call it on a link that has connected. It says, at most once in a process, if the user's daemon is
 * older than this client or of another build. The usual answer costs no message to the daemon. */
void say_if_daemon_is_outdated(struct link *link, struct deadline deadline);

/* Before a job starts. An older daemon would skip what it does not know in the job's reports, which
 * would then be lost. A supervisor's is left to it, as that may know better how to start it. */
void replace_older_daemon(struct link *link);

/* True if a supervisor or a terminal holds it; false if a command started it in the background. */
bool daemon_process_is_supervised(int pid);

/* Copies its AMPPROF_ variables into our environment, but for those that are set here. */
void daemon_process_adopt_settings(int pid);

#endif
