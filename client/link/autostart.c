#include "client/link/autostart.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/base/child.h"
#include "client/link/newest_daemon.h"
#include "common/base/user_spelling.h"
#include "common/env/daemon_start.h"
#include "common/env/job_env.h"
#include "common/env/token.h"

enum { LOG_SIZE_MAX = 1 << 20 };

bool autostart_is_allowed(void) {
    return !typed_is(job_env_get("AMPPROF_AUTOSTART"), "off");
}

static void send_stderr_to_log(const char *path) {
    struct stat log;
    char older[PATH_MAX + 8];
    snprintf(older, sizeof older, "%s.1", path);
    if (stat(path, &log) == 0 && log.st_size > LOG_SIZE_MAX)
        rename(path, older);
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd < 0 || dup2(fd, STDERR_FILENO) < 0)
        silence_fd(STDERR_FILENO);
}

static _Noreturn void become_daemon(const char *program, const struct paths *paths, int lock,
                                    int ready) {
    /* A pipe that the daemon held would keep `ampprof run ... | cat` from ending. */
    silence_fd(STDIN_FILENO);
    silence_fd(STDOUT_FILENO);
    send_stderr_to_log(paths->log);
    /* Moved aside first, as either may have the number that the other needs. */
    lock = fcntl(lock, F_DUPFD, DAEMON_READY_FD + 1);
    ready = fcntl(ready, F_DUPFD, DAEMON_READY_FD + 1);
    if (dup2(lock, DAEMON_LOCK_FD) < 0 || dup2(ready, DAEMON_READY_FD) < 0)
        _exit(1);
    close_fds_from(DAEMON_READY_FD + 1, ALL_FDS);

    sigset_t none;
    sigemptyset(&none);
    /* Ignoring a signal drops it if it is pending: it was meant for the job's group. */
    for (int number = 1; number < NSIG; number++) {
        signal(number, SIG_IGN);
        signal(number, SIG_DFL);
    }
    sigprocmask(SIG_SETMASK, &none, NULL);
    unsetenv("LD_PRELOAD");
    /* The lock is the fall-back folder's, even if the usual place works again by now. */
    if (paths->notice.text[0])
        setenv(ENV_HOME, paths->data, 1);
    token_make_file_absolute(); /* `daemon restart` may be run in another folder */
    execl(program, program, DAEMON_HANDOVER_OPTION, (char *)NULL);
    dprintf(DAEMON_READY_FD, "cannot run %s: %s", program, strerror(errno));
    _exit(1);
}

static int wait_until_ready(int ready, struct deadline deadline, struct error *error) {
    struct pollfd watch = {.fd = ready, .events = POLLIN};
    if (poll(&watch, 1, (int)deadline_left_ms(deadline)) <= 0)
        return fail(error, ETIMEDOUT, "the daemon is still starting");
    struct error why = {""};
    if (read(ready, why.text, sizeof why.text - 1) > 0)
        return fail(error, EIO, "the daemon cannot start: %s", why.text);
    return 0;
}

int autostart_daemon(const struct paths *paths, struct deadline deadline, struct error *error) {
    int lock = paths_lock_daemon(paths, error);
    if (lock == -ENOENT && paths_restore(paths, NULL) == 0)
        lock = paths_lock_daemon(paths, error);
    if (lock < 0)
        return lock;
    char program[PATH_MAX];
    int ends[2];
    int result = newest_daemon_find(program, paths, error);
    if (!result && pipe2(ends, O_CLOEXEC))
        result = fail_errno(error, "cannot start the daemon");
    if (result) {
        close(lock);
        return result;
    }
    pid_t middle = fork();
    if (middle == 0) {
        /* Forked twice, so that it is nobody's child and can never gain a terminal. */
        setsid();
        pid_t daemon = fork();
        if (daemon == 0)
            become_daemon(program, paths, lock, ends[1]);
        if (daemon < 0)
            dprintf(ends[1], "cannot fork: %s", strerror(errno));
        _exit(0);
    }
    if (middle < 0)
        result = fail_errno(error, "cannot start the daemon");
    else
        waitpid(middle, NULL, 0);
    close(lock);
    close(ends[1]);
    if (!result)
        result = wait_until_ready(ends[0], deadline, error);
    close(ends[0]);
    return result;
}
