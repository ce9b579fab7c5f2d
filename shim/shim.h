/* What a framework's code gives to the rest of the shim.
 *
 * The shim lives in other people's jobs. Nothing in it may abort, print, install a signal handler
 * or change errno, and it does nothing at all until a framework's library loads. */
#ifndef SHIM_SHIM_H
#define SHIM_SHIM_H

#include "common/error.h"
#include "common/row.h"

/* Also list the symbol in exports.map. */
#define EXPORTED __attribute__((visibility("default")))

/* The shim is preloaded, so its thread-locals can sit at a fixed offset: no call, no allocation. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

struct framework {
    const char *name, *title;
    const char *library; /* attach when a library whose file name starts with this loads */
    /* Writes the framework's version, or "" if it cannot be told. */
    void (*read_version)(const char *library_path, char *version, size_t size);
    /* Runs once, inside dlopen, before that library's constructors and after those of the libraries
     * that it needs. On failure it leaves nothing behind that the framework would call. */
    int (*attach)(const char *library_path, const char *version, struct error *error);
    /* Told of each library that loads after a successful attach, inside dlopen. */
    void (*on_library)(const char *path);
    /* Runs as the process exits, before the last report. May be NULL. */
    void (*on_exit)(void);
};

extern const struct framework paddle_framework, torch_framework;

/* A hook calls this before the op's kernel runs, and then asks whether sampling is on. Cheap enough
 * for each op. */
void shim_op_starts(const struct framework *framework, const struct row_key *key);

#endif
