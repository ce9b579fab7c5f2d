#include "daemon/net/peers.h"

#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/env/address.h"
#include "common/env/same_user.h"
#include "common/format/framing.h"
#include "daemon/base/log.h"

enum {
    STRANGERS_MAX = 1024,
    STRANGER_MS = 10000,
    IDLE_MS = 120000,
    STALL_MS = 30000,
    SLOWEST_BYTES_PER_MS = 32, /* on average, after the first STALL_MS of a frame */
    EVICTABLE_AFTER_MS = 200,  /* time enough to follow a reply with the next request */
    SMALL_FRAME = 1024,        /* above a HELLO and an ACK; there is always room for one */
    HELD_BYTES_MAX = WIRE_CHANGE_MAX + (64 << 20),
    CHUNK_SIZE = 64 << 10,
    READS_PER_WAKE = 16,
};

enum stage { GREETING, HEADER, PAYLOAD, WAITING, REPLYING };

struct peer {
    TAILQ_ENTRY(peer) link;
    struct peers *peers;
    uv_poll_t poll;
    uv_timer_t timer;
    int fd, open_handles;
    bool is_tcp, is_stranger, was_denied;
    enum stage stage;
    size_t done; /* of the stage's bytes */
    char greeting[GREETING_SIZE];
    struct frame_header header;
    struct buffer bytes; /* the request's payload, or the reply's frame */
    size_t held_bytes;
    uint64_t stage_began_ms, active_ms;
};

static struct peer **slot_of(const struct peers *peers, int fd) {
    return (struct peer **)peers->by_fd.data + fd;
}

static struct peer_list *list_of(const struct peer *peer) {
    return peer->is_stranger ? &peer->peers->strangers : &peer->peers->known;
}

/* The daemon stops by closing every handle, and then hands out the last replies. */
static bool is_stopping(const struct peer *peer) {
    return uv_is_closing((const uv_handle_t *)&peer->poll);
}

static void release(struct peer *peer) {
    peer->peers->held_bytes -= peer->held_bytes;
    peer->held_bytes = 0;
    buffer_free(&peer->bytes);
}

static void on_closed(uv_handle_t *handle) {
    struct peer *peer = handle->data;
    if (--peer->open_handles == 0)
        free(peer);
}

static void close_peer(struct peer *peer) {
    TAILQ_REMOVE(list_of(peer), peer, link);
    peer->peers->count--;
    peer->peers->stranger_count -= peer->is_stranger;
    release(peer);
    int fd = peer->fd;
    if (is_stopping(peer)) {
        free(peer);
    } else {
        uv_close((uv_handle_t *)&peer->poll, on_closed);
        uv_close((uv_handle_t *)&peer->timer, on_closed);
    }
    close(fd);
}

static void count_fault(const struct peer *peer, _Atomic uint64_t *counter, const char *why) {
    uint64_t count = ++*counter;
    if (!log_is_due(count))
        return;
    union ip_address address;
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "another host";
    if (peer->is_tcp && getpeername(peer->fd, &address.any, &size) == 0)
        getnameinfo(&address.any, size, host, sizeof host, NULL, 0, NI_NUMERICHOST);
    log_line("turned away %s (%llu so far): %s", peer->is_tcp ? host : "a local process",
             (unsigned long long)count, why);
}

/* These two return false, which here means that the peer is gone. */
static bool drop(struct peer *peer, const char *why) {
    count_fault(peer, &peer->peers->status->connections_dropped, why);
    close_peer(peer);
    return false;
}

static bool refuse(struct peer *peer, const char *why) {
    count_fault(peer, &peer->peers->status->messages_refused, why);
    close_peer(peer);
    return false;
}

static bool is_idle(const struct peer *peer) {
    return peer->stage == HEADER && !peer->done;
}

static void on_timeout(uv_timer_t *timer) {
    struct peer *peer = timer->data;
    if (peer->is_stranger)
        drop(peer, "it did not identify itself in time");
    else if (!is_idle(peer))
        drop(peer, "it is too slow");
    else
        close_peer(peer);
}

/* A stranger's clock runs on, whatever it sends. */
static void note_progress(struct peer *peer) {
    if (peer->is_stranger)
        return;
    uint64_t now = peer->active_ms = uv_now(peer->peers->loop);
    uint64_t due = peer->stage_began_ms + STALL_MS + peer->done / SLOWEST_BYTES_PER_MS;
    uint64_t left = due < now ? 0 : due - now < STALL_MS ? due - now : STALL_MS;
    TAILQ_REMOVE(&peer->peers->known, peer, link);
    TAILQ_INSERT_TAIL(&peer->peers->known, peer, link);
    if (is_idle(peer))
        left = IDLE_MS;
    else if (peer->stage == HEADER)
        left = STALL_MS;
    if (peer->stage == WAITING)
        uv_timer_stop(&peer->timer);
    else
        uv_timer_start(&peer->timer, on_timeout, left, 0);
}

