#include "daemon/service.h"

#include <errno.h>

#include "common/clock.h"
#include "common/id.h"
#include "daemon/api.h"
#include "daemon/change/change.h"
#include "daemon/log.h"

#define SERVICE_OF(lane) ((struct service *)((char *)(lane) - offsetof(struct service, writer)))

enum {
    BACKLOG_INTERVAL_MS = 5000,
    LARGE_REPLY = 256 << 10,
    QUIET_MS = 2000, /* this long after the last write, the upkeep tidies up */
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
    acknowledge(request, VERDICT_REFUSED, PACE_USUAL_MS);
}

static void defer(struct service *service, struct request *request, const char *why) {
    uint64_t count = ++service->status->reports_deferred;
    if (log_is_due(count))
        log_line("cannot store a report now (%llu so far): %s", (unsigned long long)count, why);
    acknowledge(request, VERDICT_RETRY, BACKLOG_INTERVAL_MS);
}

static void store_reports(struct service *service, struct request *batch) {
    struct error error;
    uint64_t stored = 0, repeated = 0;
    const int64_t oldest_ms = batch->queued_ms;
    store_begin(&service->store);
    for (struct request *request = batch; request; request = request->next) {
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
    const int64_t now_ms = steady_ms();
    const uint32_t interval_ms = pace_interval(&service->pace, now_ms, now_ms - oldest_ms);
    for (struct request *request = batch; request; request = request->next) {
        if (request->reply.size)
            continue;
        if (committed)
            acknowledge(request, VERDICT_STORED, interval_ms);
        else
            defer(service, request, error.text);
    }
}

static void run_upkeep(struct service *service) {
    int64_t wait_ms = upkeep_run(&service->upkeep, &service->store);
    service->upkeep_due_ms = wait_ms == UPKEEP_NEVER ? UPKEEP_NEVER : steady_ms() + wait_ms;
    service->has_written = false;
}

static void note_write(struct service *service) {
    int64_t due_ms = steady_ms() + upkeep_soonest(&service->upkeep);
    if (due_ms < service->upkeep_due_ms)
        service->upkeep_due_ms = due_ms;
    service->has_written = true;
}

/* Each of these wants a sweep first. */
static void serve_others(struct service *service, struct request *batch) {
    uint64_t journals = service->status->journals_stored;
    service->journals_left = sweep_journals(&service->sweep, &service->store, service->status);
    if (service->status->journals_stored > journals)
        note_write(service);
    for (struct request *request = batch; request; request = request->next) {
        if (has_type(request, WIRE_CHANGE)) {
            change_apply(&service->store.db, &request->message, &request->reply);
            store_forget(&service->store);
            note_write(service);
        } else if (request == &service->upkeep_request) {
            run_upkeep(service);
        } else if (request->is_check) {
            health_try(&service->health, &service->store.db, &request->reply);
            note_write(service);
        }
    }
}

/* Reports are this lane's bulk, so a batch holds either only reports or none. */
static void write_batch(struct lane *lane, struct request *batch) {
    struct service *service = SERVICE_OF(lane);
    if (has_type(batch, WIRE_REPORT)) {
        store_reports(service, batch);
        note_write(service);
    } else {
        serve_others(service, batch);
    }
}

static void on_upkeep_due(uv_timer_t *timer) {
    struct service *service = timer->data;
    if (!service->upkeep_queued)
        service->upkeep_queued =
            lane_submit(&service->writer, &service->upkeep_request, LANE_URGENT) == 0;
}

/* With nothing due the timer stays off, so an idle daemon never wakes. */
static void schedule_upkeep(struct service *service) {
    if (uv_is_closing((uv_handle_t *)&service->upkeep_timer))
        return;
    uv_timer_stop(&service->upkeep_timer);
    if (service->upkeep_due_ms == UPKEEP_NEVER)
        return;
    int64_t wait_ms = service->upkeep_due_ms - steady_ms();
    if (service->has_written && wait_ms > QUIET_MS)
        wait_ms = QUIET_MS;
    uv_timer_start(&service->upkeep_timer, on_upkeep_due, wait_ms > 0 ? (uint64_t)wait_ms : 0, 0);
}

static void after_write(struct lane *lane, struct request *request) {
    struct service *service = SERVICE_OF(lane);
    schedule_upkeep(service);
    if (request == &service->upkeep_request) {
        service->upkeep_queued = false;
    } else if (request == &service->sweep_request) {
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

/* None of a batch's answers is sent until all are made. */
static void read_batch(struct lane *lane, struct request *batch) {
    enum { BATCH_BYTES_MAX = 128 << 20 };
    struct reader *reader = (struct reader *)lane;
    size_t bytes = 0;
    for (struct request *request = batch; request; request = request->next) {
        if (bytes > BATCH_BYTES_MAX)
            api_answer_error(&request->reply, HTTP_UNAVAILABLE, API_TOO_MANY_ANSWERS);
        else
            api_answer(&reader->db, reader->service->status, &request->message, &request->reply);
        bytes += request->reply.size;
    }
}

static void after_read(struct lane *lane, struct request *request) {
    if (request->reply.size > LARGE_REPLY) {
        struct service *service = ((struct reader *)lane)->service;
        /* So that the upkeep hands back the memory. */
        if (!uv_is_closing((uv_handle_t *)&service->upkeep_timer))
            uv_timer_start(&service->upkeep_timer, on_upkeep_due, QUIET_MS, 0);
    }
    request->finish(request);
}

void service_query(struct service *service, struct request *request) {
    int choice = api_may_be_slow(&request->message) ? SLOW_READER : QUICK_READER;
    if (lane_submit(&service->readers[choice].lane, request, LANE_URGENT) == 0)
        return;
    api_answer_error(&request->reply, HTTP_UNAVAILABLE, "the daemon has too many queries waiting");
    request->finish(request);
}

/* A run's ranks share the writing of its sums. */
static int submit_write(struct service *service, struct request *request, enum wire_type type) {
    if (type != WIRE_REPORT)
        return lane_submit(&service->writer, request, LANE_URGENT);
    request->group = id_hash(ID_HASH_START, wire_peek_run_id(&request->message));
    return lane_submit(&service->writer, request, LANE_BULK);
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
    } else if (submit_write(service, request, type) == 0) {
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
    if (lane_submit(&service->writer, request, LANE_URGENT) == 0)
        return;
    api_answer_error(&request->reply, HTTP_UNAVAILABLE, "too many reports are waiting");
    request->finish(request);
}

void service_sweep(struct service *service) {
    /* The sweep under way may have passed the journal that this call is about. */
    service->sweep_again = service->sweep_queued;
    if (service->sweep_queued)
        return;
    service->sweep_queued =
        lane_submit(&service->writer, &service->sweep_request, LANE_URGENT) == 0;
    if (!service->sweep_queued && service->on_swept)
        service->on_swept(service->context, true);
}

int service_open(struct service *service, uv_loop_t *loop, struct status *status,
                 struct error *error) {
    *service = (struct service){
        .status = status,
        .store = {.status = status},
        .writer = {.loop = loop, .work = write_batch, .done = after_write},
    };
    uv_timer_init(loop, &service->upkeep_timer);
    service->upkeep_timer.data = service;
    int result = upkeep_init(&service->upkeep, error);
    if (!result)
        result = db_open(&service->store.db, status->paths->database, DB_WRITE, error);
    for (struct reader *reader = service->readers;
         !result && reader < service->readers + READER_COUNT; reader++) {
        reader->lane = (struct lane){.loop = loop, .work = read_batch, .done = after_read};
        reader->service = service;
        result = db_open(&reader->db, status->paths->database, DB_READ, error);
    }
    return result;
}

void service_close(struct service *service) {
    for (int i = 0; i < READER_COUNT; i++)
        db_close(&service->readers[i].db);
    store_close(&service->store);
    buffer_free(&service->sweep.refused);
}
