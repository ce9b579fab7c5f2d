/* ampprofd: starts the daemon's parts on one event loop, and stops them. */
#include <errno.h>
#include <malloc.h>
#include <microhttpd.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/library_versions.h"
#include "common/env/daemon_start.h"
#include "common/env/job_env.h"
#include "common/json/json.h"
#include "daemon/base/log.h"
#include "daemon/db/backup.h"
#include "daemon/http/http.h"
#include "daemon/net/listeners.h"
#include "daemon/service/folder_watch.h"

static const char usage[] =
    "Usage: ampprofd\n"
    "\n"
    "Runs ampprof's daemon in the foreground and logs to standard error, until SIGTERM or SIGINT.\n"
    "You need this only under a supervisor: any ampprof command starts a daemon by itself.\n"
    "\n"
    "Environment:\n"
    "  AMPPROF_HOME=DIR         keep the database, socket and journals under DIR\n"
    "  AMPPROF_LISTEN=ADDRESS   also take jobs and commands at tcp://HOST:PORT\n"
    "  AMPPROF_HTTP=HOST:PORT   the HTTP address; port 0 picks a free one\n"
    "  AMPPROF_HTTP_HOSTS=NAMES more names under which HTTP is reached, as through a proxy\n"
    "  AMPPROF_TOKEN=TEXT       the token that tcp and HTTP require; without one\n"
    "                           they stay on loopback, and serve only the daemon's user\n"
    "  AMPPROF_TOKEN_FILE=FILE  a file that holds it\n"
    "  AMPPROF_RETENTION=AGE    remove runs that ended longer ago, such as 90d or 6mo\n"
    "  AMPPROF_LOST_AFTER=AGE   give up on a process that is silent this long; by default 5min\n";

static const int stop_signals[] = {SIGTERM, SIGINT};

struct daemon {
    uv_loop_t loop;
    uv_signal_t signals[COUNT_OF(stop_signals)];
    struct paths paths;
    struct status status;
    struct service service;
    struct http http;
    struct listeners listeners;
    struct folder_watch watch;
    bool serving;
};

static void close_handle(uv_handle_t *handle, void *unused) {
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

/* Nothing new comes in after this. The loop ends when the requests in hand are answered. */
static void stop(uv_loop_t *loop, const char *why) {
    log_line("stopping: %s", why);
    uv_walk(loop, close_handle, NULL);
}

static void on_signal(uv_signal_t *handle, int number) {
    stop(handle->loop, strsignal(number));
}

/* Each process of a job takes a descriptor. */
static void raise_descriptor_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* ampprof makes them private, but a copy by hand or a folder's default ACL may not. */
static void make_files_private(const struct paths *paths) {
    const char *const files[][2] = {{paths->database, ""},     {paths->database, "-wal"},
                                    {paths->database, "-shm"}, {paths->journals, ""},
                                    {paths->log, ""},          {paths->log, ".1"}};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        char path[PATH_MAX + 8];
        struct stat status;
        snprintf(path, sizeof path, "%s%s", files[i][0], files[i][1]);
        if (stat(path, &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) &&
            (status.st_mode & 077) && chmod(path, status.st_mode & 0700))
            log_line("cannot make %s private: %s", path, strerror(errno));
    }
}

static int check_libraries(struct error *error) {
    int result = library_check(SQLite, sqlite3_libversion(), error);
    if (!result)
        result = library_check(libmicrohttpd, MHD_get_version(), error);
    if (!result)
        result = library_check(libuv, uv_version_string(), error);
    return result ? result : library_check(cJSON, cJSON_Version(), error);
}

static int take_place(struct daemon *daemon, bool holds_lock, struct error *error) {
    int result = check_libraries(error);
    if (!result)
        result = token_read(&daemon->status.token, error);
    if (!result)
        result = paths_prepare(&daemon->paths, error);
    if (result)
        return result;
    if (daemon->paths.notice.text[0])
        log_line("%s", daemon->paths.notice.text);
    /* The lock's descriptor stays open until the process ends. */
    int lock = holds_lock ? DAEMON_LOCK_FD : paths_lock_daemon(&daemon->paths, error);
    return lock < 0 ? lock : 0;
}

