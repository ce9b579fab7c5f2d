/* Eager mode. abi.h gives the order in which an op makes these calls.
 *
 * An op is counted as it selects its kernel, and is known by the place from which it does so. Only
 * the first call from each place needs Paddle's counter, which gives the op's name. */
#include <string.h>

#include "shim/attributes.h"
#include "shim/overhead_meter.h"
#include "shim/paddle/call.h"
#include "shim/paddle/call_sites.h"
#include "shim/paddle/hooks.h"
#include "shim/paddle/sampler.h"

/* An op makes all its calls from one function, so its hooks all get the same frame. A helper that
 * it calls gets a deeper one. */
#define FRAME CALLER_FRAME

_Atomic int32_t paddle_threads_needing_counter;

static THREAD_LOCAL struct {
    struct paddle_backends backends; /* of the last kernel selected */
    bool site_is_known;              /* likewise */
    bool needs_counter;
    uintptr_t distributed_frame; /* of an op on distributed tensors that is about to select */
    uintptr_t frame;             /* of the op whose tensors are wanted; 0 if there is none */
    unsigned output_count, profiler_questions;
    const struct paddle_tensor *outputs[PADDLE_OPERANDS_MAX];
} thread;

/* The latest place that selected a kernel, among those whose op is not known. */
static THREAD_LOCAL struct unknown_site {
    const void *site;
    uintptr_t frame;
    bool is_sparse;
    const struct paddle_op *counted; /* without waiting for the counter; may be NULL */
} unknown;

typedef object_return prepare_call(object_place result, const void *input, const void *wanted,
                                   const void *flags, bool strided);

static struct {
    struct paddle_selection (*select)(const void *factory, const struct paddle_string *name,
                                      const struct paddle_kernel_key *key, bool strided);
    prepare_call *prepare, *prepare_optional;
    const struct paddle_tensor *(*set_output)(void *output);
    object_return (*set_outputs)(object_place result, void *outputs);
    object_return (*describe_list)(object_place result, const struct paddle_tensor_vector *list);
    bool (*is_profiling)(void);
    bool (*is_rank_in_mesh)(const void *mesh);
    object_return (*einsum)(object_place results, const void *inputs,
                            const struct paddle_string *equation);
    void (*einsum_gradient)(const void *inputs, const void *caches, const void *gradient,
                            const struct paddle_string *equation, void *results);
} real;

static bool on_is_rank_in_mesh(const void *mesh) {
    bool is_in_mesh = real.is_rank_in_mesh(mesh);
    thread.distributed_frame = is_in_mesh ? FRAME : 0;
    return is_in_mesh;
}

static inline void ask_for_counter(bool is_needed) {
    if (USUALLY(is_needed == thread.needs_counter))
        return;
    thread.needs_counter = is_needed;
    paddle_threads_needing_counter += is_needed ? 1 : -1;
}

static inline void watch_tensors(bool waits, uintptr_t frame) {
    thread.frame = waits || paddle_sample_is_held() ? frame : 0;
    thread.output_count = thread.profiler_questions = 0;
}

/* The counter will name the op, unless it is one of the few that may never call it. */
static __attribute__((noinline)) void meet_unknown_site(const struct paddle_string *kernel_name,
                                                        int32_t dtype, const void *site,
                                                        uintptr_t frame) {
    const struct paddle_op *kernel = paddle_op_find(kernel_name, SPELLING_API);
    const struct paddle_op *counted = kernel ? kernel->uncounted : NULL;
    if (thread.distributed_frame == frame) {
        thread.distributed_frame = 0;
        counted = counted ? counted : kernel;
    }
    if (counted) {
        thread.frame = 0;
        call_begin(counted, dtype, thread.backends, CALL_EAGER);
        call_give_up();
    }
    unknown = (struct unknown_site){site, frame, kernel && kernel->is_sparse_kernel, counted};
}

