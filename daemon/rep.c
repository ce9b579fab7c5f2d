#include "daemon/rep.h"

#include <errno.h>
#include <nanomsg/nn.h>
#include <nanomsg/reqrep.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { MESSAGES_PER_WAKE = 256 };

struct rep_request {
    struct request request;
    struct rep *rep;
    void *route; /* nanomsg's control block: it leads the reply back to the sender */
};

static void send_reply(struct request *request) {
    struct rep_request *own = (struct rep_request *)request;
    struct nn_iovec body = {request->reply.data, request->reply.size};
    struct nn_msghdr header = {
        .msg_iov = &body, .msg_iovlen = 1, .msg_control = &own->route, .msg_controllen = NN_MSG};
    /* nn_sendmsg takes the control block. If the reply is lost, its sender asks again. */
    if (request->reply.failed)
        nn_freemsg(own->route);
    else
        nn_sendmsg(own->rep->socket, &header, NN_DONTWAIT);
    buffer_free(&request->message);
    buffer_free(&request->reply);
    free(own);
}

static bool receive(struct rep *rep) {
    void *bytes = NULL, *route = NULL;
    struct nn_iovec body = {&bytes, NN_MSG};
    struct nn_msghdr header = {
        .msg_iov = &body, .msg_iovlen = 1, .msg_control = &route, .msg_controllen = NN_MSG};
    int size = nn_recvmsg(rep->socket, &header, NN_DONTWAIT);
    if (size < 0)
        return false;
    struct buffer message = {0};
    buffer_append(&message, bytes, (size_t)size);
    nn_freemsg(bytes);
    struct rep_request *own = message.failed ? NULL : malloc(sizeof *own);
    if (own) {
        *own = (struct rep_request){{.message = message, .finish = send_reply}, rep, route};
        service_submit(rep->service, &own->request);
    } else {
        buffer_free(&message);
        nn_freemsg(route);
    }
    return true;
}

static void on_readable(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    for (int i = 0; i < MESSAGES_PER_WAKE && receive(poll->data); i++)
        continue;
}

int rep_open(struct rep *rep, uv_loop_t *loop, struct service *service, struct error *error) {
    const char *path = service->status->paths->socket;
    struct stat existing;
    /* nanomsg would delete whatever is there. */
    if (lstat(SOCKET_NAME, &existing) == 0 && !S_ISSOCK(existing.st_mode))
        return fail(error, EEXIST, "%s is in the way: it is not a socket", path);

    *rep = (struct rep){.service = service, .socket = nn_socket(AF_SP_RAW, NN_REP)};
    const int largest = WIRE_CHANGE_MAX + sizeof(uint32_t); /* the request id counts */
    int fd = -1;
    size_t fd_size = sizeof fd;
    int result = 0;
    if (rep->socket < 0 ||
        nn_setsockopt(rep->socket, NN_SOL_SOCKET, NN_RCVMAXSIZE, &largest, sizeof largest) < 0 ||
        nn_getsockopt(rep->socket, NN_SOL_SOCKET, NN_RCVFD, &fd, &fd_size) < 0 ||
        nn_bind(rep->socket, "ipc://" SOCKET_NAME) < 0)
        result = fail(error, EIO, "cannot listen on %s: %s", path, nn_strerror(nn_errno()));
    else if (uv_poll_init(loop, &rep->poll, fd) ||
             uv_poll_start(&rep->poll, UV_READABLE, on_readable))
        result = fail(error, EIO, "cannot watch %s", path);
    rep->poll.data = rep;
    if (result && rep->socket >= 0)
        nn_close(rep->socket);
    return result;
}

void rep_close(struct rep *rep) {
    nn_close(rep->socket);
}
