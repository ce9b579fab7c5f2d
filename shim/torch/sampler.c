#include "shim/torch/sampler.h"

#include "common/base/text.h"
#include "shim/attributes.h"
#include "shim/libraries.h"
#include "shim/steps.h"
#include "shim/timeline/hardware.h"
#include "shim/torch/facts.h"
#include "shim/torch/frozen_weights.h"
#include "shim/torch/model_memory.h"
#include "shim/torch/regions.h"
#include "shim/torch/running_nodes.h"

static PER_BLOCK struct job_so_far job;

void sampler_start(const char *library_path) {
    samples_prepare(library_path,
                    &(struct python_framework){.package_file = library_matching(ABI_EXTENSION_FILE),
                                               .module_home = "torch.nn.modules.module",
                                               .module_class = "Module",
                                               .children = "_modules"});
    regions_start(library_path);
    steps_on_doubling = model_memory_measure;
    hardware_op_threads = abi.op_threads;
}

static bool autocast_is_on(const struct enclosing_calls *enclosing, uint64_t keys) {
    return enclosing->autocast || (keys & abi.autocast_keys);
}

const char *sampler_context(const struct enclosing_calls *enclosing, uint64_t keys) {
    return row_context(autocast_is_on(enclosing, keys), abi.is_grad_enabled());
}

static void add_tensor(struct call_facts *facts, const struct torch_tensor *tensor,
                       enum dtype own) {
    if (!tensor || abi_is_python_scalar(tensor))
        return;
    enum dtype dtype = torch_dtype(tensor->scalar_type);
    /* enum dtype lists the widest first. A tensor without dimensions does not promote. */
    facts->has_narrower_input |= dtype_is_floating(dtype) && dtype > own && tensor->dim;
    for (size_t i = 0; dtype_is_wide(dtype) && i < FACT_INPUTS; i++) {
        if (!facts->inputs[i]) {
            facts->inputs[i] = abi_storage(tensor);
            return;
        }
    }
}

static void add_inputs(struct call_facts *facts, const struct torch_op *op,
                       struct torch_values inputs, enum dtype own) {
    for (size_t i = 0; i < inputs.count; i++) {
        const struct torch_value *value = &inputs.items[(i + op->rule.operand) % inputs.count];
        struct torch_values list = abi_list(value);
        add_tensor(facts, abi_tensor(value), own);
        for (size_t j = 0; j < list.count && j < FACT_INPUTS; j++)
            add_tensor(facts, abi_tensor(&list.items[j]), own);
    }
}

static uint32_t find_unaligned(const struct torch_op *op, const struct input_summary *summary,
                               const struct row_key *key) {
    const struct torch_tensor *weight = abi_tensor(abi_at(summary->inputs, op->rule.operand + 1u));
    if (!weight || weight->dim != 2 || (weight->keys & abi.shapeless_keys))
        return 0;
    return torch_unaligned_size(&op->rule, key->dtype, abi_sizes(weight),
                                summary->device_type == TORCH_DEVICE_CPU);
}

static bool is_weight(uintptr_t storage, const struct enclosing_calls *enclosing) {
    enum op_class op_class = enclosing->autocast_op->rule.op_class;
    return (op_class == CLASS_MATMUL || op_class == CLASS_CONV) && storage &&
           storage != enclosing->activation;
}

/* Autocast keeps the cast of a trainable weight until its region ends. A frozen weight need not be
 * cast twice in a forward pass, whatever the regions. A region may hold several passes, as the one
 * around make_graphed_callables does. */
static void add_weight_cast(struct call_facts *facts, const struct torch_tensor *source,
                            const struct enclosing_calls *enclosing) {
    if (!is_weight(facts->inputs[0], enclosing) || !dtype_is_low_precision(facts->to_dtype))
        return;
    bool is_frozen = abi.is_grad_enabled() && !abi_requires_grad(source);
    facts->weight_offset = source->storage_offset;
    uint64_t pass = (steps_backward_count() + UINT64_C(1)) << 32;
    facts->weight_round = is_frozen ? pass : facts->region_number ? pass | facts->region_number : 0;
    if (abi_requires_grad(source))
        return;
    enum weight_history history = sampling_is_on() && abi.outputs_offset && source->dim > 1
                                      ? weights_saw_cast(facts->inputs[0], sampling_steps())
                                      : WEIGHT_NOT_ASKED;
    facts->weight_history = history;
    facts->weight_is_constant = history != WEIGHT_CHANGES;
    /* Midway, the op that made this tensor may have passed unseen. */
    facts->weight_was_cast_in_earlier_step =
        history == WEIGHT_IS_FROZEN && !sampling_began_midway();
}

