/* How the shim's symbols and variables are declared.
 *
 * The shim is built twice: to be preloaded, and with SHIM_IS_LOADABLE to be opened by a Python
 * that is already running (shim/loadable/blocks.c). */
#ifndef SHIM_ATTRIBUTES_H
#define SHIM_ATTRIBUTES_H

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "common/base/base.h"

/* Also list the symbol in exports.map. */
#define EXPORTED __attribute__((visibility("default")))

/* A preloaded library's thread-locals can sit at a fixed offset: no call, no allocation. A library
 * that comes later finds too little room for that. */
#ifdef SHIM_IS_LOADABLE
#define THREAD_LOCAL _Thread_local
enum { SHIM_IS_PRELOADED = false };
#else
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
enum { SHIM_IS_PRELOADED = true };
#endif

/* A variable that tells what the journal holds. It is all zeros again in a forked child, and at the
 * edges of a profiled block. */
#define PER_JOURNAL __attribute__((section("per_journal")))

/* One that tells what the job has done so far. A forked child keeps it, and a block does not. */
#define PER_BLOCK __attribute__((section("per_block")))

/* True for one caller only. Later calls just read, so it is cheap enough for each op. */
static inline bool is_first_time(atomic_bool *has_happened) {
    return !atomic_load_explicit(has_happened, memory_order_relaxed) &&
           !atomic_exchange(has_happened, true);
}

static inline void put_back_errno(const int *saved) {
    errno = *saved;
}

/* From here on, the job's errno is put back on every way out of the block. */
#define KEEP_ERRNO __attribute__((cleanup(put_back_errno), unused)) const int saved_errno = errno

#define CLEAR_SECTION(name)                                                                        \
    do {                                                                                           \
        extern char name##_start[] __asm__("__start_" #name)                                       \
            __attribute__((visibility("hidden"))),                                                 \
            name##_stop[] __asm__("__stop_" #name) __attribute__((visibility("hidden")));          \
        memset(name##_start, 0, (uintptr_t)name##_stop - (uintptr_t)name##_start);                 \
    } while (0)

#endif
