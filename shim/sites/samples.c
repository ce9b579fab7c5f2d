#include "shim/sites/samples.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "shim/budget/budget.h"
#include "shim/imports.h"
#include "shim/meter.h"
#include "shim/shim.h"
#include "shim/sites/frames.h"
#include "shim/sites/nodes.h"
#include "shim/sites/python.h"
#include "shim/sites/sampling.h"
#include "shim/sites/sites.h"

enum { WAITING_MAX = 2048 }; /* one call from Python can run a whole TorchScript model */

static const struct location nowhere = {"", "", 0};

struct waiting {
    struct sample sample;
    const void *thread;
    enum sample_kind kind;
};

static struct {
    pthread_mutex_t lock; /* also for the nodes, the sites and the `explain` functions */
    struct waiting *waiting;
    size_t count;
} samples = {.lock = PTHREAD_MUTEX_INITIALIZER};

static THREAD_LOCAL bool thread_waits; /* its address also names the thread */

static void (*restore_thread)(void *state), (*on_return)(void);

struct cause cause_here(enum reason reason, const struct sample *sample,
                        const struct whereabouts *where) {
    return (struct cause){.op = sample->key.name, .location = where->location, .reason = reason};
}

/* The lock is held, down to `finish`. */
static void store(const struct sample *sample, enum sample_kind kind,
                  const struct whereabouts *where) {
    struct cause cause = {.op = "", .location = nowhere};
    const char *module = where->location.module;
    if (!sample->explain) {
        /* Sampling came on after its forward op, and the next step will show both. */
        if (nodes_explain_derivative(sample, &module, &cause)) {
            sampling_saw_sample(NULL, false);
            return;
        }
    } else {
        sample->explain(sample, where, &cause);
        nodes_remember(sample, module, &cause);
    }
    sites_add(sample, kind, module, &cause);
}

static struct whereabouts keep(const struct frames_answer *answer) {
    return (struct whereabouts){
        .location = {sites_text(answer->module), sites_text(answer->file), answer->line},
        .is_in_norm_or_loss = answer->is_in_norm_or_loss,
        .has_gil = true};
}

/* With no thread, everyone's. */
static void store_waiting(const void *thread, const struct whereabouts *where) {
    size_t kept = 0;
    for (size_t i = 0; i < samples.count; i++) {
        const struct waiting *waiting = &samples.waiting[i];
        if (!thread || waiting->thread == thread)
            store(&waiting->sample, waiting->kind, where);
        else
            samples.waiting[kept++] = *waiting;
    }
    samples.count = kept;
}

static bool put_aside(const struct sample *sample) {
    if (!samples.waiting)
        samples.waiting = malloc(WAITING_MAX * sizeof *samples.waiting);
    if (!samples.waiting)
        return false;
    if (samples.count == WAITING_MAX)
        store_waiting(NULL, &(struct whereabouts){.location = nowhere});
    samples.waiting[samples.count++] = (struct waiting){*sample, &thread_waits, sampling_kind()};
    return true;
}

/* This thread holds the GIL. */
static __attribute__((noinline)) void finish(void) {
    int saved_errno = errno;
    uint64_t started = meter_now();
    struct frames_answer answer;
    frames_read(&answer);
    pthread_mutex_lock(&samples.lock);
    struct whereabouts where = keep(&answer);
    store_waiting(&thread_waits, &where);
    pthread_mutex_unlock(&samples.lock);
    thread_waits = false;
    meter_add_span(started, 1);
    errno = saved_errno;
}

void samples_add(const struct sample *sample) {
    int saved_errno = errno;
    enum python_state state = sample->explain ? python_state() : PYTHON_ABSENT;
    pthread_mutex_lock(&samples.lock);
    if (state != PYTHON_ABSENT && restore_thread && put_aside(sample))
        thread_waits = true;
    else
        store(sample, sampling_kind(), &(struct whereabouts){.location = nowhere});
    pthread_mutex_unlock(&samples.lock);
    if (state == PYTHON_RUNNING && thread_waits)
        finish();
    errno = saved_errno;
}

struct location samples_locate(void) {
    if (python_state() != PYTHON_RUNNING)
        return nowhere;
    int saved_errno = errno;
    struct frames_answer answer;
    frames_read(&answer);
    pthread_mutex_lock(&samples.lock);
    struct location location = keep(&answer).location;
    pthread_mutex_unlock(&samples.lock);
    errno = saved_errno;
    return location;
}

static PER_OP void restore_and_look(void *state) {
    restore_thread(state);
    if (on_return)
        on_return();
    if (thread_waits && python_state() == PYTHON_RUNNING)
        finish();
}

static PER_OP void on_restore_thread(void *state) {
    budget_thread_left_op = true;
    (thread_waits || on_return ? restore_and_look : restore_thread)(state);
}

/* Another thread may have been half way through anything, so all is started afresh. */
static void after_fork_in_child(void) {
    samples.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    samples.count = 0;
    thread_waits = false;
    sites_forget();
    sampling_after_fork();
}

void samples_prepare(const char *library, const struct python_framework *framework) {
    static struct redirect redirects[] = {
        {"PyEval_RestoreThread", .replacement = (any_function *)on_restore_thread},
        {0},
    };
    static bool is_prepared;
    if (!is_prepared && pthread_atfork(NULL, NULL, after_fork_in_child))
        return;
    is_prepared = true;
    if (python_bind())
        return;
    frames_add_framework(framework);
    if (framework->on_return)
        on_return = framework->on_return;
    restore_thread = python.restore_thread;
    imports_redirect(library, library, redirects);
}
