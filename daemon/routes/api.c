#include "daemon/routes/api.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>

#include "common/base/text.h"
#include "common/base/user_spelling.h"
#include "daemon/query/run_filter.h"

enum { LARGE_ANSWER = 4 << 20 };

static const struct route {
    const char *path;
    const char *parameters;
    api_handler *handler;
} routes[] = {
    {"/api/v1/models", "q limit cursor basis dtype", route_models},
    {"/api/v1/runs", RUN_FILTER_PARAMETERS " limit cursor basis dtype", route_runs},
    {"/api/v1/runs/", "detail basis dtype", route_run},
    {"/api/v1/trend", RUN_FILTER_PARAMETERS " op module reason by phase limit cursor basis dtype",
     route_trend},
    {"/api/v1/compare", "a b basis dtype", route_compare},
    {"/api/v1/matrix", "model run limit basis dtype", route_matrix},
    {"/api/v1/frameworks", "basis dtype", route_frameworks},
    {"/api/v1/status", "", route_status},
    {"/api/v1/ticket", "", route_ticket},
    {"/api/v1/last-launch/", "", route_last_launch},
};

static const struct route *find_route(const char *path) {
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (text_ends_with(routes[i].path, "/") ? text_starts_with(path, routes[i].path)
                                                : strcmp(path, routes[i].path) == 0)
            return &routes[i];
    return NULL;
}

static int end_reading(struct db *db, int result, struct error *error) {
    struct error why;
    return db_end(db, &why) ? fail(error, EIO, "cannot read the database: %s", why.text) : result;
}

bool api_may_be_slow(const struct buffer *message) {
    struct wire_query query;
    const struct route *route =
        wire_decode_query(message, &query, NULL) ? NULL : find_route(query.path);
    if (!route || route->handler != route_run)
        return false;
    const char *detail = api_parameter(&(struct api_call){.query = &query}, "detail");
    return !detail || typed_is(detail, "whole");
}

static int dispatch(struct api_call *call, cJSON *document, struct error *error) {
    const struct wire_query *query = call->query;
    const struct route *route = find_route(query->path);
    if (!route)
        return fail(error, ENOENT, "there is no route %s", query->path);
    for (size_t i = 0; i < query->parameter_count; i++) {
        const char *name = query->parameters[i].key;
        if (!text_is_among(name, route->parameters))
            return fail(error, EINVAL, "unknown parameter '%s'; this route takes: %s", name,
                        route->parameters[0] ? route->parameters : "none");
    }
    call->argument = query->path + strlen(route->path);
    int result = measure_by_parse(&call->by, api_parameter(call, "basis"),
                                  api_parameter(call, "dtype"), error);
    if (result)
        return result;
    db_begin(call->db);
    return end_reading(call->db, route->handler(call, document, error), error);
}

static void answer_metrics(const struct api_call *call, struct buffer *reply) {
    SCOPED(buffer) text = {0};
    struct error error;
    db_begin(call->db);
    route_metrics(call, &text);
    if (end_reading(call->db, text.failed ? fail(&error, ENOMEM, "out of memory") : 0, &error))
        api_answer_error(reply, HTTP_INTERNAL_ERROR, error.text);
    else
        wire_encode_answer(reply, (struct wire_answer){HTTP_OK, buffer_text(&text)});
}

void api_answer(struct db *db, const struct status *status, const struct buffer *message,
                struct buffer *reply) {
    struct error error;
    struct wire_query query;
    if (wire_decode_query(message, &query, &error)) {
        api_answer_error(reply, HTTP_BAD_REQUEST, error.text);
        return;
    }
    struct api_call call = {.db = db, .status = status, .query = &query};
    if (strcmp(query.path, API_METRICS_PATH) == 0) {
        answer_metrics(&call, reply);
        return;
    }
    cJSON *document = cJSON_CreateObject();
    int result = dispatch(&call, document, &error);
    api_answer_result(reply, result, document, &error);
    cJSON_Delete(document);
    /* Sending makes a copy, which cannot reuse the document's many small blocks. */
    if (reply->size > LARGE_ANSWER)
        malloc_trim(0);
}
