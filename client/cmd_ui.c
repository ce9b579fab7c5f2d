/* ampprof ui: opens the pages in a browser. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "client/browser.h"
#include "client/display.h"
#include "client/link.h"
#include "client/report_options.h"
#include "common/address.h"
#include "common/document/read.h"
#include "common/text.h"

extern const struct command ui_command;

static const char URL_SAFE[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~";

static void append_encoded(struct buffer *url, const char *text) {
    for (; *text; text++)
        buffer_printf(url, strchr(URL_SAFE, *text) ? "%c" : "%%%02X", (unsigned char)*text);
}

static void append_parameter(struct buffer *url, const char *name, const char *value) {
    if (!value)
        return;
    buffer_printf(url, "%c%s=", strchr(buffer_text(url), '?') ? '&' : '?', name);
    append_encoded(url, value);
}

/* The URL holds the id, so that it keeps its meaning when newer runs arrive. */
static int append_run(struct link *link, struct buffer *url, const char *before,
                      const char *selector, struct error *error) {
    struct answer answer;
    int result =
        link_ask_for_run(link, selector, NULL, NULL, deadline_in(LINK_TIMEOUT_MS), &answer, error);
    if (!result) {
        buffer_append_text(url, before);
        append_encoded(url, text_or(member(answer.document, "run"), "id", ""));
    } else if (access(selector, F_OK) == 0) {
        result = fail(error, EINVAL,
                      "'%s' is a file, and the pages show stored runs: import it first", selector);
    }
    answer_free(&answer);
    return result;
}

/* Asks first, so that a mistyped name gets its near matches here and not in the browser. */
static int append_model(struct link *link, struct buffer *url, const char *model,
                        struct error *error) {
    const struct wire_query query = {"/api/v1/trend", {{"model", model}}, 1};
    struct answer answer;
    int result = link_ask(link, &query, deadline_in(LINK_TIMEOUT_MS), &answer, error);
    answer_free(&answer);
    buffer_append_text(url, "/trend");
    append_parameter(url, "model", model);
    return result;
}

static int append_page(struct link *link, struct buffer *url, char **runs, const char *model,
                       struct error *error) {
    if (model)
        return append_model(link, url, model, error);
    if (!runs[0]) {
        buffer_append_text(url, "/");
        return 0;
    }
    if (!runs[1])
        return append_run(link, url, "/runs/", runs[0], error);
    int result = append_run(link, url, "/compare?a=", runs[0], error);
    return result ? result : append_run(link, url, "&b=", runs[1], error);
}

/* Not the token but a ticket, good once, because others can see a browser's command line. It goes
 * in the fragment, which reaches no server's log. */
static int append_with_sign_in(struct link *link, struct buffer *url, const char *page,
                               struct error *error) {
    const struct wire_query query = {.path = "/api/v1/ticket"};
    struct answer answer;
    int result = link_ask(link, &query, deadline_in(LINK_TIMEOUT_MS), &answer, error);
    const char *ticket = text_of(answer.document, "ticket");
    if (ticket) {
        buffer_append_text(url, "/sign-in#ticket=");
        append_encoded(url, ticket);
        buffer_append_text(url, "&next=");
        append_encoded(url, page);
    } else {
        buffer_append_text(url, page);
    }
    answer_free(&answer);
    return result == -ENOENT ? 0 : result; /* an older daemon has no such route */
}

struct server {
    struct host_port http;  /* as a browser here would name it */
    struct host_port other; /* the daemon's machine; no host if it is this one */
};

static bool is_loopback(const char *host) {
    union ip_address number;
    return address_from_number(host, &number) && address_is_loopback(&number);
}

static int find_server(struct link *link, struct server *server, struct error *error) {
    struct answer status;
    int result = link_ask_for_status(link, deadline_in(LINK_TIMEOUT_MS), &status, error);
    if (!result)
        result = link_find_pages(link, status.document, &server->http, error);
    answer_free(&status);
    if (link->endpoint.is_remote && !is_loopback(link->endpoint.remote.host))
        server->other = link->endpoint.remote;
    return result;
}

static void explain_tunnel(const struct server *server) {
    char own[HOST_NAME_MAX + 1] = "HOST";
    gethostname(own, sizeof own - 1);
    const struct host_port *http = &server->http;
    say("%s: ssh -N -L %d:%s:%d %s",
        server->other.host[0] ? "the daemon serves HTTP only on its own machine, so first run"
                              : "to open that on another machine, first run there",
        http->port, http->host, http->port, server->other.host[0] ? server->other.host : own);
}

static void show(const char *url, const struct server *server, bool opens) {
    struct error error;
    puts(url);
    fflush(stdout);
    if (!opens)
        return;
    if (is_loopback(server->http.host) && (server->other.host[0] || !browser_is_in_reach()))
        explain_tunnel(server);
    else if (browser_is_in_reach() && browser_open(url, &error))
        say("%s; open the URL yourself, or set BROWSER", error.text);
}

static int open_pages(int argc, char **argv) {
    const char *model = NULL, *basis = NULL, *dtype = NULL;
    bool no_browser = false;
    const struct command_option options[] = {{"model", .value = &model},
                                             {"basis", .value = &basis},
                                             {"dtype", .value = &dtype},
                                             {"no-browser", .flag = &no_browser},
                                             {0}};
    char **runs = command_parse(&ui_command, argc, argv, options, OPERANDS_MIXED);
    check_measure(&ui_command, basis, dtype);
    check_operand_count(&ui_command, runs, 2);
    if (model && runs[0])
        command_usage_error(&ui_command, "give runs or --model, not both");

    struct link link;
    struct server server = {0};
    struct buffer page = {0}, url = {0};
    struct error error;
    int result = link_init(&link, &error);
    if (!result)
        result = find_server(&link, &server, &error);
    if (!result)
        result = append_page(&link, &page, runs, model, &error);
    append_parameter(&page, "basis", basis);
    append_parameter(&page, "dtype", dtype);
    buffer_printf(&url, "http://%s:%d", server.http.host, server.http.port);
    if (!result)
        result = append_with_sign_in(&link, &url, buffer_text(&page), &error);
    if (!result && (page.failed || url.failed))
        result = fail(&error, ENOMEM, "out of memory");
    if (!result)
        show(buffer_text(&url), &server, !no_browser);
    buffer_free(&page);
    buffer_free(&url);
    return result ? command_failed(&error) : 0;
}

const struct command ui_command = {
    .name = "ui",
    .summary = "open the pages in a browser",
    .help = "Usage: ampprof ui [RUN [RUN]] [OPTION]...\n\n"
            "Starts the daemon if need be, prints a page's URL, and opens it with $BROWSER or\n"
            "xdg-open. Over ssh, or with no display, it says how to tunnel to the page instead.\n"
            "The page is the list of runs, one RUN, or the comparison of two. RUN is an id or its\n"
            "prefix, MODEL@VERSION for that version's newest run, or 'latest'.\n"
            "If the daemon has a token, the URL signs one browser in, within ten minutes.\n\n"
            "Options:\n"
            "  --model M     open that model's trend\n" MEASURE_HELP
            "  --no-browser  only print the URL\n\n"
            "Example:\n  ampprof ui resnet@v1 resnet@v2\n",
    .run = open_pages,
};
