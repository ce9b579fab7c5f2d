#include "shim/paddle/sampler.h"

#include <stdatomic.h>
#include <string.h>

#include "shim/paddle/call.h"
#include "shim/paddle/hooks.h"
#include "shim/paddle/reasons.h"
#include "shim/paddle/script.h"
#include "shim/shim.h"
#include "shim/sites/python.h"

static THREAD_LOCAL struct {
    struct paddle_facts facts;
    struct sample sample;
    uint64_t running_node;
} thread;

static atomic_bool has_multiplied;

static void (*set_history)(void *output, const void *const *node);
static void (*set_histories)(void *outputs, const void *const *node);
static void (*enter_node)(const void *node);

/* Addresses come back. With a trait mixed in, the next object there is seldom taken for the last.
 */
static uint64_t number_of(const void *object, uint64_t trait) {
    return ((uintptr_t)object + trait * 0x9E3779B97F4A7C15u) | 1;
}

/* Its trait is its class. A node of the same class replaces the entry as its own op is sampled. */
static uint64_t number_of_node(const void *node) {
    return node ? number_of(node, *(const uintptr_t *)node) : 0;
}

static void hand_over(void) {
    paddle_thread.holds_sample = false;
    memcpy(thread.sample.facts, &thread.facts, sizeof thread.facts);
    samples_add(&thread.sample);
}

void paddle_sample_flush(void) {
    if (paddle_thread.holds_sample)
        hand_over();
}

void paddle_sample_forget(void) {
    paddle_thread.holds_sample = false;
    thread.running_node = 0;
}

void paddle_sample_begin(const struct paddle_op *op, struct paddle_backends backends,
                         bool is_static) {
    thread.facts.is_followed = true;
    paddle_sample_flush();
    thread.facts = (struct paddle_facts){
        .op = op, .amp = amp_decision(), .backends = backends, .is_static = is_static};
}

static enum dtype add_tensor(uint64_t numbers[FACT_TENSORS], const void *owner,
                             const struct paddle_tensor *tensor) {
    struct paddle_shape shape;
    struct paddle_tensor_facts facts = paddle_read_tensor(tensor, &shape);
    size_t i = 0;
    while (i < FACT_TENSORS && numbers[i])
        i++;
    if (i < FACT_TENSORS && dtype_is_wide(facts.dtype))
        numbers[i] = number_of(owner, (uint64_t)facts.bytes);
    return facts.dtype;
}

void paddle_sample_add_input(const void *owner, const struct paddle_tensor *tensor) {
    add_tensor(thread.facts.inputs, owner, tensor);
}

void paddle_sample_add_output(const struct paddle_tensor *tensor) {
    enum dtype dtype = add_tensor(thread.facts.outputs, tensor, tensor);
    if (thread.facts.op && thread.facts.op->op_class == CLASS_CAST)
        thread.facts.result_dtype = dtype;
}

void paddle_sample_counted(const struct row_key *key, const struct work *work) {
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
                                    .node = is_derivative ? thread.running_node : 0,
                                    .explain = is_derivative ? NULL : paddle_explain};
    /* A call that keeps the GIL gives no sign of its return. */
    paddle_thread.holds_sample =
        !is_derivative && !facts->is_static && python_state() == PYTHON_WAITING;
    if (!paddle_thread.holds_sample)
        hand_over();
}

static PER_OP void on_set_history(void *output, const void *const *node) {
    if (RARELY(paddle_thread.holds_sample))
        thread.sample.node = number_of_node(*node);
    set_history(output, node);
}

static void on_set_histories(void *outputs, const void *const *node) {
    if (RARELY(paddle_thread.holds_sample))
        thread.sample.node = number_of_node(*node);
    set_histories(outputs, node);
}

static PER_OP void on_enter_node(const void *node) {
    script_forget_call();
    call_leave();
    thread.running_node = number_of_node(node);
    enter_node(node);
}

struct redirect paddle_node_redirects[] = {
    {WRAP(SYMBOL_SET_HISTORY, on_set_history, set_history)},
    {WRAP(SYMBOL_SET_HISTORIES, on_set_histories, set_histories)},
    {WRAP(SYMBOL_ENTER_NODE, on_enter_node, enter_node)},
    {0},
};
