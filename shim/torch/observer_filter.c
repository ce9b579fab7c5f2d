#include "shim/torch/observer_filter.h"

#include "common/base/text.h"
#include "shim/attributes.h"
#include "shim/budget/budget.h"
#include "shim/elf_imports.h"
#include "shim/libraries.h"
#include "shim/overhead_meter.h"
#include "shim/sites/sampling_schedule.h"
#include "shim/torch/budget_rest.h"
#include "shim/torch/direct.h"
#include "shim/torch/observer.h"
#include "shim/torch/other_observers.h"
#include "shim/torch/own_kernels.h"
#include "shim/torch/phase.h"
#include "shim/torch/running_nodes.h"
#include "shim/torch_values/op_probes.h"
#include "shim/torch_values/training_calls.h"

/* What a call costs in all, as a multiple of the part up to its kernel. From the benchmark. */
static const double observed_cost = 1.8, direct_cost = 1.35;

/* What a call costs while the hooks rest, less the answer that PyTorch is spared. Likewise. */
enum { RESTING_NS = 8 };

/* The direct path's stubs cost up to 1% even while the hooks rest. */
static const double direct_path_from_budget = 0.04;

static THREAD_LOCAL struct {
    bool is_alone; /* nobody else observed the last op that we asked about */
    uint64_t timed_from;
    const void *latest_scope, *its_opener;
} thread;

static void (*open_scope)(struct torch_record *record, uint8_t scope);

/* The code in autograd's engine that opens a scope around each node. */
static const void *_Atomic engine_site;

STATIC_OBJECT_HOOK(on_start, object_place result, const struct torch_record *record) {
    if (RARELY(!engine_site) && record == thread.latest_scope &&
        text_starts_with(abi.record_name(record), TORCH_NODE_SCOPE))
        engine_site = thread.its_opener;
    if (!observer_in_kernel && !budget_thread_rests) {
        direct_check(record);
        observer_begin_record(record);
        meter_end_sample(thread.timed_from, observed_cost);
        thread.timed_from = 0;
    }
    return abi_no_context(result);
}

static void on_end(const struct torch_record *record, void *context) {
    (void)context;
    observer_end(record, record);
}

/* Only samples need the scope around a node, and the engine formats a name for it if it is
 * observed. That takes longer than counting the node's ops. */
static void on_open_scope(struct torch_record *record, uint8_t scope) {
    const void *opener = __builtin_return_address(0);
    const bool is_node = opener == atomic_load_explicit(&engine_site, memory_order_relaxed);
    const bool is_needed =
        scope != SCOPE_FUNCTION || (!budget_thread_rests && (!is_node || sampling_is_on()));
    if (is_needed || !others_are_absent()) {
        thread.latest_scope = record;
        thread.its_opener = opener;
        open_scope(record, scope);
        return;
    }
    own_kernels_missed_node |= is_node;
    open_scope(record, SCOPE_UNOBSERVED);
}

static void watch_scopes(const char *library) {
    static struct redirect redirects[] = {{WRAP(ABI_OPEN_SCOPE_SYMBOL, on_open_scope, open_scope)},
                                          {0}};
    imports_redirect(library, library, redirects);
    imports_redirect(abi_core_path(), library, redirects);
}

void observer_filter_start(const char *library) {
    abi.add_global_callback((struct torch_callback){
        on_start, on_end, 1, .scopes[SCOPE_FUNCTION] = true, .needs_inputs = true});
    if (abi.knows_nodes)
        abi.add_global_callback(
            (struct torch_callback){on_node_start, on_node_end, 1, .scopes[SCOPE_NODE] = true});
    abi.add_global_callback((struct torch_callback){phase_on_scope_start, phase_on_scope_end, 1,
                                                    .scopes[SCOPE_USER] = true});
    if (abi.knows_thread_callbacks)
        watch_scopes(library);
    double share = budget_share();
    bool can_rest = abi.knows_observers && share > 0 && training_calls_has_scaler(library);
    if (can_rest)
        budget_start(RESTING_NS);
    if (abi.knows_observers && (!can_rest || share >= direct_path_from_budget))
        direct_start(library);
    training_calls_watch(library);
}

