#include "common/env/child_env.h"

#include <string.h>

#include "common/base/text.h"
#include "common/env/job_env.h"

#define PRELOAD ENV_PRELOAD "="
#define SEPARATORS " :"

/* A program built with AddressSanitizer refuses to start behind any preloaded library, in case that
 * one replaces malloc. The shim does not. */
#define ASAN "ASAN_OPTIONS="
#define ASAN_OPTION "verify_asan_link_order"

const char *child_env_find(char *const *entries, const char *prefix) {
    for (; entries && *entries; entries++)
        if (text_starts_with(*entries, prefix))
            return *entries + strlen(prefix);
    return NULL;
}

const char *child_env_find_shim(const char *list, size_t *length) {
    for (; *(list += strspn(list, SEPARATORS)); list += *length) {
        *length = strcspn(list, SEPARATORS);
        if (job_env_is_shim(list, *length))
            return list;
    }
    return NULL;
}

static size_t count_of(char *const *entries) {
    size_t count = 0;
    while (entries && entries[count])
        count++;
    return count;
}

static size_t pointer_count(const struct child_env *env) {
    return count_of(env->given) + count_of(env->defaults) + 3; /* our two variables, and NULL */
}

size_t child_env_size(const struct child_env *env) {
    size_t added = sizeof PRELOAD ASAN ASAN_OPTION "=0::" + (env->shim ? strlen(env->shim) : 0);
    size_t size = pointer_count(env) * sizeof(char *) + 2 * added;
    for (char *const *entry = env->given; entry && *entry; entry++)
        if (text_starts_with(*entry, PRELOAD) || text_starts_with(*entry, ASAN))
            size += strlen(*entry) + added;
    return size;
}

/* These write a changed entry at `*free_text`, and move that past it. */
static char *with_item(char **free_text, const char *entry, const char *item) {
    char *made = *free_text, *end = stpcpy(made, entry);
    *free_text = stpcpy(stpcpy(end, end[-1] == '=' ? "" : ":"), item) + 1;
    return made;
}

static char *without_shims(char **free_text, const char *list) {
    char *made = *free_text, *end = stpcpy(made, PRELOAD);
    size_t length;
    for (const char *shim; (shim = child_env_find_shim(list, &length));
         list = shim + length + strspn(shim + length, SEPARATORS))
        end = mempcpy(end, list, (size_t)(shim - list));
    *free_text = stpcpy(end, list) + 1;
    return made;
}

/* The user's libraries stay in front: some, such as a sanitizer's, insist on it. */
static char *adapt(char *entry, const char *shim, char **free_text) {
    size_t length;
    if (text_starts_with(entry, PRELOAD)) {
        const char *list = entry + strlen(PRELOAD);
        bool has_shim = child_env_find_shim(list, &length);
        if (has_shim != (shim != NULL))
            return shim ? with_item(free_text, entry, shim) : without_shims(free_text, list);
    }
    if (shim && text_starts_with(entry, ASAN) && !strstr(entry, ASAN_OPTION))
        return with_item(free_text, entry, ASAN_OPTION "=0");
    return entry;
}

static bool has_name_of(char *const *entries, const char *entry) {
    for (size_t length = strcspn(entry, "=") + 1; entries && *entries; entries++)
        if (strncmp(*entries, entry, length) == 0)
            return true;
    return false;
}

char **child_env_make(const struct child_env *env, void *room) {
    char **made = room, **next = made, *free_text = (char *)(made + pointer_count(env));
    for (char *const *entry = env->given; entry && *entry; entry++)
        *next++ = adapt(*entry, env->shim, &free_text);
    for (char *const *entry = env->defaults; entry && *entry; entry++)
        if (!has_name_of(env->given, *entry))
            *next++ = *entry;
    static char *const needed[] = {PRELOAD, ASAN};
    for (size_t i = 0; env->shim && i < COUNT_OF(needed); i++)
        if (!has_name_of(env->given, needed[i]))
            *next++ = adapt(needed[i], env->shim, &free_text);
    *next = NULL;
    return made;
}
