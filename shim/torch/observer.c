/* PyTorch reports every call that enters its dispatcher, and one line of Python makes several that
 * nest. Under autocast, linear(fp32) casts and calls linear(bf16), which calls addmm, whose kernel
 * calls copy_. We look through each call that will only lead to other calls, count the first that
 * will not, and ignore everything inside that one. */
#include "shim/torch/observer.h"

#include <errno.h>
#include <stdatomic.h>

#include "common/text.h"
#include "shim/gpu/gpu.h"
#include "shim/libraries.h"
#include "shim/recorder.h"
#include "shim/shim.h"
#include "shim/sites/sampling.h"
#include "shim/torch/phase.h"
#include "shim/torch/remarks.h"
#include "shim/torch/sampler.h"

enum { CUSTOM_DEPTH_MAX = 4 };

/* A call that has started. It is added to the journal when it ends, if its kernel ran. */
struct call {
    const struct torch_record *record;
    const struct torch_op *op; /* NULL if it is only hiding what it calls */
    unsigned exceptions_at_start;
    uint16_t classes_inside; /* for a custom op: a bit for each class counted inside it */
    struct row_key key;
    struct work work;
    bool is_sampled;
    struct sample sample;
};

static THREAD_LOCAL struct {
    struct call kernel; /* its record is set while one runs */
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

static void start_call(struct call *call, const struct torch_record *record,
                       const struct torch_op *op, const struct input_summary *summary,
                       uint64_t keys) {
    call->record = record;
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

static void hide_calls_inside(const struct torch_record *record) {
    thread.kernel.record = record;
    thread.kernel.op = NULL;
}

static void look_through(const struct torch_record *record, const struct torch_op *op,
                         const struct input_summary *summary, bool is_autocast) {
    struct enclosing_calls *enclosing = &thread.enclosing;
    if (!enclosing->outermost) {
        enclosing->outermost = record;
        enclosing->outermost_op = op;
    }
    if (is_autocast && !enclosing->autocast) {
        const struct torch_tensor *operand = abi_tensor(abi_at(summary->inputs, op->rule.operand));
        enclosing->autocast = record;
        enclosing->autocast_op = op;
        enclosing->activation = operand ? abi_storage(operand) : 0;
    } else if (op->rule.op_class == CLASS_ATTENTION && !enclosing->attention &&
               dtype_is_low_precision(summary->operands.first_dtype)) {
        enclosing->attention = record;
        enclosing->attention_op = op;
    }
}

static void leave_enclosing(const struct torch_record *record) {
    struct enclosing_calls *enclosing = &thread.enclosing;
    if (record == enclosing->outermost)
        enclosing->outermost = NULL;
    if (record == enclosing->autocast)
        enclosing->autocast = NULL;
    if (record == enclosing->attention)
        enclosing->attention = NULL;
}

static void observe(const struct torch_record *record) {
    const struct torch_op *op;
    int result = torch_op_find(record, &op);
    if (result == -ENOENT) {
        on_named_scope(record);
        return;
    }
    /* A kernel's worker threads call helper ops of their own. */
    if (abi.in_parallel_region())
        return;
    if (result || (!thread.keys && !prepare_thread())) {
        recorder_drop();
        return;
    }

    struct input_summary summary;
    measure_inputs(op, record, &summary);
    uint64_t keys = abi_active_keys(summary.keys, thread.keys);
    /* Before the test for meta tensors: compiled code shows its autocast only as it is traced. */
    uint64_t autocast_keys = keys & op->kernels.autocast_keys;
    if (autocast_keys)
        remark_autocast(autocast_keys);
    /* Meta tensors have shapes and no data; torch.compile traces on them. Nor is arithmetic on
     * Python numbers alone any work of the model's. */
    if (summary.device_type == TORCH_DEVICE_META || (keys & abi.fake_keys) ||
        (summary.has_python_scalar && !summary.first)) {
        hide_calls_inside(record);
        return;
    }
    unsigned device = (unsigned)summary.device_type;
    bool decomposes = op->kernels.decomposes_on >> (device < TORCH_DEVICE_COUNT ? device : 0) & 1;
    if (autocast_keys || decomposes || (keys & abi.unwrapping_keys) ||
        (op->rule.traits & OP_WRAPS_MATMULS)) {
        look_through(record, op, &summary, autocast_keys != 0);
        return;
    }

    if (!(op->rule.traits & OP_CUSTOM))
        start_call(&thread.kernel, record, op, &summary, keys);
    else if (thread.custom_depth < CUSTOM_DEPTH_MAX)
        start_call(&thread.custom[thread.custom_depth++], record, op, &summary, keys);
}

static void **on_start(void **result, const struct torch_record *record) {
    if (!thread.kernel.record)
        observe(record);
    *result = NULL;
    return result;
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

static void count(struct call *call, const struct torch_record *record) {
    recorder_count(&call->key, &call->work);
    if (call->is_sampled)
        sampler_end(&call->sample, call->op, record, &call->work);
    tell_enclosing_custom_op(1u << call->op->rule.op_class);
}

static void end_custom_op(struct call *call) {
    tell_enclosing_custom_op(call->classes_inside);
    if (!kernel_ran(call))
        return;
    if (torch_custom_op_counts(&call->op->rule, call->classes_inside))
        count(call, call->record);
    if (torch_custom_op_may_hide_work(&call->op->rule, call->classes_inside))
        remark_custom_kernel(call->op);
}

static void on_end(const struct torch_record *record, void *context) {
    (void)context;
    if (record == thread.kernel.record) {
        thread.kernel.record = NULL;
        if (thread.kernel.op && kernel_ran(&thread.kernel))
            count(&thread.kernel, record);
    } else if (thread.custom_depth && record == thread.custom[thread.custom_depth - 1].record) {
        end_custom_op(&thread.custom[--thread.custom_depth]);
    } else {
        leave_enclosing(record);
        return;
    }
    gpu_set_op(thread.custom_depth ? &thread.custom[thread.custom_depth - 1].key : NULL);
}

void observer_start(void) {
    abi.add_global_callback((struct torch_callback){
        .start = on_start,
        .end = on_end,
        .sampling_probability = 1,
        .scopes[SCOPE_FUNCTION] = true,
        .needs_inputs = true,
    });
    abi.add_global_callback((struct torch_callback){
        .start = phase_on_scope_start,
        .end = phase_on_scope_end,
        .sampling_probability = 1,
        .scopes[SCOPE_USER] = true,
    });
    if (abi.knows_nodes)
        abi.add_global_callback((struct torch_callback){
            .start = sampler_on_node,
            .sampling_probability = 1,
            .scopes[SCOPE_NODE] = true,
        });
}

#ifdef __x86_64__
static torch_step_callbacks *find_real_step_callbacks(const void *caller) {
    int saved_errno = errno;
    const char *library = library_containing(caller);
    void *address = library ? library_symbol(library, ABI_STEP_CALLBACKS_SYMBOL) : NULL;
    if (!address)
        address = library_symbol("libtorch_cpu.so", ABI_STEP_CALLBACKS_SYMBOL);
    torch_step_callbacks *function;
    memcpy(&function, &address, sizeof function);
    errno = saved_errno;
    return function;
}

/* Wraps the function through which the dispatcher asks who observes an op. Inside a counted op, if
 * we are the only one, it answers "nobody", and the helper op skips PyTorch's slow path. It
 * also asks for outputs and for autograd's nodes only while they are sampled. Any
 * program that loads libtorch calls this, whether or not we have attached. */
EXPORTED torch_step_callbacks wrap_step_callbacks __asm__(ABI_STEP_CALLBACKS_SYMBOL);
struct torch_observers *wrap_step_callbacks(struct torch_observers *result, uint8_t scope) {
    static _Atomic(torch_step_callbacks *) found;
    torch_step_callbacks *real = atomic_load_explicit(&found, memory_order_relaxed);
    if (!real)
        found = real = find_real_step_callbacks(__builtin_return_address(0));
    if (!real) {
        result->engaged = false;
        return result;
    }
    struct torch_observers *observers = real(result, scope);
    if (!abi.knows_observers || !observers->engaged)
        return observers;
    bool is_alone = observers->count == 1 && observers->first == observers->inline_storage;
    torch_start_callback *only = is_alone ? observers->inline_storage[0].start : NULL;
    if (only == on_start ? thread.kernel.record != NULL
                         : only == sampler_on_node && !sampling_is_on())
        observers->engaged = false;
    else if (sampling_is_on() && scope == SCOPE_FUNCTION)
        observers->needs_outputs = true;
    return observers;
}
#endif