struct paddle_selection paddle_on_select(const void *factory, const struct paddle_string *name,
                                         const struct paddle_kernel_key *key, bool strided) {
    const uint64_t started = meter_sample();
    /* The op that waited has thrown, and its outputs are gone. */
    if (FRAME >= thread.frame)
        thread.frame = 0;
    const void *site = __builtin_return_address(0);
    struct paddle_op *op = RARELY(thread.distributed_frame == FRAME) ? NULL : call_site_op(site);
    call_expect(op);
    struct paddle_selection selection = real.select(factory, name, key, strided);
    thread.backends = (struct paddle_backends){
        key->backend, selection.falls_back_to_cpu ? PADDLE_BACKEND_CPU : key->backend};
    thread.site_is_known = op;
    if (USUALLY(op))
        watch_tensors(call_begin_natively(op, key->dtype, thread.backends, CALL_EAGER), FRAME);
    else
        meet_unknown_site(name, key->dtype, site, FRAME);
    ask_for_counter(RARELY(!op) || RARELY(paddle_abi_collects()));
    meter_end_sample(started, paddle_op_cost.eager);
    return selection;
}

/* Returns whether the op waits for its shapes. */
static bool count_at_unknown_site(const struct paddle_string *name, int32_t dtype,
                                  uintptr_t frame) {
    struct paddle_op *op = paddle_op_find(name, unknown.is_sparse ? SPELLING_SPARSE : SPELLING_API);
    if (op && unknown.counted && strcmp(op->name, unknown.counted->name) == 0) {
        call_count_natively(op, dtype);
        return false;
    }
    if (op && !unknown.counted && unknown.frame == frame)
        call_site_learn(unknown.site, op);
    return call_begin_natively(op, dtype, thread.backends, CALL_EAGER);
}

/* Paddle's counter looks at the flag again, and so at ours. */
static void fill_scripts_table(void *factory, const struct paddle_string *name,
                               const int32_t *dtype) {
    if (!paddle_abi_collects())
        return;
    ask_for_counter(true);
    paddle_abi.count(factory, name, dtype);
    ask_for_counter(false);
}

/* It also runs for an op that has been counted, if the script or another thread needs it. */
static void on_count(void *factory, const struct paddle_string *name, const int32_t *dtype) {
    ask_for_counter(false);
    if (!thread.site_is_known)
        watch_tensors(count_at_unknown_site(name, *dtype, FRAME), FRAME);
    fill_scripts_table(factory, name, dtype);
}

/* Most ops' tensors are not wanted, and the hooks below then only jump on to Paddle. So what they
 * do otherwise is kept out of line. Preparing an input may run another op, which ends the wait. */
static __attribute__((noinline)) object_return take_input(const struct paddle_tensor **result,
                                                          const void *input, const void *wanted,
                                                          const void *flags, bool strided) {
    const uintptr_t frame = thread.frame;
    CALL_FOR_OBJECT(real.prepare, (void *)result, input, wanted, flags, strided);
    if (USUALLY(thread.frame == frame)) {
        call_add_input(*result);
        if (call_is_sampled())
            paddle_sample_add_input(input, *result);
    }
    return object_made((void *)result);
}

STATIC_OBJECT_HOOK(on_prepare, object_place place, const void *input, const void *wanted,
                   const void *flags, bool strided) {
    if (RARELY(thread.frame == FRAME))
        return take_input(object_address(place), input, wanted, flags, strided);
    return CALL_FOR_OBJECT(real.prepare, object_address(place), input, wanted, flags, strided);
}

static __attribute__((noinline)) object_return
take_optional_input(struct paddle_optional_tensor *result, const void *input, const void *wanted,
                    const void *flags, bool strided) {
    const uintptr_t frame = thread.frame;
    CALL_FOR_OBJECT(real.prepare_optional, result, input, wanted, flags, strided);
    if (thread.frame == frame)
        call_add_input(result->present ? (const struct paddle_tensor *)&result->storage : NULL);
    return object_made(result);
}

STATIC_OBJECT_HOOK(on_prepare_optional, object_place place, const void *input, const void *wanted,
                   const void *flags, bool strided) {
    if (RARELY(thread.frame == FRAME))
        return take_optional_input(object_address(place), input, wanted, flags, strided);
    return CALL_FOR_OBJECT(real.prepare_optional, object_address(place), input, wanted, flags,
                           strided);
}