/* An op changes its `out`, or in place its first argument. Either may be a list. */
static void note_changes(const struct torch_op *op, struct torch_values inputs) {
    if (!op->out_count && !op->is_in_place)
        return;
    const struct torch_values list =
        abi_tensors(abi_at(inputs, op->out_count ? inputs.count - op->out_count : 0));
    for (size_t i = 0; i < list.count; i++) {
        const struct torch_tensor *tensor = abi_tensor(&list.items[i]);
        if (tensor)
            weights_saw_change(abi_storage(tensor));
    }
}

/* Data that is taken for a weight is never frozen, so these samples come ever further apart. */
void sampler_watch_weights(const struct torch_op *op, const struct input_summary *summary,
                           const struct enclosing_calls *enclosing) {
    static PER_BLOCK _Atomic uint64_t next_step;
    note_changes(op, summary->inputs);
    const struct torch_tensor *source = summary->first;
    if (!(op->rule.traits & OP_CONVERTS) || !enclosing->autocast || !source || source->dim < 2 ||
        sampling_steps() < next_step || !is_weight(abi_storage(source), enclosing) ||
        abi_requires_grad(source) || weights_is_frozen(abi_storage(source)))
        return;
    next_step = 2 * sampling_steps();
    sampling_saw_new_place(false);
}

static bool is_plain_cast(const struct torch_op *op) {
    return op->rule.op_class == CLASS_CAST ||
           text_in_list(op->name, strlen(op->name), "aten::to aten::type_as");
}

static void gather(struct call_facts *facts, const struct torch_op *op, const struct row_key *key,
                   const struct input_summary *summary, const struct enclosing_calls *enclosing) {
    bool is_cast = op->rule.traits & OP_CONVERTS;
    int64_t to = is_cast ? abi_int(abi_at(summary->inputs, 1), -1) : -1;
    facts->to_dtype = to < 0 ? key->dtype : torch_dtype(to);
    add_inputs(facts, op, summary->inputs, facts->to_dtype);
    facts->is_in_place = op->out_count || op->is_in_place;
    note_changes(op, summary->inputs);
    facts->unaligned_size = find_unaligned(op, summary, key);
    facts->is_cast_by_autocast = enclosing->autocast != NULL;
    facts->is_helper_of_another_op =
        enclosing->outermost && !is_plain_cast(enclosing->outermost_op);
    facts->attention = enclosing->attention ? enclosing->attention_op->name : NULL;
    facts->obstacles = enclosing->obstacles;
    facts->is_in_replay = regions_in_replay();
    facts->job_uses_autocast = regions_were_used();
    facts->job_has_multiplied = job.has_multiplied;
    facts->is_set_up = !job.has_low_precision && !abi.is_grad_enabled();
    facts->region_number = regions_number();
    if (!facts->autocast_is_on)
        facts->region_reason = regions_explain(summary->device_type, &job, &facts->region);
    if (is_cast && enclosing->autocast && summary->first)
        add_weight_cast(facts, summary->first, enclosing);
}

/* A derivative takes the cause of its forward op. But recomputation is a forward pass like any
 * other, with Python frames of its own, and so is a wide product in a custom Function's backward.
 */
static bool has_own_cause(struct sample *sample) {
    bool is_replay = regions_in_replay(), recomputes = abi.is_grad_enabled();
    bool is_wide_product =
        op_class_has_flops(sample->key.op_class) && dtype_is_wide(sample->key.dtype);
    if (is_replay ? !recomputes : recomputes || is_wide_product)
        sample->custom_node = running_node().custom;
    return is_replay || sample->custom_node;
}

/* In generated code, neither the line nor the state of autocast is the user's. */
static void explain_nothing(const struct sample *sample, const struct whereabouts *where,
                            struct cause *cause) {
    (void)sample, (void)where, (void)cause;
}

