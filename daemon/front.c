#include "daemon/front.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/job_env.h"
#include "daemon/listen.h"
#include "daemon/log.h"

enum {
    PEERS_MAX = 16384,
    DESCRIPTORS_KEPT = 384, /* for the database, journals and HTTP; at most half of all */
    ACCEPTS_PER_WAKE = 64,
    PAUSE_MS = 50,
};

static size_t room_for_peers(void) {
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t half = limit.rlim_cur / 2;
    rlim_t room = limit.rlim_cur - (half < DESCRIPTORS_KEPT ? half : DESCRIPTORS_KEPT);
    return room < PEERS_MAX ? room : PEERS_MAX;
}

static void on_connection(uv_poll_t *poll, int status, int events);

static void resume(uv_timer_t *pause) {
    struct front *front = pause->data;
    for (int i = 0; i < LISTENER_COUNT; i++)
        if (front->listeners[i].fd >= 0)
            uv_poll_start(&front->listeners[i].poll, UV_READABLE, on_connection);
}

/* A listener stays readable while its connection cannot be taken, so the loop would spin. */
static void make_room(struct front *front, uv_poll_t *listener) {
    if (log_is_due(++front->shortages))
        log_line("%s, with %zu connections open (%llu times so far); new ones wait their turn",
                 front->peers.count < PEERS_MAX
                     ? "there are no free file descriptors (raise 'ulimit -n' or LimitNOFILE)"
                     : "there is no room for more",
                 front->peers.count, (unsigned long long)front->shortages);
    if (peers_evict(&front->peers))
        return;
    uv_poll_stop(listener);
    uv_timer_start(&front->pause, resume, PAUSE_MS, 0);
}

static void on_connection(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    struct front *front = poll->data;
    const bool is_tcp = poll == &front->listeners[LISTENER_TCP].poll;
    const size_t room = room_for_peers();
    const int on = 1;
    int accepted = 0;
    for (; accepted < ACCEPTS_PER_WAKE && front->peers.count < room; accepted++) {
        int fd = accept4(front->listeners[is_tcp].fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM))
            break;
        if (fd < 0)
            return;
        if (is_tcp)
            setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
        peers_add(&front->peers, fd, is_tcp);
    }
    if (!accepted)
        make_room(front, poll);
}

/* Returns false, and leaves it, if something else has the name. */
static bool remove_socket(void) {
    struct stat existing;
    if (lstat(SOCKET_NAME, &existing))
        return true;
    if (S_ISSOCK(existing.st_mode))
        unlink(SOCKET_NAME);
    return S_ISSOCK(existing.st_mode);
}

static int listen_privately(const char *path, struct error *error) {
    const struct sockaddr_un address = {AF_UNIX, SOCKET_NAME};
    if (!remove_socket())
        return fail(error, EEXIST, "%s is in the way: it is not a socket", path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bind(fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
        listen(fd, SOMAXCONN) == 0)
        return fd;
    int result = fail_errno(error, "cannot listen on %s", path);
    if (fd >= 0)
        close(fd);
    return result;
}

static int open_listeners(struct front *front, struct status *status, struct error *error) {
    const char *address = job_env_get(ENV_LISTEN);
    struct listener *ipc = &front->listeners[LISTENER_IPC], *tcp = &front->listeners[LISTENER_TCP];
    if (address && (tcp->fd = listen_for_jobs(status, address, error)) < 0)
        return tcp->fd;
    ipc->fd = listen_privately(status->paths->socket, error);
    return ipc->fd < 0 ? ipc->fd : 0;
}

static void close_listeners(struct front *front) {
    if (front->listeners[LISTENER_IPC].fd >= 0)
        remove_socket();
    for (int i = 0; i < LISTENER_COUNT; i++)
        if (front->listeners[i].fd >= 0)
            close(front->listeners[i].fd);
}

int front_open(struct front *front, uv_loop_t *loop, struct service *service, struct error *error) {
    *front = (struct front){.listeners = {{.fd = -1}, {.fd = -1}}};
    int result = open_listeners(front, service->status, error);
    for (int i = 0; !result && i < LISTENER_COUNT; i++) {
        struct listener *listener = &front->listeners[i];
        listener->poll.data = front;
        if (listener->fd >= 0 && uv_poll_init(loop, &listener->poll, listener->fd))
            result = fail(error, EIO, "cannot watch a socket");
    }
    if (!result)
        result = peers_open(&front->peers, loop, service, error);
    if (result) {
        close_listeners(front);
        return result;
    }
    uv_timer_init(loop, &front->pause);
    front->pause.data = front;
    resume(&front->pause);
    return 0;
}

void front_close(struct front *front) {
    close_listeners(front);
    peers_close(&front->peers);
}
