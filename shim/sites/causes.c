#include "shim/sites/causes.h"

#include <stdio.h>
#include <string.h>

#include "shim/sites/frames.h"
#include "shim/sites/sites.h"

/* Few ops are blamed, so only they pay for the walk up to the user's own frames. */
void cause_move_to_line(struct cause *cause, const char *file, uint32_t line,
                        const struct whereabouts *where) {
    cause->location.file = file;
    cause->location.line = line;
    cause->caller = NULL;
    if (!where->has_gil || !file_is_in_library(file))
        return;
    struct frames_answer own;
    frames_read_own_line(&own);
    char caller[SITE_CALLER_MAX + 1];
    snprintf(caller, sizeof caller, "%s:%u", own.file, own.line);
    cause->caller = own.line ? sites_text(caller) : NULL;
}

void cause_move_to_function(struct cause *cause, const char *functions,
                            const struct whereabouts *where) {
    if (!where->has_gil)
        return;
    struct frames_answer found;
    frames_read_line_in(functions, &found);
    if (found.line)
        cause_move_to_line(cause, sites_text(found.file), found.line, where);
}

bool cause_line_calls(const struct cause *cause, const char *function,
                      const struct whereabouts *where) {
    if (!where->has_gil)
        return false;
    struct frames_answer found;
    frames_read_line_above(function, &found);
    return found.line && found.line == cause->location.line &&
           strcmp(found.file, cause->location.file) == 0;
}

struct cause cause_here(enum reason reason, const struct sample *sample,
                        const struct whereabouts *where) {
    struct cause cause = {.op = sample->key.name, .location = where->location, .reason = reason};
    cause_move_to_line(&cause, where->location.file, where->location.line, where);
    return cause;
}
