#include "client/link.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "client/autostart.h"
#include "client/display.h"
#include "client/upgrade.h"
#include "common/document/json.h"
#include "common/document/read.h"
#include "common/outbox.h"
#include "common/text.h"

enum { ANSWER_MAX = 1 << 30, RETRY_MS = 5, STARTS_MAX = 2, CHANGE_TIMEOUT_MS = 600000 };

int link_init_local(struct link *link, struct error *error) {
    *link = (struct link){.may_start = autostart_is_allowed()};
    int result = paths_prepare(&link->paths, error);
    if (!result && link->paths.notice.text[0])
        say("%s", link->paths.notice.text);
    return result ? result : endpoint_init(&link->endpoint, link->paths.socket);
}

int link_init(struct link *link, struct error *error) {
    int result = link_init_local(link, error);
    if (!result)
        result = endpoint_choose(&link->endpoint, &link->paths, error);
    link->may_forward = link->endpoint.is_remote;
    link->may_start &= !link->endpoint.is_remote;
    return result;
}

int link_explain(const struct link *link, int result, struct error *error) {
    const char *what = result == -EAGAIN    ? "cannot write to its database"
                       : result == -EBADMSG ? "refused a report"
                                            : NULL;
    if (link->endpoint.is_remote && what)
        return fail(error, -result, "the daemon at %s %s; its log says why", link->endpoint.address,
                    what);
    if (link->endpoint.is_remote || (!what && result != -ETIMEDOUT))
        return endpoint_explain(&link->endpoint, result, error);
    return fail(error, -result, "the daemon %s; its log is %s", what ? what : "does not answer",
                link->paths.log);
}

/* A daemon takes in its own host's journals before it answers. This does the same for ours. */
static int connect_remote(struct link *link, struct deadline deadline, struct error *error) {
    int result = endpoint_connect(&link->endpoint, &link->socket, deadline);
    if (result < 0)
        return link_explain(link, result, error);
    if (link->may_forward)
        outbox_forward(link->paths.journals, &link->endpoint,
                       deadline_in(deadline_left_ms(deadline) / 2));
    link->may_forward = false;
    return 0;
}

int link_connect(struct link *link, struct deadline deadline, struct error *error) {
    if (link->endpoint.is_remote)
        return connect_remote(link, deadline, error);
    for (int starts = 0;;) {
        int result = endpoint_connect(&link->endpoint, &link->socket, deadline);
        if (result >= 0)
            return 0;
        if (result != -ENOENT && result != -ECONNREFUSED)
            return link_explain(link, result, error);
        if (!link->may_start)
            return fail(error, ECONNREFUSED,
                        "no daemon is running; 'ampprof daemon start' starts one");
        if (starts == STARTS_MAX)
            return fail(error, EIO, "the daemon stops as soon as it starts; see %s",
                        link->paths.log);
        result = autostart_daemon(&link->paths, deadline, error);
        if (result && result != -EBUSY)
            return result;
        starts += !result;
        if (result && !deadline_left_ms(deadline))
            return link_explain(link, -ETIMEDOUT, error);
        if (result)
            poll(NULL, 0, RETRY_MS);
    }
}

/* A query changes nothing, so it can be put again to a daemon that replaces one that died. */
static int exchange(struct link *link, const struct buffer *request, struct deadline deadline,
                    struct buffer *reply, struct error *error) {
    for (int attempts = 3;;) {
        int result = link_connect(link, deadline, error);
        if (result)
            return result;
        result = req_exchange(&link->socket, request, reply, ANSWER_MAX, deadline);
        if (!result)
            return 0;
        if ((result != -ECONNRESET && result != -EPIPE) || --attempts == 0)
            return link_explain(link, result, error);
    }
}

static int read_answer(struct answer *answer, struct error *error) {
    struct wire_answer wire;
    if (wire_decode_answer(&answer->message, &wire, NULL) ||
        !(answer->document = json_parse_exact(wire.json)))
        return fail(error, EPROTO,
                    "the daemon and this command do not understand each other; if ampprof was "
                    "upgraded, run 'ampprof daemon restart' and try again");
    answer->json = wire.json;
    if (wire.status == HTTP_OK)
        return 0;
    int code = wire.status == HTTP_BAD_REQUEST ? EINVAL
               : wire.status == HTTP_NOT_FOUND ? ENOENT
                                               : EIO;
    return fail(error, code, "%s", text_or(answer->document, "error", "the daemon failed"));
}

int link_ask(struct link *link, const struct wire_query *query, struct deadline deadline,
             struct answer *answer, struct error *error) {
    *answer = (struct answer){0};
    struct wire_query given = {.path = query->path};
    for (size_t i = 0; i < WIRE_PARAMETERS_MAX; i++)
        if (query->parameters[i].value)
            given.parameters[given.parameter_count++] = query->parameters[i];
    struct buffer request = {0};
    wire_encode_query(&request, &given);
    int result = wire_decode_query(&request, &given, NULL)
                     ? fail(error, EINVAL, "an argument is too long or is not UTF-8")
                     : exchange(link, &request, deadline, &answer->message, error);
    buffer_free(&request);
    if (!result)
        upgrade_notice(link, deadline);
    return result ? result : read_answer(answer, error);
}

