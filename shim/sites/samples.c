#include "shim/sites/samples.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/model/cause_detail.h"
#include "shim/attributes.h"
#include "shim/budget/budget.h"
#include "shim/elf_imports.h"
#include "shim/overhead_meter.h"
#include "shim/recorder.h"
#include "shim/sites/autograd_nodes.h"
#include "shim/sites/causes.h"
#include "shim/sites/frames.h"
#include "shim/sites/held_memory.h"
#include "shim/sites/python.h"
#include "shim/sites/sites.h"

enum { WAITING_MAX = 2048 }; /* one call from Python can run a whole TorchScript model */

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

/* The lock is held, down to `finish`. */
static void store_derivative(const struct sample *sample, enum sample_kind kind) {
    struct cause cause = cause_without_blame(REASON_NONE);
    const char *module = "";
    /* If sampling came on after its forward op, the next step will show both. */
    bool is_explained = nodes_explain_derivative(sample, &module, &cause) == 0;
    bool is_new = false;
    uint32_t site = is_explained ? sites_find(&sample->key, module, &cause, &is_new) : 0;
    sites_add(site, kind, &sample->work);
    held_memory_saw(sample, site, &cause);
    /* A pass that was sampled forward is sampled backward too, however long it is. */
    if (is_new || !is_explained || !sample->node)
        sampling_saw_sample(site, is_new);
}

static struct place *arrive(const struct sample *sample, const struct location *location) {
    int row = sample->walker ? recorder_find_row(&sample->key) : -1;
    if (row < 0)
        return NULL;
    const struct place_key key = {location->module, (uint32_t)row, location->line};
    return trail_arrive(sample->walker, &key, &sample->key, &sample->work);
}

/* An op that was looked at on its own. Its cause would need the ops before it, so at a new place
 * sampling must come on. Returns whether it has. */
static bool store_look(const struct sample *sample, struct place *place, const char *module) {
    const struct row_key *key = &sample->key;
    uint32_t site = place ? place->site : 0;
    if (!site)
        sampling_saw_new_place(op_class_has_flops(key->op_class) && dtype_is_wide(key->dtype));
    if (sampling_is_on())
        return true;
    const struct cause unknown = cause_without_blame(REASON_NONE);
    if (!site)
        site = sites_find(key, module, &unknown, &(bool){0});
    if (place) {
        place->site = site;
        trail_credit(place, 1, (double)sample->work.flops);
    } else {
        sites_add_followed(site, 1, (double)sample->work.flops);
    }
    return false;
}

static struct cause cause_of(const struct sample *sample, const struct whereabouts *where) {
    struct cause cause = cause_without_blame(REASON_NONE);
    sample->explain(sample, where, &cause);
    return cause;
}

static void add_dtype_of_cast(const struct sample *sample, struct cause *cause) {
    if (sample->key.op_class == CLASS_CAST)
        cause->detail = (cause->detail & ~(uint32_t)DETAIL_DTYPE_BITS) | sample->to_dtype;
}

static void store_traced(const struct sample *sample, const struct whereabouts *where) {
    struct cause cause = cause_of(sample, where);
    add_dtype_of_cast(sample, &cause);
    if (where->has_gil)
        sample->keep(where->location.module, &cause);
}

static void store(const struct sample *sample, enum sample_kind kind,
                  const struct whereabouts *where) {
    if (sample->tell) {
        const struct cause *forward = sample->node ? nodes_place(sample->node) : NULL;
        const struct cause place = forward ? *forward : cause_here(REASON_NONE, sample, where);
        sample->tell(sample->asker, &place);
        return;
    }
    if (!sample->explain) {
        store_derivative(sample, kind);
        return;
    }
    if (sample->keep) {
        store_traced(sample, where);
        return;
    }
    struct whereabouts in_function = *where;
    if (sample->custom_node && !*where->location.module) {
        in_function.location.module = nodes_module(sample->custom_node);
        where = &in_function;
    }
    const char *module = where->location.module;
    struct place *place = arrive(sample, &where->location);
    if (kind == SAMPLE_FOLLOWED) {
        if (!store_look(sample, place, module))
            return;
        kind = SAMPLE_ONE_OFF;
    }
    struct cause cause = cause_of(sample, where);
    /* An earlier sample saw where the op's inputs came from, and this one may not have. */
    if (place && place->site && place->epoch != sampling_epoch() && sampling_began_midway())
        cause = sites_cause(place->site);
    else if (place)
        place->epoch = sampling_epoch();
    const struct cause own = {sample->key.name, where->location, .reason = REASON_NONE};
    nodes_remember(sample, sample->may_be_blamed ? cause_here(REASON_NONE, sample, where) : own,
                   &cause);
    add_dtype_of_cast(sample, &cause);
    bool is_new = false;
    uint32_t site = sites_find(&sample->key, module, &cause, &is_new);
    sites_add(site, kind, &sample->work);
    held_memory_saw(sample, site, &cause);
    if (place)
        place->site = site;
    sampling_saw_sample(site, is_new || where->is_new_module);
}

static enum sample_kind kind_of(const struct sample *sample) {
    return sample->walker && !sampling_is_on() ? SAMPLE_FOLLOWED : sampling_kind();
}

