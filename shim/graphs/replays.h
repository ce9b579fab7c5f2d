/* Keeps each graph's tape for as long as CUDA has a handle of it, and counts it at each replay.
 *
 * A handle is that of a graph or of an instance of one. Rows and steps reach the journal at once.
 * Sites, which only share the rows out, lag by an eighth at most until the graph or the job ends.
 * Threads: any. Nothing here calls CUDA. Fork: the child calls replays_forget. */
#ifndef SHIM_GRAPHS_REPLAYS_H
#define SHIM_GRAPHS_REPLAYS_H

#include "shim/graphs/tape.h"

/* `address` is a graph's handle. Takes the tape over. */
void replays_add(const void *address, struct tape *tape);
void replays_add_instance(const void *instance, const void *graph);
void replays_remove(const void *handle);

/* Other code has the handle now, and could launch the graph unseen. */
void replays_hand_out(const void *handle);

void replays_count(const void *instance);

/* Gives the run its blind spot. `why` finishes a sentence about one graph. */
void replays_miss(const char *why);

/* At exit. */
void replays_finish(void);

/* The journal of a new block has the same rows, and none of the sites. */
void replays_restart(void);

void replays_forget(void);

#endif
