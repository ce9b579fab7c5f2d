#include "shim/torch/own_kernels.h"

#include "common/base/id.h"
#include "common/base/text.h"
#include "common/rules/name_hints.h"
#include "shim/sites/sampling_schedule.h"
#include "shim/torch/blank_tensors.h"
#include "shim/torch/phase.h"
#include "shim/torch/run_notes.h"
#include "shim/torch/running_nodes.h"

enum { DEPTH_MAX = 4, FUNCTIONS_MAX = 512, NAME_SIZE = 96 };

/* What any call of a Function has shown, forward or backward. */
enum fact {
    IS_NAMED = 1 << 0,
    WORKS_OUTSIDE_OPS = 1 << 1,
    TAKES_MATRICES = 1 << 2,
    TAKES_WEIGHT = 1 << 3,
    RUNS_PRODUCT_OPS = 1 << 4,
    LAUNCHES = 1 << 5, /* shifted by the enum name_hint of the kernel */
};

static struct function {
    _Atomic uint64_t id; /* 0 if the slot is free */
    atomic_uint facts;
    char name[NAME_SIZE];
} functions[FUNCTIONS_MAX];

static atomic_bool process_compiles;

THREAD_LOCAL const void *own_kernels_scope;
THREAD_LOCAL bool own_kernels_missed_node;

static THREAD_LOCAL struct {
    struct scope {
        const struct torch_record *record;
        struct function *function; /* NULL if nothing inside is to be looked at */
    } scopes[DEPTH_MAX];
    unsigned depth;
} thread;

/* NULL if the table is full. */
static struct function *function_named(const char *text, size_t length) {
    char name[NAME_SIZE];
    utf8_copy(name, length < sizeof name ? length + 1 : sizeof name, text);
    uint64_t id = id_hash(ID_HASH_START, name) | 1;
    for (size_t probe = 0; probe < FUNCTIONS_MAX; probe++) {
        struct function *function = &functions[(id / 2 + probe) % FUNCTIONS_MAX];
        uint64_t other = 0;
        if (atomic_compare_exchange_strong(&function->id, &other, id)) {
            memcpy(function->name, name, strlen(name) + 1);
            function->facts |= IS_NAMED;
        }
        if (!other || other == id)
            return function;
    }
    return NULL;
}

static struct function *running_function(void) {
    return thread.depth ? thread.scopes[thread.depth - 1].function : NULL;
}

static bool is_muted(void) {
    return (thread.depth && !running_function()) ||
           (own_kernels_missed_node && abi.backward_pass_id() >= 0);
}

static bool may_multiply(const char *name, unsigned facts) {
    if (facts & LAUNCHES << NAME_TELLS_PRODUCT)
        return true;
    /* Its kernels then prepare or follow the products that were seen, as a fused loss's do. */
    if (facts & RUNS_PRODUCT_OPS)
        return false;
    enum name_hint hint = name_hint(name);
    if (hint == NAME_TELLS_PRODUCT || (facts & TAKES_WEIGHT))
        return true;
    bool launches_only_other_work =
        (facts & LAUNCHES << NAME_TELLS_OTHER_WORK) && !(facts & LAUNCHES << NAME_TELLS_NOTHING);
    return hint == NAME_TELLS_NOTHING && !launches_only_other_work && (facts & TAKES_MATRICES);
}

static void judge(const struct function *function) {
    unsigned facts = function->facts;
    if ((facts & IS_NAMED) && (facts & WORKS_OUTSIDE_OPS))
        remark_own_kernels("the autograd.Function", function->name,
                           may_multiply(function->name, facts));
}

/* A Function that is running is judged when it ends, by all that it did. */
static void on_blank_read(void *owner) {
    struct function *function = owner;
    function->facts |= WORKS_OUTSIDE_OPS;
    for (unsigned i = 0; i < thread.depth; i++)
        if (thread.scopes[i].function == function)
            return;
    judge(function);
}

