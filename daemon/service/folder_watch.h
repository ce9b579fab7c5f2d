/* Watches the daemon's folders, so that it need not poll them. For the loop's thread.
 *
 * The last close of a journal is its writer's death, and starts a sweep. So does whatever befalls
 * the database's files, which the writer then looks at. If the daemon's socket is deleted or moved
 * nobody can reach it any more, so it is told to stop. */
#ifndef DAEMON_SERVICE_FOLDER_WATCH_H
#define DAEMON_SERVICE_FOLDER_WATCH_H

#include "daemon/service/service.h"

struct folder_watch {
    struct service *service;
    void (*stop)(uv_loop_t *loop, const char *why);
    int fd;             /* negative if inotify is not to be had; the timer then runs all the time */
    int journals, data; /* the watches on those folders */
    struct stat socket;
    bool starts_over; /* it has stopped the loop so that the daemon opens the database anew */
    uint64_t recheck_ms;
    uv_poll_t poll;
    uv_timer_t timer;
};

/* Also starts the first sweep. */
void folder_watch_open(struct folder_watch *watch, uv_loop_t *loop, struct service *service,
                       void (*stop)(uv_loop_t *loop, const char *why));

/* Once the loop has ended and closed its handles. */
void folder_watch_close(struct folder_watch *watch);

#endif
