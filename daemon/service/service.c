#include "daemon/service/service.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/id.h"
#include "common/base/text.h"
#include "daemon/base/log.h"
#include "daemon/change/change.h"
#include "daemon/routes/api.h"

#define SERVICE_OF(queue) ((struct service *)((char *)(queue) - offsetof(struct service, writer)))

enum {
    INTERVAL_USUAL_MS = 1000,
    INTERVAL_SLOWEST_MS = 30000,
    BACKLOG_INTERVAL_MS = 5000,
    FAILURE_LASTS_MS = 15000, /* longer than a sender waits to try again */
    LARGE_REPLY = 256 << 10,
    QUIET_MS = 2000, /* this long after the last write, the upkeep tidies up */
};

static bool has_type(const struct request *request, enum wire_type wanted) {
    uint16_t type;
    return wire_decode_type(&request->message, &type, NULL) == 0 && type == wanted;
}

static void acknowledge(struct request *request, enum wire_verdict verdict, uint32_t interval_ms) {
    wire_encode_ack(&request->reply,
                    (struct wire_ack){verdict, interval_ms, .repeated = request->repeated});
}

static void refuse(struct service *service, struct request *request, const struct error *why) {
    log_counted(&service->status->messages_refused, "refused a message", why->text);
    acknowledge(request, VERDICT_REFUSED, INTERVAL_USUAL_MS);
}

static void defer(struct service *service, struct request *request, const char *why) {
    log_counted(&service->status->reports_deferred, "cannot store a report now", why);
    acknowledge(request, VERDICT_RETRY, BACKLOG_INTERVAL_MS);
}

/* How long senders should wait between reports, given that one has waited since `queued_ms`.
 * A steeper rise would let one slow write to the disk leave the data stale for long. */
static uint32_t next_interval(struct service *service, int64_t queued_ms) {
    static const double HARMLESS_WAIT_MS = 200, INTERVAL_PER_WAIT = 2, HALF_LIFE_MS = 3000;
    const int64_t now_ms = steady_ms();
    double faded = service->wait_ms * exp2((double)(service->waited_at_ms - now_ms) / HALF_LIFE_MS);
    service->wait_ms = fmax(faded, (double)(now_ms - queued_ms));
    service->waited_at_ms = now_ms;
    double excess_ms = fmax(service->wait_ms - HARMLESS_WAIT_MS, 0);
    return (uint32_t)fmin(INTERVAL_USUAL_MS + INTERVAL_PER_WAIT * excess_ms, INTERVAL_SLOWEST_MS);
}

