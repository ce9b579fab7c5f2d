/* A queue of requests that are worked on off the event loop, one batch at a time.
 *
 * Whatever `work` touches, such as a database connection, therefore needs no lock. Everything but
 * `work` runs on the loop's thread. The loop stays alive until the lane is empty. */
#ifndef DAEMON_LANE_H
#define DAEMON_LANE_H

#include <uv.h>

#include "common/buffer.h"

/* Its transport owns it, and usually makes it the first member of something larger. */
struct request {
    struct request *next;
    struct buffer message; /* in the wire format */
    struct buffer reply;   /* likewise */
    bool repeated;         /* a report that held nothing new */
    bool is_check;         /* for service_check; it has no message */
    uint64_t group;        /* a batch prefers requests of one group, which share work */
    int64_t queued_ms;     /* when it entered its lane, by the steady clock */
    void (*finish)(struct request *request); /* sends the reply and frees the request */
    bool is_remote;                          /* it did not come over the private socket */
};

struct queue {
    struct request *first, *last;
};

enum urgency { LANE_BULK, LANE_URGENT, URGENCY_COUNT };

struct lane {
    uv_loop_t *loop;
    void (*work)(struct lane *lane, struct request *batch); /* on a worker thread */
    void (*done)(struct lane *lane, struct request *request);

    /* The rest starts as zeros. */
    uv_work_t handle;
    struct queue queues[URGENCY_COUNT];
    enum urgency turn;
    struct request *batch;
    size_t held_bytes;
};

/* -EAGAIN if the lane holds too much already; the request then stays with the caller. A batch is of
 * one urgency, and the two take turns, so an urgent request waits for one bulk batch at most. */
int lane_submit(struct lane *lane, struct request *request, enum urgency urgency);

#endif
