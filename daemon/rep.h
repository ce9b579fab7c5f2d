/* The daemon's nanomsg socket: raw REP, so that a reply can wait for its commit.
 * All calls to libnanomsg are in this module. For the loop's thread. */
#ifndef DAEMON_REP_H
#define DAEMON_REP_H

#include "daemon/service.h"

struct rep {
    struct service *service;
    int socket;
    uv_poll_t poll;
};

/* Listens on SOCKET_NAME in the current folder, which must stay the same until rep_close: the full
 * path may be too long for a socket address, and nanomsg aborts on that. */
int rep_open(struct rep *rep, uv_loop_t *loop, struct service *service, struct error *error);

/* After a successful rep_open, once the loop has ended and closed its handles. */
void rep_close(struct rep *rep);

#endif
