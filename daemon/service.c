#include "daemon/service.h"

#include <errno.h>

#include "common/clock.h"
#include "daemon/api.h"
#include "daemon/change/change.h"
#include "daemon/log.h"

#define SERVICE_OF(lane, member)                                                                   \
    ((struct service *)((char *)(lane) - offsetof(struct service, member)))

enum {
    INTERVAL_MS = 1000,
    BACKLOG_INTERVAL_MS = 5000,
    SLOW_BATCH_FACTOR = 4, /* senders wait this many times as long as their batch took */
};

static bool has_type(const struct request *request, enum wire_type wanted) {
    uint16_t type;
    return wire_decode_type(&request->message, &type, NULL) == 0 && type == wanted;
}

static void acknowledge(struct request *request, enum wire_verdict verdict, uint32_t interval_ms) {
    wire_encode_ack(&request->reply, (struct wire_ack){verdict, interval_ms, request->repeated});
}

static void refuse(struct service *service, struct request *request, const struct error *why) {
    uint64_t count = ++service->status->messages_refused;
    if (log_is_due(count))
        log_line("refused a message (%llu so far): %s", (unsigned long long)count, why->text);
    acknowledge(request, VERDICT_REFUSED, INTERVAL_MS);
}

static void defer(struct service *service, struct request *request, const char *why) {
    uint64_t count = ++service->status->reports_deferred;
    if (log_is_due(count))
        log_line("cannot store a report now (%llu so far): %s", (unsigned long long)count, why);
    acknowledge(request, VERDICT_RETRY, BACKLOG_INTERVAL_MS);
}

static void store_reports(struct service *service, struct request *batch) {
    int64_t started_ms = steady_ms();
    struct error error;
    uint64_t stored = 0, repeated = 0;
    store_begin(&service->store);
    for (struct request *request = batch; request; request = request->next) {
        if (!has_type(request, WIRE_REPORT))
            continue;
        int result = store_report(&service->store, &request->message, FROM_SOURCE, &error);
        stored += result == 0;
        request->repeated = result == -EALREADY;
        repeated += request->repeated;
        if (result == -EBADMSG)
            refuse(service, request, &error);
        else if (result && result != -EALREADY)
            defer(service, request, error.text);
    }
    bool committed = store_commit(&service->store, &error) == 0;
    health_note_commit(&service->health, committed ? NULL : &error);
    if (committed) {
        service->status->reports_stored += stored;
        service->status->reports_repeated += repeated;
    }
    int64_t interval_ms = SLOW_BATCH_FACTOR * (steady_ms() - started_ms);
    for (struct request *request = batch; request; request = request->next) {
        if (!has_type(request, WIRE_REPORT) || request->reply.size)
            continue;
        if (committed)
            acknowledge(request, VERDICT_STORED,
                        interval_ms > INTERVAL_MS ? (uint32_t)interval_ms : INTERVAL_MS);
        else
            defer(service, request, error.text);
    }
}

/* Any request in this lane that is not a report asks for a sweep first. */
static void write_batch(struct lane *lane, struct request *batch) {
    struct service *service = SERVICE_OF(lane, writer);
    bool any_report = false, any_other = false;
    for (const struct request *request = batch; request; request = request->next)
        *(has_type(request, WIRE_REPORT) ? &any_report : &any_other) = true;
    if (any_report)
        store_reports(service, batch);
    if (any_other)
        service->journals_left = sweep_journals(&service->sweep, &service->store, service->status);
    for (struct request *request = batch; request; request = request->next)
        if (has_type(request, WIRE_CHANGE))
            change_apply(&service->store.db, &request->message, &request->reply);
        else if (request->is_check)
            health_try(&service->health, &service->store.db, &request->reply);
}

static void after_write(struct lane *lane, struct request *request) {
    struct service *service = SERVICE_OF(lane, writer);
    if (request == &service->sweep_request) {
        service->sweep_queued = false;
        if (service->sweep_again)
            service_sweep(service);
        else if (service->on_swept)
            service->on_swept(service->context, service->journals_left);
    } else if (has_type(request, WIRE_QUERY)) {
        service_query(service, request);
    } else {
        request->finish(request);
    }
}

static void read_batch(struct lane *lane, struct request *batch) {
    struct service *service = SERVICE_OF(lane, reader);
    for (struct request *request = batch; request; request = request->next)
        api_answer(&service->read_db, service->status, &request->message, &request->reply);
}

static void after_read(struct lane *lane, struct request *request) {
    (void)lane;
    request->finish(request);
}

void service_query(struct service *service, struct request *request) {
    if (lane_submit(&service->reader, request) == 0)
        return;
    api_answer_error(&request->reply, HTTP_UNAVAILABLE, "the daemon has too many queries waiting");
    request->finish(request);
}

void service_submit(struct service *service, struct request *request) {
    struct error error;
    uint16_t type;
    struct wire_query query;
    int result = wire_decode_type(&request->message, &type, &error);
    if (!result && type == WIRE_QUERY)
        result = wire_decode_query(&request->message, &query, &error);
    else if (!result && type == WIRE_REPORT && request->message.size > WIRE_REQUEST_MAX)
        result = fail(&error, EBADMSG, "it is larger than any journal's report");
    else if (!result && type != WIRE_REPORT && type != WIRE_CHANGE)
        result = fail(&error, EBADMSG, "its type, %u, is not that of a request", type);

    if (result) {
        refuse(service, request, &error);
        request->finish(request);
    } else if (lane_submit(&service->writer, request) == 0) {
        return;
    } else if (type == WIRE_QUERY) {
        service_query(service, request);
    } else if (type == WIRE_CHANGE) {
        api_answer_error(&request->reply, HTTP_UNAVAILABLE,
                         "the daemon is busy and has changed nothing; try again");
        request->finish(request);
    } else {
        defer(service, request, "too many are waiting");
        request->finish(request);
    }
}

void service_check(struct service *service, struct request *request) {
    request->is_check = true;
    if (lane_submit(&service->writer, request) == 0)
        return;
    api_answer_error(&request->reply, HTTP_UNAVAILABLE, "too many reports are waiting");
    request->finish(request);
}

void service_sweep(struct service *service) {
    /* The sweep under way may have passed the journal that this call is about. */
    service->sweep_again = service->sweep_queued;
    if (service->sweep_queued)
        return;
    service->sweep_queued = lane_submit(&service->writer, &service->sweep_request) == 0;
    if (!service->sweep_queued && service->on_swept)
        service->on_swept(service->context, true);
}

int service_open(struct service *service, uv_loop_t *loop, struct status *status,
                 struct error *error) {
    *service = (struct service){
        .status = status,
        .writer = {.loop = loop, .work = write_batch, .done = after_write},
        .reader = {.loop = loop, .work = read_batch, .done = after_read},
    };
    int result = db_open(&service->store.db, status->paths->database, DB_WRITE, error);
    return result ? result : db_open(&service->read_db, status->paths->database, DB_READ, error);
}

void service_close(struct service *service) {
    db_close(&service->read_db);
    store_close(&service->store);
    buffer_free(&service->sweep.refused);
}
