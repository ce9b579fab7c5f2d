/* ampprofd: starts the daemon's parts on one event loop, and stops them. */
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/daemon_start.h"
#include "common/document/json.h"
#include "common/job_env.h"
#include "daemon/backup.h"
#include "daemon/front.h"
#include "daemon/http.h"
#include "daemon/log.h"
#include "daemon/watch.h"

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
    "  AMPPROF_TOKEN=TEXT       the token that tcp and HTTP require; needed beyond loopback\n"
    "  AMPPROF_TOKEN_FILE=FILE  a file that holds it\n"
    "  AMPPROF_RETENTION=AGE    remove runs that ended longer ago, such as 90d\n"
    "  AMPPROF_LOST_AFTER=AGE   give up on a process that is silent this long; by default 5m\n";

static const int stop_signals[] = {SIGTERM, SIGINT};

struct daemon {
    uv_loop_t loop;
    uv_signal_t signals[COUNT_OF(stop_signals)];
    struct paths paths;
    struct status status;
    struct service service;
    struct http http;
    struct front front;
    struct watch watch;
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

static int start(struct daemon *daemon, bool holds_lock, struct error *error) {
    int result = token_read(&daemon->status.token, error);
    if (!result)
        result = paths_prepare(&daemon->paths, error);
    if (result)
        return result;
    if (daemon->paths.notice.text[0])
        log_line("%s", daemon->paths.notice.text);
    /* The lock's descriptor stays open until the process ends. */
    if (!holds_lock && (result = paths_lock_daemon(&daemon->paths, error)) < 0)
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
    if (!result)
        result = http_open(&daemon->http, &daemon->loop, &daemon->service, error);
    if (!result)
        result = front_open(&daemon->front, &daemon->loop, &daemon->service, error);
    if (result)
        return result;
    watch_open(&daemon->watch, &daemon->loop, &daemon->service, stop);
    daemon->serving = true;
    return 0;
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
    int result = uv_loop_init(&daemon.loop);
    if (result) {
        log_line("cannot start: %s", uv_strerror(result));
        return 1;
    }

    if (start(&daemon, handed_over, &error)) {
        log_line("cannot start: %s", error.text);
        if (handed_over)
            dprintf(DAEMON_READY_FD, "%s", error.text);
        uv_walk(&daemon.loop, close_handle, NULL);
    } else {
        log_line("ampprofd " AMPPROF_VERSION " (pid %d) serves %s from %s", getpid(),
                 daemon.status.url, daemon.paths.database);
        if (daemon.status.listen[0])
            log_line("it takes jobs and commands at %s", daemon.status.listen);
    }
    if (handed_over)
        close(DAEMON_READY_FD);
    uv_run(&daemon.loop, UV_RUN_DEFAULT);

    if (daemon.serving) {
        watch_close(&daemon.watch);
        front_close(&daemon.front);
    }
    http_close(&daemon.http);
    service_close(&daemon.service);
    return uv_loop_close(&daemon.loop) == 0 && daemon.serving ? 0 : 1;
}

/* For `ampprof backup`, whose name the messages therefore carry. */
static int back_up(const char *target, bool may_replace) {
    static struct paths paths;
    struct error error;
    signal(SIGXFSZ, SIG_IGN);
    int result = paths_prepare(&paths, &error);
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
