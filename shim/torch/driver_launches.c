#include "shim/torch/driver_launches.h"

#include <dlfcn.h>

#include "common/base/text.h"
#include "shim/budget/budget.h"
#include "shim/elf_imports.h"
#include "shim/libraries.h"
#include "shim/processor/processor.h"
#include "shim/sites/sampling_schedule.h"
#include "shim/spread.h"
#include "shim/torch/observer.h"
#include "shim/torch/own_kernels.h"

enum { KERNEL_BITS = 12, PROBES_MAX = 32, KERNEL_NAME_SIZE = 88 };

typedef int get_function(void **function, void *module, const char *name);
typedef int launch(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *stream, void **parameters, void **extra);
typedef int launch_ex(const void *how, void *function, void **parameters, void **extra);

enum call { GET_FUNCTION, LAUNCH, LAUNCH_EX, CALL_COUNT };
static _Atomic(any_function *) real[CALL_COUNT];

static struct kernel {
    const void *_Atomic function;
    char name[KERNEL_NAME_SIZE];
} kernels[1 << KERNEL_BITS];

/* NULL if it has no slot, and is not to claim one or cannot. */
static struct kernel *find_kernel(const void *function, bool may_claim) {
    for (size_t probe = 0; function && probe < PROBES_MAX; probe++) {
        size_t at = (spread_slot((uintptr_t)function, KERNEL_BITS) + probe) % COUNT_OF(kernels);
        const void *other = NULL;
        if (may_claim)
            atomic_compare_exchange_strong(&kernels[at].function, &other, function);
        if (kernels[at].function == function)
            return &kernels[at];
    }
    return NULL;
}

/* The driver may give the handle of a kernel that was unloaded to another. */
static int on_get_function(void **function, void *module, const char *name) {
    int error = ((get_function *)real[GET_FUNCTION])(function, module, name);
    struct kernel *kernel = !error && function && name ? find_kernel(*function, true) : NULL;
    if (kernel)
        utf8_copy(kernel->name, sizeof kernel->name, name);
    return error;
}

/* While the hooks rest, nothing tells whether an op is running. */
static void before_launch(const void *function) {
    if (!sampling_is_on() || budget_ticks.hooks_rest || budget_thread_rests || observer_is_in_op())
        return;
    const struct kernel *kernel = find_kernel(function, false);
    own_kernels_saw_launch(kernel ? kernel->name : "");
}

static int on_launch(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                     unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                     void *stream, void **parameters, void **extra) {
    before_launch(function);
    return ((launch *)real[LAUNCH])(function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                    shared_bytes, stream, parameters, extra);
}

static int on_launch_ex(const void *how, void *function, void **parameters, void **extra) {
    before_launch(function);
    return ((launch_ex *)real[LAUNCH_EX])(how, function, parameters, extra);
}

static const struct {
    const char *symbol;
    any_function *hook;
} calls[CALL_COUNT] = {
    [GET_FUNCTION] = {"cuModuleGetFunction", (any_function *)on_get_function},
    [LAUNCH] = {"cuLaunchKernel", (any_function *)on_launch},
    [LAUNCH_EX] = {"cuLaunchKernelEx", (any_function *)on_launch_ex},
};

static enum call call_named(const char *symbol) {
    enum call call = 0;
    while (call < CALL_COUNT && strcmp(symbol, calls[call].symbol) != 0)
        call++;
    return call;
}

/* A hook leads to one function, so a second one of that name is left alone. NULL then. */
static void *hook_for(enum call call, void *address) {
    any_function *first = NULL, *function = (any_function *)address;
    if (call == CALL_COUNT || !address)
        return NULL;
    bool is_ours =
        atomic_compare_exchange_strong(&real[call], &first, function) || first == function;
    return is_ours ? (void *)calls[call].hook : NULL;
}

static __attribute__((used)) void *on_dlsym(void *library, const char *symbol) {
    void *address = dlsym(library, symbol);
    void *hook = address ? hook_for(call_named(symbol), address) : NULL;
    return hook ? hook : address;
}

/* What RTLD_DEFAULT and RTLD_NEXT find depends on the caller's address. */
DLSYM_STUB(dlsym_stub, on_dlsym);

static const void *choose_hook(const char *symbol) {
    if (strcmp(symbol, "dlsym") == 0)
        return dlsym_stub;
    enum call call = call_named(symbol);
    return call < CALL_COUNT ? hook_for(call, library_import("libcuda.so.1", symbol)) : NULL;
}

void driver_launches_watch(const char *path) {
    static const char *const launchers[] = {"_ctypes.", "cuda_utils.", "__triton_launcher."};
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (text_starts_with(text_file_name(path), launchers[i]))
            imports_redirect_chosen(path, IMPORTS_ANY, choose_hook);
}
