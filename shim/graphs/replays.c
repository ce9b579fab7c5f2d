#include "shim/graphs/replays.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/model/notes.h"
#include "shim/attributes.h"
#include "shim/budget/budget.h"
#include "shim/overhead_meter.h"
#include "shim/recorder.h"
#include "shim/sites/samples.h"
#include "shim/sites/sites.h"
#include "shim/spread.h"
#include "shim/steps.h"

enum { BUCKET_BITS = 10 };

struct graph {
    struct tape tape;
    uint64_t replays, replays_in_sites;
    unsigned handles;
    bool was_handed_out;
};

struct handle {
    const void *address;
    struct graph *graph;
    struct handle *next;
};

static struct {
    pthread_mutex_t lock;
    struct handle *buckets[1 << BUCKET_BITS];
} replays = {.lock = PTHREAD_MUTEX_INITIALIZER};

static PER_JOURNAL atomic_bool has_missed;

void replays_miss(const char *why) {
    if (!is_first_time(&has_missed))
        return;
    char detail[256];
    snprintf(detail, sizeof detail, "the replays of a CUDA graph are not counted in full: %s", why);
    recorder_note(NOTE_BLIND_PREFIX BLIND_CUDA_GRAPH, detail);
}

/* The lock is held, down to replays_add. */
static struct handle **link_to(const void *address) {
    struct handle **link = &replays.buckets[spread_slot((uintptr_t)address, BUCKET_BITS)];
    while (*link && (*link)->address != address)
        link = &(*link)->next;
    return link;
}

static struct graph *graph_of(const void *address) {
    const struct handle *handle = *link_to(address);
    return handle ? handle->graph : NULL;
}

static void settle_sites(struct graph *graph) {
    uint64_t owed = graph->replays - graph->replays_in_sites;
    if (!owed || !samples_lock())
        return;
    BUFFER_EACH(struct tape_entry, entry, graph->tape.sites.items)
        sites_add_known(entry->index,
                        (struct sampled){entry->calls * owed, (double)(entry->work.flops * owed),
                                         (double)(entry->work.bytes * owed)});
    samples_unlock();
    graph->replays_in_sites = graph->replays;
}

static void retire(struct graph *graph) {
    settle_sites(graph);
    if (graph->was_handed_out && !graph->replays && graph->tape.rows.items.size)
        replays_miss("its handle was given to other code, which may have launched it");
}

static void release(struct graph *graph) {
    if (--graph->handles)
        return;
    retire(graph);
    tape_free(&graph->tape);
    free(graph);
}

static void remove_handle(const void *address) {
    struct handle **link = link_to(address), *handle = *link;
    if (!handle)
        return;
    *link = handle->next;
    release(handle->graph);
    free(handle);
}

/* The graph's count includes this handle already. Other code may have destroyed the graph that had
 * this address before. */
static void set_handle(const void *address, struct graph *graph) {
    struct handle *handle = graph ? malloc(sizeof *handle) : NULL;
    remove_handle(address);
    if (handle) {
        *handle = (struct handle){.address = address, .graph = graph};
        *link_to(address) = handle;
    } else if (graph) {
        release(graph);
    }
}

static void play(const struct tape *tape, struct journal *journal) {
    budget_add_replay(journal, tape);
    for (size_t i = 0; i < tape->events.size; i++)
        steps_replay((enum step_event)tape->events.data[i]);
}

void replays_add(const void *address, struct tape *tape) {
    struct graph *graph = calloc(1, sizeof *graph);
    if (graph)
        *graph = (struct graph){*tape, .handles = 1};
    else
        tape_free(tape);
    pthread_mutex_lock(&replays.lock);
    set_handle(address, graph);
    pthread_mutex_unlock(&replays.lock);
}

void replays_add_instance(const void *instance, const void *graph) {
    pthread_mutex_lock(&replays.lock);
    struct graph *known = graph_of(graph);
    if (known)
        known->handles++;
    set_handle(instance, known);
    pthread_mutex_unlock(&replays.lock);
}

void replays_remove(const void *handle) {
    pthread_mutex_lock(&replays.lock);
    remove_handle(handle);
    pthread_mutex_unlock(&replays.lock);
}

void replays_hand_out(const void *handle) {
    pthread_mutex_lock(&replays.lock);
    struct graph *graph = graph_of(handle);
    if (graph)
        graph->was_handed_out = true;
    pthread_mutex_unlock(&replays.lock);
}

void replays_count(const void *instance) {
    uint64_t started = meter_sample();
    struct journal *journal = recorder_journal();
    pthread_mutex_lock(&replays.lock);
    struct graph *graph = graph_of(instance);
    const char *flaw = graph ? graph->tape.flaw : "other code captured or instantiated it";
    if (graph && journal) {
        play(&graph->tape, journal);
        graph->replays++;
        if (graph->replays - graph->replays_in_sites > graph->replays / SITES_LAG_ONE_IN)
            settle_sites(graph);
    }
    pthread_mutex_unlock(&replays.lock);
    if (flaw)
        replays_miss(flaw);
    meter_end_sample(started, 1);
}

/* exit may be called from a signal handler that interrupted the holder of the lock. */
void replays_finish(void) {
    if (!recorder_own_journal() || pthread_mutex_trylock(&replays.lock))
        return;
    for (size_t i = 0; i < COUNT_OF(replays.buckets); i++)
        for (const struct handle *handle = replays.buckets[i]; handle; handle = handle->next)
            retire(handle->graph);
    pthread_mutex_unlock(&replays.lock);
}

void replays_restart(void) {
    pthread_mutex_lock(&replays.lock);
    for (size_t i = 0; i < COUNT_OF(replays.buckets); i++)
        for (const struct handle *handle = replays.buckets[i]; handle; handle = handle->next)
            buffer_clear(&handle->graph->tape.sites.items);
    pthread_mutex_unlock(&replays.lock);
}

/* Nothing is freed, as another thread may have been half way through it. */
void replays_forget(void) {
    replays.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (size_t i = 0; i < COUNT_OF(replays.buckets); i++)
        if (replays.buckets[i]) /* so that a page that was never used stays shared */
            replays.buckets[i] = NULL;
}
