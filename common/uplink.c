#include "common/uplink.h"

#include <errno.h>
#include <string.h>

/* Silence is all that tells a daemon that another host has died. */
enum { HEARTBEAT_MS = 30000 };

int uplink_send(struct req_socket *socket, const struct buffer *report, struct wire_ack *ack,
                struct deadline deadline) {
    struct buffer reply = {0};
    *ack = (struct wire_ack){0};
    int result = req_exchange(socket, report, &reply, WIRE_ACK_MAX, deadline);
    if (!result && wire_decode_ack(&reply, ack, NULL))
        result = -EPROTONOSUPPORT;
    if (!result && ack->verdict != VERDICT_STORED)
        result = ack->verdict == VERDICT_RETRY ? -EAGAIN : -EBADMSG;
    if (result)
        req_close(socket);
    buffer_free(&reply);
    return result;
}

int uplink_flush(struct uplink *uplink, struct journal *journal, const struct endpoint *endpoint,
                 struct deadline deadline) {
    struct journal_header *header = journal->header;
    header->updated_ms = wall_ms();
    int connection = endpoint_connect(endpoint, &uplink->socket, deadline);
    if (connection < 0)
        return connection;
    /* A new connection may lead to a daemon that has lost what the last one acknowledged. */
    if (connection > 0)
        memset(&uplink->cursor, 0, sizeof uplink->cursor);
    if (!report_encode(&uplink->request, journal, header->sequence + 1, &uplink->cursor) &&
        steady_ms() - uplink->sent_ms < HEARTBEAT_MS)
        return 0;
    /* Journaled before it is sent, so that a replay of this journal outranks the report. */
    header->sequence++;
    uplink->sent_ms = steady_ms();

    struct wire_ack ack;
    int result = uplink_send(&uplink->socket, &uplink->request, &ack, deadline);
    if (ack.interval_ms)
        uplink->interval_ms = ack.interval_ms;
    return result;
}

int uplink_finish(struct uplink *uplink, struct journal *journal, const struct endpoint *endpoint,
                  struct deadline deadline) {
    int result = uplink_flush(uplink, journal, endpoint, deadline);
    /* A host that has restarted says so only when it is next spoken to. */
    if (result == -ECONNRESET || result == -EPIPE)
        result = uplink_flush(uplink, journal, endpoint, deadline);
    if (!result)
        journal_delete_file(journal);
    return result;
}

void uplink_close(struct uplink *uplink) {
    req_close(&uplink->socket);
    buffer_free(&uplink->request);
    uplink->interval_ms = 0;
}
