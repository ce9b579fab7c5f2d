/* Gives a cause the line that is to blame, for the `explain` functions of samples.h. The samples'
 * lock is held. Without the GIL no frames are read, and a cause keeps the place that it has. */
#ifndef SHIM_SITES_CAUSES_H
#define SHIM_SITES_CAUSES_H

#include "shim/sites/sample.h"

/* Blames the sample's own op and location. */
struct cause cause_here(enum reason reason, const struct sample *sample,
                        const struct whereabouts *where);

/* Blames another line of the running calls: this one, or the innermost in a function of one of
 * these names, if there is such. */
void cause_move_to_line(struct cause *cause, const char *file, uint32_t line,
                        const struct whereabouts *where);
void cause_move_to_function(struct cause *cause, const char *functions,
                            const struct whereabouts *where);

/* Whether the line that is blamed is running a function of the framework's with this name. */
bool cause_line_calls(const struct cause *cause, const char *function,
                      const struct whereabouts *where);

#endif
