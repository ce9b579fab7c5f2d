#include "shim/sites/lasting_texts.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { KEPT_BYTES_MAX = 64 << 20 }; /* some 400,000 places */

static pthread_mutex_t trees_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock(void) {
    pthread_mutex_lock(&trees_lock);
}

static void unlock(void) {
    pthread_mutex_unlock(&trees_lock);
}

static void prepare_for_forks(void) {
    pthread_atfork(lock, unlock, unlock);
}

static const void *keep(void **tree, const void *wanted, size_t size, comparison_fn_t compare) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_forks);
    lock();
    const void *const *found = tfind(wanted, tree, compare);
    static size_t kept_bytes;
    void *copy = found || kept_bytes > KEPT_BYTES_MAX ? NULL : malloc(size);
    kept_bytes += copy ? size : 0;
    if (copy && !(found = tsearch(memcpy(copy, wanted, size), tree, compare)))
        free(copy);
    const void *kept = found ? *found : NULL;
    unlock();
    return kept;
}

static int compare_texts(const void *left, const void *right) {
    return strcmp(left, right);
}

const char *texts_keep(const char *text) {
    static void *tree;
    const char *kept = keep(&tree, text, strlen(text) + 1, compare_texts);
    return kept ? kept : "";
}

static int compare_places(const void *left, const void *right) {
    return memcmp(left, right, sizeof(struct traced_place)); /* NOLINT: the padding is cleared */
}

const struct traced_place *texts_keep_place(const char *module, const struct cause *cause) {
    static void *tree;
    struct traced_place place;
    memset(&place, 0, sizeof place);
    place.module = texts_keep(module);
    place.cause.op = texts_keep(cause->op);
    place.cause.location.module = texts_keep(cause->location.module);
    place.cause.location.file = texts_keep(cause->location.file);
    place.cause.location.line = cause->location.line;
    place.cause.caller = texts_keep(cause_caller(cause));
    place.cause.detail = cause->detail;
    place.cause.reason = cause->reason;
    return keep(&tree, &place, sizeof place, compare_places);
}
