#include "shim/compiled/owners.h"

#include <stdio.h>
#include <string.h>

#include "shim/sites/frames.h"
#include "shim/sites/lasting_texts.h"

/* Reading the stack takes microseconds. So a graph that has long had one owner is asked seldom. */
enum { ALWAYS_ASKED_CALLS = 16, ASKED_ONE_IN = 61, OWNERS_MAX = UINT16_MAX };

static const char *const *paths_of(const struct owners *owners) {
    return (const char *const *)owners->paths.data;
}

static size_t count_of(const struct owners *owners) {
    return owners->paths.size / sizeof(const char *);
}

/* Layers run in turn, so the search starts after the latest. */
static unsigned find_running(struct owners *owners) {
    struct frames_answer answer;
    frames_read_owner(&answer);
    size_t count = count_of(owners);
    for (size_t i = 1; i <= count; i++)
        if (strcmp(paths_of(owners)[(owners->latest + i) % count], answer.module) == 0)
            return (unsigned)((owners->latest + i) % count);
    if (count < OWNERS_MAX) {
        const char *path = texts_keep(answer.module);
        buffer_append(&owners->paths, (const void *)&path, sizeof path);
    }
    return count < count_of(owners) ? (unsigned)count : 0;
}

unsigned owners_of_forward(struct owners *owners) {
    if (count_of(owners) > 1 || owners->calls < ALWAYS_ASKED_CALLS ||
        owners->calls % ASKED_ONE_IN == 0)
        owners->latest = find_running(owners);
    owners->calls++;
    owners->awaited[owners->awaited_count++ % COUNT_OF(owners->awaited)] = (uint16_t)owners->latest;
    return owners->latest;
}

unsigned owners_of_backward(struct owners *owners) {
    return owners->awaited_count
               ? owners->awaited[--owners->awaited_count % COUNT_OF(owners->awaited)]
               : owners->latest;
}

/* The first model is called "(Net)", and adds nothing to the paths within it. */
static bool is_first_model(const char *path) {
    return *path == '(';
}

/* What follows `outer` in a path that lies below it, or NULL. */
static const char *below(const char *path, const char *outer) {
    if (is_first_model(outer))
        return *path && !is_first_model(path) ? path : NULL;
    size_t length = strlen(outer);
    return length && strncmp(path, outer, length) == 0 && path[length] == '.' ? path + length + 1
                                                                              : NULL;
}

void owners_move(const struct owners *owners, unsigned owner, const char *traced,
                 char moved[SITE_MODULE_MAX + 1]) {
    const char *from = owner ? paths_of(owners)[0] : "", *to = owner ? paths_of(owners)[owner] : "";
    const char *rest = below(traced, from);
    if (!rest)
        snprintf(moved, SITE_MODULE_MAX + 1, "%s", strcmp(traced, from) == 0 ? to : traced);
    else if (!*to || is_first_model(to))
        snprintf(moved, SITE_MODULE_MAX + 1, "%s", rest);
    else
        snprintf(moved, SITE_MODULE_MAX + 1, "%s.%s", to, rest);
}

void owners_free(struct owners *owners) {
    buffer_free(&owners->paths);
}
