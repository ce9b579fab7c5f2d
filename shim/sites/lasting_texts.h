/* Keeps one lasting copy of each text, and of each place that an op was traced at. They outlive a
 * fork, as compiled graphs and static programs do. Any thread. */
#ifndef SHIM_SITES_LASTING_TEXTS_H
#define SHIM_SITES_LASTING_TEXTS_H

#include "common/model/row.h"

/* What a traced op would have had in an eager run. */
struct traced_place {
    const char *module;
    struct cause cause;
};

/* "" if there is no room. */
const char *texts_keep(const char *text);

/* NULL if there is no room. */
const struct traced_place *texts_keep_place(const char *module, const struct cause *cause);

#endif