static __attribute__((noinline)) torch_step_callbacks *find_real(const void *caller) {
    KEEP_ERRNO;
    const char *library = library_containing(caller);
    void *address = library ? library_symbol(library, ABI_STEP_CALLBACKS_SYMBOL) : NULL;
    if (!address)
        address = library_symbol("libtorch_cpu.so", ABI_STEP_CALLBACKS_SYMBOL);
    torch_step_callbacks *function;
    library_bind((void *)&function, address);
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

static __attribute__((noinline)) object_return route_op(struct torch_observers *observers,
                                                        torch_step_callbacks *ask) {
    uint64_t started = meter_sample();
    const bool must_ask = RARELY(!others_are_absent());
    if (must_ask) {
        others_prepare_thread();
        CALL_FOR_OBJECT(ask, observers, SCOPE_FUNCTION);
    }
    thread.is_alone = !must_ask || is_only(observers, on_start);
    bool wants_outputs = RARELY(sampling_is_on()) || RARELY(op_probes_want_whole_op());
    if (USUALLY(direct_take(thread.is_alone & !wants_outputs))) {
        meter_end_sample(started, direct_cost);
        return nobody(observers);
    }
    if (!must_ask)
        CALL_FOR_OBJECT(ask, observers, SCOPE_FUNCTION);
    thread.timed_from = started;
    if (wants_outputs && observers->engaged)
        observers->needs_outputs = true;
    return object_made(observers);
}

/* For a call that the shim's callback `start` does not need. */
static __attribute__((noinline)) object_return ask_for_others(struct torch_observers *observers,
                                                              uint8_t scope,
                                                              torch_step_callbacks *ask,
                                                              torch_start_callback *start) {
    others_prepare_thread();
    CALL_FOR_OBJECT(ask, observers, scope);
    return is_only(observers, start) ? nobody(observers) : object_made(observers);
}

static inline object_return pass_by(struct torch_observers *observers, uint8_t scope,
                                    torch_step_callbacks *ask, torch_start_callback *start) {
    return USUALLY(others_are_absent()) ? nobody(observers)
                                        : ask_for_others(observers, scope, ask, start);
}

/* A backward pass may run no op that is seen, and still belongs to a step. */
static __attribute__((noinline)) object_return route_node(struct torch_observers *observers,
                                                          torch_step_callbacks *ask) {
    budget_between_ops();
    phase_check_backward();
    return sampling_is_on() ? CALL_FOR_OBJECT(ask, observers, SCOPE_NODE)
                            : pass_by(observers, SCOPE_NODE, ask, on_node_start);
}

static __attribute__((noinline)) object_return route_under_budget(struct torch_observers *observers,
                                                                  torch_step_callbacks *ask,
                                                                  const void *op) {
    if (budget_thread_left_op)
        budget_rest_before_first_call(op);
    budget_tick(op);
    if (budget_thread_rests)
        return pass_by(observers, SCOPE_FUNCTION, ask, on_start);
    return observer_in_kernel && thread.is_alone ? nobody(observers) : route_op(observers, ask);
}

/* Wraps the function through which the dispatcher asks who observes an op. If we are the only one
 * and do not need PyTorch to box the arguments, it answers "nobody", and the op takes the fast
 * path. Any program that loads libtorch calls this, whether or not we have attached. */
STATIC_OBJECT_HOOK(wrap_step_callbacks, object_place place, uint8_t scope) {
    struct torch_observers *result = object_address(place);
    static _Atomic(torch_step_callbacks *) found;
    torch_step_callbacks *ask = atomic_load_explicit(&found, memory_order_relaxed);
    if (RARELY(!ask))
        found = ask = find_real(__builtin_return_address(0));
    if (RARELY(!ask))
        return nobody(result);
    if (RARELY(!abi.knows_observers || scope > SCOPE_NODE))
        return CALL_FOR_OBJECT(ask, result, scope);
    if (scope == SCOPE_NODE)
        return route_node(result, ask);
    if (RARELY(budget_ticks.is_on))
        return route_under_budget(result, ask, __builtin_return_address(0));
    return observer_in_kernel && thread.is_alone ? nobody(result) : route_op(result, ask);
}
EXPORT_HOOK(wrap_step_callbacks, ABI_STEP_CALLBACKS_SYMBOL);
