#include "shim/paddle/timing.h"

#include "shim/sites/python.h"
#include "shim/timeline/op_times.h"

static THREAD_LOCAL struct {
    struct op_timing timing;
    int row;
} timed;

void paddle_timing_start(const struct paddle_op *op, int row, uint8_t backend,
                         enum call_mode mode) {
    paddle_thread.is_timed = (backend == PADDLE_BACKEND_CPU || backend == PADDLE_BACKEND_ONEDNN) &&
                             op->op_class != CLASS_COMM &&
                             (mode == CALL_STATIC || python_state() == PYTHON_WAITING);
    timed.row = row;
    timed.timing = op_times_start();
}

void paddle_timing_stop(void) {
    paddle_thread.is_timed = false;
    op_times_add(timed.row, 1, op_times_stop(&timed.timing));
}