/* `query` has only its parameters. */
static int ask_about_run(struct link *link, const char *selector, struct wire_query query,
                         struct deadline deadline, struct answer *answer, struct error *error) {
    struct buffer path = {0};
    buffer_printf(&path, "/api/v1/runs/%s", selector);
    query.path = buffer_text(&path);
    int result = link_ask(link, &query, deadline, answer, error);
    buffer_free(&path);
    return result;
}

int link_ask_for_run(struct link *link, const char *selector, const char *basis, const char *dtype,
                     struct deadline deadline, struct answer *answer, struct error *error) {
    const struct wire_query query = {
        NULL, {{"basis", basis}, {"dtype", dtype}, {"detail", "ranks"}}, 3};
    return ask_about_run(link, selector, query, deadline, answer, error);
}

int link_ask_for_whole_run(struct link *link, const char *selector, const char *basis,
                           const char *dtype, struct deadline deadline, struct answer *answer,
                           struct error *error) {
    const struct wire_query query = {NULL, {{"basis", basis}, {"dtype", dtype}}, 2};
    return ask_about_run(link, selector, query, deadline, answer, error);
}

int link_ask_for_summary(struct link *link, const char *selector, struct deadline deadline,
                         struct answer *answer, struct error *error) {
    const struct wire_query query = {NULL, {{"detail", "summary"}}, 1};
    return ask_about_run(link, selector, query, deadline, answer, error);
}

/* Sent once: the daemon may have made the change, and `rm latest` twice would remove two runs. */
static int send_change(struct link *link, const struct buffer *request, struct buffer *reply,
                       struct error *error) {
    if (request->failed)
        return fail(error, ENOMEM, "out of memory");
    if (request->size > WIRE_CHANGE_MAX)
        return fail(error, EFBIG, "it is %zu MiB long; the daemon takes at most %d MiB",
                    (request->size >> 20) + 1, WIRE_CHANGE_MAX >> 20);
    int result = link_connect(link, deadline_in(LINK_TIMEOUT_MS), error);
    if (result)
        return result;
    result =
        req_exchange(&link->socket, request, reply, ANSWER_MAX, deadline_in(CHANGE_TIMEOUT_MS));
    return result ? fail(error, EIO,
                         "the daemon did not answer (%s), so the change may or may not have been "
                         "made; see 'ampprof runs' before you try again",
                         strerror(-result))
                  : 0;
}

static int change_with_text(struct link *link, struct wire_change change, struct answer *answer,
                            struct error *error) {
    *answer = (struct answer){0};
    if (!utf8_is_valid(change.json))
        return fail(error, EINVAL, "some of the text is not UTF-8");
    struct buffer request = {0};
    wire_encode_change(&request, change);
    int result = send_change(link, &request, &answer->message, error);
    buffer_free(&request);
    if (!result)
        upgrade_notice(link, deadline_in(LINK_TIMEOUT_MS));
    return result ? result : read_answer(answer, error);
}

int link_change(struct link *link, enum wire_change_kind kind, const cJSON *request,
                struct answer *answer, struct error *error) {
    *answer = (struct answer){0};
    char *json = cJSON_PrintUnformatted(request);
    int result = json_failed() || !json
                     ? fail(error, ENOMEM, "out of memory")
                     : change_with_text(link, (struct wire_change){kind, json}, answer, error);
    cJSON_free(json);
    return result;
}

int link_store_run(struct link *link, const char *json, struct answer *answer,
                   struct error *error) {
    return change_with_text(link, (struct wire_change){CHANGE_IMPORT, json}, answer, error);
}

int link_ask_for_status(struct link *link, struct deadline deadline, struct answer *answer,
                        struct error *error) {
    return link_ask(link, &(struct wire_query){.path = "/api/v1/status"}, deadline, answer, error);
}

int link_find_pages(const struct link *link, const cJSON *status, struct host_port *http,
                    struct error *error) {
    union ip_address address;
    if (address_parse(text_file_name(text_or(status, "url", "")), http))
        return fail(error, EPROTO, "the daemon names no HTTP address");
    if (address_from_number(http->host, &address) && address_is_wildcard(&address))
        snprintf(http->host, sizeof http->host, "%s",
                 link->endpoint.is_remote ? link->endpoint.remote.host : "127.0.0.1");
    return 0;
}

void answer_free(struct answer *answer) {
    cJSON_Delete(answer->document);
    buffer_free(&answer->message);
    *answer = (struct answer){0};
}
