/* The shim's way in: it notices that a framework is loading, and attaches to it. */
#include "shim/shim.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "common/base/text.h"
#include "common/env/job_env.h"
#include "common/model/notes.h"
#include "shim/attributes.h"
#include "shim/budget/budget.h"
#include "shim/bus_errors.h"
#include "shim/children.h"
#include "shim/gpu/gpu.h"
#include "shim/gpu/other_profilers.h"
#include "shim/health/health.h"
#include "shim/libraries.h"
#include "shim/overhead_meter.h"
#include "shim/processor/processor.h"
#include "shim/recorder.h"
#include "shim/sites/samples.h"
#include "shim/timeline/op_times.h"
#include "shim/timeline/timeline.h"

extern const struct framework_hooks torch_hooks, paddle_hooks;
static const struct framework_hooks *const hooks[FRAMEWORK_COUNT] = {
    [FRAMEWORK_TORCH] = &torch_hooks,
    [FRAMEWORK_PADDLE] = &paddle_hooks,
};

enum attachment { NOT_LOADED, LEFT_ALONE, ATTACHED };

static struct {
    enum attachment attachment;
    char version[64];
} states[FRAMEWORK_COUNT];

static void after_fork_in_child(void) {
    CLEAR_SECTION(per_journal);
}

static enum attachment attach(enum framework_id id, const char *library_path) {
    char *version = states[id].version;
    if (job_env_is_disabled())
        return LEFT_ALONE;
    hooks[id]->read_version(library_path, version, sizeof states[id].version);
    if (recorder_open(frameworks[id].name, version))
        return LEFT_ALONE;
    struct error why = {"ampprof hooks it on " PROCESSORS_KNOWN " only"}, error;
    meter_prepare();
    health_prepare();
    pthread_atfork(NULL, NULL, after_fork_in_child);
    double started_ns = meter_read().cpu_ns;
    if (PROCESSOR_IS_KNOWN && hooks[id]->attach(library_path, version, &why) == 0) {
        meter_add_ns((uint64_t)(meter_read().cpu_ns - started_ns));
        gpu_prepare();
        library_visit_all(other_profilers_watch);
        return ATTACHED;
    }
    error_set(&error, "%s%s%s was left alone: %s", frameworks[id].title, *version ? " " : "",
              version, why.text);
    recorder_note_for_good(NOTE_BLIND_PREFIX BLIND_ATTACH_FAILED, error.text);
    return LEFT_ALONE;
}

/* Libraries import one framework for a job that trains in the other. So a process belongs to the
 * first that runs a matmul, or else to the first that runs any op. */
static void claim_process(enum framework_id framework, const struct row_key *key) {
    static PER_BLOCK atomic_int strongest_claim;
    int claim = op_class_has_flops(key->op_class) ? 2 : 1;
    if (claim <= strongest_claim)
        return;
    strongest_claim = claim;
    recorder_name_framework(frameworks[framework].name, states[framework].version);
}

int shim_op_starts(enum framework_id framework, const struct row_key *key) {
    bool is_new;
    int row = recorder_start_row(key, &is_new);
    gpu_set_row(row);
    if (RARELY(is_new)) {
        gpu_set_op(key);
        sampling_saw_new_row(key);
        timeline_saw_new_row(key);
        op_times_saw_new_row(key);
        claim_process(framework, key);
    }
    return row;
}

static const void *find_replacement(const char *symbol) {
    static const struct replacement *const lists[] = {children_replacements,
                                                      bus_errors_replacements};
    /* Nearly all the names of a large library are C++'s. */
    for (size_t i = 0; !(symbol[0] == '_' && symbol[1] == 'Z') && i < COUNT_OF(lists); i++)
        for (const struct replacement *each = lists[i]; each->symbol; each++)
            if (each->symbol[0] == symbol[0] && strcmp(each->symbol, symbol) == 0)
                return (const void *)each->function;
    return NULL;
}

static void replace_libc_calls(const char *path) {
    static const char *own_path;
    static bool is_wanted;
    if (!own_path) {
        own_path = library_containing(&own_path);
        is_wanted = SHIM_IS_PRELOADED && own_path && children_prepare();
    }
    if (is_wanted && path != own_path)
        imports_redirect_chosen(path, IMPORTS_LIBC_FUNCTIONS, find_replacement);
}

/* The program, whose path is empty, may never call the hook below. */
__attribute__((constructor)) static void at_start(void) {
    KEEP_ERRNO;
    replace_libc_calls("");
}

void shim_saw_library(const char *path) {
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++) {
        if (states[i].attachment == ATTACHED) {
            other_profilers_watch(path);
            hooks[i]->on_library(path);
        }
        if (states[i].attachment == NOT_LOADED &&
            text_starts_with(text_file_name(path), hooks[i]->library))
            states[i].attachment = attach(i, path);
    }
}

/* Each library's _init calls this gprof hook if anyone defines it. That shows us every load
 * without wrapping dlopen, which would change whose RUNPATH is searched. The loader's lock is held,
 * so calls do not overlap. */
EXPORTED void __gmon_start__(void);
void __gmon_start__(void) {
    KEEP_ERRNO;
    const char *path = library_containing(__builtin_return_address(0));
    if (path && *path)
        replace_libc_calls(path);
    if (path)
        shim_saw_library(path);
}

/* What child_env.c puts in ASAN_OPTIONS, for a program that neither part of ampprof starts. */
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void) {
    return "verify_asan_link_order=0";
}

/* For ampprof.metrics(). Brings the daemon up to date, and returns the run's id or NULL. */
EXPORTED const char *ampprof_report(void);
const char *ampprof_report(void) {
    return recorder_report();
}

void shim_restart_frameworks(void) {
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++)
        if (states[i].attachment == ATTACHED)
            hooks[i]->restart();
}

__attribute__((destructor)) void shim_finish(void) {
    KEEP_ERRNO;
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++)
        if (states[i].attachment == ATTACHED)
            hooks[i]->finish();
    health_finish();
    samples_finish();
    budget_finish();
    meter_finish();
    recorder_finish();
}
