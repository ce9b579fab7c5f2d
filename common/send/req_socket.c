#include "common/send/req_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/format/framing.h"

void req_close(struct req_socket *req) {
    guarded_fd_close(&req->fd);
    req->greeted = false;
}

static int connect_to(int fd, const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const size_t room = sizeof address.sun_path;
    const char *slash = strrchr(path, '/');
    int folder = -1;
    if (snprintf(address.sun_path, room, "%s", path) >= (int)room) {
        /* Too long for an address, so go through a descriptor of its folder. */
        char folder_path[PATH_MAX];
        if (!slash)
            return -ENAMETOOLONG;
        snprintf(folder_path, sizeof folder_path, "%.*s", (int)(slash - path), path);
        folder = open(folder_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (folder < 0)
            return -errno;
        snprintf(address.sun_path, room, "/proc/self/fd/%d%s", folder, slash);
    }
    int result = connect(fd, (struct sockaddr *)&address, sizeof address) ? -errno : 0;
    if (folder >= 0)
        close(folder);
    return result;
}

/* Between exchanges the daemon sends nothing, so anything to read is the end of the connection. */
bool req_is_up(struct req_socket *req) {
    struct pollfd watch = {.fd = guarded_fd_get(&req->fd), .events = POLLIN};
    return watch.fd >= 0 && req->greeted && poll(&watch, 1, 0) == 0;
}

static int open_socket(struct req_socket *req, int family) {
    req_close(req);
    req->is_tcp = family != AF_UNIX;
    int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return fd < 0 ? -errno : guarded_fd_adopt(&req->fd, fd);
}

int req_connect(struct req_socket *req, const char *path, struct deadline deadline) {
    int result = open_socket(req, AF_UNIX);
    if (result)
        return result;
    /* Ranks that start together may overflow the queue of a daemon that is held up. */
    while ((result = connect_to(req->fd.number, path)) == -EAGAIN && deadline_left_ms(deadline))
        poll(NULL, 0, 1 + getpid() % 8);
    if (result)
        req_close(req);
    return result == -EAGAIN ? -ETIMEDOUT : result;
}

int req_connect_tcp(struct req_socket *req, const union ip_address *address) {
    const int on = 1;
    int result = open_socket(req, address->any.sa_family);
    if (result)
        return result;
    setsockopt(req->fd.number, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (connect(req->fd.number, &address->any, sizeof *address) && errno != EINPROGRESS) {
        result = -errno;
        req_close(req);
    }
    return result;
}

static int wait_until_ready(int fd, short events, struct deadline deadline) {
    int64_t left = deadline_left_ms(deadline);
    if (!left)
        return -ETIMEDOUT;
    if (deadline.cancelled && left > CANCEL_CHECK_MS)
        left = CANCEL_CHECK_MS;
    struct pollfd watch = {.fd = fd, .events = events};
    return poll(&watch, 1, (int)left) < 0 && errno != EINTR ? -errno : 0;
}

/* Sends (POLLOUT) or receives (POLLIN) exactly `size` bytes. */
static int transfer(struct req_socket *req, short direction, void *bytes, size_t size,
                    struct deadline deadline) {
    for (char *at = bytes; size;) {
        int fd = guarded_fd_get(&req->fd);
        if (fd < 0)
            return fd;
        ssize_t moved = direction == POLLOUT ? send(fd, at, size, MSG_NOSIGNAL | MSG_DONTWAIT)
                                             : recv(fd, at, size, MSG_DONTWAIT);
        if (moved == 0)
            return -ECONNRESET;
        if (moved > 0) {
            at += moved;
            size -= (size_t)moved;
            continue;
        }
        int result =
            errno == EAGAIN || errno == EINTR ? wait_until_ready(fd, direction, deadline) : -errno;
        if (result)
            return result;
    }
    return 0;
}

static int greet(struct req_socket *req, struct deadline deadline) {
    char ours[] = GREETING_OF_REQ, theirs[GREETING_SIZE];
    int result = transfer(req, POLLOUT, ours, GREETING_SIZE, deadline);
    if (!result)
        result = transfer(req, POLLIN, theirs, sizeof theirs, deadline);
    if (!result && memcmp(theirs, GREETING_OF_REP, sizeof theirs) != 0)
        result = -EPROTO;
    req->greeted = !result;
    return result;
}

static int transfer_header(struct req_socket *req, short direction, struct frame_header *header,
                           struct deadline deadline) {
    size_t start = frame_header_start(req->is_tcp);
    return transfer(req, direction, (char *)header + start, sizeof *header - start, deadline);
}

static int receive_reply(struct req_socket *req, uint32_t request, struct buffer *reply,
                         size_t reply_max, struct deadline deadline) {
    struct frame_header header = {.type = FRAME_MESSAGE};
    int result = transfer_header(req, POLLIN, &header, deadline);
    if (result)
        return result;
    uint64_t size = frame_payload_size(&header);
    if (header.type != FRAME_MESSAGE || header.request != request || size > reply_max)
        return -EPROTO;
    buffer_clear(reply);
    void *payload = buffer_extend(reply, size);
    return payload ? transfer(req, POLLIN, payload, size, deadline) : -ENOMEM;
}

int req_exchange(struct req_socket *req, const struct buffer *request, struct buffer *reply,
                 size_t reply_max, struct deadline deadline) {
    struct frame_header header = frame_header_for(++req->last_request, request->size);
    int result = request->failed ? -ENOMEM : req->greeted ? 0 : greet(req, deadline);
    if (!result)
        result = transfer_header(req, POLLOUT, &header, deadline);
    if (!result)
        result = transfer(req, POLLOUT, request->data, request->size, deadline);
    if (!result)
        result = receive_reply(req, header.request, reply, reply_max, deadline);
    if (result)
        req_close(req);
    return result;
}

int req_peer_pid(struct req_socket *req) {
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    getsockopt(guarded_fd_get(&req->fd), SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer.pid > 0 ? peer.pid : -ESRCH;
}