static inline void keep_output(const struct paddle_tensor *tensor) {
    if (USUALLY(thread.output_count < PADDLE_OPERANDS_MAX))
        thread.outputs[thread.output_count++] = tensor;
}

static __attribute__((noinline)) const struct paddle_tensor *take_output(void *output) {
    const struct paddle_tensor *tensor = real.set_output(output);
    keep_output(tensor);
    return tensor;
}

static const struct paddle_tensor *on_set_output(void *output) {
    return RARELY(thread.frame == FRAME) ? take_output(output) : real.set_output(output);
}

STATIC_OBJECT_HOOK(on_set_outputs, object_place place, void *outputs) {
    struct paddle_tensor_vector *list = object_address(place);
    CALL_FOR_OBJECT(real.set_outputs, list, outputs);
    if (thread.frame == FRAME)
        for (const struct paddle_tensor *const *item = list->begin; item != list->end; item++)
            keep_output(*item);
    return object_made(list);
}

STATIC_OBJECT_HOOK(on_describe_list, object_place result, const struct paddle_tensor_vector *list) {
    if (thread.frame == FRAME)
        call_add_list(list);
    return CALL_FOR_OBJECT(real.describe_list, object_address(result), list);
}

static __attribute__((noinline)) bool end_if_shapes_are_known(void) {
    if (!thread.output_count || ++thread.profiler_questions != PROFILER_QUESTIONS_BEFORE_KERNEL)
        return real.is_profiling();
    thread.frame = 0;
    for (unsigned i = 0; i < thread.output_count; i++) {
        call_add_output(thread.outputs[i]);
        if (call_is_sampled())
            paddle_sample_add_output(thread.outputs[i]);
    }
    call_end();
    return real.is_profiling();
}

static bool on_is_profiling(void) {
    return RARELY(thread.frame == FRAME) ? end_if_shapes_are_known() : real.is_profiling();
}

STATIC_OBJECT_HOOK(on_einsum, object_place results, const void *inputs,
                   const struct paddle_string *equation) {
    paddle_thread.equation = equation->data;
    object_return returned =
        CALL_FOR_OBJECT(real.einsum, object_address(results), inputs, equation);
    paddle_thread.equation = NULL;
    return returned;
}

static void on_einsum_gradient(const void *inputs, const void *caches, const void *gradient,
                               const struct paddle_string *equation, void *results) {
    paddle_thread.equation = equation->data;
    real.einsum_gradient(inputs, caches, gradient, equation, results);
    paddle_thread.equation = NULL;
}

struct redirect paddle_einsum_redirects[] = {
    {WRAP(SYMBOL_EINSUM, on_einsum, real.einsum)},
    {WRAP(SYMBOL_EINSUM_GRADIENT, on_einsum_gradient, real.einsum_gradient)},
    {0},
};

/* For the static executor, which calls the counter from outside the library of ops. */
struct redirect paddle_counter_redirects[] = {
    {SYMBOL_COUNTER, .replacement = (any_function *)fill_scripts_table},
    {0},
};

struct redirect paddle_eager_redirects[] = {
    {SYMBOL_COUNTER, (any_function *)on_count, .is_required = true},
    {WRAP(SYMBOL_SELECT_OR_THROW, paddle_on_select, real.select), .is_required = true},
    {WRAP(SYMBOL_PREPARE_INPUT, on_prepare, real.prepare)},
    {WRAP(SYMBOL_PREPARE_OPTIONAL_INPUT, on_prepare_optional, real.prepare_optional)},
    {WRAP(SYMBOL_SET_OUTPUT, on_set_output, real.set_output)},
    {WRAP(SYMBOL_SET_OUTPUTS, on_set_outputs, real.set_outputs)},
    {WRAP(SYMBOL_DESCRIBE_LIST, on_describe_list, real.describe_list)},
    {WRAP(SYMBOL_IS_RANK_IN_MESH, on_is_rank_in_mesh, real.is_rank_in_mesh)},
    {WRAP(SYMBOL_IS_PROFILING, on_is_profiling, real.is_profiling)},
    {0},
};
