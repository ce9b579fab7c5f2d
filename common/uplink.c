#include "common/uplink.h"

#include <errno.h>
#include <string.h>

enum { ACK_MAX = 4096 };

int uplink_flush(struct uplink *uplink, struct journal *journal, const char *socket_path,
                 struct deadline deadline) {
    struct journal_header *header = journal->header;
    header->updated_ms = wall_ms();
    int connection = req_connect(&uplink->socket, socket_path, deadline);
    if (connection < 0)
        return connection;
    /* A new connection may lead to a daemon that has lost what the last one acknowledged. */
    if (connection > 0)
        memset(&uplink->cursor, 0, sizeof uplink->cursor);
    if (!report_encode(&uplink->request, journal, header->sequence + 1, &uplink->cursor))
        return 0;
    /* Journaled before it is sent, so that a replay of this journal outranks the report. */
    header->sequence++;

    struct wire_ack ack = {0};
    int result = req_exchange(&uplink->socket, &uplink->request, &uplink->reply, ACK_MAX, deadline);
    if (!result && wire_decode_ack(&uplink->reply, &ack, NULL))
        result = -EPROTO;
    if (!result) {
        uplink->interval_ms = ack.interval_ms;
        if (ack.verdict != VERDICT_STORED)
            result = ack.verdict == VERDICT_RETRY ? -EAGAIN : -EBADMSG;
    }
    if (result)
        req_close(&uplink->socket);
    return result;
}

int uplink_finish(struct uplink *uplink, struct journal *journal, const char *socket_path,
                  struct deadline deadline) {
    journal->header->state = STATE_EXITED;
    int result = uplink_flush(uplink, journal, socket_path, deadline);
    if (!result)
        journal_delete_file(journal);
    return result;
}

void uplink_close(struct uplink *uplink) {
    req_close(&uplink->socket);
    buffer_free(&uplink->request);
    buffer_free(&uplink->reply);
    uplink->interval_ms = 0;
}
