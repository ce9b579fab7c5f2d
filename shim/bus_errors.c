#include "shim/bus_errors.h"

#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/attributes.h"

static struct {
    struct journal *journal;
    _Atomic pid_t pid; /* a child of vfork shares this memory, but has handlers of its own */
    /* What the job thinks is installed. A new one is written beside the current one, which a
     * handler may be reading. */
    struct sigaction jobs_actions[2];
    atomic_uint changes;
} guard;

static struct sigaction jobs_action(void) {
    return guard.jobs_actions[guard.changes % 2];
}

static void set_jobs_action(const struct sigaction *action) {
    guard.jobs_actions[(guard.changes + 1) % 2] = *action;
    guard.changes++;
}

/* The signal comes again when the handler returns, and then ends the process as it would have. */
static void die_by_default(siginfo_t *info) {
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), SIGBUS, info);
}

static void on_bus_error(int number, siginfo_t *info, void *context) {
    struct journal *journal = guard.journal;
    bool is_fault = info->si_code > 0;
    if (is_fault && (uintptr_t)info->si_addr - (uintptr_t)journal->mirror < journal->size) {
        journal_leave_file(journal);
        if (journal->mirror_state != MIRROR_WHOLE)
            return;
    }
    const struct sigaction action = jobs_action();
    if (action.sa_handler == SIG_IGN && !is_fault)
        return;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        die_by_default(info);
        return;
    }
    if (action.sa_flags & SA_RESETHAND)
        set_jobs_action(&(struct sigaction){.sa_handler = SIG_DFL});
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(number, info, context);
    else
        action.sa_handler(number);
}

/* Takes what is installed as the job's, and puts our handler in front of it. */
static void step_in_front(void) {
    KEEP_ERRNO;
    struct sigaction action;
    if (sigaction(SIGBUS, NULL, &action) == 0 && action.sa_sigaction != on_bus_error) {
        set_jobs_action(&action);
        action.sa_sigaction = on_bus_error;
        action.sa_flags = (action.sa_flags & (SA_NODEFER | SA_RESTART | SA_ONSTACK)) | SA_SIGINFO;
        sigaction(SIGBUS, &action, NULL);
    }
}

static void note_pid(void) {
    guard.pid = getpid();
}

void bus_errors_guard(struct journal *journal) {
    if (guard.journal || pthread_atfork(NULL, NULL, note_pid))
        return;
    guard.journal = journal;
    step_in_front();
    note_pid();
}

static bool is_guarded(int number) {
    return number == SIGBUS && guard.pid && guard.pid == getpid();
}

static int on_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    int result = sigaction(number, action, old);
    if (!result && is_guarded(number)) {
        if (old && old->sa_sigaction == on_bus_error)
            *old = jobs_action();
        step_in_front();
    }
    return result;
}

static sighandler_t after_signal(int number, sighandler_t old) {
    if (old == SIG_ERR || !is_guarded(number))
        return old;
    if ((any_function *)old == (any_function *)on_bus_error)
        old = jobs_action().sa_handler;
    step_in_front();
    return old;
}

static sighandler_t on_signal(int number, sighandler_t handler) {
    return after_signal(number, signal(number, handler));
}

/* What `signal` is in a program that was compiled as strict ISO C. */
static sighandler_t on_sysv_signal(int number, sighandler_t handler) {
    return after_signal(number, __sysv_signal(number, handler));
}

const struct replacement bus_errors_replacements[] = {
    {REPLACE(sigaction, on_sigaction)},
    {REPLACE(signal, on_signal)},
    {REPLACE(__sysv_signal, on_sysv_signal)},
    {0},
};
