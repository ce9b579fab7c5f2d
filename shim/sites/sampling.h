/* Decides when ops are sampled: looked at closely, for their module, line and reason.
 *
 * Sampling is on for the first two steps, for later ones at growing distances, and for a while
 * after any op makes a new row. Otherwise an op pays one comparison. Any thread. */
#ifndef SHIM_SITES_SAMPLING_H
#define SHIM_SITES_SAMPLING_H

#include <stdatomic.h>

#include "common/row.h"

extern atomic_bool sampling_flag;

static inline bool sampling_is_on(void) {
    return atomic_load_explicit(&sampling_flag, memory_order_relaxed);
}

/* Changes at each step that is sampled, and whenever sampling comes on. What was learned from
 * addresses before that is stale. */
unsigned sampling_epoch(void);

enum sample_kind sampling_kind(void);

void sampling_saw_new_row(const struct row_key *key);
void sampling_saw_step(void);

/* `site` identifies where a sample was stored, and may be NULL. One thread at a time. */
void sampling_saw_sample(const void *site, bool is_new_site);

/* In a forked child, which is most often a data worker with no model. */
void sampling_after_fork(void);

#endif
