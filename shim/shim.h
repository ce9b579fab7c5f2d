/* What a framework's code gives to the rest of the shim.
 *
 * The shim lives in other people's jobs. Nothing in it may abort, print or change errno, and until
 * a framework's library loads it only follows the programs that the process starts. */
#ifndef SHIM_SHIM_H
#define SHIM_SHIM_H

#include "common/base/error.h"
#include "common/model/frameworks.h"
#include "common/model/row.h"

struct framework_hooks {
    const char *library; /* attach when a library whose file name starts with this loads */
    /* Writes the framework's version, or "" if it cannot be told. */
    void (*read_version)(const char *library_path, char *version, size_t size);
    /* Runs once, inside dlopen, before that library's constructors and after those of the libraries
     * that it needs; or, in the loadable shim, at any later time. On failure it leaves nothing
     * behind that the framework would call. */
    int (*attach)(const char *library_path, const char *version, struct error *error);
    /* Told of each library that loads after a successful attach, inside dlopen. */
    void (*on_library)(const char *path);
    /* Runs before a journal's last report, as the process exits or at the edge of a block. */
    void (*finish)(void);
    /* Runs after that at the edge of a block, for a journal with the same rows and no counts. */
    void (*restart)(void);
};

/* A hook calls this before the op's kernel runs, and then asks whether it is to be sampled. Returns
 * the index of its row, or -ENOSPC. Cheap enough for each op. */
int shim_op_starts(enum framework_id framework, const struct row_key *key);

/* These three are for shim/loadable/blocks.c. The first takes in a library that has loaded. */
void shim_saw_library(const char *path);
void shim_finish(void);
void shim_restart_frameworks(void);

#endif
