#include "shim/torch/process_group.h"

#include <stdatomic.h>

#include "shim/attributes.h"
#include "shim/elf_imports.h"
#include "shim/libraries.h"
#include "shim/recorder.h"
#include "shim/torch/abi.h"

static void (*construct_backend)(void *backend, int rank, int size);

/* Later groups are parts of the first, or link it to another job. */
static void on_backend(void *backend, int rank, int size) {
    static atomic_bool has_joined;
    construct_backend(backend, rank, size);
    KEEP_ERRNO;
    if (rank >= 0 && rank < size && is_first_time(&has_joined))
        recorder_join_group((struct group_place){rank, size});
}

void process_group_watch(const char *path) {
    static const char *const libraries[] = {ABI_BACKEND_LIBRARIES};
    static struct redirect redirects[] = {{WRAP(ABI_BACKEND_SYMBOL, on_backend, construct_backend)},
                                          {0}};
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        const char *library = library_matching(libraries[i]);
        if (library)
            imports_redirect(library, path, redirects);
    }
}
