/* The shim's way in: it notices that a framework is loading, and attaches to it. */
#include "shim/shim.h"

#include <errno.h>
#include <stdio.h>

#include "common/job_env.h"
#include "common/notes.h"
#include "common/text.h"
#include "shim/libraries.h"
#include "shim/recorder.h"

static const struct framework *const frameworks[] = {&torch_framework};

enum attachment { NOT_LOADED, LEFT_ALONE, ATTACHED };

static enum attachment attach(const struct framework *framework, const char *library_path) {
    if (job_env_is_disabled())
        return LEFT_ALONE;
    char version[64];
    framework->read_version(version, sizeof version);
    if (recorder_open(framework->name, version))
        return LEFT_ALONE;
    struct error error;
    if (framework->attach(library_path, version, &error) == 0)
        return ATTACHED;
    recorder_note(NOTE_BLIND_PREFIX BLIND_ATTACH_FAILED, error.text);
    return LEFT_ALONE;
}

/* Each library's _init calls this gprof hook if anyone defines it. That shows us every load
 * without wrapping dlopen, which would change whose RUNPATH is searched. The loader's lock is held,
 * so calls do not overlap. */
EXPORTED void __gmon_start__(void);
void __gmon_start__(void) {
    static enum attachment states[COUNT_OF(frameworks)];
    int saved_errno = errno;
    const char *path = library_containing(__builtin_return_address(0));
    for (size_t i = 0; path && i < COUNT_OF(frameworks); i++) {
        const struct framework *framework = frameworks[i];
        if (states[i] == ATTACHED && framework->on_library)
            framework->on_library(path);
        if (states[i] == NOT_LOADED && text_starts_with(text_file_name(path), framework->library))
            states[i] = attach(framework, path);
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
    recorder_finish();
    errno = saved_errno;
}
