/* ampprof daemon: start, stop and status. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "client/display.h"
#include "client/install.h"
#include "client/link.h"
#include "client/report_options.h"
#include "common/document/read.h"

extern const struct command daemon_command;

enum { POLL_MS = 5 };

static void add_field(struct table *table, const cJSON *field) {
    table_add(table, field->string);
    if (cJSON_IsNumber(field))
        table_add(table, label_count(field->valuedouble).text);
    else if (cJSON_IsBool(field))
        table_add(table, cJSON_IsTrue(field) ? "yes" : "no");
    else
        table_add(table, cJSON_GetStringValue(field));
}

static void print_status(const cJSON *document, const char *json, enum format format) {
    static const struct column columns[] = {{"field", false}, {"value", false}, {0}};
    if (format == FORMAT_JSON) {
        puts(json);
        return;
    }
    struct table table = {.columns = columns, .format = format};
    const cJSON *field, *inner;
    cJSON_ArrayForEach(field, document) {
        if (!cJSON_IsObject(field))
            add_field(&table, field);
        cJSON_ArrayForEach(inner, field)
            add_field(&table, inner);
    }
    table_print(&table);
}

static int report_status(struct link *link, enum format format) {
    static const char not_running[] = "{\"running\":false,\"pid\":null,\"url\":null}";
    struct answer answer;
    struct error error;
    int result = link_ask_for_status(link, deadline_in(LINK_TIMEOUT_MS), &answer, &error);
    if (!result)
        print_status(answer.document, answer.json, format);
    else if (result == -ECONNREFUSED && format == FORMAT_JSON)
        puts(not_running);
    answer_free(&answer);
    return result ? command_failed(&error) : 0;
}

/* The lock is held from before a daemon listens until it has closed its database. */
static int stop(struct link *link) {
    struct deadline deadline = deadline_in(LINK_TIMEOUT_MS);
    struct error error;
    for (int pid = 0;; poll(NULL, 0, POLL_MS)) {
        int lock = paths_lock_daemon(&link->paths, &error);
        if (lock >= 0) {
            close(lock);
            puts(pid ? "The daemon has stopped." : "No daemon is running.");
            return 0;
        }
        if (lock != -EBUSY)
            return command_failed(&error);
        /* The kernel names the listener, so a stale id can never make us signal a stranger. */
        int listener = link_connect(link, deadline, NULL) ? 0 : req_peer_pid(&link->socket);
        req_close(&link->socket);
        if (pid && listener > 0 && listener != pid) {
            puts("The daemon has stopped, and another command has started a new one.");
            return 0;
        }
        if (!pid && listener) {
            if (listener < 0 || kill(listener, SIGTERM)) {
                say("cannot signal the daemon: it is another user's or in another container");
                return EXIT_ERROR;
            }
            kill(listener, SIGCONT); /* a paused one could not act on it */
            pid = listener;
        }
        if (!deadline_left_ms(deadline)) {
            say("the daemon did not stop; its log is %s", link->paths.log);
            return EXIT_ERROR;
        }
    }
}

static int run_in_foreground(void) {
    char program[PATH_MAX];
    struct error error;
    if (install_find_daemon(program, &error) == 0) {
        execl(program, program, (char *)NULL);
        fail_errno(&error, "cannot run %s", program);
    }
    return command_failed(&error);
}

static int control(int argc, char **argv) {
    const char *format_name = NULL;
    bool foreground = false;
    const struct command_option options[] = {
        {"format", .value = &format_name}, {"foreground", .flag = &foreground}, {0}};
    char **operands = command_parse(&daemon_command, argc, argv, options, OPERANDS_MIXED);
    enum format format = parse_format(&daemon_command, format_name);
    check_operand_count(&daemon_command, operands, 1);
    const char *action = operands[0] ? operands[0] : "";
    bool starts = strcmp(action, "start") == 0, stops = strcmp(action, "stop") == 0;
    if (!starts && !stops && strcmp(action, "status") != 0)
        command_usage_error(&daemon_command, "expected start, stop or status, not '%s'", action);
    if (foreground && !starts)
        command_usage_error(&daemon_command, "--foreground goes with start");
    if (foreground)
        return run_in_foreground();

    struct link link;
    struct error error;
    if (link_init(&link, &error))
        return command_failed(&error);
    link.may_start = starts;
    return stops ? stop(&link) : report_status(&link, format);
}

const struct command daemon_command = {
    .name = "daemon",
    .summary = "start or stop the daemon, or see its status",
    .help =
        "Usage: ampprof daemon start|stop|status [OPTION]...\n\n"
        "The daemon keeps the database and serves the pages. The other commands start it when\n"
        "they need it. Stopping it loses nothing: jobs keep counting in their journals.\n\n"
        "  start    start it unless it runs, and print its status\n"
        "  stop     stop it, and wait until it has\n"
        "  status   print its pid, URL, files and counters; exit with 1 if none runs\n\n"
        "Options:\n"
        "  --foreground  with start: become the daemon, and log to standard error\n" FORMAT_HELP,
    .run = control,
};
