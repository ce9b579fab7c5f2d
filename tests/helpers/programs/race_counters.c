/* Threads that use the shim's counters all at once, as a framework's hooks would, for TSan to
 * watch. Each takes STEPS steps of CALLS calls, over rows that they share and rows that appear
 * late. */
#include <pthread.h>
#include <stdio.h>

#include "shim/budget/budget.h"
#include "shim/health/health.h"
#include "shim/overhead_meter.h"
#include "shim/recorder.h"
#include "shim/steps.h"
#include "shim/timeline/op_times.h"
#include "shim/timeline/timeline.h"

enum { THREADS = 4, STEPS = 1000, CALLS = 50, NAMES = 100 };

static char names[NAMES][16];

/* No values are watched here. */
void health_saw_backward(void) {
}
void health_saw_step(void) {
}

static void run_op(const char *name) {
    const struct row_key key = {name, "", "cpu", ROW_OP, CLASS_MATMUL, DTYPE_BF16, 0, 0};
    budget_between_ops();
    budget_tick(name);
    if (budget_thread_rests)
        return;
    uint64_t started = meter_sample();
    bool is_new;
    const int row = recorder_start_row(&key, &is_new);
    if (is_new) {
        recorder_note("newest", name);
        timeline_saw_new_row(&key);
        op_times_saw_new_row(&key);
    }
    if (op_times_are_wanted()) {
        struct op_timing timing = op_times_start();
        op_times_add(row, 1, op_times_stop(&timing));
    }
    recorder_count(&key, &(struct work){.flops = (wide_count)1 << 62, .bytes = 2});
    meter_end_sample(started, 1);
}

static void *train(void *unused) {
    (void)unused;
    for (unsigned step = 0; step < STEPS; step++) {
        for (unsigned call = 0; call < CALLS; call++)
            run_op(names[call % (step * NAMES / STEPS + 1)]);
        steps_saw_backward(step);
        steps_saw_update(false);
    }
    return NULL;
}

int main(void) {
    for (int i = 0; i < NAMES; i++)
        snprintf(names[i], sizeof names[i], "op%d", i);
    if (recorder_open("driver", "1"))
        return 1;
    meter_prepare();
    budget_start(1);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, train, NULL))
            return 1;
    /* The sender reads the counters meanwhile. The test says when it has seen a report. */
    getchar();
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    budget_finish();
    meter_finish();
    recorder_finish();
    return 0;
}
