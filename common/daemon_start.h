/* How the client hands over to a daemon that it starts. */
#ifndef COMMON_DAEMON_START_H
#define COMMON_DAEMON_START_H

/* With this option the daemon finds the two descriptors below already open. */
#define DAEMON_HANDOVER_OPTION "--handover"

enum {
    DAEMON_LOCK_FD = 3,  /* the daemon's lock, held: so of racing commands only one starts it */
    DAEMON_READY_FD = 4, /* a pipe: the daemon closes it when it serves, or first writes why not */
};

#endif
