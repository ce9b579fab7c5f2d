#include "shim/health/health.h"

#include <pthread.h>

#include "shim/health/losses.h"
#include "shim/health/overflows.h"
#include "shim/health/probes.h"
#include "shim/health/updates.h"

static void after_fork_in_child(void) {
    looks_forget();
    overflows_forget();
}

void health_restart(void) {
    looks_spoil();
    overflows_forget();
}

void health_prepare(void) {
    static bool is_prepared;
    if (is_prepared)
        return;
    is_prepared = true;
    probes_prepare();
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

void health_saw_backward(void) {
    if (probes_are_allowed())
        updates_saw_backward();
}

void health_saw_step(void) {
    losses_saw_step();
    looks_settle();
    probes_saw_step();
}

void health_finish(void) {
    updates_finish();
    losses_finish();
}
