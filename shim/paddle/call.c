#include "shim/paddle/call.h"

#include <stdatomic.h>

#include "common/model/notes.h"
#include "shim/attributes.h"
#include "shim/budget/budget.h"
#include "shim/gpu/gpu.h"
#include "shim/paddle/amp.h"
#include "shim/paddle/hooks.h"
#include "shim/paddle/phase.h"
#include "shim/paddle/probes.h"
#include "shim/paddle/program_ops.h"
#include "shim/paddle/row_shortcuts.h"
#include "shim/paddle/sampler.h"
#include "shim/paddle/script.h"
#include "shim/recorder.h"
#include "shim/shim.h"
#include "shim/sites/samples.h"
#include "shim/timeline/op_times.h"

static const struct work unmeasured = {.unknown = UNKNOWN_FLOPS | UNKNOWN_BYTES};

THREAD_LOCAL struct paddle_thread paddle_thread;

/* Of the call that waits, or is being counted. */
static THREAD_LOCAL struct {
    struct work work;
    struct way way;
    int row; /* negative unless it came by a shortcut */
    bool is_followed, has_raised;
    enum dtype output_dtype;
    struct paddle_operands operands;
} call;

static inline struct way way_of(const struct paddle_op *op, int32_t dtype, uint8_t backend,
                                enum call_mode mode) {
    enum phase phase = paddle_phase_of(op, mode);
    if (RARELY(mode == CALL_STATIC) && op->phase == PHASE_FORWARD && phase == PHASE_FORWARD)
        phase = paddle_thread.program_op->phase;
    unsigned context = (amp_decision().level ? WAY_AUTOCAST : 0) |
                       (script_wants_gradients() ? 0 : WAY_NO_GRADIENTS);
    bool has_context = phase == PHASE_FORWARD && mode == CALL_EAGER;
    return (struct way){(uint8_t)dtype, backend, phase, (uint8_t)(has_context * context)};
}

static void count(const struct row_key *key, const struct work *work) {
    recorder_count(key, work);
    if (paddle_thread.is_sampled)
        paddle_sample_counted(key, work, call.is_followed ? &paddle_thread.walker : NULL);
}

static inline void count_waiting(const struct work *work) {
    const struct paddle_op *op = paddle_thread.waiting;
    paddle_thread.waiting = NULL;
    if (call.is_followed && !paddle_thread.is_sampled)
        samples_add_followed(&paddle_thread.walker, work);
    /* An op with no formula needs no second row. */
    bool needs_own_row = RARELY(work->unknown & UNKNOWN_FLOPS) && op->formula;
    struct journal_row *rows = call.row >= 0 && !needs_own_row ? recorder_rows() : NULL;
    if (USUALLY(rows)) {
        journal_row_add(&rows[call.row], 1, work);
        return;
    }
    struct row_key key = way_key(op, call.way);
    if (needs_own_row)
        key.context = row_context_unweighed(key.context);
    count(&key, work);
}

void call_give_up(void) {
    if (call.has_raised)
        paddle_thread.waiting = NULL;
    if (paddle_thread.waiting)
        count_waiting(&unmeasured);
}

static object_return (*word_error)(object_place text, const void *error);

/* Paddle may catch the error itself. Then the shapes still come. */
STATIC_OBJECT_HOOK(on_word_error, object_place text, const void *error) {
    call.has_raised = true;
    paddle_thread.equation = NULL;
    paddle_thread.op_is_due = false;
    return CALL_FOR_OBJECT(word_error, object_address(text), error);
}

struct redirect paddle_error_redirects[] = {
    {WRAP(SYMBOL_WORD_ERROR, on_word_error, word_error)},
    {0},
};

void call_forget(void) {
    paddle_thread.waiting = NULL;
    paddle_thread.is_timed = paddle_thread.wants_context = paddle_thread.op_is_due = false;
    paddle_sample_forget();
    paddle_probe_forget();
    paddle_ops_forget_shortcuts();
    gpu_set_row(-1);
}

/* The daemon takes the highest level that is noted. */
static void note_default_level(void) {
    static PER_JOURNAL atomic_bool noted;
    if (is_first_time(&noted))
        recorder_note_flag(NOTE_AMP_LEVEL_PREFIX, "O0");
}

void call_announce(const struct paddle_op *op, int32_t dtype, uint8_t backend) {
    const struct row_key key = way_key(op, way_of(op, dtype, backend, CALL_EAGER));
    gpu_set_op(&key);
}

static inline void wait_for_shapes(const struct paddle_op *op, struct way way, int row) {
    paddle_thread.waiting = op;
    call.has_raised = false;
    call.way = way;
    call.row = row;
    call.work = (struct work){0};
    call.operands.input_count = call.operands.output_count = call.operands.first_listed = 0;
}

/* Tells the steps and the budget of the op, and returns whether it is to be counted. */
static inline __attribute__((always_inline)) bool admit(const struct paddle_op *op, int32_t dtype,
                                                        uint8_t backend, enum call_mode mode,
                                                        struct way *way) {
    if (RARELY(paddle_thread.is_timed))
        paddle_timing_stop();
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
    return USUALLY(!budget_thread_rests);
}

