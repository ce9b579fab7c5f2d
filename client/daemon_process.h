/* What /proc tells of a daemon on this machine. A process that it hides tells nothing. */
#ifndef CLIENT_DAEMON_PROCESS_H
#define CLIENT_DAEMON_PROCESS_H

#include "common/base.h"

enum build_match { BUILD_UNKNOWN, BUILD_SAME, BUILD_OTHER };

/* Whether the process runs the same bytes as the daemon that this client would start. */
enum build_match daemon_process_build(int pid);

/* True if a supervisor or a terminal holds it; false if a command started it in the background. */
bool daemon_process_is_supervised(int pid);

/* Copies its AMPPROF_ variables into our environment, but for those that are set here. */
void daemon_process_adopt_settings(int pid);

#endif
