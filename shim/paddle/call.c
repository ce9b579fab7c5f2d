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

/* What an op costs in all its hooks, as a multiple of the part that is timed. From the benchmark.
 */
static const double cost_by_key = 4, cost_by_shortcut = 7;

/* Its hooks stay in place while they rest. From the benchmark too. */
enum { RESTING_NS = 400 };

THREAD_LOCAL struct paddle_thread paddle_thread;

/* With the op, this decides its rows. */
struct way {
    uint8_t dtype, backend; /* in Paddle's codes */
    uint8_t phase;
    uint8_t context; /* CONTEXT_* bits */
};

enum { CONTEXT_AUTOCAST = 1, CONTEXT_NO_GRADIENTS = 2 };

/* Of the call that waits. */
static THREAD_LOCAL struct {
    struct work work;
    struct way way;
    int row; /* negative unless it came by a shortcut */
    enum dtype output_dtype;
    struct paddle_operands operands;
} call;

static inline struct way way_of(const struct paddle_op *op, int32_t dtype, uint8_t backend,
                                enum call_mode mode) {
    enum phase phase = paddle_phase_of(op, mode);
    unsigned context = (amp_decision().level ? CONTEXT_AUTOCAST : 0) |
                       (script_wants_gradients() ? 0 : CONTEXT_NO_GRADIENTS);
    bool has_context = phase == PHASE_FORWARD && mode == CALL_EAGER;
    return (struct way){(uint8_t)dtype, backend, phase, (uint8_t)(has_context * context)};
}

static struct row_key key_of(const struct paddle_op *op, struct way way) {
    return (struct row_key){.name = op->name,
                            .context = row_context(way.context & CONTEXT_AUTOCAST,
                                                   !(way.context & CONTEXT_NO_GRADIENTS)),
                            .device = paddle_device_name(way.backend),
                            .kind = ROW_OP,
                            .op_class = op->op_class,
                            .dtype = paddle_dtype(way.dtype),
                            .phase = way.phase};
}

static struct row_key native_key_of(const struct paddle_op *op, int32_t dtype) {
    return (struct row_key){.name = op->native_name,
                            .context = "",
                            .device = "",
                            .kind = ROW_NATIVE,
                            .dtype = paddle_dtype(dtype)};
}

static void count(const struct row_key *key, const struct work *work) {
    recorder_count(key, work);
    if (sampling_is_on())
        paddle_sample_counted(key, work);
}

/* A call that came by a shortcut has made no sample, even if sampling has come on since. */
static void count_waiting(const struct work *work) {
    const struct paddle_op *op = paddle_thread.waiting;
    paddle_thread.waiting = NULL;
    struct journal_row *rows = call.row >= 0 ? recorder_rows() : NULL;
    if (USUALLY(rows)) {
        journal_row_add(&rows[call.row], 1, work);
        return;
    }
    const struct row_key key = key_of(op, call.way);
    (call.row >= 0 ? recorder_count : count)(&key, work);
}

void call_give_up(void) {
    if (paddle_thread.waiting)
        count_waiting(&unmeasured);
}

void call_forget(void) {
    paddle_thread.waiting = NULL;
    paddle_sample_forget();
    paddle_ops_forget_shortcuts();
    gpu_set_row(-1);
}

/* The daemon takes the highest level that is noted. */
static void note_default_level(void) {
    static atomic_bool noted;
    if (!atomic_load_explicit(&noted, memory_order_relaxed) && !atomic_exchange(&noted, true))
        recorder_note(NOTE_AMP_LEVEL_PREFIX "O0", "1");
}

void call_announce(const struct paddle_op *op, int32_t dtype, uint8_t backend) {
    const struct row_key key = key_of(op, way_of(op, dtype, backend, CALL_EAGER));
    gpu_set_op(&key);
}

static inline void wait_for_shapes(const struct paddle_op *op, struct way way, enum call_mode mode,
                                   int row) {
    paddle_thread.waiting = op;
    paddle_thread.waiting_mode = mode;
    call.way = way;
    call.row = row;
    call.work = (struct work){0};
    call.operands.input_count = call.operands.output_count = 0;
}

/* Tells the steps and the budget of the op, and returns whether it is to be counted. */
static inline __attribute__((always_inline)) bool admit(const struct paddle_op *op, int32_t dtype,
                                                        uint8_t backend, enum call_mode mode,
                                                        struct way *way) {
    if (RARELY(paddle_thread.waiting))
        call_give_up();
    if (RARELY(!op)) {
        call_leave();
        recorder_drop();
        return false;
    }
    budget_before_op(op, (unsigned)dtype);
    *way = way_of(op, dtype, backend, mode); /* which may end a step */
    budget_tick(op);
    if (USUALLY(!budget_thread_rests))
        return true;
    if (meter_sample())
        meter_add_ns((uint64_t)RESTING_NS * METER_PERIOD);
    return false;
}

static bool begin_by_key(const struct paddle_op *op, struct way way,
                         struct paddle_backends backends, enum call_mode mode) {
    uint64_t started = meter_sample();
    const struct row_key key = key_of(op, way);
    paddle_sample_begin(op, backends, mode == CALL_STATIC);
    if (op->op_class != CLASS_CAST)
        amp_forget_decision();
    note_default_level();
    shim_op_starts(&paddle_framework, &key);
    if (op->is_measured)
        wait_for_shapes(op, way, mode, -1);
    else
        count(&key, &unmeasured);
    meter_end_sample(started, cost_by_key);
    return op->is_measured;
}