static void on_ready(uv_poll_t *poll, int status, int events);

static void enter(struct peer *peer, enum stage stage) {
    bool was_reading = peer->stage < WAITING;
    peer->stage = stage;
    peer->done = 0;
    peer->stage_began_ms = uv_now(peer->peers->loop);
    if (is_stopping(peer))
        return;
    if (stage == WAITING)
        uv_poll_stop(&peer->poll);
    else if (stage == REPLYING || !was_reading)
        uv_poll_start(&peer->poll, stage == REPLYING ? UV_WRITABLE : UV_READABLE, on_ready);
    note_progress(peer);
}

static void admit(struct peer *peer) {
    if (!peer->is_stranger)
        return;
    TAILQ_REMOVE(&peer->peers->strangers, peer, link);
    TAILQ_INSERT_TAIL(&peer->peers->known, peer, link);
    peer->peers->stranger_count--;
    peer->is_stranger = false;
}

static bool keep(struct peer *peer, const void *bytes, size_t size) {
    if (peer->bytes.size + size > SMALL_FRAME && peer->peers->held_bytes > HELD_BYTES_MAX)
        return drop(peer, "too many large messages are under way");
    buffer_append(&peer->bytes, bytes, size);
    peer->held_bytes += size;
    peer->peers->held_bytes += size;
    return !peer->bytes.failed || drop(peer, "out of memory");
}

static bool is_passing(int code) {
    return code == EAGAIN || code == EINTR;
}

static void send_some(struct peer *peer) {
    ssize_t sent =
        send(peer->fd, peer->bytes.data + peer->done, peer->bytes.size - peer->done, MSG_NOSIGNAL);
    if (sent < 0 && !is_passing(errno)) {
        close_peer(peer);
        return;
    }
    peer->done += sent > 0 ? (size_t)sent : 0;
    if (peer->done == peer->bytes.size) {
        release(peer);
        enter(peer, HEADER);
    } else if (sent > 0 && !is_stopping(peer)) {
        note_progress(peer);
    }
}

static void reply(struct peer *peer, const void *payload, size_t size) {
    const struct frame_header header = frame_header_for(be32toh(peer->header.request), size);
    size_t start = frame_header_start(peer->is_tcp);
    release(peer);
    if (!size) {
        drop(peer, "out of memory");
    } else if (keep(peer, (const char *)&header + start, sizeof header - start) &&
               keep(peer, payload, size)) {
        enter(peer, REPLYING);
        send_some(peer);
    }
}

static void on_reply(void *context, int ticket, const void *payload, size_t size) {
    reply(*slot_of(context, ticket), payload, size);
}

static void acknowledge(struct peer *peer, enum wire_verdict verdict) {
    SCOPED(buffer) ack = {0};
    wire_encode_ack(&ack,
                    (struct wire_ack){.verdict = verdict,
                                      .owner_only = verdict == VERDICT_DENIED &&
                                                    !token_is_set(&peer->peers->status->token)});
    reply(peer, ack.data, ack.failed ? 0 : ack.size);
}

static void note_denial(struct peer *peer, const char *why) {
    if (!peer->was_denied)
        count_fault(peer, &peer->peers->status->tokens_refused, why);
    peer->was_denied = true;
}

static void admit_if_own_user(struct peer *peer) {
    struct error why;
    if (same_user_check(peer->fd, &why))
        note_denial(peer, why.text);
    else
        admit(peer);
}

static void handle_request(struct peer *peer) {
    struct status *status = peer->peers->status;
    const char *token = "";
    uint16_t type;
    struct error why;
    bool is_hello = wire_decode_hello(&peer->bytes, &token, NULL) == 0;
    if (is_hello && (!peer->is_stranger || token_matches(&status->token, token))) {
        admit(peer);
        acknowledge(peer, VERDICT_STORED);
    } else if (peer->is_stranger && peer->bytes.size &&
               wire_decode_type(&peer->bytes, &type, &why)) {
        count_fault(peer, &status->messages_refused, why.text);
        acknowledge(peer, VERDICT_REFUSED);
    } else if (peer->is_stranger) {
        note_denial(peer, is_hello && *token ? "its token is wrong" : "it has no token");
        acknowledge(peer, VERDICT_DENIED);
    } else if (rep_submit(&peer->peers->rep, peer->fd, peer->is_tcp, &peer->bytes)) {
        drop(peer, "out of memory");
    } else {
        buffer_free(&peer->bytes); /* the copy still counts as held */
        enter(peer, WAITING);
    }
}

static size_t stage_size(const struct peer *peer) {
    return peer->stage == GREETING ? GREETING_SIZE
           : peer->stage == HEADER ? sizeof peer->header - frame_header_start(peer->is_tcp)
                                   : frame_payload_size(&peer->header);
}

