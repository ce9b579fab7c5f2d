/* Measures how much of their updates low-precision weights and averages lose: the share of the
 * elements that were to change and did not.
 *
 * A round is what runs between a backward pass and the next forward matmul. The first rounds are
 * watched, and later ones at growing distances.
 * Threads: any. Fork: the child starts again.
 *
 * Updates are add_, sub_, addcmul_, addcdiv_, lerp_, their foreach forms, the fused optimizers,
 * and a copy_ of the tensor plus something. Rounds are left out until the rate last rose by 2%
 * between two of them, as it does in a warm-up. */
#ifndef SHIM_HEALTH_UPDATES_H
#define SHIM_HEALTH_UPDATES_H

#include <stdatomic.h>

#include "shim/health/update_rounds.h"

/* While it is set, the ops outside backward passes belong to a round that is watched. */
extern atomic_bool updates_are_watched;

/* Whether the job has been seen to update anything in low precision. Until then, no op but such an
 * update is of interest. */
bool updates_are_narrow(void);

/* While the first returns true, tell the second of a sampled op that is such an update. A new kind
 * of op is always sampled. */
bool updates_await_first(void);
void updates_saw_first(void);

void updates_saw_backward(void);
void updates_saw_forward_product(void);

/* `rate` is the learning rate in the op's arguments, or a multiple of it, or 0. Add dense tensors
 * of one size before the op runs. After an update, add the firsts again, in order. */
struct look *updates_open(const struct row_key *key, unsigned traits, double rate);
void updates_add_pair(struct look *look, const struct view *first, const struct view *operand);
void updates_add_result(struct look *look, const struct view *first);
void updates_submit(struct look *look);

/* Lists are thinned to every so many tensors. Those of one length keep the same ones. */
bool updates_pick(size_t index, size_t length);

/* The round draws so many uniform random numbers, as stochastic rounding does. */
void updates_saw_noise(size_t count);

void updates_finish(void);

#endif