static void list_storages(struct sample_tensor *list, size_t room, struct torch_values values) {
    size_t count = 0;
    for (size_t i = 0; abi.knows_values && i < values.count && count < room; i++) {
        const struct torch_tensor *tensor = abi_tensor(&values.items[i]);
        if (tensor && abi_storage(tensor) && !(tensor->keys & (abi.shapeless_keys | abi.fake_keys)))
            list[count++] = (struct sample_tensor){abi_storage(tensor), abi_storage_size(tensor),
                                                   torch_dtype(tensor->scalar_type)};
    }
}

void sampler_begin(struct sample *sample, const struct torch_op *op, const struct row_key *key,
                   const struct input_summary *summary, uint64_t keys,
                   const struct enclosing_calls *enclosing) {
    *sample = (struct sample){.key = *key, .pass = steps_backward_count()};
    if (key->phase == PHASE_BACKWARD && key->op_class != CLASS_VIEW)
        list_storages(sample->operands, SAMPLE_OPERANDS, summary->inputs);
    if (key->phase == PHASE_BACKWARD && !has_own_cause(sample)) {
        sample->node = running_node().latest;
        return;
    }
    if (op_class_has_flops(key->op_class))
        job.has_multiplied = true;
    if (op_class_computes(key->op_class) && dtype_is_low_precision(key->dtype))
        job.has_low_precision = true;
    job.devices |= 1u << (summary->device_type & 31);
    struct call_facts facts = {.autocast_is_on = autocast_is_on(enclosing, keys)};
    gather(&facts, op, key, summary, enclosing);
    memcpy(sample->facts, &facts, sizeof facts);
    sample->to_dtype = op->rule.traits & OP_CONVERTS ? facts.to_dtype : 0;
    sample->explain = enclosing->unread_graph ? explain_nothing : torch_explain;
    sample->node = next_node_key();
}

/* Within a graph no weight is cast twice, and the addresses of fake tensors tell nothing. */
void sampler_saw_traced_op(struct sample *sample, bool reads_parameter) {
    static uint64_t last_round;
    struct call_facts facts;
    memcpy(&facts, sample->facts, sizeof facts);
    facts.weight_round = facts.weight_round ? ++last_round : 0;
    facts.weight_history = WEIGHT_NOT_ASKED;
    facts.weight_was_cast_in_earlier_step =
        reads_parameter && facts.weight_is_constant && abi.is_grad_enabled();
    memcpy(sample->facts, &facts, sizeof facts);
}

static void add_outputs(struct sample *sample, const struct torch_op *op,
                        const struct torch_record *record) {
    uintptr_t outputs[FACT_OUTPUTS] = {0};
    struct torch_values values = abi_outputs(record);
    for (size_t i = 0, count = 0; i < values.count && count < FACT_OUTPUTS; i++) {
        const struct torch_tensor *tensor = abi_tensor(&values.items[i]);
        if (!tensor || !abi_storage(tensor))
            continue;
        outputs[count++] = abi_storage(tensor);
        (op->is_in_place ? weights_saw_change : weights_saw_new_tensor)(abi_storage(tensor));
    }
    memcpy(sample->facts + offsetof(struct call_facts, outputs), outputs, sizeof outputs);
}

void sampler_end(struct sample *sample, const struct torch_op *op,
                 const struct torch_record *record, const struct work *work) {
    sample->work = *work;
    /* A view is no new tensor, but data from NumPy enters through one. */
    if (sample->explain && (op->rule.op_class != CLASS_VIEW || strstr(op->name, "lift_fresh")))
        add_outputs(sample, op, record);
    if (op->rule.op_class != CLASS_VIEW && !op->out_count && !op->is_in_place)
        list_storages(sample->results, SAMPLE_RESULTS, abi_outputs(record));
    /* An op that made no node may be inside a custom function, which made the last one. */
    if (sample->explain && sample->node && sample->node == next_node_key()) {
        sample->node = last_node_key();
        sample->node_is_shared = true;
    } else if (sample->to_dtype &&
               sample->facts[offsetof(struct call_facts, is_cast_by_autocast)]) {
        skip_node_of_cast(sample->node);
    }
    samples_add(sample);
    if (op_class_has_flops(sample->key.op_class) && !sample->keep)
        model_memory_saw_product();
}
