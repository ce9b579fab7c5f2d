#include "client/preload.h"

#include <stdlib.h>
#include <string.h>

#include "common/buffer.h"
#include "common/job_env.h"
#include "common/text.h"

/* Two copies of the shim, from two installations, would count each op twice. */
static bool is_a_shim(const char *entry, size_t length) {
    const char *slash = memrchr(entry, '/', length);
    return text_starts_with(slash ? slash + 1 : entry, "libampprof");
}

void preload_apply(const void *context) {
    const struct preload *preload = context;
    /* The user's libraries stay in front: some, such as a sanitizer's, insist on it. */
    struct buffer list = {0};
    const char *entry = job_env_get("LD_PRELOAD");
    for (; entry && *entry; entry += strspn(entry, " :")) {
        size_t length = strcspn(entry, " :");
        if (length && !is_a_shim(entry, length))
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
}
