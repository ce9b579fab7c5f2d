#include "client/preload.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/buffer.h"
#include "common/token.h"

/* The variable holds one library, so another tool keeps it. Setting it would also turn off
 * Kineto's tracing on demand. */
static void ask_for_injection(const struct preload *preload) {
    const char *current = job_env_get(ENV_CUDA_INJECTION);
    if (current && !job_env_is_shim(current, strlen(current)))
        return;
    if (preload->gpu == GPU_OFF || job_env_get("KINETO_USE_DAEMON"))
        unsetenv(ENV_CUDA_INJECTION);
    else
        setenv(ENV_CUDA_INJECTION, preload->shim, 1);
}

void preload_apply(const void *context) {
    const struct preload *preload = context;
    /* The user's libraries stay in front: some, such as a sanitizer's, insist on it. */
    struct buffer list = {0};
    const char *entry = job_env_get("LD_PRELOAD");
    for (; entry && *entry; entry += strspn(entry, " :")) {
        size_t length = strcspn(entry, " :");
        /* Two copies of the shim, from two installations, would count each op twice. */
        if (length && !job_env_is_shim(entry, length))
            buffer_printf(&list, "%.*s:", (int)length, entry);
        entry += length;
    }
    buffer_append_text(&list, preload->shim);
    if (!list.failed)
        setenv("LD_PRELOAD", buffer_text(&list), 1);
    buffer_free(&list);
    setenv(ENV_RUN_ID, preload->run_id, 1);
    setenv(ENV_JOURNALS, preload->journals, 1);
    setenv(ENV_SOCKET, preload->socket, 1);
    setenv(ENV_SCOPE, preload->scope.text, 1);
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    setenv(ENV_WRAPPER_HOST, host, 1);
    token_make_file_absolute(); /* the job may change its folder */
    setenv(ENV_GPU, gpu_mode_names[preload->gpu], 1);
    if (preload->budget)
        setenv(ENV_BUDGET, preload->budget, 1);
    else
        unsetenv(ENV_BUDGET);
    ask_for_injection(preload);
}
