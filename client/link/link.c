#include "client/link/link.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "client/link/daemon_process.h"
#include "client/link/runs_elsewhere.h"
#include "common/base/text.h"
#include "common/json/json.h"
#include "common/json/read.h"
#include "common/json/run_json.h"

enum { CHANGE_TIMEOUT_MS = 600000 };

/* Whoever lists runs, or misses one, learns where others are. */
static int take_answer(struct link *link, bool is_list, struct deadline deadline,
                       struct answer *answer, struct error *error) {
    say_if_daemon_is_outdated(link, deadline);
    int result = answer_decode(answer, error);
    if (result == -ENOENT || (!result && is_list))
        elsewhere_say_all(link, deadline);
    return result;
}

int link_ask(struct link *link, const struct wire_query *query, struct deadline deadline,
             struct answer *answer, struct error *error) {
    int result = link_exchange(link, query, deadline, answer, error);
    bool is_list = text_is_among(query->path, "/api/v1/runs /api/v1/trend");
    return result ? result : take_answer(link, is_list, deadline, answer, error);
}

int answer_read_run(const cJSON *object, struct run *run, struct error *error) {
    struct error why;
    run_init(run, 0);
    if (run_json_read(run, object, FROM_DAEMON, &why) || !run->facts.id)
        return fail(error, EPROTO, "cannot read the daemon's answer: %s",
                    run->facts.id ? why.text : "it holds no run");
    return 0;
}

int link_ask_for_run(struct link *link, const char *selector, unsigned members,
                     struct measure_by by, struct deadline deadline, struct run *run,
                     struct error *error) {
    const char *detail = members & WITH_RANK_ROWS ? NULL
                         : members & WITH_RANKS   ? "ranks"
                                                  : "summary";
    SCOPED(buffer) path = {0};
    buffer_printf(&path, "/api/v1/runs/%s", selector);
    const struct wire_query query = {buffer_text(&path),
                                     {{"basis", word_name(basis_names, (word_index)by.basis)},
                                      {"dtype", word_name(dtype_names, (word_index)by.dtype)},
                                      {"detail", detail}},
                                     3};
    SCOPED(answer) answer = {0};
    run_init(run, 0);
    int result = link_ask(link, &query, deadline, &answer, error);
    buffer_free(&answer.message); /* it is as large as the document */
    if (!result)
        result = answer_read_run(answer.document, run, error);
    if (!result) {
        run->members |= members;
        run_measure(run, by);
    }
    return result;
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

/* Frees `json`. */
static int change_with_text(struct link *link, enum wire_change_kind kind, char *json,
                            struct answer *answer, struct error *error) {
    struct buffer request = {.failed = json_failed() || !json};
    bool is_utf8 = request.failed || utf8_is_valid(json);
    if (!request.failed)
        wire_encode_change(&request, (struct wire_change){kind, json});
    cJSON_free(json);
    *answer = (struct answer){0};
    int result = is_utf8 ? send_change(link, &request, &answer->message, error)
                         : fail(error, EINVAL, "some of the text is not UTF-8");
    buffer_free(&request);
    return result ? result : take_answer(link, false, deadline_in(LINK_TIMEOUT_MS), answer, error);
}

int link_change(struct link *link, enum wire_change_kind kind, const cJSON *request,
                struct answer *answer, struct error *error) {
    return change_with_text(link, kind, json_print(request), answer, error);
}

int link_store_run(struct link *link, const struct run *run, struct answer *answer,
                   struct error *error) {
    cJSON *document = run_json_create(run);
    char *json = json_print(document);
    cJSON_Delete(document);
    return change_with_text(link, CHANGE_IMPORT, json, answer, error);
}

int link_ask_for_status(struct link *link, struct deadline deadline, struct answer *answer,
                        struct error *error) {
    return link_ask(link, &(struct wire_query){.path = "/api/v1/status"}, deadline, answer, error);
}

int link_find_pages(struct link *link, struct deadline deadline, struct host_port *http,
                    struct error *error) {
    SCOPED(answer) status = {0};
    int result = link_ask_for_status(link, deadline, &status, error);
    if (result)
        return result;
    union ip_address address;
    if (address_parse(text_file_name(text_or(status.document, "url", "")), http))
        return fail(error, EPROTO, "the daemon names no HTTP address");
    if (address_from_number(http->host, &address) && address_is_wildcard(&address))
        snprintf(http->host, sizeof http->host, "%s",
                 link->endpoint.is_remote ? link->endpoint.remote.host : "127.0.0.1");
    return 0;
}
