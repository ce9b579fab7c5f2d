/* PyTorch reports every call that enters its dispatcher, and one line of Python makes several that
 * nest. Under autocast, linear(fp32) casts and calls linear(bf16), which calls addmm, whose kernel
 * calls copy_. We look through each call that will only lead to other calls, count the first that
 * will not, and ignore everything inside that one. */
#include "shim/torch/observer.h"

#include <errno.h>

#include "common/base/text.h"
#include "shim/gpu/gpu.h"
#include "shim/recorder.h"
#include "shim/shim.h"
#include "shim/sites/sampling_schedule.h"
#include "shim/timeline/op_times.h"
#include "shim/torch/attention.h"
#include "shim/torch/frozen_weights.h"
#include "shim/torch/own_kernels.h"
#include "shim/torch/phase.h"
#include "shim/torch/run_notes.h"
#include "shim/torch_values/op_probes.h"
#include "shim/torch_values/stale_casts.h"

enum { CUSTOM_DEPTH_MAX = 4 };

/* A call that has started. It is added to the journal when it ends, if its kernel ran. */
struct call {
    const void *id;
    const struct torch_op *op; /* NULL if it is only hiding what it calls */
    unsigned exceptions_at_start;
    uint16_t classes_inside; /* for a custom op: a bit for each class counted inside it */
    struct row_key key;
    struct work work;
    int row; /* negative if it has none */
    bool is_sampled, is_followed, is_probed;
    struct op_timing timing;
    struct op_probe probe;
    struct sample sample;
};

THREAD_LOCAL bool observer_in_kernel;
THREAD_LOCAL int observer_traced_device;
THREAD_LOCAL struct product_times *observer_product_times;

static THREAD_LOCAL struct {
    struct call kernel; /* its id is set while one runs */
    struct call custom[CUSTOM_DEPTH_MAX];
    unsigned custom_depth;
    struct enclosing_calls enclosing;
    const struct torch_local_keys *keys;
    const struct cxx_exceptions *exceptions;
    struct walker walker;
    enum observer_view view;
    unsigned view_depth;              /* of the custom ops around the graph that set it */
    const struct torch_op *traced_op; /* that the kernel's sample is of */
} thread;

__typeof__(observer_on_traced_op) observer_on_traced_op;

enum { WAS_IN_KERNEL = 1 << 8, IS_OUTER = 1 << 9, DEPTH_SHIFT = 10 };

int observer_set_view(int view) {
    int outer = (int)thread.view | (observer_in_kernel ? WAS_IN_KERNEL : 0) | IS_OUTER |
                (int)thread.view_depth << DEPTH_SHIFT;
    thread.view = view & (WAS_IN_KERNEL - 1);
    thread.view_depth = view & IS_OUTER ? (unsigned)view >> DEPTH_SHIFT : thread.custom_depth;
    /* A graph that runs inside a kernel must leave that kernel's call as it is. */
    observer_in_kernel = thread.view == VIEW_NOTHING || (view & WAS_IN_KERNEL) || thread.kernel.id;
    return outer;
}

static void on_named_scope(const struct torch_record *record) {
    const char *name = abi.record_name(record);
    remark_if_bypass(name);
    bool is_unread = text_starts_with(name, TORCH_COMPILED_SCOPE) && remark_compiled_scope();
    if (is_unread && !thread.enclosing.unread_graph)
        thread.enclosing.unread_graph = record;
    own_kernels_enter(record, name, is_unread);
    /* A compiled backward pass may run no op at all, and still belongs to a step. */
    if (text_ends_with(name, "CompiledFunctionBackward"))
        phase_check_backward();
}

static bool prepare_thread(void) {
    KEEP_ERRNO;
    thread.exceptions = abi.exceptions();
    thread.keys = abi_local_keys();
    return thread.keys != NULL;
}

bool observer_sees_autocast(void) {
    return (thread.keys || prepare_thread()) &&
           abi_active_keys(abi.autocast_keys, thread.keys) & abi.autocast_keys;
}

