/* When tracing starts and ends, and the thread that runs the collector in between. */
#include "shim/gpu/gpu.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/base/thread.h"
#include "common/base/user_spelling.h"
#include "common/env/job_env.h"
#include "common/model/notes.h"
#include "shim/attributes.h"
#include "shim/gpu/collector.h"
#include "shim/gpu/cupti.h"
#include "shim/gpu/tracing.h"
#include "shim/recorder.h"

enum {
    WINDOW_MS = 2000,
    WINDOW_MAX_MS = 3600 * 1000,
    TICKS_PER_WINDOW = 8,
    TICK_MAX_MS = 250,
    EXIT_WAIT_MS = 400,
    YIELD_WAIT_MS = 5000, /* only a CUPTI that hangs, or starts on a busy GPU, takes this long */
};

enum stage { UNPREPARED, READY, STARTED, OFF };

static struct {
    atomic_int stage;
    struct collector_settings settings;
    char cupti_path[PATH_MAX];
    _Atomic(const char *) obstacle; /* why we must not start */
    _Atomic pid_t owner;

    /* Requests to the thread, and its answers. */
    atomic_uint wake, released, finished, switched;
    _Atomic(const char *) yield_to;
    atomic_bool exiting, is_paused;
} gpu;

static void after_fork_in_child(void) {
    if (gpu.stage == STARTED)
        gpu.stage = OFF;
}

static const char *find_obstacle(enum watch_mode mode) {
    const char *injected = job_env_get(ENV_CUDA_INJECTION);
    if (mode == WATCH_OFF)
        return "tracing kernels was turned off with --gpu off";
    if (injected && strcmp(injected, "none") != 0 && !job_env_is_shim(injected, strlen(injected)))
        return "another tool, such as Nsight, is named in " ENV_CUDA_INJECTION;
    return NULL;
}

void gpu_prepare(void) {
    if (gpu.stage != UNPREPARED || pthread_atfork(NULL, NULL, after_fork_in_child))
        return;
    int mode = typed_find(watch_mode_names, WATCH_MODE_COUNT, job_env_get(ENV_GPU));
    const char *path = job_env_get(ENV_CUPTI), *window = job_env_get(ENV_GPU_WINDOW);
    int64_t window_ms = 0;
    if (!window || text_to_number(window, WINDOW_MAX_MS, &window_ms) || !window_ms)
        window_ms = WINDOW_MS;
    snprintf(gpu.cupti_path, sizeof gpu.cupti_path, "%s", path ? path : "");
    gpu.settings = (struct collector_settings){mode != WATCH_ALWAYS, window_ms, gpu.cupti_path};
    gpu.obstacle = find_obstacle(mode < 0 ? WATCH_AUTO : mode);
    gpu.stage = READY;
}

/* Registered after CUPTI's own handlers, so it runs before them. It does not wait for the GPU: a
 * stuck collective would then hang the exit. */
static void at_exit(void) {
    if (gpu.owner != getpid() || atomic_exchange(&gpu.exiting, true))
        return;
    KEEP_ERRNO;
    thread_raise(&gpu.wake);
    if (!thread_wait_for(&gpu.finished, EXIT_WAIT_MS)) {
        cupti_forbid();
        collector_abandon();
        thread_raise(&gpu.released); /* for a profiler's own exit handler */
    }
}

static void watch_exit(void) {
    gpu.owner = getpid();
    atexit(at_exit);
}

static void serve(void) {
    int64_t tick_ms = gpu.settings.window_ms / TICKS_PER_WINDOW;
    tick_ms = tick_ms < 1 ? 1 : tick_ms > TICK_MAX_MS ? TICK_MAX_MS : tick_ms;
    bool is_paused = false;
    for (bool has_yielded = false; !gpu.exiting;) {
        if (is_paused != gpu.is_paused) {
            is_paused = !is_paused;
            (is_paused ? collector_pause : collector_resume)();
            thread_raise(&gpu.switched);
        }
        if (gpu.yield_to && !has_yielded) {
            has_yielded = true;
            struct error why;
            error_set(&why, "CUPTI was given up to %s, so later kernels are not traced",
                      (const char *)gpu.yield_to);
            collector_release(why.text);
            thread_raise(&gpu.released);
        }
        (is_paused ? collector_discard : collector_tick)();
        if (thread_wait_for(&gpu.wake, tick_ms))
            gpu.wake = 0;
    }
    if (!is_paused)
        collector_finish();
}