static void store_reports(struct service *service, struct request *batch) {
    struct error error;
    uint64_t stored = 0, repeated = 0;
    const int64_t oldest_ms = batch->queued_ms;
    store_begin(&service->store);
    for (struct request *request = batch; request; request = request->next) {
        int result = store_report(&service->store, &request->message,
                                  request->is_remote ? FROM_REMOTE_SOURCE : FROM_SOURCE, &error);
        stored += result == 0;
        request->repeated = result == -EALREADY;
        repeated += request->repeated;
        if (result == -EBADMSG)
            refuse(service, request, &error);
        else if (result && result != -EALREADY)
            defer(service, request, error.text);
    }
    bool committed = store_commit(&service->store, &service->failure) == 0;
    service->failing_until_ms = committed ? 0 : steady_ms() + FAILURE_LASTS_MS;
    if (committed) {
        service->status->reports_stored += stored;
        service->status->reports_repeated += repeated;
    }
    const uint32_t interval_ms = next_interval(service, oldest_ms);
    for (struct request *request = batch; request; request = request->next) {
        if (request->reply.size)
            continue;
        if (committed)
            acknowledge(request, VERDICT_STORED, interval_ms);
        else
            defer(service, request, service->failure.text);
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

/* Commits a write that changes nothing: no run has the empty id. A disk that is nearly full may
 * take that one page, and still refuse reports. */
static void try_writing(struct service *service, struct buffer *reply) {
    struct db *db = &service->store.db;
    struct error cause = service->failure, error;
    db_begin(db);
    db_run(db, "INSERT OR REPLACE INTO removed_runs VALUES ('', 0)", "");
    db_run(db, "DELETE FROM removed_runs WHERE id = ''", "");
    if (db_end(db, &cause) || steady_ms() < service->failing_until_ms) {
        error_set(&error, "cannot write to the database: %s", cause.text);
        api_answer_error(reply, HTTP_UNAVAILABLE, error.text);
    } else {
        wire_encode_answer(reply, (struct wire_answer){HTTP_OK, "{\"status\":\"ok\"}"});
    }
}

/* Serves a batch that has no reports. Each kind of request in it wants a sweep first. */
static void serve_others(struct service *service, struct request *batch) {
    uint64_t journals = service->status->journals_stored;
    service->journals_left = sweep_journals(&service->sweep, &service->store, service->status);
    service->journals_left |= fallback_take_in(&service->fallback, &service->store);
    if (service->status->journals_stored > journals || service->fallback.has_news)
        note_write(service);
    for (struct request *request = batch; request; request = request->next) {
        if (has_type(request, WIRE_CHANGE)) {
            change_apply(&service->store, request->is_remote, &request->message, &request->reply);
            store_forget(&service->store);
            note_write(service);
        } else if (request == &service->upkeep_request) {
            run_upkeep(service);
        } else if (request->is_check) {
            try_writing(service, &request->reply);
            note_write(service);
        }
    }
}

/* Queries go on to a reader, which turns them away too. */
static void turn_away(struct service *service, struct request *batch) {
    const char *trouble = service->status->trouble;
    for (struct request *request = batch; request; request = request->next) {
        if (has_type(request, WIRE_REPORT))
            defer(service, request, trouble);
        else if (request->is_check || has_type(request, WIRE_CHANGE))
            api_answer_error(&request->reply, HTTP_UNAVAILABLE, trouble);
    }
    service->journals_left = false;
    service->upkeep_due_ms = UPKEEP_NEVER;
    service->diagnoser.wait_ms = DIAGNOSER_IDLE;
    bool has_report = has_type(batch, WIRE_REPORT);
    service->must_reopen |= lost_database_is_overdue(
        &service->rescue, has_report ? service->upkeep.lost_after_ms : INT64_MAX);
}

/* Reports are this queue's bulk, so a batch holds either only reports or none. */
static void write_batch(struct work_queue *queue, struct request *batch) {
    struct service *service = SERVICE_OF(queue);
    if (lost_database_check(&service->rescue)) {
        turn_away(service, batch);
        return;
    }
    if (has_type(batch, WIRE_REPORT)) {
        store_reports(service, batch);
        note_write(service);
    } else {
        serve_others(service, batch);
    }
    /* Before the replies, so that SQL shows a run by the time that its job or command ends. */
    if (diagnoser_work(&service->diagnoser, &service->store.db))
        note_write(service);
}

static void on_upkeep_due(uv_timer_t *timer) {
    struct service *service = timer->data;
    if (!service->upkeep_queued)
        service->upkeep_queued =
            work_queue_submit(&service->writer, &service->upkeep_request, URGENCY_HIGH) == 0;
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

static void on_diagnoser_due(uv_timer_t *timer) {
    struct service *service = timer->data;
    if (!service->diagnoser_queued)
        service->diagnoser_queued =
            work_queue_submit(&service->writer, &service->diagnoser_request, URGENCY_HIGH) == 0;
}

static void schedule_diagnoser(struct service *service) {
    uv_timer_t *timer = &service->diagnoser_timer;
    if (uv_is_closing((uv_handle_t *)timer))
        return;
    if (service->diagnoser.wait_ms == DIAGNOSER_IDLE)
        uv_timer_stop(timer);
    else
        uv_timer_start(timer, on_diagnoser_due, (uint64_t)service->diagnoser.wait_ms, 0);
}

static void after_write(struct work_queue *queue, struct request *request) {
    struct service *service = SERVICE_OF(queue);
    schedule_upkeep(service);
    schedule_diagnoser(service);
    if (service->must_reopen && !uv_is_closing((uv_handle_t *)&service->upkeep_timer))
        service->on_must_reopen(service->context);
    if (request == &service->upkeep_request) {
        service->upkeep_queued = false;
    } else if (request == &service->diagnoser_request) {
        service->diagnoser_queued = false;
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

/* The old file lacks the newest runs, so an answer from it could pass a gate on the wrong one. */
static bool asks_for_history(const struct request *request) {
    struct wire_query query;
    return wire_decode_query(&request->message, &query, NULL) ||
           !text_is_among(query.path, "/api/v1/status /api/v1/ticket " API_METRICS_PATH);
}

/* None of a batch's answers is sent until all are made. */
static void read_batch(struct work_queue *queue, struct request *batch) {
    enum { BATCH_BYTES_MAX = 128 << 20 };
    struct reader *reader = (struct reader *)queue;
    const char *trouble = reader->service->status->trouble;
    size_t bytes = 0;
    for (struct request *request = batch; request; request = request->next) {
        if (bytes > BATCH_BYTES_MAX)
            api_answer_error(&request->reply, HTTP_UNAVAILABLE, API_TOO_MANY_ANSWERS);
        else if (trouble && asks_for_history(request))
            api_answer_error(&request->reply, HTTP_UNAVAILABLE, trouble);
        else
            api_answer(&reader->db, reader->service->status, &request->message, &request->reply);
        bytes += request->reply.size;
    }
}

static void after_read(struct work_queue *queue, struct request *request) {
    if (request->reply.size > LARGE_REPLY) {
        struct service *service = ((struct reader *)queue)->service;
        /* So that the upkeep hands back the memory. */
        if (!uv_is_closing((uv_handle_t *)&service->upkeep_timer))
            uv_timer_start(&service->upkeep_timer, on_upkeep_due, QUIET_MS, 0);
    }
    request->finish(request);
}

static void answer_busy(struct request *request, const char *why) {
    api_answer_error(&request->reply, HTTP_UNAVAILABLE, why);
    request->finish(request);
}

void service_query(struct service *service, struct request *request) {
    int choice = api_may_be_slow(&request->message) ? SLOW_READER : QUICK_READER;
    if (work_queue_submit(&service->readers[choice].queue, request, URGENCY_HIGH))
        answer_busy(request, "the daemon has too many queries waiting");
}

/* A run's ranks share the writing of its sums. */
static int submit_write(struct service *service, struct request *request, enum wire_type type) {
    if (type != WIRE_REPORT)
        return work_queue_submit(&service->writer, request, URGENCY_HIGH);
    request->group = id_hash(ID_HASH_START, wire_peek_run_id(&request->message));
    return work_queue_submit(&service->writer, request, URGENCY_BULK);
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
        answer_busy(request, "the daemon is busy and has changed nothing; try again");
    } else {
        defer(service, request, "too many are waiting");
        request->finish(request);
    }
}

void service_check(struct service *service, struct request *request) {
    request->is_check = true;
    if (work_queue_submit(&service->writer, request, URGENCY_HIGH))
        answer_busy(request, "too many reports are waiting");
}

void service_sweep(struct service *service) {
    /* The sweep under way may have passed the journal that this call is about. */
    service->sweep_again = service->sweep_queued;
    if (service->sweep_queued)
        return;
    service->sweep_queued =
        work_queue_submit(&service->writer, &service->sweep_request, URGENCY_HIGH) == 0;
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
    uv_timer_init(loop, &service->diagnoser_timer);
    service->upkeep_timer.data = service->diagnoser_timer.data = service;
    int result = upkeep_init(&service->upkeep, error);
    if (!result)
        result = db_open(&service->store.db, status->paths->database, DB_WRITE, error);
    if (!result) {
        diagnoser_open(&service->diagnoser, &service->store.db);
        lost_database_open(&service->rescue, &service->store.db, status);
    }
    for (struct reader *reader = service->readers;
         !result && reader < service->readers + READER_COUNT; reader++) {
        reader->queue = (struct work_queue){.loop = loop, .work = read_batch, .done = after_read};
        reader->service = service;
        result = db_open(&reader->db, status->paths->database, DB_READ, error);
    }
    return result;
}

void service_close(struct service *service) {
    for (int i = 0; i < READER_COUNT; i++)
        db_close(&service->readers[i].db);
    lost_database_close(&service->rescue);
    store_close(&service->store);
    buffer_free(&service->sweep.refused);
    buffer_free(&service->fallback.sweep.refused);
}
