#include "shim/gpu/cupti.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/base/thread.h"
#include "shim/libraries.h"

enum { PARK_WAIT_MS = 100 };

struct cupti cupti;

static atomic_uint is_forbidden, is_parked;

void cupti_forbid(void) {
    is_forbidden = true;
    thread_wait_for(&is_parked, PARK_WAIT_MS);
}

void cupti_park_if_forbidden(void) {
    while (is_forbidden) {
        thread_raise(&is_parked);
        pause();
    }
}

static void *try_open(const char *path) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        dlerror(); /* or the job would read our failure as its own */
    return library;
}

/* Paddle opens CUPTI only for its profiler. We look where wheels, conda and the toolkit put it, and
 * then let the loader look. The versioned name lets a later user share our copy. */
static void *open_for_runtime(const char *runtime) {
    static const char *const folders[] = {"", "../../cuda_cupti/lib/", "../extras/CUPTI/lib64/"};
    const char *file = text_file_name(runtime), *version = strstr(file, ".so.");
    if (!version)
        return NULL;
    version += strlen(".so.");
    char name[32], path[PATH_MAX];
    snprintf(name, sizeof name, "libcupti.so.%.*s%s", (int)strspn(version, "0123456789"), version,
             text_starts_with(version, "11") ? ".8" : "");
    void *library = NULL;
    for (size_t i = 0; !library && i < COUNT_OF(folders); i++) {
        snprintf(path, sizeof path, "%.*s%s%s", (int)(file - runtime), runtime, folders[i], name);
        library = try_open(path);
    }
    return library ? library : try_open(name);
}

/* A second copy beside the framework's would fight it for the driver. */
static int open_library(const char *chosen, void **library, struct error *error) {
    const char *path = *chosen ? chosen : library_matching("/libcupti");
    const char *runtime = path ? NULL : library_matching("/libcudart");
    *library = path ? try_open(path) : runtime ? open_for_runtime(runtime) : NULL;
    if (*library)
        return 0;
    if (path)
        return fail(error, ENOENT, "%s cannot be loaded", path);
    return fail(error, ENOENT, "the job has no libcupti; AMPPROF_CUPTI can name one");
}

int cupti_bind(const char *chosen, struct error *error) {
    int (*get_version)(uint32_t *version) = NULL;
    const struct {
        const char *name;
        void *place;
    } functions[] = {
        {"cuptiActivityEnableDriverApi", (void *)&cupti.record_driver_call}, /* may be missing */
        {"cuptiGetVersion", (void *)&get_version},
        {"cuptiSubscribe", (void *)&cupti.subscribe},
        {"cuptiUnsubscribe", (void *)&cupti.unsubscribe},
        {"cuptiEnableCallback", (void *)&cupti.enable_callback},
        {"cuptiActivityRegisterCallbacks", (void *)&cupti.register_buffers},
        {"cuptiActivityEnable", (void *)&cupti.enable},
        {"cuptiActivityDisable", (void *)&cupti.disable},
        {"cuptiActivityFlushAll", (void *)&cupti.flush},
        {"cuptiActivityGetNextRecord", (void *)&cupti.next_record},
        {"cuptiActivityGetNumDroppedRecords", (void *)&cupti.take_dropped},
        {"cuptiGetResultString", (void *)&cupti.describe_error},
    };
    /* With no driver, any call into CUPTI 13.2 recurses until the stack overflows. */
    if (!library_matching("/libcuda.so"))
        return fail(error, ENODEV, "the job has not loaded NVIDIA's driver");
    void *library;
    int result = open_library(chosen, &library, error);
    if (result)
        return result;
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (library_bind(functions[i].place, dlsym(library, functions[i].name)))
            continue;
        dlerror();
        if (i > 0)
            return fail(error, ENOENT, "its libcupti lacks %s", functions[i].name);
    }
    cupti_park_if_forbidden();
    if (!get_version || get_version(&cupti.version))
        return fail(error, EIO, "CUPTI could not " CUPTI_START);
    if (cupti.version < CUDA_11_8 || cupti.version >= CUDA_14)
        return fail(error, ENOTSUP,
                    "its CUPTI has API version %u, and ampprof knows CUDA 11.8 to 13",
                    cupti.version);
    return 0;
}
