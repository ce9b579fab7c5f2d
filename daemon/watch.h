/* Watches the daemon's folders, so that it need not poll them. For the loop's thread.
 *
 * The last close of a journal is its writer's death, and starts a sweep. If the daemon's socket is
 * deleted nobody can reach it any more, so it is told to stop. */
#ifndef DAEMON_WATCH_H
#define DAEMON_WATCH_H

#include "daemon/service.h"

struct watch {
    struct service *service;
    void (*stop)(uv_loop_t *loop, const char *why);
    int fd; /* negative if inotify is not to be had; the timer then runs all the time */
    int run_folder;
    uint64_t recheck_ms;
    uv_poll_t poll;
    uv_timer_t timer;
};

/* Also starts the first sweep. */
void watch_open(struct watch *watch, uv_loop_t *loop, struct service *service,
                void (*stop)(uv_loop_t *loop, const char *why));

/* Once the loop has ended and closed its handles. */
void watch_close(struct watch *watch);

#endif
