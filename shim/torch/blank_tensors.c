#include "shim/torch/blank_tensors.h"

#include "common/base/text.h"
#include "shim/attributes.h"
#include "shim/budget/budget.h"
#include "shim/sites/sampling_schedule.h"

enum {
    BLANKS_MAX = 8,
    ELEMENTS_MIN = 16, /* smaller tensors are placeholders, which only carry a dependency */
};

struct blank {
    uintptr_t storage, data; /* the first is 0 if there is none */
    uint16_t scalar_type;
    bool is_argument; /* of the call that is being looked at */
    blank_was_read *was_read;
    void *owner;
};

static THREAD_LOCAL struct {
    struct blank blanks[BLANKS_MAX];
    unsigned made;      /* since they were all forgotten */
    bool lacks_outputs; /* of the last op, which threw or returns nothing */
    uint64_t stretch;
} thread;

static void forget(struct blank *blank) {
    blank->storage = 0;
}

static void confirm(struct blank *blank) {
    forget(blank);
    blank->was_read(blank->owner);
}

static void mark_as_argument(struct blank *blank) {
    blank->is_argument = true;
}

void blanks_forget_all(void) {
    for (size_t i = 0; thread.made && i < BLANKS_MAX; i++)
        forget(&thread.blanks[i]);
    thread.made = 0;
}

/* An op that was not looked at, or that shows no outputs, may have filled any blank. */
static void forget_if_stale(void) {
    uint64_t stretch = (uint64_t)sampling_epoch() << 32 | budget_ticks.period;
    if (stretch != thread.stretch || !sampling_is_on() || thread.lacks_outputs)
        blanks_forget_all();
    thread.stretch = stretch;
}

/* A storage's address is used again once it is freed, and not every tensor comes from an op. */
static bool is_same_storage(const struct blank *blank, const struct torch_tensor *tensor) {
    return tensor->dim && tensor->scalar_type == blank->scalar_type &&
           abi_storage_data(tensor) == blank->data;
}

static void visit_blanks(struct torch_values values, void (*visit)(struct blank *)) {
    for (size_t i = 0; thread.made && i < values.count; i++) {
        const struct torch_tensor *tensor = abi_tensor(&values.items[i]);
        uintptr_t storage = tensor ? abi_storage(tensor) : 0;
        visit_blanks(abi_list(&values.items[i]), visit);
        for (struct blank *blank = thread.blanks; storage && blank < thread.blanks + BLANKS_MAX;
             blank++)
            if (blank->storage == storage)
                (is_same_storage(blank, tensor) ? visit : forget)(blank);
    }
}

void blanks_add(const struct torch_tensor *tensor, blank_was_read *was_read, void *owner) {
    if (!tensor || !abi.knows_storage || !abi_storage(tensor) || tensor->numel < ELEMENTS_MIN ||
        !dtype_is_floating(torch_dtype(tensor->scalar_type)))
        return;
    thread.blanks[thread.made++ % BLANKS_MAX] =
        (struct blank){abi_storage(tensor), abi_storage_data(tensor), tensor->scalar_type,
                       .was_read = was_read, .owner = owner};
}

/* `exempt` is an owner, or NULL. */
static void confirm_arguments(const void *exempt) {
    for (struct blank *blank = thread.blanks; blank < thread.blanks + BLANKS_MAX; blank++) {
        if (blank->storage && blank->is_argument && blank->owner != exempt)
            confirm(blank);
        blank->is_argument = false;
    }
}

void blanks_read(struct torch_values inputs, const void *caller) {
    forget_if_stale();
    visit_blanks(inputs, mark_as_argument);
    confirm_arguments(caller);
}

static bool name_has_any(const char *name, const char *const *parts) {
    while (*parts && !strstr(name, *parts))
        parts++;
    return *parts != NULL;
}

static bool takes_only_shapes(const struct torch_op *op) {
    static const char *const parts[] = {"_like", "::new_", "::resize", NULL};
    return op->rule.op_class == CLASS_VIEW || name_has_any(op->name, parts);
}

/* Whether it may write to any argument, or give a copy of one with some part written. */
static bool may_fill(const struct torch_op *op) {
    static const char *const parts[] = {"fill", "scatter", "put", "copy", "index_", "set", NULL};
    if ((op->rule.traits & OP_CUSTOM) || op->rule.op_class == CLASS_COMM)
        return true;
    return !(op->rule.traits & (OP_CONVERTS | OP_COPIES)) && name_has_any(op->name, parts);
}

/* torch.tensor() and loaders fill a buffer in the host's memory, and then copy it. */
static bool is_upload(const struct torch_op *op, const struct input_summary *summary) {
    const struct torch_tensor *source =
        abi_tensor(abi_at(summary->inputs, op->rule.traits & OP_COPIES ? 1 : 0));
    return (op->rule.traits & (OP_CONVERTS | OP_COPIES)) && source &&
           source->device_type != summary->device_type;
}

void blanks_before_op(const struct torch_op *op, const struct input_summary *summary) {
    const struct torch_values arguments = summary->inputs;
    forget_if_stale();
    thread.lacks_outputs = !(op->rule.traits & OP_CUSTOM) && op->rule.op_class != CLASS_VIEW;
    if (!thread.made || takes_only_shapes(op) || !arguments.count)
        return;
    /* What comes before the main operand is for the result, and with beta=0 is not read. */
    size_t unread = op->rule.operand < arguments.count ? op->rule.operand : 0;
    if (may_fill(op) || is_upload(op, summary))
        unread = arguments.count;
    else if (op->rule.traits & OP_COPIES)
        unread = 1;
    visit_blanks((struct torch_values){arguments.items, unread}, forget);
    if (!unread && op->rule.op_class == CLASS_ELEMENTWISE && op->is_in_place)
        visit_blanks((struct torch_values){arguments.items, 1}, confirm);
    visit_blanks(arguments, mark_as_argument);
}

/* An argument that an op returns is one that it wrote. It has read the others. */
void blanks_after_op(const struct torch_op *op, struct torch_values outputs) {
    thread.lacks_outputs &= !outputs.count;
    forget_if_stale();
    /* Data from NumPy enters through a view, and may lie where a blank was. */
    if (!thread.made || (op->rule.op_class == CLASS_VIEW && !strstr(op->name, "lift_fresh")))
        return;
    visit_blanks(outputs, forget);
    confirm_arguments(NULL);
}
