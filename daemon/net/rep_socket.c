#include "daemon/net/rep_socket.h"

#include <errno.h>
#include <limits.h>
#include <nanomsg/nn.h>
#include <nanomsg/reqrep.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/format/framing.h"

#define ADDRESS "inproc://requests"

enum { MESSAGES_PER_WAKE = 256, LIBRARY_DESCRIPTORS = 8 };

/* What precedes a payload. Raw REQ keeps the first word of a reply to itself. */
struct backtrace {
    uint32_t hop, ticket;
};

struct rep_request {
    struct request request;
    struct rep *rep;
    void *route; /* nanomsg's control block: it leads the reply back to the sender */
};

/* nn_sendmsg takes the control block, and copies the reply once more. So that a large one is never
 * held three times, it moves into a block of the library's own first, and is freed. */
static void send_along(struct rep *rep, void *route, struct buffer *reply) {
    void *block = reply->failed || !reply->size ? NULL : nn_allocmsg(reply->size, 0);
    if (block)
        memcpy(block, reply->data, reply->size);
    buffer_free(reply);
    struct nn_iovec body = {&block, block ? NN_MSG : 0};
    struct nn_msghdr header = {
        .msg_iov = &body, .msg_iovlen = 1, .msg_control = &route, .msg_controllen = NN_MSG};
    if (nn_sendmsg(rep->socket, &header, NN_DONTWAIT) < 0 && block)
        nn_freemsg(block);
}

static void send_reply(struct request *request) {
    struct rep_request *own = (struct rep_request *)request;
    buffer_free(&request->message);
    send_along(own->rep, own->route, &request->reply);
    free(own);
}

static bool receive_request(struct rep *rep) {
    void *bytes = NULL, *route = NULL;
    struct nn_iovec body = {&bytes, NN_MSG};
    struct nn_msghdr header = {
        .msg_iov = &body, .msg_iovlen = 1, .msg_control = &route, .msg_controllen = NN_MSG};
    int size = nn_recvmsg(rep->socket, &header, NN_DONTWAIT);
    if (size < 0)
        return false;
    struct buffer message = {0};
    const bool is_remote = *(const char *)bytes;
    buffer_append(&message, (const char *)bytes + 1, (size_t)size - 1);
    nn_freemsg(bytes);
    struct rep_request *own = message.failed ? NULL : malloc(sizeof *own);
    if (own) {
        *own = (struct rep_request){
            {.message = message, .finish = send_reply, .is_remote = is_remote}, rep, route};
        service_submit(rep->service, &own->request);
    } else {
        buffer_free(&message);
        send_along(rep, route, &message);
    }
    return true;
}

static bool receive_reply(struct rep *rep) {
    char *bytes = NULL;
    uint32_t ticket;
    int size = nn_recv(rep->feed, (void *)&bytes, NN_MSG, NN_DONTWAIT);
    if (size < 0)
        return false;
    memcpy(&ticket, bytes, sizeof ticket);
    rep->on_reply(rep->context, (int)(be32toh(ticket) & ~FRAME_ID_BIT), bytes + sizeof ticket,
                  (size_t)size - sizeof ticket);
    nn_freemsg(bytes);
    return true;
}

static void on_readable(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    struct rep *rep = poll->data;
    bool (*receive)(struct rep *) = poll == &rep->requests ? receive_request : receive_reply;
    for (int i = 0; i < MESSAGES_PER_WAKE && receive(rep); i++)
        continue;
}

/* A byte before the request says where it came from. */
int rep_submit(struct rep *rep, int ticket, bool is_remote, const struct buffer *request) {
    struct backtrace backtrace = {0, htobe32((uint32_t)ticket | FRAME_ID_BIT)};
    char origin = is_remote ? 1 : 0;
    struct nn_iovec parts[] = {{&backtrace, sizeof backtrace},
                               {&origin, 1},
                               {(void *)buffer_text(request), request->size}};
    const struct nn_msghdr header = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
    return nn_sendmsg(rep->feed, &header, NN_DONTWAIT) < 0 ? -EIO : 0;
}

/* The library aborts or hangs if it cannot have its first few descriptors. */
static int check_descriptors(struct error *error) {
    int trial[LIBRARY_DESCRIPTORS], count = 0;
    while (count < LIBRARY_DESCRIPTORS && (trial[count] = eventfd(0, EFD_CLOEXEC)) >= 0)
        count++;
    int result = count < LIBRARY_DESCRIPTORS
                     ? fail(error, EMFILE, "there are no free file descriptors; raise 'ulimit -n'")
                     : 0;
    while (count)
        close(trial[--count]);
    return result;
}

/* Raw REP drops a reply for a full queue, so peers.c's limits are the only ones. */
static bool watch(struct rep *rep, uv_loop_t *loop, int socket, uv_poll_t *poll) {
    const int no_limit = INT_MAX;
    int fd = -1;
    size_t fd_size = sizeof fd;
    poll->data = rep;
    return nn_setsockopt(socket, NN_SOL_SOCKET, NN_RCVBUF, &no_limit, sizeof no_limit) == 0 &&
           nn_getsockopt(socket, NN_SOL_SOCKET, NN_RCVFD, &fd, &fd_size) == 0 &&
           uv_poll_init(loop, poll, fd) == 0 && uv_poll_start(poll, UV_READABLE, on_readable) == 0;
}

int rep_open(struct rep *rep, uv_loop_t *loop, struct error *error) {
    int result = check_descriptors(error);
    if (result)
        return result;
    rep->socket = nn_socket(AF_SP_RAW, NN_REP);
    rep->feed = nn_socket(AF_SP_RAW, NN_REQ);
    if (watch(rep, loop, rep->socket, &rep->requests) &&
        watch(rep, loop, rep->feed, &rep->replies) && nn_bind(rep->socket, ADDRESS) >= 0 &&
        nn_connect(rep->feed, ADDRESS) >= 0)
        return 0;
    result = fail(error, EIO, "cannot set up nanomsg: %s", nn_strerror(nn_errno()));
    rep_close(rep);
    return result;
}

void rep_close(struct rep *rep) {
    while (receive_reply(rep))
        continue;
    nn_close(rep->feed);
    nn_close(rep->socket);
}
