#include "shim/torch/sampler.h"

#include "common/text.h"
#include "shim/libraries.h"
#include "shim/shim.h"
#include "shim/sites/sampling.h"
#include "shim/steps.h"
#include "shim/torch/facts.h"
#include "shim/torch/regions.h"

/* Smaller matrices are not worth a word. */
enum { ALIGNMENT_FROM_SIZE = 64 };

static THREAD_LOCAL uint64_t running_node;
static struct job_so_far job;

void sampler_start(const char *library_path) {
    samples_prepare(library_path,
                    &(struct python_framework){.package_file = library_matching(ABI_EXTENSION_FILE),
                                               .module_home = "torch.nn.modules.module",
                                               .module_class = "Module",
                                               .children = "_modules"});
    regions_start(library_path);
}

static bool autocast_is_on(const struct enclosing_calls *enclosing, uint64_t keys) {
    return enclosing->autocast || (keys & abi.autocast_keys);
}

PER_OP const char *sampler_context(const struct enclosing_calls *enclosing, uint64_t keys) {
    return row_context(autocast_is_on(enclosing, keys), abi.is_grad_enabled());
}

/* Each thread numbers its own nodes. */
static uint64_t node_key(uint64_t thread, uint64_t sequence_number) {
    return (thread << 48) + sequence_number + 1;
}

void **sampler_on_node(void **result, const struct torch_record *record) {
    int64_t number = abi_node_number(record);
    /* What adds up a weight's gradient has no number, and stays with the node before it. */
    if (number >= 0 && number != INT64_MAX)
        running_node = node_key(abi_node_thread(record), (uint64_t)number);
    *result = NULL;
    return result;
}

static void add_tensor(struct call_facts *facts, const struct torch_tensor *tensor,
                       enum dtype own) {
    if (!tensor || abi_is_python_scalar(tensor))
        return;
    enum dtype dtype = torch_scalar_type(tensor->scalar_type).dtype;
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

/* The size that is summed over always matters. The result's width matters only on a GPU, and the
 * batch's size is not the model's to choose. */
static uint32_t find_unaligned(const struct torch_op *op, const struct input_summary *summary,
                               const struct row_key *key) {
    const struct torch_tensor *weight = abi_tensor(abi_at(summary->inputs, op->rule.operand + 1u));
    if (op->rule.flops != flops_matmul || !dtype_is_low_precision(key->dtype) || !weight ||
        weight->dim != 2 || (weight->keys & abi.shapeless_keys))
        return 0;
    /* Tensor Cores take 16 bytes at a time. */
    int64_t multiple = key->dtype == DTYPE_FP16 || key->dtype == DTYPE_BF16 ? 8 : 16;
    for (size_t i = 0; i < (summary->device_type == TORCH_DEVICE_CPU ? 1u : 2u); i++) {
        int64_t size = abi_sizes(weight)[i];
        if (size > ALIGNMENT_FROM_SIZE && size <= UINT32_MAX && size % multiple)
            return (uint32_t)size;
    }
    return 0;
}

/* Autocast keeps the cast of a trainable weight until its region ends. A frozen weight need not be
 * cast twice in a forward pass, whatever the regions. */
static void add_weight_cast(struct call_facts *facts, const struct torch_tensor *source,
                            const struct enclosing_calls *enclosing) {
    enum op_class op_class = enclosing->autocast_op->rule.op_class;
    if ((op_class != CLASS_MATMUL && op_class != CLASS_CONV) || !facts->inputs[0] ||
        facts->inputs[0] == enclosing->activation || !dtype_is_low_precision(facts->to_dtype))
        return;
    bool is_frozen = abi.is_grad_enabled() && !abi_requires_grad(source);
    facts->weight_offset = source->storage_offset;
    facts->weight_round =
        is_frozen ? (UINT64_C(1) << 32) + steps_backward_count() : facts->region_number;
}

static bool is_plain_cast(const struct torch_op *op) {
    return op->rule.op_class == CLASS_CAST ||
           text_in_list(op->name, strlen(op->name), "aten::to aten::type_as");
}

static void gather(struct call_facts *facts, const struct torch_op *op, const struct row_key *key,
                   const struct input_summary *summary, const struct enclosing_calls *enclosing) {
    bool is_cast = op->rule.traits & OP_CONVERTS;
    int64_t to = is_cast ? abi_int(abi_at(summary->inputs, 1), -1) : -1;
    facts->to_dtype = to < 0 ? key->dtype : torch_scalar_type(to).dtype;
    add_inputs(facts, op, summary->inputs, facts->to_dtype);
    facts->is_in_place = op->out_count || text_ends_with(op->name, "_");
    facts->unaligned_size = find_unaligned(op, summary, key);
    facts->is_cast_by_autocast = enclosing->autocast != NULL;
    facts->is_helper_of_another_op =
        enclosing->outermost && !is_plain_cast(enclosing->outermost_op);
    facts->attention = enclosing->attention ? enclosing->attention_op->name : NULL;
    facts->job_uses_autocast = regions_were_used();
    facts->job_has_multiplied = job.has_multiplied;
    facts->region_number = regions_number();
    if (!facts->autocast_is_on)
        facts->region_reason = regions_explain(summary->device_type, &job, &facts->region);
    if (is_cast && enclosing->autocast && summary->first)
        add_weight_cast(facts, summary->first, enclosing);
}

void sampler_begin(struct sample *sample, const struct torch_op *op, const struct row_key *key,
                   const struct input_summary *summary, uint64_t keys,
                   const struct enclosing_calls *enclosing) {
    *sample = (struct sample){.key = *key};
    /* Recomputation is a forward pass like any other, with Python frames of its own. */
    if (key->phase == PHASE_BACKWARD && !regions_in_replay()) {
        sample->node = abi.knows_nodes ? running_node : 0;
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
    sample->explain = torch_explain;
    sample->node = abi.knows_nodes ? node_key(abi.thread_number(), abi.next_node_number()) : 0;
}

static void add_outputs(struct sample *sample, const struct torch_record *record) {
    uintptr_t outputs[FACT_OUTPUTS] = {0};
    struct torch_values values = abi_outputs(record);
    for (size_t i = 0, count = 0; i < values.count && count < FACT_OUTPUTS; i++) {
        const struct torch_tensor *tensor = abi_tensor(&values.items[i]);
        if (tensor && abi_storage(tensor))
            outputs[count++] = abi_storage(tensor);
    }
    memcpy(sample->facts + offsetof(struct call_facts, outputs), outputs, sizeof outputs);
}

void sampler_end(struct sample *sample, const struct torch_op *op,
                 const struct torch_record *record, const struct work *work) {
    sample->work = *work;
    /* A view is no new tensor, but data from NumPy enters through one. */
    if (sample->explain && (op->rule.op_class != CLASS_VIEW || strstr(op->name, "lift_fresh")))
        add_outputs(sample, record);
    /* An op that made no node may be inside a custom function, which made the last one. */
    if (sample->explain && sample->node &&
        sample->node == node_key(abi.thread_number(), abi.next_node_number())) {
        sample->node--;
        sample->node_is_shared = true;
    }
    samples_add(sample);
}
