/* The shim's way in: it notices that a framework is loading, and attaches to it. */
#include "shim/shim.h"

#include <errno.h>
#include <stdatomic.h>

#include "common/job_env.h"
#include "common/notes.h"
#include "common/text.h"
#include "shim/budget/budget.h"
#include "shim/gpu/gpu.h"
#include "shim/gpu/rivals.h"
#include "shim/libraries.h"
#include "shim/meter.h"
#include "shim/recorder.h"
#include "shim/sites/sampling.h"

static const struct framework *const frameworks[] = {&torch_framework, &paddle_framework};

enum attachment { NOT_LOADED, LEFT_ALONE, ATTACHED };

static struct {
    enum attachment attachment;
    char version[64];
} states[COUNT_OF(frameworks)];

static enum attachment attach(const struct framework *framework, const char *library_path,
                              char *version, size_t version_size) {
    if (job_env_is_disabled())
        return LEFT_ALONE;
    framework->read_version(library_path, version, version_size);
    if (recorder_open(framework->name, version))
        return LEFT_ALONE;
    struct error why = {"ampprof hooks it on x86-64 only"}, error;
#ifdef __x86_64__
    meter_prepare();
    double started_ns = meter_read().cpu_ns;
    if (framework->attach(library_path, version, &why) == 0) {
        meter_add_ns((uint64_t)(meter_read().cpu_ns - started_ns));
        gpu_prepare();
        library_visit_all(rivals_watch);
        return ATTACHED;
    }
#endif
    error_set(&error, "%s%s%s was left alone: %s", framework->title, *version ? " " : "", version,
              why.text);
    recorder_note(NOTE_BLIND_PREFIX BLIND_ATTACH_FAILED, error.text);
    return LEFT_ALONE;
}

/* Libraries import one framework for a job that trains in the other. So a process belongs to the
 * first that runs a matmul, or else to the first that runs any op. */
PER_OP void shim_op_starts(const struct framework *framework, const struct row_key *key) {
    static atomic_int strongest_claim;
    gpu_set_op(key);
    if (recorder_is_new(key))
        sampling_saw_new_row(key);
    int claim = op_class_has_flops(key->op_class) ? 2 : 1;
    if (claim <= atomic_load_explicit(&strongest_claim, memory_order_relaxed))
        return;
    strongest_claim = claim;
    for (size_t i = 0; i < COUNT_OF(frameworks); i++)
        if (frameworks[i] == framework)
            recorder_name_framework(framework->name, states[i].version);
}

/* Each library's _init calls this gprof hook if anyone defines it. That shows us every load
 * without wrapping dlopen, which would change whose RUNPATH is searched. The loader's lock is held,
 * so calls do not overlap. */
EXPORTED void __gmon_start__(void);
void __gmon_start__(void) {
    int saved_errno = errno;
    const char *path = library_containing(__builtin_return_address(0));
    for (size_t i = 0; path && i < COUNT_OF(frameworks); i++) {
        const struct framework *framework = frameworks[i];
        if (states[i].attachment == ATTACHED) {
            rivals_watch(path);
            framework->on_library(path);
        }
        if (states[i].attachment == NOT_LOADED &&
            text_starts_with(text_file_name(path), framework->library))
            states[i].attachment =
                attach(framework, path, states[i].version, sizeof states[i].version);
    }
    errno = saved_errno;
}

/* A program built with AddressSanitizer refuses to start behind any preloaded library, in case that
 * one replaces malloc. We do not. */
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void) {
    return "verify_asan_link_order=0";
}

__attribute__((destructor)) static void at_exit(void) {
    int saved_errno = errno;
    for (size_t i = 0; i < COUNT_OF(frameworks); i++)
        if (states[i].attachment == ATTACHED && frameworks[i]->on_exit)
            frameworks[i]->on_exit();
    budget_finish();
    meter_finish();
    recorder_finish();
    errno = saved_errno;
}
