#include "daemon/lane.h"

#include <errno.h>

#include "common/clock.h"

enum {
    HELD_BYTES_MAX = 64 << 20, /* the last request that is let in may be of any size */
    REQUEST_OVERHEAD = 1024,   /* so that empty requests cannot queue without limit */
    BATCH_BYTES = 512 << 10,   /* some milliseconds of work */
};

static size_t weight(const struct request *request) {
    return request->message.size + REQUEST_OVERHEAD;
}

static void start_batch(struct lane *lane);

static void on_work(uv_work_t *handle) {
    struct lane *lane = handle->data;
    lane->work(lane, lane->batch);
}

static void on_done(uv_work_t *handle, int status) {
    (void)status; /* work is never cancelled */
    struct lane *lane = handle->data;
    for (struct request *request = lane->batch, *next; request; request = next) {
        next = request->next;
        lane->held_bytes -= weight(request);
        lane->done(lane, request);
    }
    lane->batch = NULL;
    start_batch(lane);
}

/* Takes the oldest request and the others of its group, then the next oldest, and so on. */
static struct request *take_batch(struct queue *queue) {
    struct request *batch = NULL, **end = &batch;
    for (size_t bytes = 0; queue->first && bytes < BATCH_BYTES;) {
        const uint64_t group = queue->first->group;
        queue->last = NULL;
        for (struct request **link = &queue->first, *request; (request = *link);) {
            if (request->group != group || bytes >= BATCH_BYTES) {
                queue->last = request;
                link = &request->next;
                continue;
            }
            *link = request->next;
            *end = request;
            end = &request->next;
            bytes += weight(request);
        }
    }
    *end = NULL;
    return batch;
}

static void start_batch(struct lane *lane) {
    if (lane->batch)
        return;
    enum urgency other = lane->turn == LANE_BULK ? LANE_URGENT : LANE_BULK;
    if (lane->queues[other].first)
        lane->turn = other;
    lane->batch = take_batch(&lane->queues[lane->turn]);
    lane->handle.data = lane;
    if (lane->batch)
        uv_queue_work(lane->loop, &lane->handle, on_work, on_done);
}

int lane_submit(struct lane *lane, struct request *request, enum urgency urgency) {
    if (lane->held_bytes > HELD_BYTES_MAX)
        return -EAGAIN;
    struct queue *queue = &lane->queues[urgency];
    lane->held_bytes += weight(request);
    request->next = NULL;
    request->queued_ms = steady_ms();
    if (queue->first)
        queue->last->next = request;
    else
        queue->first = request;
    queue->last = request;
    start_batch(lane);
    return 0;
}