bool observer_is_in_op(void) {
    return observer_in_kernel || thread.custom_depth || thread.view;
}

static void start_call(struct call *call, const void *id, const struct torch_op *op,
                       const struct input_summary *summary, uint64_t keys) {
    call->id = id;
    call->op = op;
    call->exceptions_at_start = thread.exceptions->uncaught;
    call->classes_inside = 0;
    measure_call(op, summary, &call->key, &call->work);
    call->key.phase = phase_of_call(op, summary);
    if (RARELY(op->rule.traits & (OP_CONVERTS | OP_COPIES)))
        measure_record_casts(op, summary, &call->key);
    bool is_forward = samples_follow(call->key.phase, op->rule.op_class);
    if (is_forward)
        call->key.context = sampler_context(&thread.enclosing, keys);
    /* Gradients that autocast lowers get their own rows, so they cannot hide among the others. */
    else if (RARELY(thread.enclosing.autocast) && op_class_has_flops(op->rule.op_class))
        call->key.context = row_context(true, true);
    if (op_class_has_flops(op->rule.op_class) && RARELY(call->work.unknown & UNKNOWN_FLOPS))
        call->key.context = row_context_unweighed(call->key.context);
    call->row = shim_op_starts(FRAMEWORK_TORCH, &call->key);
    if (RARELY(weights_some_froze) && !sampling_is_on())
        sampler_watch_weights(op, summary, &thread.enclosing);
    bool is_custom = op->rule.traits & OP_CUSTOM;
    call->is_followed =
        is_forward && call->row >= 0 && (!is_custom || (op->rule.traits & OP_THIRD_PARTY));
    /* A custom op takes its turn when it ends, after the ops inside it. */
    if (call->is_followed)
        call->is_sampled = is_custom || samples_want(&thread.walker, (unsigned)call->row);
    else
        call->is_sampled = sampling_is_on();
    if (call->is_sampled) {
        sampler_begin(&call->sample, op, &call->key, summary, keys, &thread.enclosing);
        own_kernels_before_op(op, summary);
    }
    call->is_probed = call->is_sampled | op_probes_want_any_op();
    if (RARELY(call->is_probed))
        call->sample.may_be_blamed = op_probe_begin(&call->probe, op, &call->key, summary);
    if (RARELY(op->rule.traits & OP_LEADS_TO_BYPASS))
        remark_if_bypass(op->name);
    call->timing.started_ns = 0;
    if (RARELY(op_times_are_wanted()) && summary->device_type == TORCH_DEVICE_CPU &&
        op->rule.op_class != CLASS_COMM)
        call->timing = op_times_start();
}

static void hide_calls_inside(const void *id) {
    observer_in_kernel = true;
    thread.kernel.id = id;
    thread.kernel.op = NULL;
    thread.kernel.timing.started_ns = 0;
}

static void time_graphs_product(const struct torch_op *op, const struct input_summary *summary) {
    measure_call(op, summary, &thread.kernel.key, &thread.kernel.work);
    thread.kernel.timing = op_times_start();
}

static void look_through(const void *id, const struct torch_op *op,
                         const struct input_summary *summary, bool is_autocast) {
    struct enclosing_calls *enclosing = &thread.enclosing;
    if (!enclosing->outermost) {
        enclosing->outermost = id;
        enclosing->outermost_op = op;
    }
    if (is_autocast && !enclosing->autocast) {
        const struct torch_tensor *operand = abi_tensor(abi_at(summary->inputs, op->rule.operand));
        enclosing->autocast = id;
        enclosing->autocast_op = op;
        enclosing->activation = operand ? abi_storage(operand) : 0;
    } else if (op->rule.op_class == CLASS_ATTENTION && !enclosing->attention &&
               dtype_is_low_precision(summary->operands.first_dtype)) {
        enclosing->attention = id;
        enclosing->attention_op = op;
        enclosing->obstacles = sampling_is_on() ? attention_find_obstacles(op, summary) : 0;
    }
}

