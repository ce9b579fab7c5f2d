#include "shim/steps.h"

#include <stdatomic.h>

#include "shim/recorder.h"
#include "shim/shim.h"

/* Threads that each train a model keep their cycles apart. */
static THREAD_LOCAL struct {
    int64_t next_pass;
    bool awaits_update, has_updated;
} thread;

/* A backward pass on an accelerator runs on the autograd engine's own threads, which never update.
 * Theirs are left here for whichever thread does. */
static atomic_bool unclaimed_backward;

static atomic_uint backward_count;

void steps_saw_backward(int64_t pass) {
    if (pass < thread.next_pass)
        return;
    /* A script that spawns its own ranks sets RANK after the framework has loaded. */
    if (thread.next_pass == 0)
        recorder_refresh_rank();
    thread.next_pass = pass + 1;
    thread.awaits_update = true;
    backward_count++;
    if (!thread.has_updated)
        unclaimed_backward = true;
}

unsigned steps_backward_count(void) {
    return backward_count;
}

void steps_saw_update(void) {
    bool claimed = atomic_exchange(&unclaimed_backward, false);
    if (claimed || thread.awaits_update)
        recorder_count_step();
    thread.awaits_update = false;
    thread.has_updated = true;
}
