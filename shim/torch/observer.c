/* PyTorch reports every call that enters its dispatcher, and one line of Python makes several that
 * nest. Under autocast, linear(fp32) casts and calls linear(bf16), which calls addmm, whose kernel
 * calls copy_. We look through each call that will only lead to other calls, count the first that
 * will not, and ignore everything inside that one. */
#include "shim/torch/observer.h"

#include <errno.h>

#include "common/text.h"
#include "shim/gpu/gpu.h"
#include "shim/recorder.h"
#include "shim/sites/sampling.h"
#include "shim/torch/phase.h"
#include "shim/torch/remarks.h"
#include "shim/torch/sampler.h"

enum { CUSTOM_DEPTH_MAX = 4 };

/* A call that has started. It is added to the journal when it ends, if its kernel ran. */
struct call {
    const void *id;
    const struct torch_op *op; /* NULL if it is only hiding what it calls */
    unsigned exceptions_at_start;
    uint16_t classes_inside; /* for a custom op: a bit for each class counted inside it */
    struct row_key key;
    struct work work;
    bool is_sampled;
    struct sample sample;
};

THREAD_LOCAL bool observer_in_kernel;

static THREAD_LOCAL struct {
    struct call kernel; /* its id is set while one runs */
    struct call custom[CUSTOM_DEPTH_MAX];
    unsigned custom_depth;
    struct enclosing_calls enclosing;
    const struct torch_local_keys *keys;
    const struct cxx_exceptions *exceptions;
} thread;

static void on_named_scope(const struct torch_record *record) {
    const char *name = abi.record_name(record);
    remark_if_bypass(name);
    /* A compiled backward pass may run no op at all, and still belongs to a step. */
    if (text_ends_with(name, "CompiledFunctionBackward"))
        phase_check_backward();
}

static bool prepare_thread(void) {
    int saved_errno = errno;
    thread.exceptions = abi.exceptions();
    thread.keys = abi_local_keys();
    errno = saved_errno;
    return thread.keys != NULL;
}

bool observer_sees_autocast(void) {
    return (thread.keys || prepare_thread()) &&
           abi_active_keys(abi.autocast_keys, thread.keys) & abi.autocast_keys;
}

static PER_OP void start_call(struct call *call, const void *id, const struct torch_op *op,
                              const struct input_summary *summary, uint64_t keys) {
    call->id = id;
    call->op = op;
    call->exceptions_at_start = thread.exceptions->uncaught;
    call->classes_inside = 0;
    measure_call(op, summary, &call->key, &call->work);
    call->key.phase = phase_of_call(op, summary);
    if (op->rule.traits & (OP_CONVERTS | OP_COPIES))
        measure_record_casts(op, summary, &call->key);
    if (call->key.phase == PHASE_FORWARD && op->rule.op_class != CLASS_VIEW)
        call->key.context = sampler_context(&thread.enclosing, keys);
    shim_op_starts(&torch_framework, &call->key);
    call->is_sampled = sampling_is_on();
    if (call->is_sampled)
        sampler_begin(&call->sample, op, &call->key, summary, keys, &thread.enclosing);
    if (op->rule.traits & OP_LEADS_TO_BYPASS)
        remark_if_bypass(op->name);
}

static void hide_calls_inside(const void *id) {
    observer_in_kernel = true;
    thread.kernel.id = id;
    thread.kernel.op = NULL;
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
}

PER_OP void observer_begin(const void *call, const struct torch_op *op,
                           struct torch_values inputs) {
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
    if (autocast_keys)
        remark_autocast(autocast_keys);
    /* Meta tensors have shapes and no data; torch.compile traces on them. Nor is arithmetic on
     * Python numbers alone any work of the model's. */
    if (summary.device_type == TORCH_DEVICE_META || (keys & abi.fake_keys) ||
        (summary.has_python_scalar && !summary.first)) {
        hide_calls_inside(call);
        return;
    }
    unsigned device = (unsigned)summary.device_type;
    bool decomposes = op->kernels.decomposes_on >> (device < TORCH_DEVICE_COUNT ? device : 0) & 1;
    if (autocast_keys || decomposes || (keys & abi.unwrapping_keys) ||
        (op->rule.traits & OP_WRAPS_MATMULS)) {
        look_through(call, op, &summary, autocast_keys != 0);
        return;
    }

    if (!(op->rule.traits & OP_CUSTOM)) {
        observer_in_kernel = true;
        start_call(&thread.kernel, call, op, &summary, keys);
    } else if (thread.custom_depth < CUSTOM_DEPTH_MAX) {
        start_call(&thread.custom[thread.custom_depth++], call, op, &summary, keys);
    }
}

PER_OP void observer_begin_record(const struct torch_record *record) {
    const struct torch_op *op = NULL;
    if (torch_op_find(record, &op) == -ENOENT)
        on_named_scope(record);
    else
        observer_begin(record, op, abi_inputs(record));
}

/* Activation checkpointing ends its recomputation by throwing, as soon as the last tensor that it
 * needs is saved. Autograd saves inputs before the kernel runs, and results after it. */
static bool kernel_ran(const struct call *call) {
    return thread.exceptions->uncaught <= call->exceptions_at_start ||
           (call->key.phase == PHASE_BACKWARD && (call->op->rule.traits & OP_SAVES_RESULT));
}

static void tell_enclosing_custom_op(unsigned classes) {
    if (thread.custom_depth)
        thread.custom[thread.custom_depth - 1].classes_inside |= classes;
}

static PER_OP void count(struct call *call, const struct torch_record *record) {
    recorder_count(&call->key, &call->work);
    if (call->is_sampled)
        sampler_end(&call->sample, call->op, record, &call->work);
    tell_enclosing_custom_op(1u << call->op->rule.op_class);
}

static void end_custom_op(struct call *call, const struct torch_record *record) {
    tell_enclosing_custom_op(call->classes_inside);
    if (!kernel_ran(call))
        return;
    if (torch_custom_op_counts(&call->op->rule, call->classes_inside))
        count(call, record);
    if (torch_custom_op_may_hide_work(&call->op->rule, call->classes_inside))
        remark_custom_kernel(call->op);
}

PER_OP void observer_end(const void *call, const struct torch_record *record) {
    if (call == thread.kernel.id) {
        thread.kernel.id = NULL;
        observer_in_kernel = false;
        if (thread.kernel.op && kernel_ran(&thread.kernel))
            count(&thread.kernel, record);
    } else if (thread.custom_depth && call == thread.custom[thread.custom_depth - 1].id) {
        end_custom_op(&thread.custom[--thread.custom_depth], record);
    } else {
        leave_enclosing(call);
        return;
    }
    gpu_set_op(thread.custom_depth ? &thread.custom[thread.custom_depth - 1].key : NULL);
}
