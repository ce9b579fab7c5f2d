/* PaddlePaddle's entry in the table of frameworks. */
#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "common/base/text.h"
#include "shim/attributes.h"
#include "shim/budget/budget.h"
#include "shim/libraries.h"
#include "shim/paddle/call.h"
#include "shim/paddle/hooks.h"
#include "shim/paddle/probes.h"
#include "shim/paddle/script.h"
#include "shim/shim.h"
#include "shim/version_file.h"

static const char *libpaddle;

static struct redirect flag_redirects[] = {
    {SYMBOL_FLAG, .variable = (void *)&paddle_threads_needing_counter, .is_required = true},
    {0},
};

static void start_counting(void) {
    KEEP_ERRNO;
    imports_redirect(libpaddle, libpaddle, flag_redirects);
    imports_redirect(libpaddle, libpaddle, paddle_eager_redirects);
}

/* In 2.6 one library holds the ops and the flag. Its constructors, which have yet to run, would
 * give the script our flag. So that waits for the first op. */
static struct paddle_selection on_first_select(const void *factory,
                                               const struct paddle_string *name,
                                               const struct paddle_kernel_key *key, bool strided) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_counting);
    return paddle_on_select(factory, name, key, strided);
}

static struct redirect first_op_redirects[] = {
    {SYMBOL_SELECT_OR_THROW, .replacement = (any_function *)on_first_select},
    {0},
};

static void read_version(const char *library_path, char *version, size_t size) {
    version_file_read(library_path, "../version/__init__.py", "full_version", version, size);
}

static int hook(const char *library_path, struct error *error) {
    const char *ops_path;
    int result = paddle_abi_bind(library_path, &ops_path, error);
    if (result)
        return result;
    /* The flag comes last: until then no op calls the counter unless the script asks. */
    struct {
        const char *path;
        struct redirect *redirects, *if_missing;
    } plan[] = {
        {library_path, paddle_counter_redirects, NULL}, /* in 2.6, the next replaces it */
        {ops_path, paddle_eager_redirects, NULL},
        {ops_path, paddle_kernel_redirects, NULL},
        {ops_path, paddle_error_redirects, NULL},
        {library_path, paddle_kernel_redirects, NULL},
        {library_path, paddle_error_redirects, NULL},
        {library_path, paddle_tracer_redirects, NULL},
        {library_path, paddle_einsum_redirects, NULL},
        {library_path, paddle_pir_redirects, NULL},
        {library_path, paddle_legacy_redirects, paddle_legacy_bypasses},
        {library_path, paddle_decorator_redirects, NULL},
        {library_path, paddle_boundary_redirects, NULL},
        {library_path, paddle_note_redirects, NULL},
        {library_path, paddle_amp_redirects, paddle_older_amp_redirects},
        {library_path, paddle_node_redirects, NULL},
        {ops_path, strcmp(ops_path, library_path) ? flag_redirects : first_op_redirects, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(plan); i++) {
        const char *missing = imports_find_missing(plan[i].path, plan[i].redirects);
        if (missing &&
            (!plan[i].if_missing || imports_find_missing(plan[i].path, plan[i].if_missing)))
            return fail(error, ENOTSUP, "%s does not reach %s in a way that can be hooked",
                        text_file_name(plan[i].path), missing);
        plan[i].redirects = missing ? plan[i].if_missing : plan[i].redirects;
    }
    if (pthread_atfork(NULL, NULL, call_forget))
        return fail(error, ENOMEM, "out of memory");
    for (size_t i = 0; !result && i < COUNT_OF(plan); i++)
        result = imports_redirect(plan[i].path, library_path, plan[i].redirects);
    return result ? fail(error, -result, "its calls could not be redirected") : 0;
}

static void hook_kernels(const char *path) {
    imports_redirect(path, libpaddle, paddle_kernel_redirects);
}

static int attach(const char *library_path, const char *version, struct error *error) {
    if (text_starts_with(version, "1.") ||
        (text_starts_with(version, "2.") && !text_starts_with(version, "2.6")))
        return fail(error, ENOTSUP,
                    "ampprof needs 2.6 or later; 'ampprof analyze' reads its saved programs");
    libpaddle = library_path;
    int result = hook(library_path, error);
    if (result)
        return result;
    script_start(library_path, paddle_on_return);
    budget_start(0);
    const char *gpu_kernels = library_matching("/libphi_gpu.so");
    if (gpu_kernels)
        hook_kernels(gpu_kernels);
    return 0;
}

static void finish(void) {
    call_give_up();
    paddle_probe_finish();
}

const struct framework_hooks paddle_hooks = {
    .library = "libpaddle.so",
    .read_version = read_version,
    .attach = attach,
    .on_library = hook_kernels,
    .finish = finish,
    .restart = call_forget,
};
