/* The one table of routes: HTTP and the command line both end here. Runs on a reader's thread.
 * A new route is a file in this folder, its name below, and a line in the table in api.c. */
#ifndef DAEMON_ROUTES_API_H
#define DAEMON_ROUTES_API_H

#include "daemon/query/request.h"

#define API_TOO_MANY_ANSWERS "too many large answers are under way; try again"

/* Fills in `document`, an empty object. -EINVAL is the caller's mistake, -ENOENT a missing run. */
typedef int api_handler(const struct api_call *call, cJSON *document, struct error *error);

api_handler route_compare, route_frameworks, route_last_launch, route_matrix, route_models,
    route_run, route_runs, route_status, route_ticket, route_trend;

/* The one route whose answer is not JSON. */
#define API_METRICS_PATH "/metrics"
void route_metrics(const struct api_call *call, struct buffer *out);

/* Whether a QUERY message asks for a run's whole document, which can take seconds. Any thread. */
bool api_may_be_slow(const struct buffer *message);

/* Turns a QUERY message into an ANSWER message. */
void api_answer(struct db *db, const struct status *status, const struct buffer *message,
                struct buffer *reply);

#endif