bool call_begin(const struct paddle_op *op, int32_t dtype, struct paddle_backends backends,
                enum call_mode mode) {
    struct way way;
    if (!admit(op, dtype, backends.used, mode, &way))
        return false;
    return begin_by_key(op, way, backends, mode);
}

void call_count_natively(const struct paddle_op *op, int32_t dtype) {
    if (!op || !op->native_name || budget_thread_rests)
        return;
    const struct row_key key = native_key_of(op, dtype);
    recorder_count(&key, &unmeasured);
}

/* Leads from a way of calling an op to its rows, which are given as an index plus one. It fits a
 * word, so that threads can replace it at once. */
union shortcut {
    struct {
        uint32_t way;
        uint16_t row, native_row; /* the second is 0 if there is none */
    };
    uint64_t word;
};
_Static_assert(JOURNAL_ROWS < UINT16_MAX, "a shortcut must hold any row");

static inline uint32_t number_of(struct way way) {
    return way.dtype | way.backend << 8 | way.phase << 16 | (uint32_t)way.context << 24;
}

/* Its row is 0 if there is none. */
static inline union shortcut find_shortcut(const struct paddle_op *op, struct way way) {
    for (size_t i = 0; i < OP_SHORTCUTS; i++) {
        const union shortcut shortcut = {
            .word = atomic_load_explicit(&op->shortcuts[i], memory_order_acquire)};
        if (USUALLY(shortcut.way == number_of(way)))
            return shortcut;
    }
    return (union shortcut){0};
}

/* Only rows that have counted a call get one, since the first call also marks and samples them. */
static void add_shortcut(struct paddle_op *op, struct way way) {
    const struct row_key key = key_of(op, way), native_key = native_key_of(op, way.dtype);
    int row = recorder_find_row(&key);
    int native_row = op->native_name ? recorder_find_row(&native_key) : -1;
    if (row < 0 || recorder_is_new(&key) ||
        (op->native_name && (native_row < 0 || recorder_is_new(&native_key))))
        return;
    size_t place = 0;
    while (place < OP_SHORTCUTS && op->shortcuts[place])
        place++;
    static atomic_uint evictions;
    if (place == OP_SHORTCUTS)
        place = evictions++ % OP_SHORTCUTS;
    const union shortcut shortcut = {
        {number_of(way), (uint16_t)(row + 1), (uint16_t)(native_row + 1)}};
    op->shortcuts[place] = shortcut.word;
}

static __attribute__((noinline)) bool begin_and_learn(struct paddle_op *op, struct way way,
                                                      struct paddle_backends backends,
                                                      enum call_mode mode) {
    bool waits = begin_by_key(op, way, backends, mode);
    call_count_natively(op, way.dtype);
    if (!find_shortcut(op, way).row)
        add_shortcut(op, way);
    return waits;
}

bool call_begin_natively(struct paddle_op *op, int32_t dtype, struct paddle_backends backends,
                         enum call_mode mode) {
    struct way way;
    if (RARELY(!admit(op, dtype, backends.used, mode, &way)))
        return false;
    struct journal_row *rows = recorder_rows();
    const union shortcut shortcut = find_shortcut(op, way);
    if (RARELY(!rows || !shortcut.row || sampling_is_on() || paddle_sample_is_held()))
        return begin_and_learn(op, way, backends, mode);
    uint64_t started = meter_sample();
    gpu_set_row(shortcut.row - 1);
    if (op->op_class != CLASS_CAST)
        amp_forget_decision();
    if (shortcut.native_row)
        journal_row_add_call(&rows[shortcut.native_row - 1]);
    if (op->is_measured)
        wait_for_shapes(op, way, mode, shortcut.row - 1);
    else
        journal_row_add_call(&rows[shortcut.row - 1]);
    meter_end_sample(started, cost_by_shortcut);
    return op->is_measured;
}

void call_add_input(const struct paddle_tensor *tensor) {
    struct paddle_operands *operands = &call.operands;
    if (!paddle_thread.waiting)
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
    if (paddle_thread.waiting && operands->output_count < PADDLE_OPERANDS_MAX)
        call.output_dtype =
            paddle_read_tensor(tensor, &operands->outputs[operands->output_count++]).dtype;
}

static void count_cast(const struct paddle_op *op) {
    struct row_key key = key_of(op, call.way);
    if (call.operands.output_count != 1 || call.output_dtype == key.dtype)
        return;
    key.name = key.context = "";
    key.kind = ROW_CAST;
    key.to_dtype = call.output_dtype;
    recorder_count(&key, &call.work);
}

void call_end(void) {
    const struct paddle_op *op = paddle_thread.waiting;
    if (!op)
        return;
    if (!call.operands.input_count)
        call.work.unknown |= UNKNOWN_BYTES;
    if (!op->formula || paddle_flops(op->formula, &call.operands, &call.work.flops))
        call.work.unknown |= UNKNOWN_FLOPS;
    count_waiting(&call.work);
    if (op->op_class == CLASS_CAST)
        count_cast(op);
}
