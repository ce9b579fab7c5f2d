/* What the daemon does with a request, whichever transport brought it.
 *
 * One queue writes, and commits each batch of reports as one transaction. Two others read, so that
 * queries wait neither behind ingest nor behind the export of a large run. Call these on the loop's
 * thread. */
#ifndef DAEMON_SERVICE_SERVICE_H
#define DAEMON_SERVICE_SERVICE_H

#include "daemon/service/diagnoser.h"
#include "daemon/service/lost_database.h"
#include "daemon/service/upkeep.h"
#include "daemon/service/work_queue.h"
#include "daemon/store/fallback_folder.h"
#include "daemon/store/journal_sweep.h"

struct reader {
    struct work_queue queue;
    struct service *service;
    struct db db;
};

enum { QUICK_READER, SLOW_READER, READER_COUNT };

struct service {
    struct status *status;
    struct work_queue writer;
    struct reader readers[READER_COUNT];
    struct store store;
    struct lost_database rescue;
    struct sweep sweep;
    struct fallback fallback;
    double wait_ms;       /* the longest recent wait of a report; it fades with time */
    int64_t waited_at_ms; /* when wait_ms was set, by the steady clock */
    struct upkeep upkeep;
    struct diagnoser diagnoser;
    struct request diagnoser_request;
    uv_timer_t diagnoser_timer;
    bool diagnoser_queued;
    bool journals_left;   /* written by the writer's work, read between its batches */
    struct error failure; /* of the last batch of reports that was not committed */
    int64_t failing_until_ms;
    struct request sweep_request;
    bool sweep_queued, sweep_again;
    struct request upkeep_request;
    uv_timer_t upkeep_timer;
    bool upkeep_queued;
    /* Like journals_left, these pass from the writer's work to the loop. */
    int64_t upkeep_due_ms;   /* by the steady clock; it starts as due */
    bool has_written;        /* since the last upkeep */
    bool files_have_changed; /* since the last check of health; for the loop alone */
    bool must_reopen; /* the daemon is to start over, with the file that is at the path now */
    void (*on_must_reopen)(void *context);
    void (*on_swept)(void *context, bool journals_left); /* may be NULL */
    void *context;
};

/* Call service_close even after a failure, once the loop has ended. */
int service_open(struct service *service, uv_loop_t *loop, struct status *status,
                 struct error *error);
void service_close(struct service *service);

/* Takes any message from the socket. Before a query or a change, ended processes' journals are
 * taken in, so a command sees all of a job that has ended. `finish` may be called before this
 * returns. */
void service_submit(struct service *service, struct request *request);

/* Takes a query, and answers from what is stored. `finish` may be called before this returns. */
void service_query(struct service *service, struct request *request);

/* Answers whether the daemon can store now. `finish` may be called before this returns. */
void service_check(struct service *service, struct request *request);

/* Has the writer take in the journals of ended processes, and then calls `on_swept`. */
void service_sweep(struct service *service);

#endif
