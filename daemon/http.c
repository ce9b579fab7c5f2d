#include "daemon/http.h"

#include <errno.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/api.h"
#include "daemon/listen.h"
#include "daemon/pages.h"

enum { CONNECTIONS_MAX = 256, IDLE_TIMEOUT_S = 30 };

static const struct wire_pair headers[] = {
    {"Cache-Control", "no-store"},
    {"Content-Security-Policy",
     "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"},
    {"Referrer-Policy", "no-referrer"},
    {"X-Content-Type-Options", "nosniff"},
};

/* libmicrohttpd keeps one with each request, and on_completed frees it. */
struct http_request {
    struct request request;
    struct http *http;
    struct MHD_Connection *connection;
    bool answered;
};

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status,
                               const char *content_type, const char *content) {
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(content), (void *)content, MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", content_type);
    if (status == HTTP_BAD_METHOD)
        MHD_add_response_header(response, "Allow", "GET, HEAD");
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        MHD_add_response_header(response, headers[i].key, headers[i].value);
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result send_answer(const struct http_request *own) {
    struct wire_answer answer;
    if (wire_decode_answer(&own->request.reply, &answer, NULL))
        answer = (struct wire_answer){HTTP_INTERNAL_ERROR, "{\"error\":\"the answer is damaged\"}"};
    return respond(own->connection, answer.status, "application/json", answer.json);
}

static enum MHD_Result send_error(struct http_request *own, enum http_status status,
                                  const char *text) {
    api_answer_error(&own->request.reply, status, text);
    return send_answer(own);
}

static void on_timer(uv_timer_t *timer);

static void run_server(struct http *http) {
    MHD_run(http->server);
    MHD_UNSIGNED_LONG_LONG wait_ms;
    /* A timer that keeps asking for 0 ms would hold the loop. */
    if (MHD_get_timeout(http->server, &wait_ms) == MHD_YES)
        uv_timer_start(&http->timer, on_timer, wait_ms ? wait_ms : 1, 0);
    else
        uv_timer_stop(&http->timer);
}

static void on_timer(uv_timer_t *timer) {
    run_server(timer->data);
}

static void on_ready(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    run_server(poll->data);
}

/* The server is run from the loop and not from here, because this may be inside its callback. */
static void on_answered(struct request *request) {
    struct http_request *own = (struct http_request *)request;
    own->answered = true;
    MHD_resume_connection(own->connection);
    if (!uv_is_closing((uv_handle_t *)&own->http->timer))
        uv_timer_start(&own->http->timer, on_timer, 0, 0);
}

/* Counts past the limit, so that the caller can tell. */
static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind, const char *key,
                                     const char *value) {
    (void)kind;
    struct wire_query *query = context;
    if (query->parameter_count < WIRE_PARAMETERS_MAX)
        query->parameters[query->parameter_count] = (struct wire_pair){key, value ? value : ""};
    query->parameter_count += *key != '\0';
    return MHD_YES;
}

static enum MHD_Result start_query(struct http_request *own, const char *path) {
    struct wire_query query = {.path = path};
    MHD_get_connection_values(own->connection, MHD_GET_ARGUMENT_KIND, add_parameter, &query);
    if (query.parameter_count > WIRE_PARAMETERS_MAX)
        return send_error(own, HTTP_BAD_REQUEST, "there are too many parameters");
    wire_encode_query(&own->request.message, &query);
    MHD_suspend_connection(own->connection);
    service_query(own->http->service, &own->request);
    return MHD_YES;
}

/* Called when the headers are in, for each piece of a body, at the request's end, and again after
 * a suspension. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *body, size_t *body_size, void **state) {
    (void)version, (void)body;
    struct http_request *own = *state;
    if (!own) {
        if (!(own = *state = malloc(sizeof *own)))
            return MHD_NO;
        *own = (struct http_request){{.finish = on_answered}, context, connection, false};
        if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
            return send_error(own, HTTP_BAD_METHOD, "this server is read-only: use GET");
        return MHD_YES;
    }
    if (*body_size) {
        *body_size = 0;
        return MHD_YES;
    }
    if (own->answered)
        return send_answer(own);
    /* A web page elsewhere can point its own name at 127.0.0.1 and then read the answers. */
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
    if (host && !is_loopback_host(host))
        return send_error(own, HTTP_FORBIDDEN, "the Host header must be localhost or 127.0.0.1");
    const struct page *page = page_at(path);
    return page ? respond(connection, HTTP_OK, page->content_type, page->content)
                : start_query(own, path);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode why) {
    (void)context, (void)connection, (void)why;
    struct http_request *own = *state;
    if (!own)
        return;
    buffer_free(&own->request.message);
    buffer_free(&own->request.reply);
    free(own);
    *state = NULL;
}

int http_open(struct http *http, uv_loop_t *loop, struct service *service, struct error *error) {
    *http = (struct http){.service = service};
    int fd = listen_for_http(service->status, error);
    if (fd < 0)
        return fd;
    http->server =
        MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, http,
                         MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_NOTIFY_COMPLETED, on_completed,
                         NULL, MHD_OPTION_CONNECTION_LIMIT, (unsigned)CONNECTIONS_MAX,
                         MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_S, MHD_OPTION_END);
    const union MHD_DaemonInfo *info =
        http->server ? MHD_get_daemon_info(http->server, MHD_DAEMON_INFO_EPOLL_FD) : NULL;
    if (!info || uv_poll_init(loop, &http->poll, info->epoll_fd))
        return fail(error, EIO, "libmicrohttpd did not start");
    uv_timer_init(loop, &http->timer);
    http->poll.data = http->timer.data = http;
    uv_poll_start(&http->poll, UV_READABLE, on_ready);
    run_server(http);
    return 0;
}

void http_close(struct http *http) {
    if (http->server)
        MHD_stop_daemon(http->server);
}
