/* Remembers the keys of series, so that a report's rows cost no query. For the writer's thread.
 * Start from {0}. Clear it after a rollback or a removal, which may take series away. */
#ifndef DAEMON_SERIES_CACHE_H
#define DAEMON_SERIES_CACHE_H

#include "common/buffer.h"
#include "daemon/series.h"

struct series_cache {
    struct series_slot *slots;
    size_t count;
    struct buffer names;
};

/* As series_find, for a series whose texts keep to the wire format's limits. */
int64_t series_cache_find(struct series_cache *cache, struct db *db, const struct series *series);

/* Also frees its memory. */
void series_cache_clear(struct series_cache *cache);

#endif
