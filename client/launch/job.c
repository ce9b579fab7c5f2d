#include "client/launch/job.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/base/child.h"
#include "client/launch/block.h"

static bool children_were_ignored;

void job_prepare(void) {
    children_were_ignored = signal(SIGCHLD, SIG_DFL) == SIG_IGN;
}

int job_replace_wrapper(const char *const *command, struct error *error) {
    if (children_were_ignored)
        signal(SIGCHLD, SIG_IGN);
    execvp(command[0], (char *const *)command);
    return fail_errno(error, "cannot run %s", command[0]);
}

static _Noreturn void become_job(const char *const *command, const struct preload *preload,
                                 const sigset_t *mask, int failure_pipe) {
    preload_apply(preload);
    sigprocmask(SIG_SETMASK, mask, NULL);
    if (preload->is_for_block) {
        close(failure_pipe);
        block_stand_in();
    }
    int code = -job_replace_wrapper(command, NULL);
    _exit(write(failure_pipe, &code, sizeof code) == sizeof code ? 127 : 126);
}

/* Whoever reads the job's output, or feeds its input, must see it close when the job closes it. */
static void let_go_of_descriptors(void) {
    silence_fd(STDIN_FILENO);
    silence_fd(STDOUT_FILENO);
    close_fds_from(STDERR_FILENO + 1, INHERITED_FDS);
}

int job_start(struct job *job, const char *const *command, const struct preload *preload,
              struct error *error) {
    *job = (struct job){0};
    sigset_t all, original;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &original);
    int ends[2], code = 0;
    if (pipe2(ends, O_CLOEXEC))
        return fail_errno(error, "cannot run %s", command[0]);
    job->pid = fork();
    if (job->pid == 0)
        become_job(command, preload, &original, ends[1]);
    if (job->pid < 0)
        code = errno;
    close(ends[1]);
    if (job->pid > 0 && read(ends[0], &code, sizeof code) == sizeof code)
        waitpid(job->pid, NULL, 0);
    close(ends[0]);
    if (code) {
        errno = code;
        return fail_errno(error, "cannot run %s", command[0]);
    }
    let_go_of_descriptors();
    witness_start(&job->witness, command);
    return 0;
}

/* Has the signal's default effect on the wrapper. Returns if that is to stop, once continued. */
static void suffer(int number) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

static void pass_on(struct job *job, const siginfo_t *signal) {
    int number = signal->si_signo;
    bool stops = number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
    bool sent_to_group = witness_also_got(&job->witness, signal);
    /* Our copy of a stop may have landed after the group's SIGCONT. */
    bool must_undo_stop = number == SIGCONT && job->stop_was_passed_on;
    if (stops || number == SIGCONT) {
        job->stop_signal = stops ? number : 0;
        job->stop_was_passed_on = stops && !sent_to_group;
    }
    if (signal->si_pid == job->pid) {
        /* The job meant its parent, which without us would be ours. */
        if (!sent_to_group)
            kill(getppid(), number);
    } else if (!sent_to_group || must_undo_stop || getpgid(job->pid) != getpgrp()) {
        kill(job->pid, number);
    }
}

static bool has_ended(struct job *job) {
    while (waitpid(job->pid, &job->wait_status, WNOHANG | WUNTRACED | WCONTINUED) == job->pid) {
        if (WIFEXITED(job->wait_status) || WIFSIGNALED(job->wait_status))
            return true;
        job->stopped = WIFSTOPPED(job->wait_status);
    }
    return false;
}

/* A shell takes its terminal back only when its own child stops. But the job may handle the signal
 * and go on, and whoever stops only the job will continue only the job: so both must hold. */
static void stop_with_job(struct job *job) {
    sigset_t pending;
    if (!job->stopped || !job->stop_signal || sigpending(&pending) ||
        sigismember(&pending, SIGCONT))
        return;
    suffer(job->stop_signal);
    job->stop_signal = 0;
}

bool job_wait(struct job *job, struct deadline deadline) {
    sigset_t all;
    sigfillset(&all);
    while (!has_ended(job)) {
        stop_with_job(job);
        const struct timespec left = timespec_from_ms(deadline_left_ms(deadline));
        siginfo_t signal;
        int number = sigtimedwait(&all, &signal, &left);
        if (number < 0 && errno == EAGAIN)
            return false;
        /* A SIGPIPE or SIGXFSZ from ourselves is about a write of our own. */
        if (number > 0 && number != SIGCHLD && signal.si_pid != getpid())
            pass_on(job, &signal);
    }
    witness_stop(&job->witness);
    return true;
}

void job_exit_likewise(const struct job *job) {
    if (!WIFSIGNALED(job->wait_status))
        exit(WEXITSTATUS(job->wait_status));
    int number = WTERMSIG(job->wait_status);
    prctl(PR_SET_DUMPABLE, 0); /* our core could overwrite the job's */
    signal(number, SIG_DFL);
    suffer(number);
    exit(128 + number); /* the first process of a container cannot signal itself */
}
