#include "shim/torch_values/op_probes.h"

#include "common/base/text.h"
#include "shim/attributes.h"
#include "shim/health/losses.h"
#include "shim/health/probes.h"
#include "shim/health/underflows.h"
#include "shim/overhead_meter.h"
#include "shim/sites/sampling_schedule.h"
#include "shim/torch/regions.h"
#include "shim/torch/running_nodes.h"
#include "shim/torch_values/tensor_views.h"
#include "shim/torch_values/update_ops.h"

/* A view has no values of its own, those of an `empty` are junk, and a collective's come later. */
static bool can_be_searched(const struct torch_op *op) {
    return op->rule.op_class != CLASS_VIEW && op->rule.op_class != CLASS_COMM &&
           !strstr(op->name, "empty") && !strstr(op->name, "resize") &&
           !text_ends_with(op->name, "::set_");
}

/* Loading a model and inference are not searched. A custom Function's forward has no gradients, but
 * comes after ops that have. */
static bool job_trains(const struct input_summary *summary) {
    static PER_BLOCK atomic_bool trains;
    if (!trains && abi.is_grad_enabled() && measure_any_requires_grad(summary))
        trains = true;
    return trains;
}

static bool wants_search(enum search search, const struct row_key *key,
                         const struct input_summary *summary) {
    return search == SEARCH_ALL ||
           (search == SEARCH_TRAINING && summary->device_type == TORCH_DEVICE_CPU &&
            (key->phase != PHASE_FORWARD || job_trains(summary)));
}

static void search_in(struct look *look, struct torch_values values,
                      void (*add)(struct look *, const struct view *)) {
    struct view view;
    for (size_t i = 0; i < values.count; i++) {
        const struct torch_values tensors = abi_tensors(&values.items[i]);
        for (size_t j = 0; j < tensors.count; j++)
            if (view_of(abi_tensor(&tensors.items[j]), &view))
                add(look, &view);
    }
}

static void begin_search(struct op_probe *probe, const struct torch_op *op,
                         const struct row_key *key, struct torch_values inputs) {
    /* What a copy overwrites may be junk. */
    const size_t unread = (op->rule.traits & OP_COPIES) && inputs.count;
    probe->search = look_open(key);
    search_in(probe->search, (struct torch_values){inputs.items + unread, inputs.count - unread},
              overflows_add_input);
}

static void begin_gradient(struct op_probe *probe, const struct torch_op *op,
                           const struct row_key *key, const struct input_summary *summary) {
    struct view source;
    if (op_class_has_flops(key->op_class) && abi.is_grad_enabled() && !regions_in_replay())
        losses_saw_second_order();
    probe->reads_gradient =
        key->dtype == DTYPE_FP16 && op_class_has_flops(key->op_class) && !abi.is_grad_enabled();
    if ((op->rule.traits & OP_CONVERTS) && dtype_is_wide(key->dtype) &&
        abi_int(abi_at(summary->inputs, 1), -1) == TORCH_FLOAT16 &&
        dense_view_of(summary->first, &source))
        underflows_saw_cast(&source);
}

static void begin(struct op_probe *probe, const struct torch_op *op, const struct row_key *key,
                  const struct input_summary *summary) {
    if (sampling_is_on()) {
        if (wants_search(probes_saw_op(), key, summary) && can_be_searched(op))
            begin_search(probe, op, key, summary->inputs);
        if (key->phase == PHASE_BACKWARD)
            begin_gradient(probe, op, key, summary);
        if (key->dtype == DTYPE_FP16 && summary->device_type == TORCH_DEVICE_CPU)
            overflows_watch_processor = true;
    }
    if (updates_are_watched && key->phase != PHASE_BACKWARD) {
        probe->update = update_ops_begin(op, key, summary->inputs);
        probe->is_in_round = true;
    } else if (key->phase != PHASE_BACKWARD && updates_await_first() &&
               update_ops_may_update(op, summary->inputs)) {
        updates_saw_first();
    }
    /* Such an op returns nothing, and its arguments are gone when it ends. Its tensors are not. */
    const struct torch_values list = abi_list(abi_at(summary->inputs, 0));
    if ((probe->search || probe->update) && list.count && op->is_in_place)
        buffer_append(&probe->changed, list.items, list.count * sizeof *list.items);
}

bool op_probe_begin(struct op_probe *probe, const struct torch_op *op, const struct row_key *key,
                    const struct input_summary *summary) {
    *probe = (struct op_probe){0};
    if (key->phase == PHASE_FORWARD && op_class_has_flops(key->op_class))
        updates_saw_forward_product();
    const bool is_wanted =
        sampling_is_on() || (updates_are_watched && key->phase != PHASE_BACKWARD);
    if (!is_wanted || !probes_are_allowed() || !views_reach(summary->device_type))
        return false;
    KEEP_ERRNO;
    const uint64_t started = meter_now();
    begin(probe, op, key, summary);
    meter_add_span(started, 1);
    return probe->search != NULL;
}

/* Recomputation and a custom Function's backward have lines of their own. */
static uint64_t forward_node_of(const struct row_key *key) {
    const struct running_node node = running_node();
    return key->phase == PHASE_BACKWARD && !node.custom && !regions_in_replay() ? node.latest : 0;
}

static void end(struct op_probe *probe, const struct torch_op *op, const struct row_key *key,
                struct torch_values results) {
    struct view view;
    if (probe->search) {
        search_in(probe->search, results, overflows_add_result);
        overflows_end_op(probe->search, op->rule.traits & OP_ENDS_STEP, forward_node_of(key));
    }
    if (probe->update)
        update_ops_end(probe->update, results);
    for (size_t i = 0; probe->reads_gradient && i < results.count; i++)
        if (dense_view_of(abi_tensor(&results.items[i]), &view) && view.values.dtype == DTYPE_FP16)
            underflows_saw_gradient(key, &view);
    if (probe->is_in_round)
        update_ops_saw_results(op, results);
    if (probe->is_in_round && update_ops_draws_noise(op) && abi_tensor(abi_at(results, 0)))
        updates_saw_noise((size_t)abi_tensor(abi_at(results, 0))->numel);
}

void op_probe_end(struct op_probe *probe, const struct torch_op *op, const struct row_key *key,
                  int row, const struct torch_record *record) {
    const struct torch_values changed = {(const void *)probe->changed.data,
                                         probe->changed.size / sizeof(struct torch_value)};
    const struct torch_values results = changed.count ? changed : abi_outputs(record);
    if (overflows_watch_processor)
        overflows_check_processor(key, row, probe->search && results.count);
    if (!probe->search && !probe->reads_gradient && !probe->is_in_round)
        return;
    KEEP_ERRNO;
    const uint64_t started = meter_now();
    end(probe, op, key, results);
    buffer_free(&probe->changed);
    meter_add_span(started, 1);
}

void op_probe_drop(struct op_probe *probe) {
    look_drop(probe->search);
    look_drop(probe->update);
    buffer_free(&probe->changed);
}
