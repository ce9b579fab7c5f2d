/* What the daemon does with a request, whichever transport brought it.
 *
 * One lane writes, and commits each batch of reports as one transaction. Two others read, so that
 * queries wait neither behind ingest nor behind the export of a large run. Call these on the loop's
 * thread. */
#ifndef DAEMON_SERVICE_H
#define DAEMON_SERVICE_H

#include "daemon/health_trial.h"
#include "daemon/lane.h"
#include "daemon/pace.h"
#include "daemon/sweep.h"
#include "daemon/upkeep.h"

struct reader {
    struct lane lane;
    struct service *service;
    struct db db;
};

enum { QUICK_READER, SLOW_READER, READER_COUNT };

struct service {
    struct status *status;
    struct lane writer;
    struct reader readers[READER_COUNT];
    struct store store;
    struct sweep sweep;
    struct pace pace;
    struct upkeep upkeep;
    bool journals_left; /* written by the writer's work, read between its batches */
    struct health_record health;
    struct request sweep_request;
    bool sweep_queued, sweep_again;
    struct request upkeep_request;
    uv_timer_t upkeep_timer;
    bool upkeep_queued;
    /* Like journals_left, these pass from the writer's work to the loop. */
    int64_t upkeep_due_ms;                               /* by the steady clock; it starts as due */
    bool has_written;                                    /* since the last upkeep */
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

void service_sweep(struct service *service);

#endif
