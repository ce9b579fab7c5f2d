#include "shim/paddle/call.h"

#include <stdatomic.h>

#include "common/notes.h"
#include "shim/budget/budget.h"
#include "shim/gpu/gpu.h"
#include "shim/meter.h"
#include "shim/paddle/amp.h"
#include "shim/paddle/phase.h"
#include "shim/paddle/sampler.h"
#include "shim/paddle/script.h"
#include "shim/recorder.h"
#include "shim/shim.h"
#include "shim/sites/sampling.h"

static const struct work unmeasured = {.unknown = UNKNOWN_FLOPS | UNKNOWN_BYTES};

/* What an op costs in all its hooks, as a multiple of call_begin. From the benchmark. */
static const double whole_cost = 4;

/* Its hooks stay in place while they rest. From the benchmark too. */
enum { RESTING_NS = 300 };

static THREAD_LOCAL struct {
    const struct paddle_op *op; /* NULL unless a call waits */
    enum call_mode mode;
    struct row_key key;
    struct work work;
    struct paddle_operands operands;
    enum dtype output_dtype;
} call;

static void count(const struct work *work) {
    recorder_count(&call.key, work);
    if (sampling_is_on())
        paddle_sample_counted(&call.key, work);
}

void call_give_up(void) {
    if (call.op)
        count(&unmeasured);
    call.op = NULL;
}

void call_leave(void) {
    call_give_up();
    paddle_sample_flush();
    amp_forget_decision();
    gpu_set_op(NULL);
}

void call_forget(void) {
    paddle_sample_forget();
    call.op = NULL;
}

/* The daemon takes the highest level that is noted. */
static void note_default_level(void) {
    static atomic_bool noted;
    if (!atomic_load_explicit(&noted, memory_order_relaxed) && !atomic_exchange(&noted, true))
        recorder_note(NOTE_AMP_LEVEL_PREFIX "O0", "1");
}

static struct row_key key_of(const struct paddle_op *op, int32_t dtype, uint8_t backend,
                             enum call_mode mode, enum phase phase) {
    bool has_context = phase == PHASE_FORWARD && mode == CALL_EAGER;
    return (struct row_key){
        .name = op->name,
        .context = has_context ? row_context(amp_decision().level, script_wants_gradients()) : "",
        .device = paddle_device_name(backend),
        .kind = ROW_OP,
        .op_class = op->op_class,
        .dtype = paddle_dtype(dtype),
        .phase = phase};
}

void call_announce(const struct paddle_op *op, int32_t dtype, uint8_t backend) {
    const struct row_key key =
        key_of(op, dtype, backend, CALL_EAGER, paddle_phase_of(op, CALL_EAGER));
    gpu_set_op(&key);
}

bool call_begin(const struct paddle_op *op, int32_t dtype, struct paddle_backends backends,
                enum call_mode mode) {
    call_give_up();
    if (!op) {
        call_leave();
        recorder_drop();
        return false;
    }
    budget_before_op(op, (unsigned)dtype);
    enum phase phase = paddle_phase_of(op, mode); /* which may end a step */
    budget_tick(op);
    uint64_t started = meter_sample();
    if (budget_thread_rests) {
        if (started)
            meter_add_ns((uint64_t)RESTING_NS * METER_PERIOD);
        return false;
    }
    call.key = key_of(op, dtype, backends.used, mode, phase);
    paddle_sample_begin(op, backends, mode);
    if (op->op_class != CLASS_CAST)
        amp_forget_decision();
    note_default_level();
    shim_op_starts(&paddle_framework, &call.key);
    if (!op->is_measured) {
        count(&unmeasured);
        meter_end_sample(started, whole_cost);
        return false;
    }
    call.op = op;
    call.mode = mode;
    call.work = (struct work){0};
    call.operands.input_count = call.operands.output_count = 0;
    meter_end_sample(started, whole_cost);
    return true;
}

void call_count_natively(const struct paddle_op *op, int32_t dtype) {
    if (op && op->native_name && !budget_thread_rests)
        recorder_count(&(struct row_key){.name = op->native_name,
                                         .context = "",
                                         .device = "",
                                         .kind = ROW_NATIVE,
                                         .dtype = paddle_dtype(dtype)},
                       &unmeasured);
}

bool call_is_waiting(enum call_mode mode) {
    return call.op && call.mode == mode;
}

void call_add_input(const struct paddle_tensor *tensor) {
    struct paddle_operands *operands = &call.operands;
    if (!call.op)
        return;
    if (operands->input_count == PADDLE_OPERANDS_MAX) {
        call.work.unknown = unmeasured.unknown;
        return;
    }
    int64_t bytes = paddle_read_tensor(tensor, &operands->inputs[operands->input_count++]).bytes;
    if (bytes < 0)
        call.work.unknown |= UNKNOWN_BYTES;
    else
        call.work.bytes += (wide_count)bytes;
}

void call_add_output(const struct paddle_tensor *tensor) {
    struct paddle_operands *operands = &call.operands;
    if (call.op && operands->output_count < PADDLE_OPERANDS_MAX)
        call.output_dtype =
            paddle_read_tensor(tensor, &operands->outputs[operands->output_count++]).dtype;
}

static void count_cast(void) {
    if (call.operands.output_count != 1 || call.output_dtype == call.key.dtype)
        return;
    struct row_key key = call.key;
    key.name = key.context = "";
    key.kind = ROW_CAST;
    key.to_dtype = call.output_dtype;
    recorder_count(&key, &call.work);
}

void call_end(void) {
    const struct paddle_op *op = call.op;
    if (!op)
        return;
    call.op = NULL;
    if (!call.operands.input_count)
        call.work.unknown |= UNKNOWN_BYTES;
    if (!op->formula || paddle_flops(op->formula, &call.operands, &call.work.flops))
        call.work.unknown |= UNKNOWN_FLOPS;
    count(&call.work);
    if (op->op_class == CLASS_CAST)
        count_cast();
}
