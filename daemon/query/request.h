/* A request to the daemon: its parameters, whose strings belong to its query, and its ANSWER
 * message. Any thread. */
#ifndef DAEMON_QUERY_REQUEST_H
#define DAEMON_QUERY_REQUEST_H

#include "common/format/wire.h"
#include "common/json/json.h"
#include "common/model/measure_by.h"
#include "daemon/base/status.h"
#include "daemon/db/db.h"

struct api_call {
    struct db *db; /* in a read transaction */
    const struct status *status;
    const struct wire_query *query;
    const char *argument; /* the rest of the path, for a route that ends in '/' */
    struct measure_by by; /* from the parameters `basis` and `dtype` */
};

/* The parameter's last value, or NULL. An empty value, as from a blank field, counts as none. */
const char *api_parameter(const struct api_call *call, const char *name);

/* Gives every value of a parameter that can be repeated, in order, and returns their number. */
size_t api_parameters(const struct api_call *call, const char *name,
                      const char *values[WIRE_PARAMETERS_MAX]);

/* Reads a parameter that is one of `count` names, in any spelling that user_spelling.h allows.
 * `*value` becomes the name itself, or NULL without the parameter. `choices` lists the names for
 * the error. */
int api_choice(const struct api_call *call, const char *name, const char *const *names,
               size_t count, const char *choices, const char **value, struct error *error);

/* Reads the parameter `limit`, from 1 to `most`. Without it, `limit` stays as it is. */
int api_limit(const struct api_call *call, int64_t most, int64_t *limit, struct error *error);

/* An ANSWER of `document`, or of `error` if a handler's `result` is not 0. */
void api_answer_result(struct buffer *reply, int result, cJSON *document,
                       const struct error *error);

/* An ANSWER of {"error": text}. */
void api_answer_error(struct buffer *reply, enum http_status status, const char *text);

#endif
