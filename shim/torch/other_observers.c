#include "shim/torch/other_observers.h"

#include "shim/elf_imports.h"

THREAD_LOCAL const struct torch_thread_callbacks *others_on_thread;
atomic_bool others_may_be_global;

static uint64_t (*add_global)(struct torch_callback callback);
static void (*set_on_thread)(const struct torch_thread_callbacks *callbacks);

static uint64_t on_add_global(struct torch_callback callback) {
    others_may_be_global = true;
    return add_global(callback);
}

/* Autograd does this before and after each node. PyTorch would then sort all global callbacks by
 * scope again, ours among them, although nothing has changed. */
static void on_set_on_thread(const struct torch_thread_callbacks *callbacks) {
    if (RARELY(!others_are_absent() || !abi_is_as_new(callbacks)))
        set_on_thread(callbacks);
}

void others_watch(const char *path) {
    static struct redirect redirects[] = {
        {WRAP(ABI_ADD_GLOBAL_CALLBACK_SYMBOL, on_add_global, add_global)},
        {WRAP(ABI_SET_THREAD_CALLBACKS_SYMBOL, on_set_on_thread, set_on_thread)},
        {0},
    };
    if (abi.knows_thread_callbacks)
        imports_redirect(path, abi.library_path, redirects);
}