static struct whereabouts keep(const struct frames_answer *answer) {
    return (struct whereabouts){
        .location = {sites_module(answer->module), sites_text(answer->file), answer->line},
        .is_in_norm_or_loss = answer->is_in_norm_or_loss,
        .is_in_weight_utility = answer->is_in_weight_utility,
        .is_new_module = answer->is_new_module,
        .has_gil = true};
}

/* With no thread, everyone's. */
static void store_waiting(const void *thread, const struct whereabouts *where) {
    size_t kept = 0;
    for (size_t i = 0; i < samples.count; i++) {
        struct waiting *waiting = &samples.waiting[i];
        if (!thread && waiting->thread != &thread_waits)
            waiting->sample.walker = NULL; /* its thread may be using it, or be gone */
        if (!thread || waiting->thread == thread)
            store(&waiting->sample, waiting->kind, where);
        else
            samples.waiting[kept++] = *waiting;
    }
    samples.count = kept;
}

static bool put_aside(const struct sample *sample) {
    if (!samples.waiting)
        samples.waiting = calloc(WAITING_MAX, sizeof *samples.waiting);
    if (!samples.waiting)
        return false;
    if (samples.count == WAITING_MAX)
        store_waiting(NULL, &(struct whereabouts){.location = nowhere});
    samples.waiting[samples.count++] = (struct waiting){*sample, &thread_waits, kind_of(sample)};
    return true;
}

/* This thread holds the GIL. */
static __attribute__((noinline)) void finish(void) {
    KEEP_ERRNO;
    uint64_t started = meter_now();
    struct frames_answer answer;
    frames_read(&answer);
    pthread_mutex_lock(&samples.lock);
    struct whereabouts where = keep(&answer);
    store_waiting(&thread_waits, &where);
    pthread_mutex_unlock(&samples.lock);
    thread_waits = false;
    meter_add_span(started, 1);
}

bool samples_want_unusual(struct walker *walker, unsigned row) {
    trail_leave(walker);
    walker->taken = NULL;
    if (sampling_is_on() || !sampling_follows())
        return sampling_is_on();
    /* Where it is will be known only when the samples before it are stored. */
    if (thread_waits)
        return true;
    KEEP_ERRNO;
    uint64_t started = meter_now();
    pthread_mutex_lock(&samples.lock);
    bool is_followed = trail_finds_way(walker, row);
    pthread_mutex_unlock(&samples.lock);
    meter_add_span(started, 1);
    return !is_followed;
}

void samples_settle(struct walker *walker) {
    KEEP_ERRNO;
    pthread_mutex_lock(&samples.lock);
    trail_settle(walker->taken);
    pthread_mutex_unlock(&samples.lock);
}

/* exit may be called from a signal handler that interrupted the holder of the lock. */
void samples_finish(void) {
    if (!recorder_own_journal() || pthread_mutex_trylock(&samples.lock))
        return;
    trail_settle(NULL);
    pthread_mutex_unlock(&samples.lock);
}

bool samples_lock(void) {
    enum { WAIT_MS = 100 };
    const struct timespec limit = timespec_from_ms(wall_ms() + WAIT_MS);
    return pthread_mutex_timedlock(&samples.lock, &limit) == 0;
}

void samples_unlock(void) {
    pthread_mutex_unlock(&samples.lock);
}

void samples_store_waiting(void) {
    if (thread_waits)
        finish();
}

static struct whereabouts without_frames(const struct location *recorded) {
    if (!recorded)
        return (struct whereabouts){.location = nowhere};
    return (struct whereabouts){
        .location = {sites_module(recorded->module), sites_text(recorded->file), recorded->line}};
}

void samples_add(const struct sample *sample) {
    KEEP_ERRNO;
    bool needs_frames = !sample->recorded && (sample->explain || (sample->tell && !sample->node));
    enum python_state state = needs_frames ? python_state() : PYTHON_ABSENT;
    pthread_mutex_lock(&samples.lock);
    if (state != PYTHON_ABSENT && restore_thread && put_aside(sample)) {
        thread_waits = true;
    } else {
        const struct whereabouts where = without_frames(sample->recorded);
        store(sample, kind_of(sample), &where);
    }
    pthread_mutex_unlock(&samples.lock);
    if (state == PYTHON_RUNNING && thread_waits)
        finish();
}

void samples_ask_place(const struct row_key *key, uint64_t node,
                       void (*tell)(void *asker, const struct cause *place), void *asker) {
    samples_add(&(struct sample){.key = *key, .node = node, .tell = tell, .asker = asker});
}

struct location samples_locate(void) {
    if (python_state() != PYTHON_RUNNING)
        return nowhere;
    KEEP_ERRNO;
    struct frames_answer answer;
    frames_read_line(&answer);
    pthread_mutex_lock(&samples.lock);
    struct location location = keep(&answer).location;
    pthread_mutex_unlock(&samples.lock);
    return location;
}

static void restore_and_look(void *state) {
    restore_thread(state);
    if (on_return)
        on_return();
    if (RARELY(thread_waits) && python_state() == PYTHON_RUNNING)
        finish();
}

static void on_restore_thread(void *state) {
    budget_thread_left_op = true;
    (thread_waits || on_return ? restore_and_look : restore_thread)(state);
}

/* Another thread may have been half way through anything, so all is started afresh. */
static void after_fork_in_child(void) {
    samples.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    samples.count = 0;
    thread_waits = false;
    sites_forget();
    trail_forget();
    sampling_after_fork();
}

void samples_restart(void) {
    sites_restart();
    trail_forget();
    sampling_restart();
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
