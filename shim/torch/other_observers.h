/* Knows that nobody but the shim observes a thread's calls, without asking PyTorch, whose answer
 * takes longer than counting an op. It reads the thread's own list of callbacks, and watches for
 * global ones. Any thread. */
#ifndef SHIM_TORCH_OTHER_OBSERVERS_H
#define SHIM_TORCH_OTHER_OBSERVERS_H

#include <stdatomic.h>

#include "shim/attributes.h"
#include "shim/torch/abi.h"

/* For others_are_absent. A global callback is never taken to have gone. */
extern THREAD_LOCAL const struct torch_thread_callbacks *others_on_thread;
extern atomic_bool others_may_be_global;

/* Inside dlopen, for each library. */
void others_watch(const char *path);

/* Until a thread has called this, others may be present on it. */
static inline void others_prepare_thread(void) {
    if (!others_on_thread && abi.knows_thread_callbacks)
        others_on_thread = abi.thread_callbacks();
}

/* If this is true, PyTorch would name the shim's callbacks and no others. */
static inline bool others_are_absent(void) {
    return USUALLY(others_on_thread) && USUALLY(abi_is_as_new(others_on_thread)) &&
           USUALLY(!atomic_load_explicit(&others_may_be_global, memory_order_relaxed));
}

#endif