/* An executor takes a program's ops in an order of its own, so there is nothing to follow. */
static inline bool is_to_be_followed(const struct paddle_op *op, struct way way,
                                     enum call_mode mode) {
    return samples_follow(way.phase, op->op_class) && mode == CALL_EAGER;
}

static bool begin_by_key(const struct paddle_op *op, struct way way,
                         struct paddle_backends backends, enum call_mode mode) {
    const struct row_key key = way_key(op, way);
    paddle_sample_begin(op, backends, mode == CALL_STATIC ? paddle_thread.program_op : NULL);
    if (op->op_class != CLASS_CAST)
        amp_forget_decision();
    note_default_level();
    int row = shim_op_starts(FRAMEWORK_PADDLE, &key);
    call.is_followed = row >= 0 && is_to_be_followed(op, way, mode);
    paddle_thread.is_sampled =
        call.is_followed ? samples_want(&paddle_thread.walker, (unsigned)row) : sampling_is_on();
    if (op->is_measured)
        wait_for_shapes(op, way, -1);
    else
        count(&key, &unmeasured);
    if (RARELY(op_times_are_wanted()))
        paddle_timing_start(op, row, backends.used, mode);
    return op->is_measured;
}

bool call_begin(const struct paddle_op *op, int32_t dtype, struct paddle_backends backends,
                enum call_mode mode) {
    struct way way;
    return admit(op, dtype, backends.used, mode, &way) && begin_by_key(op, way, backends, mode);
}

void call_count_natively(const struct paddle_op *op, int32_t dtype) {
    if (!op || !op->native_name || budget_thread_rests)
        return;
    const struct row_key key = way_native_key(op, dtype);
    recorder_count(&key, &unmeasured);
}

static __attribute__((noinline)) bool begin_and_learn(struct paddle_op *op, struct way way,
                                                      struct paddle_backends backends,
                                                      enum call_mode mode) {
    bool waits = begin_by_key(op, way, backends, mode);
    call_count_natively(op, way.dtype);
    way_add_shortcut(op, way);
    return waits;
}

bool call_begin_natively(struct paddle_op *op, int32_t dtype, struct paddle_backends backends,
                         enum call_mode mode) {
    struct way way;
    if (RARELY(!admit(op, dtype, backends.used, mode, &way)))
        return false;
    struct journal_row *rows = recorder_rows();
    const union shortcut shortcut = way_find_shortcut(op, way);
    bool is_followed = is_to_be_followed(op, way, mode);
    if (RARELY(!rows || !shortcut.row || sampling_is_on() || paddle_sample_is_held() ||
               (is_followed && !trail_follows(&paddle_thread.walker, shortcut.row - 1u))))
        return begin_and_learn(op, way, backends, mode);
    gpu_set_row(shortcut.row - 1);
    if (USUALLY(op->op_class != CLASS_CAST))
        amp_forget_decision();
    if (shortcut.native_row)
        journal_row_add_call(&rows[shortcut.native_row - 1]);
    if (RARELY(op->is_measured)) {
        wait_for_shapes(op, way, shortcut.row - 1);
        call.is_followed = is_followed;
        paddle_thread.is_sampled = false;
    } else {
        journal_row_add_call(&rows[shortcut.row - 1]);
    }
    if (RARELY(op_times_are_wanted()))
        paddle_timing_start(op, shortcut.row - 1, backends.used, mode);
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
    if (USUALLY(paddle_thread.waiting) && USUALLY(operands->output_count < PADDLE_OPERANDS_MAX))
        call.output_dtype =
            paddle_read_tensor(tensor, &operands->outputs[operands->output_count++]).dtype;
}

void call_add_list(const struct paddle_tensor_vector *inputs) {
    if (!call.operands.first_listed)
        call.operands.first_listed = call.operands.input_count;
    for (const struct paddle_tensor *const *item = inputs->begin; item != inputs->end; item++)
        call_add_input(*item);
}

void call_add_context(const struct paddle_kernel_context *context) {
    call.work = (struct work){0};
    call.operands.input_count = call.operands.output_count = 0;
    for (uint32_t i = 0; i < context->inputs.count; i++)
        call_add_input(context->inputs.items[i]);
    for (uint32_t i = 0; i < context->outputs.count; i++)
        call_add_output(context->outputs.items[i]);
}

static void count_cast(const struct paddle_op *op) {
    struct row_key key = way_key(op, call.way);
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
    if (RARELY(!call.operands.input_count))
        call.work.unknown |= UNKNOWN_BYTES;
    call.operands.equation = paddle_thread.equation;
    paddle_thread.equation = NULL;
    if (RARELY(!op->formula) || RARELY(paddle_flops(op->formula, &call.operands, &call.work.flops)))
        call.work.unknown |= UNKNOWN_FLOPS;
    count_waiting(&call.work);
    if (RARELY(op->op_class == CLASS_CAST))
        count_cast(op);
}