static bool start_collector(void) {
    struct error error;
    if (collector_start(&gpu.settings, &error) == 0) {
        watch_exit();
        return true;
    }
    recorder_note_for_good(NOTE_GPU, error.text);
    return false;
}

static void give_up(void) {
    gpu.stage = OFF;
    thread_raise(&gpu.released);
    thread_raise(&gpu.switched);
    thread_raise(&gpu.finished);
}

static void *run(void *is_started) {
    prctl(PR_SET_NAME, "ampprof-gpu");
    thread_allow_bus_errors();
    if (!is_started)
        watch_exit(); /* the job may end while we subscribe */
    if (is_started || start_collector())
        serve();
    give_up();
    return NULL;
}

/* Inside cuInit the start is quick, and only the calling thread may use the driver. Later it can
 * take seconds on a busy GPU, so the job does not wait for it. */
static __attribute__((noinline)) void start(bool is_inside_driver) {
    KEEP_ERRNO;
    int ready = READY;
    pthread_t thread;
    if (!atomic_compare_exchange_strong(&gpu.stage, &ready, STARTED))
        return;
    if (gpu.obstacle) {
        recorder_note_for_good(NOTE_GPU, gpu.obstacle);
        give_up();
    } else if (is_inside_driver && !start_collector()) {
        give_up();
    } else if (thread_start(&thread, run, is_inside_driver ? &gpu : NULL)) {
        const char *why = "the job could not start one more thread, so kernels are not traced";
        if (is_inside_driver)
            collector_release(why);
        recorder_note_for_good(NOTE_GPU, why);
        give_up();
    }
}

/* The driver calls this from cuInit, in the library that CUDA_INJECTION64_PATH names. */
EXPORTED int InitializeInjection(void);
int InitializeInjection(void) {
    start(true);
    return 1;
}

/* PyTorch's name and Paddle's. */
static bool is_cuda(const char *device) {
    return device[0] == 'g' ? strcmp(device, "gpu") == 0
                            : device[0] == 'c' && device[1] == 'u' && strcmp(device, "cuda") == 0;
}

void gpu_set_op(const struct row_key *key) {
    int stage = atomic_load_explicit(&gpu.stage, memory_order_relaxed);
    if (key && stage == READY && !gpu.is_paused && is_cuda(key->device)) {
        start(false);
        stage = gpu.stage;
    }
    /* The row is found here, so that CUPTI's callback never waits for a lock of ours. */
    gpu_set_row(key && stage == STARTED ? recorder_find_row(key) : -ENOENT);
}

void gpu_pause(bool is_paused) {
    gpu.switched = 0;
    if (atomic_exchange(&gpu.is_paused, is_paused) == is_paused || gpu.stage != STARTED)
        return;
    thread_raise(&gpu.wake);
    thread_wait_for(&gpu.switched, YIELD_WAIT_MS);
}

void gpu_yield(const char *tool) {
    static char obstacle[128];
    const char *nobody = NULL;
    KEEP_ERRNO;
    if (atomic_compare_exchange_strong(&gpu.yield_to, &nobody, tool) && !gpu.obstacle) {
        snprintf(obstacle, sizeof obstacle, "%s took CUPTI before ampprof started to trace", tool);
        gpu.obstacle = obstacle;
    }
    if (gpu.stage == STARTED) {
        tracing_mark_wanted();
        thread_raise(&gpu.wake);
        if (!thread_wait_for(&gpu.released, YIELD_WAIT_MS)) {
            tracing_mark_overtaken();
            thread_raise(&gpu.released); /* the tool's next calls do not wait again */
        }
    }
}
