/* Takes sampled ops from a framework's hook, finds where in Python they were called, and stores
 * them as sites.
 *
 * The shim never waits for the GIL: the framework may hold a lock that the GIL's holder wants. A
 * sample therefore waits until its own thread has the GIL back, on its way out of the call, when
 * the Python frames are still those that made it.
 *
 * Threads: any. `explain` functions run one at a time, in each thread's order, under a lock; they
 * may keep state of their own, which sampling_epoch dates. Every function keeps errno.
 * Fork: the child drops what waits. */
#ifndef SHIM_SITES_SAMPLES_H
#define SHIM_SITES_SAMPLES_H

#include "shim/sites/python_framework.h"
#include "shim/sites/sample.h"
#include "shim/sites/sampling_schedule.h"
#include "shim/sites/trail.h"

/* Call it once for each framework, inside dlopen. `library` holds its Python bindings. */
void samples_prepare(const char *library, const struct python_framework *framework);

/* The ops that are followed. The others are wanted only if sampling_is_on. */
static inline bool samples_follow(enum phase phase, enum op_class op_class) {
    return phase == PHASE_FORWARD && op_class != CLASS_VIEW;
}

/* Only for samples_want and samples_add_followed. */
bool samples_want_unusual(struct walker *walker, unsigned row);
void samples_settle(struct walker *walker);

/* As such an op starts: whether it is wanted as a sample. If not, it has been followed. */
static inline bool samples_want(struct walker *walker, unsigned row) {
    return RARELY(sampling_is_on() || !trail_follows(walker, row)) &&
           samples_want_unusual(walker, row);
}

/* The work of the op that was last followed. */
static inline void samples_add_followed(struct walker *walker, const struct work *work) {
    if (work->flops && walker->taken && RARELY(trail_add_flops(walker, work->flops)))
        samples_settle(walker);
}

/* For an op that is wanted, after it has been counted. */
void samples_add(const struct sample *sample);

/* Calls `tell` once, now or when this thread has the GIL back, and under the lock. The place is
 * that of the op which made the autograd `node`, or with 0 that of the op `key` on this thread. */
void samples_ask_place(const struct row_key *key, uint64_t node,
                       void (*tell)(void *asker, const struct cause *place), void *asker);

/* With the GIL: stores this thread's samples that wait for it. */
void samples_store_waiting(void);

/* For those who add to the sites themselves. It may be called at exit, so it waits only briefly for
 * other threads, and returns false if it gave up. */
bool samples_lock(void);
void samples_unlock(void);

/* This thread's line in Python now, with no module. It is empty unless it holds the GIL. */
struct location samples_locate(void);

/* At exit: puts the last calls that were followed in the journal. */
void samples_finish(void);

/* For the journal of a new block, under the lock. */
void samples_restart(void);

#endif