/* Returns whether there is more to read now. */
static bool finish_stage(struct peer *peer) {
    if (peer->stage == GREETING) {
        if (memcmp(peer->greeting, GREETING_OF_REQ, GREETING_SIZE) != 0)
            return refuse(peer, "it does not speak nanomsg's REQ protocol");
        if (peer->is_stranger && !token_is_set(&peer->peers->status->token))
            admit_if_own_user(peer);
        enter(peer, HEADER);
        return true;
    }
    if (peer->stage == HEADER) {
        if (peer->header.type != FRAME_MESSAGE || !(be32toh(peer->header.request) & FRAME_ID_BIT) ||
            frame_payload_size(&peer->header) > WIRE_CHANGE_MAX)
            return refuse(peer, "its frame is malformed or too large");
        enter(peer, PAYLOAD);
        if (stage_size(peer))
            return true;
    }
    handle_request(peer);
    return false;
}

/* Returns whether there is more to read now. */
static bool receive_some(struct peer *peer) {
    char chunk[CHUNK_SIZE];
    size_t left = stage_size(peer) - peer->done;
    char *into = peer->stage == GREETING ? peer->greeting + peer->done
                 : peer->stage == HEADER
                     ? (char *)&peer->header + frame_header_start(peer->is_tcp) + peer->done
                     : chunk;
    ssize_t got = recv(peer->fd, into, left < sizeof chunk ? left : sizeof chunk, 0);
    if (got <= 0) {
        if (got == 0 || !is_passing(errno))
            close_peer(peer);
        return false;
    }
    /* What is too long for a HELLO will be denied unread. */
    bool is_wanted = !peer->is_stranger || stage_size(peer) <= SMALL_FRAME;
    if (peer->stage == PAYLOAD && is_wanted && !keep(peer, chunk, (size_t)got))
        return false;
    peer->done += (size_t)got;
    if ((size_t)got == left)
        return finish_stage(peer);
    note_progress(peer);
    return true;
}

static void on_ready(uv_poll_t *poll, int status, int events) {
    (void)events;
    struct peer *peer = poll->data;
    if (status < 0)
        close_peer(peer);
    else if (peer->stage == REPLYING)
        send_some(peer);
    else
        for (int i = 0; i < READS_PER_WAKE && receive_some(peer); i++)
            continue;
}

static bool make_slot(struct peers *peers, int fd) {
    size_t needed = ((size_t)fd + 1) * sizeof(struct peer *);
    peers->by_fd.failed = false;
    return needed <= peers->by_fd.size || buffer_extend(&peers->by_fd, needed - peers->by_fd.size);
}

void peers_add(struct peers *peers, int fd, bool is_tcp) {
    struct peer *peer = make_slot(peers, fd) ? calloc(1, sizeof *peer) : NULL;
    if (!peer || send(fd, GREETING_OF_REP, GREETING_SIZE, MSG_NOSIGNAL) != GREETING_SIZE ||
        uv_poll_init(peers->loop, &peer->poll, fd)) {
        free(peer);
        close(fd);
        return;
    }
    if (is_tcp && peers->stranger_count == STRANGERS_MAX)
        drop(TAILQ_FIRST(&peers->strangers), "too many have not identified themselves");
    uv_timer_init(peers->loop, &peer->timer);
    peer->poll.data = peer->timer.data = *slot_of(peers, fd) = peer;
    peer->open_handles = 2;
    peer->peers = peers;
    peer->fd = fd;
    peer->is_tcp = peer->is_stranger = is_tcp;
    peer->header.type = FRAME_MESSAGE;
    peer->active_ms = uv_now(peers->loop);
    TAILQ_INSERT_TAIL(list_of(peer), peer, link);
    peers->count++;
    peers->stranger_count += is_tcp;
    uv_timer_start(&peer->timer, on_timeout, STRANGER_MS, 0);
    uv_poll_start(&peer->poll, UV_READABLE, on_ready);
}

bool peers_evict(struct peers *peers) {
    const struct peer_list *const lists[] = {&peers->strangers, &peers->known};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        struct peer *peer;
        TAILQ_FOREACH(peer, lists[i], link) {
            if (peer->active_ms + EVICTABLE_AFTER_MS > uv_now(peers->loop))
                break;
            if (peer->is_stranger || peer->stage <= HEADER) {
                drop(peer, "its place was needed");
                return true;
            }
        }
    }
    return false;
}

int peers_open(struct peers *peers, uv_loop_t *loop, struct service *service, struct error *error) {
    *peers = (struct peers){.loop = loop,
                            .status = service->status,
                            .rep = {.service = service, .on_reply = on_reply, .context = peers}};
    TAILQ_INIT(&peers->strangers);
    TAILQ_INIT(&peers->known);
    return rep_open(&peers->rep, loop, error);
}

void peers_close(struct peers *peers) {
    rep_close(&peers->rep);
    const struct peer_list *const lists[] = {&peers->strangers, &peers->known};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (struct peer *peer = TAILQ_FIRST(lists[i]), *next; peer; peer = next) {
            next = TAILQ_NEXT(peer, link);
            close_peer(peer);
        }
    }
    buffer_free(&peers->by_fd);
}