static int start(struct daemon *daemon, struct error *error) {
    int result = paths_restore(&daemon->paths, error);
    if (result)
        return result;
    if (chdir(daemon->paths.run))
        return fail_errno(error, "cannot enter %s", daemon->paths.run);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        uv_signal_init(&daemon->loop, &daemon->signals[i]);
        uv_signal_start(&daemon->signals[i], on_signal, stop_signals[i]);
    }
    daemon->status.paths = &daemon->paths;
    daemon->status.retention = job_env_get(ENV_RETENTION);
    daemon->status.started_ms = wall_ms();
    result = service_open(&daemon->service, &daemon->loop, &daemon->status, error);
    make_files_private(&daemon->paths);
    if (!result)
        result = http_open(&daemon->http, &daemon->loop, &daemon->service, error);
    if (!result)
        result = listeners_open(&daemon->listeners, &daemon->loop, &daemon->service, error);
    if (result)
        return result;
    folder_watch_open(&daemon->watch, &daemon->loop, &daemon->service, stop);
    daemon->serving = true;
    return 0;
}

static void say_why_not(const struct error *error, bool is_awaited) {
    log_line("cannot start: %s", error->text);
    if (is_awaited)
        dprintf(DAEMON_READY_FD, "%s", error->text);
}

/* From the opening of the database to its closing. Returns the exit status. */
static int run_loop(struct daemon *daemon, bool is_awaited) {
    struct error error;
    int result = uv_loop_init(&daemon->loop);
    if (result) {
        log_line("cannot start: %s", uv_strerror(result));
        return 1;
    }
    if (start(daemon, &error)) {
        say_why_not(&error, is_awaited);
        uv_walk(&daemon->loop, close_handle, NULL);
    } else {
        log_line("ampprofd " AMPPROF_VERSION " (pid %d) serves %s from %s", getpid(),
                 daemon->status.url, daemon->paths.database);
        if (daemon->status.listen[0])
            log_line("it takes jobs and commands at %s", daemon->status.listen);
    }
    if (is_awaited)
        close(DAEMON_READY_FD);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);

    if (daemon->serving) {
        folder_watch_close(&daemon->watch);
        listeners_close(&daemon->listeners);
    }
    http_close(&daemon->http);
    service_close(&daemon->service);
    return uv_loop_close(&daemon->loop) == 0 && daemon->serving ? 0 : 1;
}

static int serve(bool handed_over) {
    static struct daemon daemon;
    struct error error;
    umask(077);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    raise_descriptor_limit();
    json_init();
    /* Fixed, or the allocator raises them after one large answer and keeps such blocks for good. */
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 2 << 20);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* it takes a lock for each allocation */
    if (take_place(&daemon, handed_over, &error)) {
        say_why_not(&error, handed_over);
        return 1;
    }
    int status = run_loop(&daemon, handed_over);
    while (!status && daemon.watch.starts_over) {
        daemon = (struct daemon){.paths = daemon.paths, .status.token = daemon.status.token};
        status = run_loop(&daemon, false);
    }
    return status;
}

/* For `ampprof backup`, whose name the messages therefore carry. */
static int back_up(const char *target, bool may_replace) {
    static struct paths paths;
    struct error error;
    signal(SIGXFSZ, SIG_IGN);
    int result = check_libraries(&error);
    if (!result)
        result = paths_prepare(&paths, &error);
    if (!result && paths.notice.text[0])
        fprintf(stderr, "ampprof: %s\n", paths.notice.text);
    int64_t runs = result ? result : backup_write(&paths, target, may_replace, &error);
    if (runs < 0)
        fprintf(stderr, "ampprof: %s\n", error.text);
    else
        printf("Backed up %lld run%s to %s\n", (long long)runs, runs == 1 ? "" : "s", target);
    return runs < 0;
}

int main(int argc, char **argv) {
    const char *option = argc > 1 ? argv[1] : "";
    if (argc == 1 || (argc == 2 && strcmp(option, DAEMON_HANDOVER_OPTION) == 0))
        return serve(argc == 2);
    bool is_forced = strcmp(option, DAEMON_FORCED_BACKUP_OPTION) == 0;
    if (argc == 3 && (is_forced || strcmp(option, DAEMON_BACKUP_OPTION) == 0))
        return back_up(argv[2], is_forced);
    if (strcmp(option, "--help") == 0 || strcmp(option, "-h") == 0) {
        fputs(usage, stdout);
        return 0;
    }
    if (strcmp(option, "--version") == 0) {
        puts("ampprofd " AMPPROF_VERSION);
        return 0;
    }
    fprintf(stderr, "ampprofd: unexpected argument '%s'\n\n%s", argv[argc - 1], usage);
    return 2;
}
