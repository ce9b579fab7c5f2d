#include "shim/paddle/sampler.h"

#include <stdatomic.h>
#include <string.h>

#include "shim/attributes.h"
#include "shim/paddle/hooks.h"
#include "shim/paddle/probes.h"
#include "shim/paddle/reasons.h"
#include "shim/paddle/script.h"
#include "shim/paddle/timing.h"
#include "shim/sites/address_table.h"
#include "shim/sites/python.h"

static THREAD_LOCAL struct {
    struct paddle_facts facts;
    struct sample sample;
    uint64_t linked_node;
} thread;

static PER_BLOCK atomic_bool has_multiplied;

static void (*set_history)(void *output, const void *const *node);
static void (*set_histories)(void *outputs, const void *const *node);

static void hand_over(void) {
    paddle_thread.holds_sample = false;
    paddle_probe_drop();
    memcpy(thread.sample.facts, &thread.facts, sizeof thread.facts);
    thread.sample.to_dtype = thread.facts.result_dtype;
    if (thread.linked_node) {
        thread.sample.node = thread.linked_node;
        thread.sample.explain = thread.facts.op->phase == PHASE_BACKWARD ? NULL : paddle_explain;
    }
    samples_add(&thread.sample);
}

void paddle_sample_flush(void) {
    if (paddle_thread.holds_sample)
        hand_over();
}

void paddle_sample_forget(void) {
    paddle_thread.holds_sample = false;
    paddle_thread.running_node = 0;
}

void paddle_sample_begin(const struct paddle_op *op, struct paddle_backends backends,
                         const struct program_op *in_program) {
    thread.facts.is_followed = true;
    paddle_sample_flush();
    paddle_probe_drop();
    thread.facts = (struct paddle_facts){.op = op,
                                         .made = in_program ? in_program->made : NULL,
                                         .amp = amp_decision(),
                                         .backends = backends,
                                         .is_static = in_program != NULL};
    thread.linked_node = 0;
}

static enum dtype add_tensor(uint64_t numbers[FACT_TENSORS], const void *owner,
                             const struct paddle_tensor *tensor) {
    struct paddle_shape shape;
    struct paddle_tensor_facts facts = paddle_read_tensor(tensor, &shape);
    size_t i = 0;
    while (i < FACT_TENSORS && numbers[i])
        i++;
    if (i < FACT_TENSORS && dtype_is_wide(facts.dtype))
        numbers[i] = paddle_number_of(owner, (uint64_t)facts.bytes);
    return facts.dtype;
}

void paddle_sample_add_input(const void *held, const struct paddle_tensor *tensor) {
    /* It starts with the address of the tensor that it shares. */
    const void *owner = *(const void *const *)held;
    thread.facts.takes_parameter |= paddle_is_parameter(held);
    add_tensor(thread.facts.inputs, owner, tensor);
    paddle_probe_input(owner, tensor);
}

void paddle_sample_add_output(const struct paddle_tensor *tensor) {
    enum dtype dtype = add_tensor(thread.facts.outputs, tensor, tensor);
    paddle_probe_output(tensor);
    if (thread.facts.op && thread.facts.op->op_class == CLASS_CAST)
        thread.facts.result_dtype = dtype;
}

/* By a kind of forward op and one of its tensors. Under the samples' lock. */
struct link {
    uint64_t node;
    uint64_t is_shared; /* with another op of that kind, such as the input of three projections */
};
static struct address_table links = {.value_size = sizeof(struct link), .limit = 1 << 20};

static void add_links(const struct paddle_op *kind, const struct paddle_tensor_list *tensors) {
    for (uint32_t i = 0; i < tensors->count && i < FACT_TENSORS; i++) {
        const uint64_t number = paddle_number_of(tensors->items[i], (uintptr_t)kind);
        struct link *link = tensors->items[i] ? address_table_add(&links, number) : NULL;
        if (link)
            *link =
                (struct link){thread.linked_node,
                              link->is_shared || (link->node && link->node != thread.linked_node)};
    }
}

static uint64_t find_link(const struct paddle_op *kind, const struct paddle_tensor_list *inputs) {
    uint64_t node = 0;
    for (uint32_t i = 0; i < inputs->count && i < FACT_TENSORS; i++) {
        const struct link *link =
            address_table_find(&links, paddle_number_of(inputs->items[i], (uintptr_t)kind));
        if (link && !link->is_shared)
            return link->node;
        node = link ? link->node : node;
    }
    return node;
}

void paddle_sample_link(const struct paddle_kernel_context *context) {
    const struct paddle_op *op = thread.facts.op, *kind = paddle_op_forward(op);
    if (op->op_class == CLASS_CAST && context->outputs.count)
        thread.facts.result_dtype =
            paddle_read_tensor(context->outputs.items[0], &(struct paddle_shape){0}).dtype;
    if (op->phase == PHASE_OPTIMIZER || !op_class_computes(op->op_class) || !samples_lock())
        return;
    if (op->phase == PHASE_BACKWARD) {
        thread.linked_node = find_link(kind, &context->inputs);
    } else {
        thread.linked_node = paddle_number_of(paddle_thread.program_op, 0);
        add_links(kind, &context->inputs);
        add_links(kind, &context->outputs);
    }
    samples_unlock();
}

void paddle_sample_counted(const struct row_key *key, const struct work *work,
                           struct walker *walker) {
    struct paddle_facts *facts = &thread.facts;
    if (op_class_has_flops(key->op_class))
        has_multiplied = true;
    facts->job_has_multiplied = has_multiplied;
    if (key->op_class != CLASS_CAST)
        facts->result_dtype = key->dtype;
    bool is_derivative = !facts->is_static && key->phase == PHASE_BACKWARD &&
                         (facts->op->phase == PHASE_BACKWARD || !script_is_calling());
    thread.sample = (struct sample){.key = *key,
                                    .work = *work,
                                    .node = is_derivative ? paddle_thread.running_node : 0,
                                    .explain = is_derivative ? NULL : paddle_explain,
                                    .walker = walker};
    if (facts->is_static)
        thread.sample.recorded = facts->made ? &facts->made->cause.location : &nowhere;
    /* A call that keeps the GIL gives no sign of its return. */
    paddle_thread.holds_sample =
        facts->is_static || (!is_derivative && python_state() == PYTHON_WAITING);
    if (!paddle_thread.holds_sample)
        hand_over();
}

static void note_node(const void *node) {
    if (paddle_thread.is_timed)
        paddle_timing_stop(); /* a probe is no part of the op */
    thread.sample.node = paddle_number_of_node(node);
    paddle_probe_end(&thread.sample.key);
}

static void on_set_history(void *output, const void *const *node) {
    if (RARELY(paddle_thread.holds_sample))
        note_node(*node);
    set_history(output, node);
}

static void on_set_histories(void *outputs, const void *const *node) {
    if (RARELY(paddle_thread.holds_sample))
        note_node(*node);
    set_histories(outputs, node);
}

struct redirect paddle_node_redirects[] = {
    {WRAP(SYMBOL_SET_HISTORY, on_set_history, set_history)},
    {WRAP(SYMBOL_SET_HISTORIES, on_set_histories, set_histories)},
    {0},
};
