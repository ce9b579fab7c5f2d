/* The one query layer: HTTP and the command line both end here. Runs on the reader's thread.
 * A new route is a file with its handler, and a line in the table in api.c. */
#ifndef DAEMON_API_H
#define DAEMON_API_H

#include "common/document/json.h"
#include "common/measure_by.h"
#include "common/wire.h"
#include "daemon/db.h"
#include "daemon/status.h"

#define API_TOO_MANY_ANSWERS "too many large answers are under way; try again"

struct api_call {
    struct db *db; /* in a read transaction */
    const struct status *status;
    const struct wire_query *query;
    const char *argument; /* the rest of the path, for a route that ends in '/' */
    struct measure_by by; /* from the parameters `basis` and `dtype` */
};

/* Fills in `document`, an empty object. -EINVAL is the caller's mistake, -ENOENT a missing run. */
typedef int api_handler(const struct api_call *call, cJSON *document, struct error *error);

api_handler route_compare, route_matrix, route_models, route_run, route_runs, route_status,
    route_ticket, route_trend;

/* The one route whose answer is not JSON. */
#define API_METRICS_PATH "/metrics"
void route_metrics(const struct api_call *call, struct buffer *out);

/* The parameter's last value, or NULL. An empty value, as from a blank field, counts as none. */
const char *api_parameter(const struct api_call *call, const char *name);

/* Gives every value of a parameter that can be repeated, in order, and returns their number. */
size_t api_parameters(const struct api_call *call, const char *name,
                      const char *values[WIRE_PARAMETERS_MAX]);

/* Reads the parameter `limit`, from 1 to `most`. Without it, `limit` stays as it is. */
int api_limit(const struct api_call *call, int64_t most, int64_t *limit, struct error *error);

/* Whether a QUERY message asks for a run's whole document, which can take seconds. Any thread. */
bool api_may_be_slow(const struct buffer *message);

/* Turns a QUERY message into an ANSWER message. */
void api_answer(struct db *db, const struct status *status, const struct buffer *message,
                struct buffer *reply);

/* An ANSWER of `document`, or of `error` if a handler's `result` is not 0. Any thread. */
void api_answer_result(struct buffer *reply, int result, cJSON *document,
                       const struct error *error);

/* An ANSWER of {"error": text}. Any thread. */
void api_answer_error(struct buffer *reply, enum http_status status, const char *text);

#endif
