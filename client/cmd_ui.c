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
#include "common/document/read.h"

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

/* `server` is http://HOST:PORT. */
static void explain_tunnel(const char *server) {
    const char *address = strrchr(server, '/'), *port = strrchr(server, ':');
    char host[HOST_NAME_MAX + 1] = "HOST";
    gethostname(host, sizeof host - 1);
    if (address && port)
        say("to open that on another machine, first run there: ssh -N -L %s:%s %s", port + 1,
            address + 1, host);
}

static void show(const char *url, const char *server, bool opens) {
    struct error error;
    puts(url);
    fflush(stdout);
    if (opens && !browser_is_in_reach())
        explain_tunnel(server);
    else if (opens && browser_open(url, &error))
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
    struct answer status = {0};
    struct buffer url = {0};
    struct error error;
    int result = link_init(&link, &error);
    if (!result)
        result = link_ask_for_status(&link, deadline_in(LINK_TIMEOUT_MS), &status, &error);
    const char *server = text_or(status.document, "url", "");
    buffer_append_text(&url, server);
    if (!result)
        result = append_page(&link, &url, runs, model, &error);
    append_parameter(&url, "basis", basis);
    append_parameter(&url, "dtype", dtype);
    if (!result && url.failed)
        result = fail(&error, ENOMEM, "out of memory");
    if (!result)
        show(buffer_text(&url), server, !no_browser);
    buffer_free(&url);
    answer_free(&status);
    return result ? command_failed(&error) : 0;
}

const struct command ui_command = {
    .name = "ui",
    .summary = "open the pages in a browser",
    .help = "Usage: ampprof ui [RUN [RUN]] [OPTION]...\n\n"
            "Starts the daemon if need be, prints a page's URL, and opens it with $BROWSER or\n"
            "xdg-open. Over ssh, or with no display, it says how to tunnel to the page instead.\n"
            "The page is the list of runs, one RUN, or the comparison of two. RUN is an id or its\n"
            "prefix, MODEL@VERSION for that version's newest run, or 'latest'.\n\n"
            "Options:\n"
            "  --model M     open that model's trend\n" MEASURE_HELP
            "  --no-browser  only print the URL\n\n"
            "Example:\n  ampprof ui resnet@v1 resnet@v2\n",
    .run = open_pages,
};
