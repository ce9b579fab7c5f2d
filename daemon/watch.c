#include "daemon/watch.h"

#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "daemon/log.h"

enum {
    SETTLE_MS = 50, /* the kernel reports a close just before it drops the lock */
    /* While journals remain, in case an event came early or a store failed: ever more rarely. */
    FIRST_RECHECK_MS = 1000,
    LAST_RECHECK_MS = 64000,
    UNWATCHED_MS = 5000,
};

static void on_timer(uv_timer_t *timer) {
    const struct watch *watch = timer->data;
    service_sweep(watch->service);
}

static void sweep_within(struct watch *watch, uint64_t ms) {
    const uv_handle_t *handle = (uv_handle_t *)&watch->timer;
    if (!uv_is_closing(handle) &&
        (!uv_is_active(handle) || uv_timer_get_due_in(&watch->timer) > ms))
        uv_timer_start(&watch->timer, on_timer, ms, 0);
}

static void on_swept(void *context, bool journals_left) {
    struct watch *watch = context;
    if (watch->fd < 0)
        sweep_within(watch, UNWATCHED_MS);
    else if (journals_left)
        sweep_within(watch, watch->recheck_ms);
    if (watch->recheck_ms < LAST_RECHECK_MS)
        watch->recheck_ms *= 2;
}

static void on_events(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    struct watch *watch = poll->data;
    _Alignas(struct inotify_event) char bytes[4096];
    ssize_t size = read(watch->fd, bytes, sizeof bytes);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const struct inotify_event *)(bytes + at);
        at += (ssize_t)(sizeof *event + event->len);
        if (event->wd != watch->run_folder) {
            watch->recheck_ms = FIRST_RECHECK_MS;
            sweep_within(watch, SETTLE_MS);
        } else if (event->len && strcmp(event->name, SOCKET_NAME) == 0) {
            watch->stop(poll->loop, "its socket was deleted");
        }
    }
}

void watch_open(struct watch *watch, uv_loop_t *loop, struct service *service,
                void (*stop)(uv_loop_t *loop, const char *why)) {
    const struct paths *paths = service->status->paths;
    *watch = (struct watch){.service = service, .stop = stop, .recheck_ms = FIRST_RECHECK_MS};
    uv_timer_init(loop, &watch->timer);
    watch->timer.data = watch;
    service->on_swept = on_swept;
    service->context = watch;

    watch->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    watch->run_folder = inotify_add_watch(watch->fd, paths->run, IN_DELETE);
    if (watch->run_folder < 0 ||
        inotify_add_watch(watch->fd, paths->journals, IN_CLOSE_WRITE | IN_MOVED_TO) < 0 ||
        uv_poll_init(loop, &watch->poll, watch->fd)) {
        log_line("cannot watch %s, and will check it every %d seconds", paths->journals,
                 UNWATCHED_MS / 1000);
        watch_close(watch);
    } else {
        watch->poll.data = watch;
        uv_poll_start(&watch->poll, UV_READABLE, on_events);
    }
    service_sweep(service);
}

void watch_close(struct watch *watch) {
    if (watch->fd >= 0)
        close(watch->fd);
    watch->fd = -1;
}
