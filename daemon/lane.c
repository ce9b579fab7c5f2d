#include "daemon/lane.h"

#include <errno.h>

enum {
    HELD_BYTES_MAX = 64 << 20, /* the last request that is let in may be of any size */
    REQUEST_OVERHEAD = 1024,   /* so that empty requests cannot queue without limit */
    BATCH_MAX = 256,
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

static void start_batch(struct lane *lane) {
    if (lane->batch || !lane->first)
        return;
    struct request *end = lane->batch = lane->first;
    for (int count = 1; count < BATCH_MAX && end->next; count++)
        end = end->next;
    lane->first = end->next;
    end->next = NULL;
    lane->handle.data = lane;
    uv_queue_work(lane->loop, &lane->handle, on_work, on_done);
}

int lane_submit(struct lane *lane, struct request *request) {
    if (lane->held_bytes > HELD_BYTES_MAX)
        return -EAGAIN;
    lane->held_bytes += weight(request);
    request->next = NULL;
    if (lane->first)
        lane->last->next = request;
    else
        lane->first = request;
    lane->last = request;
    start_batch(lane);
    return 0;
}
