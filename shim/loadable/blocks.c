/* The loadable shim's way in, for ampprof.profile(): each block of a script is a run.
 *
 * The hooks go in as this library loads, and stay. Between blocks they count into memory that
 * nobody reads, so a graph that is compiled or captured there is known in the next block.
 * Threads: the caller holds the GIL. Others may run ops meanwhile, and those at an edge count in
 * either run or in none. */
#include "shim/attributes.h"
#include "shim/gpu/gpu.h"
#include "shim/health/health.h"
#include "shim/health/looks.h"
#include "shim/libraries.h"
#include "shim/overhead_meter.h"
#include "shim/recorder.h"
#include "shim/shim.h"
#include "shim/sites/samples.h"

__attribute__((constructor)) static void attach_to_what_is_loaded(void) {
    recorder_switch(false);
    gpu_pause(true);
    library_visit_all(shim_saw_library);
}

/* Ends the run in hand, if there is one. With `is_recording`, begins the one that the environment
 * names. Returns 0 or a negative errno value. */
EXPORTED int ampprof_switch(bool is_recording);
int ampprof_switch(bool is_recording) {
    gpu_pause(true);
    looks_settle();
    shim_finish();
    /* Giving up would leave later ops in this run. The lock's holder never waits for the GIL. */
    while (!samples_lock())
        continue;
    int result = recorder_switch(is_recording);
    CLEAR_SECTION(per_journal);
    CLEAR_SECTION(per_block);
    samples_restart();
    health_restart();
    samples_unlock();
    shim_restart_frameworks();
    meter_restart();
    gpu_pause(result || !is_recording);
    return result;
}
