/* Keeps the daemon up to date with a live journal.
 *
 * Start from {0}. One thread at a time; others may add to the journal meanwhile.
 * Fork: the child calls uplink_close. */
#ifndef COMMON_UPLINK_H
#define COMMON_UPLINK_H

#include "common/endpoint.h"
#include "common/report.h"

struct uplink {
    struct req_socket socket;
    struct buffer request;
    struct report_cursor cursor;
    int64_t sent_ms;
    uint32_t interval_ms; /* the wait that the daemon last asked for; 0 before its first ack */
};

/* Sends one report, and returns 0 once the daemon has committed it. -EAGAIN: the daemon cannot
 * store it now. -EBADMSG: it refuses. Any failure closes the connection. */
int uplink_send(struct req_socket *socket, const struct buffer *report, struct wire_ack *ack,
                struct deadline deadline);

/* Sends what has changed, or now and then a sign of life. After a failure the next call sends
 * everything again. */
int uplink_flush(struct uplink *uplink, struct journal *journal, const struct endpoint *endpoint,
                 struct deadline deadline);

/* Flushes, and deletes the journal's file if the daemon has it all. */
int uplink_finish(struct uplink *uplink, struct journal *journal, const struct endpoint *endpoint,
                  struct deadline deadline);

void uplink_close(struct uplink *uplink);

#endif
