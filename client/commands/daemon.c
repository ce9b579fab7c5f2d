/* ampprof daemon: start, stop, restart and status. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "client/base/install.h"
#include "client/cli/report_options.h"
#include "client/link/daemon_process.h"
#include "client/link/link.h"
#include "client/link/runs_elsewhere.h"
#include "common/base/user_spelling.h"
#include "common/env/time_text.h"
#include "common/json/read.h"

extern const struct command daemon_command;

enum { POLL_MS = 5 };

enum action { START, STOP, RESTART, STATUS, ACTION_COUNT };
static const char *const action_names[ACTION_COUNT] = {"start", "stop", "restart", "status"};

static void add_field(struct table *table, const cJSON *field) {
    table_add(table, field->string);
    table_add_json(table, field);
}

static void print_status(const cJSON *document, enum format format) {
    static const struct column columns[] = {{"field", false}, {"value", false}, {0}};
    struct table table = {.columns = columns, .format = format};
    JSON_EACH(field, document) {
        if (!cJSON_IsObject(field))
            add_field(&table, field);
        JSON_EACH(inner, field)
            add_field(&table, inner);
    }
    table_print(&table);
}

static int report_status(struct link *link, enum format format) {
    static const char not_running[] = "{\"running\":false,\"pid\":null,\"url\":null}";
    SCOPED(answer) answer = {0};
    struct error error;
    int result = link_ask_for_status(link, deadline_in(LINK_TIMEOUT_MS), &answer, &error);
    if (format == FORMAT_JSON && (!result || result == -ECONNREFUSED))
        puts(result ? not_running : answer.json);
    else if (!result)
        print_status(answer.document, format);
    return result ? command_failed(&error) : 0;
}

/* The process id of the daemon; 0 if none listens, and negative if it cannot be seen from here. The
 * kernel names the listener, so a stale id can never make us signal a stranger. */
static int find_listener(const struct paths *paths, struct deadline deadline) {
    struct req_socket socket = {0};
    int pid = req_connect(&socket, paths->socket, deadline) < 0 ? 0 : req_peer_pid(&socket);
    req_close(&socket);
    return pid;
}

/* The lock is held from before a daemon listens until it has closed its database. */
static int stop_daemon(const struct paths *paths, const char **outcome, struct error *error) {
    struct deadline deadline = deadline_in(LINK_TIMEOUT_MS);
    for (int pid = 0;; poll(NULL, 0, POLL_MS)) {
        int lock = paths_lock_daemon(paths, error);
        if (lock >= 0) {
            close(lock);
            *outcome = pid ? "The daemon has stopped." : "No daemon is running.";
            return 0;
        }
        if (lock != -EBUSY)
            return lock;
        int listener = find_listener(paths, deadline);
        if (pid && listener > 0 && listener != pid) {
            *outcome = "The daemon has stopped, and another command has started a new one.";
            return 0;
        }
        if (!pid && listener) {
            /* A paused one could not act on SIGTERM. Sent second, SIGCONT could cancel the stop
             * that a leak checker waits for as the daemon exits. */
            if (listener < 0 || kill(listener, SIGCONT) || kill(listener, SIGTERM))
                return fail(error, EPERM,
                            "cannot signal the daemon: it is another user's or in another "
                            "container");
            pid = listener;
        }
        if (!deadline_left_ms(deadline))
            return fail(error, ETIMEDOUT, "the daemon did not stop; its log is %s", paths->log);
    }
}

static int stop(const struct paths *paths) {
    const char *outcome;
    struct error error;
    if (stop_daemon(paths, &outcome, &error))
        return command_failed(&error);
    puts(outcome);
    fflush(stdout);
    elsewhere_say_rescued(paths);
    return 0;
}

/* The next daemon gets the settings of this one, or a restart could drop its token. */
static int make_way(const struct paths *paths, struct error *error) {
    char program[PATH_MAX];
    const char *outcome;
    int result = install_find_daemon(program, error);
    if (result)
        return result;
    int pid = find_listener(paths, deadline_in(LINK_TIMEOUT_MS));
    if (daemon_process_is_supervised(pid))
        return fail(error, EPERM,
                    "the daemon (pid %d) runs under a supervisor or in a terminal; restart it "
                    "there, as with 'systemctl restart ampprofd'",
                    pid);
    daemon_process_adopt_settings(pid);
    /* The next daemon would refuse a bad retention, and jobs would be left with no daemon. */
    result = time_text_read_retention(&(int64_t){0}, error);
    if (!result)
        result = stop_daemon(paths, &outcome, error);
    if (!result)
        elsewhere_say_rescued(paths);
    return result;
}

static int control(int argc, char **argv) {
    const char *format_name = NULL;
    bool foreground = false;
    const struct command_option options[] = {
        {"format", .value = &format_name}, {"foreground", .flag = &foreground}, {0}};
    char **operands = command_parse(&daemon_command, argc, argv, options, OPERANDS_MIXED);
    enum format format = parse_format(&daemon_command, format_name);
    check_operand_count(&daemon_command, operands, 1);
    const char *name = operands[0] ? operands[0] : "";
    int action = typed_find(action_names, ACTION_COUNT, name);
    if (action < 0)
        command_usage_error(&daemon_command, "expected start, stop, restart or status, not '%s'",
                            name);
    if (foreground && action != START)
        command_usage_error(&daemon_command, "--foreground goes with start");

    struct link link;
    struct error error;
    if (foreground && install_exec_daemon(NULL, NULL, &error))
        return command_failed(&error);
    if (action == STATUS ? link_init(&link, &error) : link_init_local(&link, &error))
        return command_failed(&error);
    if (action == STOP)
        return stop(&link.paths);
    if (action == RESTART && make_way(&link.paths, &error))
        return command_failed(&error);
    link.may_start = action != STATUS;
    return report_status(&link, format);
}

const struct command daemon_command = {
    .name = "daemon",
    .summary = "start, stop or restart the daemon, or see its status",
    .help =
        "Usage: ampprof daemon start|stop|restart|status [OPTION]...\n\n"
        "The daemon keeps the database and serves the pages. The other commands start it when\n"
        "they need it. Stopping it loses nothing: jobs keep counting in their journals.\n\n"
        "  start    start it unless it runs, and print its status\n"
        "  stop     stop it, and wait until it has\n"
        "  restart  replace it, as after an upgrade; it keeps the AMPPROF_ variables that it was\n"
        "           started with, but for those that are set now\n"
        "  status   print its pid, URL, files and counters; exit with 1 if none runs\n\n"
        "With AMPPROF_DAEMON set, status asks that daemon. The others act on this host's alone.\n\n"
        "Options:\n"
        "  --foreground  with start: become the daemon, and log to standard error\n" FORMAT_HELP,
    .run = control,
};
