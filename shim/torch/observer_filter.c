#include "shim/torch/observer_filter.h"

#include <errno.h>

#include "shim/budget/budget.h"
#include "shim/libraries.h"
#include "shim/overhead_meter.h"
#include "shim/sites/sampling_schedule.h"
#include "shim/torch/budget_rest.h"
#include "shim/torch/direct.h"
#include "shim/torch/observer.h"
#include "shim/torch/phase.h"
#include "shim/torch/running_nodes.h"
#include "shim/torch_values/op_probes.h"
#include "shim/torch_values/training_calls.h"

/* What a call costs in all, as a multiple of the part up to its kernel. From the benchmark. */
static const double observed_cost = 2.0, direct_cost = 2.1;

/* The direct path's stubs cost up to 1% even while the hooks rest. */
static const double direct_path_from_budget = 0.04;

static atomic_bool callbacks_are_on;

static THREAD_LOCAL struct {
    bool is_alone; /* nobody else observed the last op that we asked about */
    uint64_t timed_from;
} thread;

PER_OP STATIC_OBJECT_HOOK(on_start, object_place result, const struct torch_record *record) {
    if (!observer_in_kernel && !budget_thread_rests) {
        direct_check(record);
        observer_begin_record(record);
        meter_end_sample(thread.timed_from, observed_cost);
        thread.timed_from = 0;
    }
    return abi_no_context(result);
}

static PER_OP void on_end(const struct torch_record *record, void *context) {
    (void)context;
    observer_end(record, record);
}

/* Each callback slows every autograd node down a little, even one that is disabled. */
static void switch_callbacks(bool on) {
    static const struct torch_callback callbacks[] = {
        {on_start, on_end, 1, .scopes[SCOPE_FUNCTION] = true, .needs_inputs = true},
        {on_node_start, on_node_end, 1, .scopes[SCOPE_NODE] = true},
    };
    static uint64_t handles[COUNT_OF(callbacks)];
    for (size_t i = 0; on != callbacks_are_on && i < (abi.knows_nodes ? 2u : 1u); i++) {
        if (on)
            handles[i] = abi.add_global_callback(callbacks[i]);
        else
            abi.remove_callback(handles[i]);
    }
    callbacks_are_on = on;
}

/* This thread takes up the change now, under PyTorch's lock, and not in a forked child. Nobody
 * observes the last scope, or so few that their list needs no freeing. */
static void switch_for_budget(bool on) {
    struct torch_observers unused;
    switch_callbacks(on);
    CALL_FOR_OBJECT(abi.step_callbacks, &unused, SCOPE_COUNT - 1);
}

void gate_start(const char *library) {
    switch_callbacks(true);
    abi.add_global_callback((struct torch_callback){phase_on_scope_start, phase_on_scope_end, 1,
                                                    .scopes[SCOPE_USER] = true});
    double share = budget_share();
    bool can_rest = abi.knows_observers && share > 0 && training_calls_has_scaler(library);
    if (can_rest)
        budget_start(switch_for_budget);
    if (abi.knows_observers && (!can_rest || share >= direct_path_from_budget))
        direct_start(library);
    training_calls_watch(library);
}

static __attribute__((noinline)) torch_step_callbacks *find_real(const void *caller) {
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

static inline bool is_only(const struct torch_observers *observers, torch_start_callback *start) {
    return observers->engaged && observers->count == 1 &&
           observers->first == observers->inline_storage &&
           observers->inline_storage[0].start == start;
}

static inline object_return nobody(struct torch_observers *observers) {
    observers->engaged = false;
    return object_made(observers);
}

static PER_OP __attribute__((noinline)) object_return route_op(struct torch_observers *observers,
                                                               torch_step_callbacks *ask) {
    uint64_t started = meter_sample();
    CALL_FOR_OBJECT(ask, observers, SCOPE_FUNCTION);
    thread.is_alone = is_only(observers, on_start);
    bool wants_outputs = sampling_is_on() || op_probes_want_whole_op();
    if (direct_take(thread.is_alone && !wants_outputs)) {
        meter_end_sample(started, direct_cost);
        return nobody(observers);
    }
    thread.timed_from = started;
    if (wants_outputs && observers->engaged)
        observers->needs_outputs = true;
    return object_made(observers);
}

static __attribute__((noinline)) object_return route_scope(struct torch_observers *observers,
                                                           uint8_t scope,
                                                           torch_step_callbacks *ask) {
    if (scope != SCOPE_NODE)
        return CALL_FOR_OBJECT(ask, observers, scope);
    budget_between_ops();
    if (budget_thread_rests)
        phase_check_backward();
    CALL_FOR_OBJECT(ask, observers, scope);
    return is_only(observers, on_node_start) && !sampling_is_on() ? nobody(observers)
                                                                  : object_made(observers);
}

static __attribute__((noinline)) object_return pass_by(struct torch_observers *observers,
                                                       torch_step_callbacks *ask) {
    CALL_FOR_OBJECT(ask, observers, SCOPE_FUNCTION);
    return is_only(observers, on_start) ? nobody(observers) : object_made(observers);
}

/* Wraps the function through which the dispatcher asks who observes an op. If we are the only one
 * and do not need PyTorch to box the arguments, it answers "nobody", and the op takes the fast
 * path. Any program that loads libtorch calls this, whether or not we have attached. */
PER_OP STATIC_OBJECT_HOOK(wrap_step_callbacks, object_place place, uint8_t scope) {
    struct torch_observers *result = object_address(place);
    static _Atomic(torch_step_callbacks *) found;
    torch_step_callbacks *ask = atomic_load_explicit(&found, memory_order_relaxed);
    if (!ask)
        found = ask = find_real(__builtin_return_address(0));
    if (!ask)
        return nobody(result);
    if (!abi.knows_observers)
        return CALL_FOR_OBJECT(ask, result, scope);
    if (scope != SCOPE_FUNCTION)
        return route_scope(result, scope, ask);
    if (budget_ticks.is_on && budget_thread_left_op)
        budget_rest_before_first_call(__builtin_return_address(0));
    budget_tick(__builtin_return_address(0));
    if (budget_thread_rests)
        return callbacks_are_on ? pass_by(result, ask) : CALL_FOR_OBJECT(ask, result, scope);
    return observer_in_kernel && thread.is_alone ? nobody(result) : route_op(result, ask);
}
EXPORT_HOOK(wrap_step_callbacks, ABI_STEP_CALLBACKS_SYMBOL);
