/* Sets up the environment of a process that is to run under the shim. */
#ifndef CLIENT_PRELOAD_H
#define CLIENT_PRELOAD_H

#include "common/job_env.h"
#include "common/ranks.h"

struct preload {
    const char *shim; /* from install_find_shim */
    const char *run_id, *journals;
    const char *socket; /* an endpoint's address; "" for no daemon */
    struct scope scope;
    const char *budget; /* NULL for exact counts */
    enum gpu_mode gpu;
};

/* Call it in the child, between fork and exec. `context` is a struct preload. */
void preload_apply(const void *context);

#endif