static void leave_enclosing(const void *id) {
    struct enclosing_calls *enclosing = &thread.enclosing;
    if (id == enclosing->outermost)
        enclosing->outermost = NULL;
    if (id == enclosing->autocast)
        enclosing->autocast = NULL;
    if (id == enclosing->attention)
        enclosing->attention = NULL;
    if (id == enclosing->unread_graph)
        enclosing->unread_graph = NULL;
}

static inline bool only_calls_others(const struct torch_op *op, int device_type) {
    unsigned device = (unsigned)device_type;
    return (op->kernels.decomposes_on >> (device < TORCH_DEVICE_COUNT ? device : 0) & 1) ||
           (op->rule.traits & OP_WRAPS_MATMULS);
}

/* A tensor of a subclass holds the fake ones, and is not one itself. */
static void begin_traced(const void *call, const struct torch_op *op, struct input_summary *summary,
                         uint64_t keys, bool is_fake) {
    bool is_autocast = keys & op->kernels.autocast_keys;
    summary->device_type = observer_traced_device;
    if (!is_fake && !(keys & abi.unwrapping_keys)) {
        hide_calls_inside(call);
    } else if (!is_fake || is_autocast || only_calls_others(op, TORCH_DEVICE_CPU)) {
        look_through(call, op, summary, is_autocast);
    } else {
        hide_calls_inside(call);
        thread.traced_op = op;
        observer_on_traced_op(&thread.kernel.sample, op, summary, keys, &thread.enclosing);
    }
}

void observer_begin(const void *call, const struct torch_op *op, struct torch_values inputs) {
    /* A kernel's worker threads call helper ops of their own. */
    if (abi.in_parallel_region())
        return;
    if (!op || (!thread.keys && !prepare_thread())) {
        recorder_drop();
        return;
    }

    struct input_summary summary;
    measure_inputs(op, inputs, &summary);
    uint64_t keys = abi_active_keys(summary.keys, thread.keys);
    /* Before the test for meta tensors: compiled code shows its autocast only as it is traced. */
    uint64_t autocast_keys = keys & op->kernels.autocast_keys;
    if (RARELY(autocast_keys))
        remark_autocast(autocast_keys);
    /* Meta tensors have shapes and no data; torch.compile traces on them. Nor is arithmetic on
     * Python numbers alone any work of the model's. */
    bool is_fake = summary.device_type == TORCH_DEVICE_META || (keys & abi.fake_keys);
    if (RARELY(thread.view == VIEW_TRACING)) {
        begin_traced(call, op, &summary, keys, is_fake);
        return;
    }
    if (is_fake || (summary.has_python_scalar && !summary.first) ||
        (RARELY(thread.view) && thread.custom_depth == thread.view_depth &&
         !torch_op_is_opaque(&op->rule))) {
        if (summary.keys & (abi.fake_keys | abi.unwrapping_keys))
            own_kernels_saw_compiler();
        hide_calls_inside(call);
        if (RARELY(observer_product_times) && !is_fake && op_class_has_flops(op->rule.op_class))
            time_graphs_product(op, &summary);
        return;
    }
    if (RARELY(sampling_is_on()))
        stale_casts_saw_call(op, &summary, autocast_keys != 0, &thread.enclosing);
    if (autocast_keys || (keys & abi.unwrapping_keys) ||
        only_calls_others(op, summary.device_type)) {
        look_through(call, op, &summary, autocast_keys != 0);
        return;
    }

    if (USUALLY(!(op->rule.traits & OP_CUSTOM))) {
        observer_in_kernel = true;
        start_call(&thread.kernel, call, op, &summary, keys);
    } else if (thread.custom_depth < CUSTOM_DEPTH_MAX) {
        start_call(&thread.custom[thread.custom_depth++], call, op, &summary, keys);
    }
}

void observer_begin_record(const struct torch_record *record) {
    const struct torch_op *op = NULL;
    if (torch_op_find(record, &op) == -ENOENT)
        on_named_scope(record);
    else
        observer_begin(record, op, abi_inputs(record));
}

/* Activation checkpointing ends its recomputation by throwing, as soon as the last tensor that it
 * needs is saved. Autograd saves inputs before the kernel runs, and results after it. */
