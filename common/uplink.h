/* Keeps the daemon up to date with a live journal.
 *
 * Start from {0}. One thread at a time; others may add to the journal meanwhile.
 * Fork: the child calls uplink_close. */
#ifndef COMMON_UPLINK_H
#define COMMON_UPLINK_H

#include "common/report.h"
#include "common/req.h"

struct uplink {
    struct req_socket socket;
    struct buffer request, reply;
    struct report_cursor cursor;
    uint32_t interval_ms; /* the wait that the daemon last asked for; 0 before its first ack */
};

/* Sends what has changed, and returns 0 once the daemon has committed it. After a failure the next
 * call sends everything again. -EAGAIN: the daemon cannot store it now. -EBADMSG: it refuses. */
int uplink_flush(struct uplink *uplink, struct journal *journal, const char *socket_path,
                 struct deadline deadline);

/* Marks the source as exited, flushes, and deletes the journal's file if the daemon has it all. */
int uplink_finish(struct uplink *uplink, struct journal *journal, const char *socket_path,
                  struct deadline deadline);

void uplink_close(struct uplink *uplink);

#endif
