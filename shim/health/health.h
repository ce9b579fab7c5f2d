/* What the rest of the shim tells the watchers of numerical health, which are in this folder.
 * Any thread. A forked child starts again. */
#ifndef SHIM_HEALTH_HEALTH_H
#define SHIM_HEALTH_HEALTH_H

/* Inside dlopen. Repeats do nothing. */
void health_prepare(void);

void health_saw_backward(void);
void health_saw_step(void);

/* At exit. */
void health_finish(void);

/* For the journal of a new block, under the samples' lock. */
void health_restart(void);

#endif
