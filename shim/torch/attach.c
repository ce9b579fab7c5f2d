/* PyTorch's entry in the table of frameworks. */
#include <errno.h>

#include "common/base/text.h"
#include "shim/attributes.h"
#include "shim/compiled/graphs.h"
#include "shim/compiled/helper.h"
#include "shim/elf_imports.h"
#include "shim/graphs/replays.h"
#include "shim/libraries.h"
#include "shim/shim.h"
#include "shim/torch/abi.h"
#include "shim/torch/cuda_graphs.h"
#include "shim/torch/driver_launches.h"
#include "shim/torch/observer_filter.h"
#include "shim/torch/other_observers.h"
#include "shim/torch/process_group.h"
#include "shim/torch/run_notes.h"
#include "shim/torch/sampler.h"
#include "shim/torch_values/cuda_reader.h"
#include "shim/version_file.h"

static void read_version(const char *library_path, char *version, size_t size) {
    (void)library_path; /* conda keeps it apart from the package */
    version_file_read(library_matching(ABI_EXTENSION_FILE), "version.py", "__version__", version,
                      size);
}

static bool is_too_old(const char *version) {
    static const char *const old[] = {"0.", "1.", "2.0.", "2.1.", "2.2.", "2.3."};
    for (size_t i = 0; i < COUNT_OF(old); i++)
        if (text_starts_with(version, old[i]))
            return true;
    return false;
}

/* What the loader does by itself for a shim that is preloaded. */
static void interpose(const char *path) {
    static struct redirect redirects[] = {{.symbol = ABI_STEP_CALLBACKS_SYMBOL}, {0}};
    if (!redirects->variable)
        redirects->variable = library_symbol(library_containing(redirects), redirects->symbol);
    if (redirects->variable)
        imports_redirect(path, path, redirects);
}

static void on_library(const char *path) {
    if (!SHIM_IS_PRELOADED)
        interpose(path);
    others_watch(path);
    remark_library(path);
    driver_launches_watch(path);
}

static int attach(const char *library_path, const char *version, struct error *error) {
    if (is_too_old(version))
        return fail(error, ENOTSUP, "ampprof needs 2.4 or later");
    int result = abi_bind(library_path, error);
    if (!result)
        result = abi_probe(error);
    if (result)
        return result;
    sampler_start(library_path);
    process_group_watch(library_path);
    cuda_graphs_watch(library_path);
    cuda_reader_prepare();
    helper_prepare(library_path);
    observer_filter_start(library_path);
    library_visit_all(on_library);
    return 0;
}

static void finish(void) {
    replays_finish();
    graphs_finish();
}

static void restart(void) {
    replays_restart();
    graphs_restart();
}

const struct framework_hooks torch_hooks = {
    .library = "libtorch_python.so",
    .read_version = read_version,
    .attach = attach,
    .on_library = on_library,
    .finish = finish,
    .restart = restart,
};
