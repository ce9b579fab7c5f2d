#include "shim/paddle/programs.h"

#include "common/model/notes.h"
#include "shim/overhead_meter.h"
#include "shim/paddle/call.h"
#include "shim/paddle/hooks.h"
#include "shim/paddle/probes.h"
#include "shim/recorder.h"
#include "shim/sites/sampling_schedule.h"

static const void *(*unpack_output)(const struct paddle_kernel_context *context, size_t index);

static bool is_watched(const struct program_op *entry) {
    return entry->op && (entry->op->sets_loss_scale ||
                         (entry->traits & (PROGRAM_OP_MAKES_LOSS | PROGRAM_OP_TAKES_LOSS)));
}

void program_begin_op(struct program_op *entry) {
    /* A new program may have no new row, and yet its products are at new places. */
    if (RARELY(!(entry->traits & PROGRAM_OP_HAS_RUN))) {
        entry->traits |= PROGRAM_OP_HAS_RUN;
        if (entry->op && entry->op->formula && !sampling_is_on())
            sampling_saw_new_place(dtype_is_wide(paddle_dtype(entry->dtype)));
    }
    paddle_thread.program_op = entry;
    paddle_thread.op_is_due = false;
    const struct paddle_backends backends = {entry->backend, entry->backend};
    bool waits = call_begin_natively(entry->op, entry->dtype, backends, CALL_STATIC);
    paddle_thread.wants_context = waits || paddle_sample_is_held() || is_watched(entry);
}

void program_miss_op(void) {
    static PER_JOURNAL atomic_bool noted;
    if (SHIM_IS_PRELOADED)
        recorder_drop();
    else if (is_first_time(&noted))
        recorder_note(NOTE_BLIND_PREFIX BLIND_COMPILED ":program",
                      "a static program that first ran before the first block is not counted");
}

void program_expect_op(struct program_op *entry) {
    if (RARELY(paddle_thread.op_is_due) &&
        (paddle_thread.program_op->traits & PROGRAM_OP_HAS_KERNEL)) {
        program_begin_op(paddle_thread.program_op);
        paddle_thread.is_timed = false; /* its kernel is already over */
    }
    call_leave();
    paddle_thread.program_op = entry;
    paddle_thread.op_is_due = entry != NULL;
    paddle_thread.wants_context = entry && (entry->traits & PROGRAM_OP_HAS_KERNEL);
}

void program_await_context(struct program_op *entry) {
    if (RARELY(!paddle_thread.op_is_due || paddle_thread.program_op != entry))
        program_expect_op(entry);
    paddle_thread.wants_context = false;
}

static void read_tensors(const struct program_op *entry,
                         const struct paddle_kernel_context *context) {
    if (is_watched(entry))
        paddle_probe_program_op(entry, context);
    if (call_is_sampled())
        paddle_sample_link(context);
    if (!paddle_thread.waiting)
        return;
    paddle_thread.equation = entry->equation;
    call_add_context(context);
    call_end();
}

void program_take_context(const struct paddle_kernel_context *context) {
    struct program_op *entry = paddle_thread.program_op;
    if (paddle_thread.op_is_due) {
        /* Until its first run it is not known whether it falls back to the CPU. */
        if (RARELY(!(entry->traits & PROGRAM_OP_HAS_RUN)))
            entry->backend = paddle_backend_of_context(context->device_context);
        program_begin_op(entry);
    }
    if (paddle_thread.wants_context && paddle_context_is_readable(context))
        read_tensors(entry, context);
    paddle_thread.wants_context = false;
    if (RARELY(paddle_thread.waiting))
        call_give_up();
    if (RARELY(paddle_sample_is_held()))
        paddle_sample_flush();
}

static __attribute__((noinline)) const void *
take_and_unpack(const struct paddle_kernel_context *context, size_t index) {
    const uint64_t started = meter_sample();
    if (paddle_thread.program_op)
        program_take_context(context);
    else
        paddle_tracer_take_context(context);
    meter_end_sample(started, paddle_op_cost.pir);
    return unpack_output(context, index);
}

static const void *on_unpack_output(const struct paddle_kernel_context *context, size_t index) {
    if (RARELY(paddle_thread.wants_context))
        return take_and_unpack(context, index);
    return unpack_output(context, index);
}

struct redirect paddle_kernel_redirects[] = {
    {WRAP(SYMBOL_UNPACK_OUTPUT, on_unpack_output, unpack_output)},
    {0},
};
