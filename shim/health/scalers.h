/* Watches the gradient scalers on every step, and raises the probes' alarm if one stalls.
 * Threads: any. Fork: the child calls scalers_forget. */
#ifndef SHIM_HEALTH_SCALERS_H
#define SHIM_HEALTH_SCALERS_H

#include "shim/health/looks.h"

/* A scaler has settled the step that ended last. `skipped` is not 0 if it skipped the update.
 * `scale` is the new one, and may be NULL. */
void scalers_saw_step(const struct view *skipped, const struct view *scale);

#endif
