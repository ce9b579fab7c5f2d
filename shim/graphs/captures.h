/* The graphs that are being captured. A captured op runs no kernel, so what would be counted for it
 * goes on its capture's tape instead.
 *
 * Any stream but the default one is taken to be part of a capture if the capturing thread or a
 * backward pass uses it. Another thread's ops on a stream that has joined the capture count
 * once, and so does an op on the CPU.
 *
 * Threads: any. Nothing here calls CUDA, and every function keeps errno.
 * Fork: the child calls captures_forget. */
#ifndef SHIM_GRAPHS_CAPTURES_H
#define SHIM_GRAPHS_CAPTURES_H

#include <stdatomic.h>

#include "shim/graphs/tape.h"

/* Where a thread's work on one device goes now. */
struct queue {
    int64_t stream; /* the framework's number for it; 0 is the default one */
    bool is_in_backward;
};

struct capture_start {
    const void *handle; /* CUDA's, of the stream */
    int device;
    struct queue (*find_queue)(int device); /* for the calling thread */
};

extern atomic_uint captures_open;

static inline bool captures_are_open(void) {
    return atomic_load_explicit(&captures_open, memory_order_relaxed);
}

/* On the thread that captures, whose current stream it is. */
int captures_begin(struct capture_start start);

/* Hands over the closed tape. -ENOENT if no capture began on that stream. */
int captures_end(const void *handle, struct tape *tape);

/* Each of these returns whether the calling thread's work is being captured, and it took that. */
bool captures_take_call(uint32_t row, const struct row_key *key, const struct work *work);
bool captures_take_sample(uint32_t site, const struct row_key *key, const struct work *work);
bool captures_take_event(enum step_event event);
bool captures_take_flaw(const char *flaw);

void captures_forget(void);

#endif
