/* Watches the gradient scalers on every step, and raises the probes' alarm if one stalls.
 * Threads: any. Fork: the child starts again.
 *
 * One has stalled if it has skipped all of its steps, at least 8, and the scale is below 1 or no
 * longer falls, or the loss is not finite. After its first update, it has stalled if it has
 * skipped the last 12 steps, or its scale has fallen 4,096-fold and to 1/16. */
#ifndef SHIM_HEALTH_SCALERS_H
#define SHIM_HEALTH_SCALERS_H

#include "shim/health/looks.h"

/* A scaler has settled the step that ended last. `skipped` is not 0 if it skipped the update.
 * `scale` is the new one, and may be NULL. */
void scalers_saw_step(const struct view *skipped, const struct view *scale);

#endif
