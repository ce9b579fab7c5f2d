#include "shim/torch_values/update_ops.h"

#include "common/base/text.h"
#include "shim/attributes.h"
#include "shim/health/record.h"
#include "shim/steps.h"
#include "shim/torch_values/tensor_views.h"

enum {
    ELEMENTS_MIN = 16, /* fewer are a loss, a counter or a statistic */
    MADE_MAX = 32,
};

/* Each takes its target or first term, and then its operand. The foreach forms are alike. */
static const struct form {
    const char *name;
    unsigned traits;
    uint8_t factor; /* the index of the number that scales the change; 0 for none */
    int8_t sign;    /* with which that number enters */
} forms[] = {
    {"add", UPDATE_ADDS | UPDATE_SUMS, 2, 1},
    {"sub", UPDATE_ADDS | UPDATE_SUMS, 2, -1},
    {"addcmul", UPDATE_ADDS | UPDATE_SUMS, 3, 1},
    {"addcdiv", UPDATE_ADDS | UPDATE_SUMS | UPDATE_DIVIDES, 3, 1},
    {"lerp", UPDATE_APPROACHES | UPDATE_SUMS, 2, 1},
    {"copy", UPDATE_COPIES, 0, 1},
    {"_fused_sgd", UPDATE_ADDS | UPDATE_OF_WEIGHT, 5, -1},
    {"_fused_adam", UPDATE_ADDS | UPDATE_OF_WEIGHT, 6, -1},
    {"_fused_adamw", UPDATE_ADDS | UPDATE_OF_WEIGHT, 6, -1},
    {"_fused_adagrad", UPDATE_ADDS | UPDATE_OF_WEIGHT, 4, -1},
};

static const char *after(const char *name, const char *prefix) {
    return name + (text_starts_with(name, prefix) ? strlen(prefix) : 0);
}

static const struct form *find_form(const struct torch_op *op) {
    const char *name = after(after(op->name, "aten::"), "_foreach_");
    const size_t length = strlen(name) - op->is_in_place;
    for (const struct form *form = forms; form < forms + COUNT_OF(forms); form++)
        if (strlen(form->name) == length && memcmp(form->name, name, length) == 0)
            return form;
    return NULL;
}

bool update_ops_draws_noise(const struct torch_op *op) {
    const char *name = after(op->name, "aten::");
    return updates_are_narrow() &&
           text_in_list(name, strlen(name), "rand rand_like randint randint_like random_ uniform_");
}

static bool any_is_narrow(struct torch_values tensors) {
    for (size_t i = 0; i < tensors.count; i++) {
        const struct torch_tensor *tensor = abi_tensor(&tensors.items[i]);
        if (tensor && tensor->numel >= ELEMENTS_MIN &&
            dtype_is_low_precision(torch_dtype(tensor->scalar_type)))
            return true;
    }
    return false;
}

/* The latest storages that ops have made. Weights and averages are older than the backward pass. */
static THREAD_LOCAL struct made {
    uintptr_t storage;
    unsigned pass;
} made[MADE_MAX];
static THREAD_LOCAL unsigned made_count;

void update_ops_saw_results(const struct torch_op *op, struct torch_values results) {
    if (op->rule.op_class == CLASS_VIEW || op->out_count || op->is_in_place)
        return;
    const unsigned pass = steps_backward_count();
    for (size_t i = 0; i < results.count; i++) {
        const struct torch_tensor *tensor = abi_tensor(&results.items[i]);
        if (tensor)
            made[made_count++ % MADE_MAX] = (struct made){abi_storage(tensor), pass};
    }
}

static bool is_new(const struct torch_tensor *tensor) {
    for (const struct made *entry = made; entry < made + MADE_MAX; entry++)
        if (entry->storage == abi_storage(tensor) && entry->pass == steps_backward_count())
            return true;
    return false;
}

/* What an op in place updates, or 0 for the likes of a gradient or an optimizer's own state. A
 * weight needs gradients, unless it is reached through `.data` or is a shard; then its descent
 * gives it away. A multiple of itself is its decay. */
static unsigned traits_of_update(const struct form *form, enum phase phase, double factor,
                                 const struct torch_tensor *target,
                                 const struct torch_tensor *operand) {
    const unsigned update = form->traits & ~(unsigned)UPDATE_SUMS;
    const bool descends = factor < 0, is_by_hand = phase != PHASE_OPTIMIZER;
    if (is_new(target) || abi_storage(target) == abi_storage(operand))
        return 0;
    if (abi_requires_grad(target))
        return abi.is_grad_enabled() ? 0 : update | UPDATE_OF_WEIGHT;
    if ((update & UPDATE_OF_WEIGHT) || (descends && (!is_by_hand || health_step() == 1)))
        return update;
    /* Averages come after the weights' update. Before that is over, only one in a hook, or in a
     * script with no optimizer, approaches something. */
    const bool approaches = update & UPDATE_APPROACHES;
    if (is_by_hand ? !steps_is_update_due() || approaches
                   : approaches && abi_requires_grad(operand))
        return update | UPDATE_OF_AVERAGE;
    return 0;
}

bool update_ops_may_update(const struct torch_op *op, struct torch_values inputs) {
    return op->is_in_place && any_is_narrow(abi_tensors(abi_at(inputs, 0))) && find_form(op);
}

static bool pick_first(const struct look *look, struct torch_values firsts, size_t index,
                       struct view *first) {
    return updates_pick(index, firsts.count) &&
           dense_view_of(abi_tensor(&firsts.items[index]), first) &&
           first->values.count >= ELEMENTS_MIN &&
           (!updates_in_place(look->traits) || dtype_is_low_precision(first->values.dtype));
}

struct look *update_ops_begin(const struct torch_op *op, const struct row_key *key,
                              struct torch_values inputs) {
    const struct form *form = find_form(op);
    const struct torch_values firsts = abi_tensors(abi_at(inputs, 0)),
                              operands = abi_tensors(abi_at(inputs, 1));
    const struct torch_tensor *target = abi_tensor(abi_at(firsts, 0)),
                              *operand = abi_tensor(abi_at(operands, 0));
    if (!form || !target || !operand || firsts.count != operands.count ||
        abi_is_python_scalar(operand))
        return NULL;
    const double given = form->factor ? abi_number(abi_at(inputs, form->factor), 1) : 1,
                 factor = given * form->sign;
    const bool is_narrow_in_place = op->is_in_place && any_is_narrow(firsts);
    unsigned traits = is_narrow_in_place && factor != 0
                          ? traits_of_update(form, key->phase, factor, target, operand)
                          : 0;
    if ((form->traits & UPDATE_SUMS) && updates_are_narrow())
        traits |= (is_narrow_in_place ? 0 : UPDATE_SUMS) | (factor == -1 ? UPDATE_SUBTRACTS : 0);
    if (!traits)
        return NULL;
    const bool is_rate = factor < 0 && factor != -1 && key->phase == PHASE_OPTIMIZER;
    struct look *look = updates_open(key, traits, is_rate ? -factor : 0);
    struct view first, second;
    for (size_t i = 0; look && i < firsts.count; i++) {
        if (pick_first(look, firsts, i, &first) &&
            dense_view_of(abi_tensor(&operands.items[i]), &second) &&
            second.values.count == first.values.count)
            updates_add_pair(look, &first, &second);
    }
    return look;
}

void update_ops_end(struct look *look, struct torch_values results) {
    struct view first;
    for (size_t i = 0; updates_in_place(look->traits) && i < results.count; i++)
        if (pick_first(look, results, i, &first))
            updates_add_result(look, &first);
    updates_submit(look);
}