static bool kernel_ran(const struct call *call) {
    return USUALLY(thread.exceptions->uncaught <= call->exceptions_at_start) ||
           (call->key.phase == PHASE_BACKWARD && (call->op->rule.traits & OP_SAVES_RESULT));
}

static void tell_enclosing_custom_op(unsigned classes) {
    if (RARELY(thread.custom_depth))
        thread.custom[thread.custom_depth - 1].classes_inside |= classes;
}

bool observer_admits_graph(unsigned classes) {
    if (!observer_in_kernel)
        tell_enclosing_custom_op(classes);
    return !observer_in_kernel;
}

static void count(struct call *call, const struct torch_record *record) {
    if (RARELY(call->timing.started_ns))
        op_times_add(call->row, 1, op_times_stop(&call->timing));
    struct journal_row *rows = USUALLY(call->row >= 0) ? recorder_rows() : NULL;
    if (USUALLY(rows))
        journal_row_add(&rows[call->row], 1, &call->work);
    else
        recorder_count(&call->key, &call->work);
    if (RARELY(call->is_sampled)) {
        call->sample.walker = call->is_followed ? &thread.walker : NULL;
        sampler_end(&call->sample, call->op, record, &call->work);
        own_kernels_after_op(call->op, record, thread.enclosing.outermost || thread.custom_depth);
    } else if (call->is_followed) {
        samples_add_followed(&thread.walker, &call->work);
    }
    if (RARELY(call->is_probed)) {
        call->is_probed = false;
        op_probe_end(&call->probe, call->op, &call->key, call->row, record);
    }
    tell_enclosing_custom_op(1u << call->op->rule.op_class);
}

static inline void drop_probe(struct call *call) {
    if (RARELY(call->is_probed))
        op_probe_drop(&call->probe);
    call->is_probed = false;
}

static void end_custom_op(struct call *call, const struct torch_record *record) {
    tell_enclosing_custom_op(call->classes_inside);
    if (!kernel_ran(call))
        return;
    if (torch_custom_op_counts(&call->op->rule, call->classes_inside)) {
        /* It may have run Python code that forked, and the child has other rows. */
        call->row = recorder_find_row(&call->key);
        if (call->is_followed && call->row >= 0)
            call->is_sampled = samples_want(&thread.walker, (unsigned)call->row);
        count(call, record);
    }
    /* An op that reads no tensor, such as one that returns a setting, has nothing to multiply. */
    bool has_input = call->work.bytes || (call->work.unknown & UNKNOWN_BYTES);
    if (has_input && torch_custom_op_may_hide_work(&call->op->rule, call->classes_inside))
        remark_custom_kernel(call->op);
}

static void end_traced(const struct torch_record *record) {
    sampler_end(&thread.kernel.sample, thread.traced_op, record, &(struct work){0});
    thread.traced_op = NULL;
}

void observer_end(const void *call, const struct torch_record *record) {
    if (USUALLY(call == thread.kernel.id)) {
        thread.kernel.id = NULL;
        observer_in_kernel = false;
        if (USUALLY(thread.kernel.op) && USUALLY(kernel_ran(&thread.kernel)))
            count(&thread.kernel, record);
        else if (RARELY(thread.traced_op))
            end_traced(record);
        else if (thread.kernel.timing.started_ns && observer_product_times)
            observer_product_times->ns[thread.kernel.key.op_class][thread.kernel.key.dtype] +=
                op_times_stop(&thread.kernel.timing);
        drop_probe(&thread.kernel);
    } else if (thread.custom_depth && call == thread.custom[thread.custom_depth - 1].id) {
        end_custom_op(&thread.custom[--thread.custom_depth], record);
        drop_probe(&thread.custom[thread.custom_depth]);
    } else {
        leave_enclosing(call);
        if (RARELY(call == own_kernels_scope))
            own_kernels_leave();
        return;
    }
    gpu_set_row(RARELY(thread.custom_depth) ? thread.custom[thread.custom_depth - 1].row : -1);
}
