#include "client/link/daemon_process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "client/base/child.h"
#include "client/base/display.h"
#include "client/base/install.h"
#include "client/base/text_file.h"
#include "common/base/text.h"
#include "common/env/daemon_start.h"
#include "common/env/paths.h"
#include "common/env/process.h"
#include "common/env/token.h"
#include "common/json/read.h"

enum build_match { BUILD_UNKNOWN, BUILD_SAME, BUILD_OTHER };

static enum build_match compare_bytes(const char *a_path, const char *b_path) {
    SCOPED(buffer) a = {0}, b = {0};
    if (text_file_read(a_path, &a, NULL) || text_file_read(b_path, &b, NULL))
        return BUILD_UNKNOWN;
    return a.size == b.size && !memcmp(buffer_text(&a), buffer_text(&b), a.size) ? BUILD_SAME
                                                                                 : BUILD_OTHER;
}

/* Whether the process runs the same bytes as the daemon that this client would start. */
static enum build_match compare_builds(int pid) {
    /* The link still leads to the old file after an upgrade has replaced it. */
    char exe[32], program[PATH_MAX];
    snprintf(exe, sizeof exe, "/proc/%d/exe", pid);
    struct stat running, installed;
    if (install_find_daemon(program, NULL) || stat(program, &installed) || stat(exe, &running))
        return BUILD_UNKNOWN;
    if (running.st_dev == installed.st_dev && running.st_ino == installed.st_ino)
        return BUILD_SAME;
    return running.st_size == installed.st_size ? compare_bytes(exe, program) : BUILD_OTHER;
}

bool daemon_process_is_supervised(int pid) {
    SCOPED(buffer) words = {0};
    return !process_read(&words, pid, "cmdline") &&
           !memmem(words.data, words.size, DAEMON_HANDOVER_OPTION, sizeof DAEMON_HANDOVER_OPTION);
}

void daemon_process_adopt_settings(int pid) {
    SCOPED(buffer) variables = {0};
    if (process_read(&variables, pid, "environ"))
        buffer_clear(&variables);
    /* The old token would outrank a new one that is given in a file. */
    bool has_token = getenv(ENV_TOKEN) || getenv(ENV_TOKEN_FILE);
    for (size_t at = 0; at < variables.size;) {
        char *value = variables.data + at;
        at += strlen(value) + 1;
        const char *name = strsep(&value, "=");
        /* Our own variables have led us to its files, and its path may be relative. */
        bool is_ours =
            strcmp(name, ENV_HOME) == 0 || (has_token && text_starts_with(name, ENV_TOKEN));
        if (value && text_starts_with(name, "AMPPROF_") && !is_ours)
            setenv(name, value, 0);
    }
}

static const char *remedy(int pid) {
    return daemon_process_is_supervised(pid)
               ? "Restart it where it was started, as with 'systemctl restart ampprofd'"
               : "'ampprof daemon restart' replaces it";
}

struct standing {
    int pid;
    bool is_older, is_other_build;
    char version[32];
};

/* A newer daemon serves older commands, and going back could lock them out of its data. One on
 * another machine is not this user's to restart. */
static struct standing find_standing(struct link *link, struct deadline deadline) {
    struct standing daemon = {.pid = req_peer_pid(&link->socket)};
    enum build_match build = daemon.pid > 0 ? compare_builds(daemon.pid) : BUILD_SAME;
    SCOPED(answer) status = {0};
    if (build == BUILD_SAME || link_ask_for_status_quietly(link, deadline, &status))
        return daemon;
    snprintf(daemon.version, sizeof daemon.version, "%s",
             text_or(status.document, "version", AMPPROF_VERSION));
    int order = strverscmp(daemon.version, AMPPROF_VERSION);
    daemon.is_older = order < 0;
    daemon.is_other_build = order == 0 && build == BUILD_OTHER;
    return daemon;
}

void say_if_daemon_is_outdated(struct link *link, struct deadline deadline) {
    static bool checked;
    if (checked)
        return;
    checked = true;
    const struct standing daemon = find_standing(link, deadline);
    if (daemon.is_older)
        say("the running daemon is version %s, older than this command's " AMPPROF_VERSION
            ". %s; running jobs lose nothing.",
            daemon.version, remedy(daemon.pid));
    else if (daemon.is_other_build)
        say("the running daemon is another build of version " AMPPROF_VERSION
            " than this command. %s; running jobs lose nothing.",
            remedy(daemon.pid));
}

/* A command of its own does it, since the old daemon's settings must not reach the job. */
void replace_older_daemon(struct link *link) {
    enum { ASK_MS = 500, RESTART_MS = 5000 };
    char client[PATH_MAX];
    if (!link->may_start || install_find_client(client, NULL) ||
        endpoint_connect(&link->endpoint, &link->socket, deadline_in(ASK_MS)) < 0)
        return;
    const struct standing daemon = find_standing(link, deadline_in(ASK_MS));
    req_close(&link->socket);
    if (!daemon.is_older || daemon_process_is_supervised(daemon.pid))
        return;
    struct child_result result = {0};
    child_run((const char *[]){client, "daemon", "restart", NULL}, NULL, NULL,
              deadline_in(RESTART_MS), &result, NULL);
    buffer_free(&result.output);
}
