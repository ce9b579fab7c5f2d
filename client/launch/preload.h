/* Sets up the environment of a process that is to run under the shim. */
#ifndef CLIENT_LAUNCH_PRELOAD_H
#define CLIENT_LAUNCH_PRELOAD_H

#include "common/env/job_env.h"
#include "common/job/ranks.h"

struct preload {
    const char *shim;    /* from install_find_shim */
    const char *program; /* the one that is to run, if it may be unable to load the shim */
    const char *run_id, *journals;
    const char *socket; /* an endpoint's address; "" for no daemon */
    struct scope scope;
    const char *budget; /* NULL for exact counts */
    enum watch_mode gpu, probe;
    bool is_for_block; /* the job is already running; see block.h */
};

/* Call it in the child, between fork and exec. `context` is a struct preload. */
void preload_apply(const void *context);

#endif
