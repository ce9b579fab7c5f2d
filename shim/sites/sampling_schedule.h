/* Decides when ops are sampled: looked at closely, for their module, line and reason.
 *
 * Sampling is on for the first two steps, for later ones at growing distances, and for a while
 * after any op makes a new row or runs at a new place. In between, forward ops are followed
 * (trail.h). Any thread. */
#ifndef SHIM_SITES_SAMPLING_SCHEDULE_H
#define SHIM_SITES_SAMPLING_SCHEDULE_H

#include <stdatomic.h>

#include "common/model/row.h"

extern atomic_bool sampling_flag;

static inline bool sampling_is_on(void) {
    return atomic_load_explicit(&sampling_flag, memory_order_relaxed);
}

/* Changes at each step that is sampled, and whenever sampling comes on. What was learned from
 * addresses before that is stale. */
unsigned sampling_epoch(void);

enum sample_kind sampling_kind(void);

/* How many steps have ended, sampled or not. */
uint64_t sampling_steps(void);

/* Whether this stretch of sampling began after ops that it may depend on. */
bool sampling_began_midway(void);

/* Whether ops are followed while sampling is off. They are not once some have been left out. */
bool sampling_follows(void);
void sampling_stop_following(void);

/* Turns sampling on, unless new places have done so too often of late. Urgent ones have a reserve.
 */
void sampling_saw_new_place(bool is_urgent);
void sampling_saw_followed(unsigned calls);

void sampling_saw_new_row(const struct row_key *key);
void sampling_saw_step(void);

/* The next step is sampled whole. */
void sampling_want_step(void);

/* For a capture, which keeps it on until it has ended, or for a call that a compiler traces. */
void sampling_keep_on(void);

/* `site` is where a sample was stored, or 0. One thread at a time. */
void sampling_saw_sample(uint32_t site, bool is_news);

/* In a forked child, which is most often a data worker with no model. */
void sampling_after_fork(void);

/* A new block is sampled as a new process is. It also counts as a fork. */
void sampling_restart(void);

/* Changes at each fork, in the child. */
unsigned sampling_forks(void);

#endif