/* A product takes two matrices, or one tensor in which they are packed. A later matrix that is
 * trained, and is not of a floating first one's size, is a weight. */
static unsigned facts_of_inputs(struct torch_values inputs) {
    const struct torch_tensor *first = NULL;
    unsigned facts = 0;
    for (size_t i = 0; i < inputs.count; i++) {
        const struct torch_tensor *tensor = abi_tensor(&inputs.items[i]);
        if (abi_tensor(abi_at(abi_list(&inputs.items[i]), 0)))
            facts |= TAKES_MATRICES;
        if (!tensor || tensor->dim < 2)
            continue;
        if (first || tensor->dim > 3)
            facts |= TAKES_MATRICES;
        if (first && dtype_is_floating(torch_dtype(first->scalar_type)) && tensor->dim == 2 &&
            tensor->numel != first->numel && abi_requires_grad(tensor))
            facts |= TAKES_WEIGHT;
        first = first ? first : tensor;
    }
    return facts;
}

static void push(const struct torch_record *record, struct function *function) {
    if (!function)
        blanks_forget_all();
    own_kernels_scope = record;
    thread.scopes[thread.depth++] = (struct scope){record, function};
}

void own_kernels_enter(const struct torch_record *record, const char *name, bool is_unread_graph) {
    bool is_node = text_starts_with(name, TORCH_NODE_SCOPE);
    own_kernels_missed_node &= !is_node;
    if (thread.depth == DEPTH_MAX || is_muted())
        return;
    name += is_node ? strlen(TORCH_NODE_SCOPE) : 0;
    bool is_compiled = is_unread_graph || text_starts_with(name, TORCH_COMPILED_FUNCTION);
    /* Of the other scopes, only a Function's forward has the number of a node. */
    if (!is_compiled &&
        !(is_node ? node_is_custom(name) : abi.knows_nodes && abi_node_number(record) >= 0))
        return;
    if (is_compiled || !sampling_is_on()) {
        push(record, NULL);
        return;
    }
    struct function *function =
        function_named(name, strlen(name) - (is_node ? strlen("Backward") : 0));
    if (function && !is_node) {
        blanks_read(abi_inputs(record), running_function());
        function->facts |= facts_of_inputs(abi_inputs(record));
    }
    push(record, function);
}

void own_kernels_leave(void) {
    const struct function *function = thread.scopes[--thread.depth].function;
    own_kernels_scope = thread.depth ? thread.scopes[thread.depth - 1].record : NULL;
    if (function)
        judge(function);
}

void own_kernels_before_op(const struct torch_op *op, const struct input_summary *summary) {
    if (running_function() && op_class_has_flops(op->rule.op_class))
        running_function()->facts |= RUNS_PRODUCT_OPS;
    blanks_before_op(op, summary);
}

void own_kernels_after_op(const struct torch_op *op, const struct torch_record *record,
                          bool is_inside_op) {
    const struct torch_values outputs = abi_outputs(record);
    blanks_after_op(op, outputs);
    if (running_function() && !is_inside_op && !(op->rule.traits & OP_CUSTOM) &&
        strstr(op->name, "empty"))
        blanks_add(abi_tensor(abi_at(outputs, 0)), on_blank_read, running_function());
}

void own_kernels_saw_compiler(void) {
    process_compiles = true;
}

void own_kernels_saw_launch(const char *kernel) {
    /* Inductor also launches its kernels while it compiles, to time them. */
    if (is_muted() || (process_compiles && text_starts_with(kernel, "triton_")))
        return;
    enum name_hint hint = name_hint(kernel);
    if (hint == NAME_TELLS_NOTHING && phase_is_updating())
        hint = NAME_TELLS_OTHER_WORK;
    if (running_function())
        running_function()->facts |= WORKS_OUTSIDE_OPS | (unsigned)LAUNCHES << hint;
    else
        remark_own_kernels("the kernel", *kernel ? kernel : "(unnamed)",
                           hint != NAME_TELLS_OTHER_WORK);
}
