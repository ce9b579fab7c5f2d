#include "shim/compiled/helper.h"

#include "common/base/embed.h"
#include "common/rules/name_hints.h"
#include "shim/attributes.h"
#include "shim/compiled/graphs.h"
#include "shim/compiled/tracing.h"
#include "shim/elf_imports.h"
#include "shim/sites/python.h"
#include "shim/torch/facts.h"
#include "shim/torch/observer.h"
#include "shim/torch/run_notes.h"

EMBED_FILE(shim_source, "shim/compiled/ampprof_shim.py");
EMBED_FILE(ops_source, "shim/compiled/ampprof_ops.py");
EMBED_FILE(text_source, "shim/compiled/ampprof_graph_text.py");
EMBED_FILE(join_source, "shim/compiled/ampprof_join.py");
EMBED_FILE(tracing_source, "shim/compiled/ampprof_tracing.py");
EMBED_FILE(hooks_source, "shim/compiled/ampprof_hooks.py");

/* Each imports only those before it. */
static const struct python_source sources[] = {
    {"ampprof_shim", shim_source},       {"ampprof_ops", ops_source},
    {"ampprof_graph_text", text_source}, {"ampprof_tracing", tracing_source},
    {"ampprof_join", join_source},       {"ampprof_hooks", hooks_source},
};

static const char *class_of(const char *op) {
    const struct torch_rule rule = torch_rule_for(op);
    return torch_op_is_opaque(&rule) ? "opaque" : op_class_names[rule.op_class];
}

static void hand_over(const void *from, const void *to) {
    if (!samples_lock())
        return;
    torch_hand_over(from ? abi_storage(abi_tensor_in(from)) : 0, abi_storage(abi_tensor_in(to)));
    samples_unlock();
}

static void saw_own_kernel(const char *name) {
    remark_own_kernels("the kernel", name, name_hint(name) != NAME_TELLS_OTHER_WORK);
}

/* run_graph(address, sizes, call, compiled, inputs, after_sampled_call). It runs at each step, for
 * which ctypes is too slow, and no signal handler can come between entering and leaving. */
static py_object *run_graph(py_object *self, py_object *const *arguments, ssize_t count) {
    (void)self, (void)count;
    struct graph *graph = python.as_address(arguments[0]);
    int outer_view = graph_enter(graph, (const void *)python.as_bytes(arguments[1]));
    py_object *outputs = python.call(arguments[2], arguments[3], arguments[4], NULL);
    if (!graph_leave(graph, outer_view) || !outputs)
        return outputs;
    py_object *same_outputs = python.call(arguments[5], outputs, NULL);
    python.release(outputs);
    return same_outputs;
}

static py_object *make_run_graph(void) {
    static struct python_builtin builtin = {.name = "run_graph", .function = run_graph};
    return python_make_builtin(&builtin);
}

#define OFFER(function) #function, (any_function *)(function)

/* ampprof_shim.py gives each its type. */
static const struct replacement functions[] = {
    {OFFER(class_of)},         {OFFER(hand_over)},
    {OFFER(saw_own_kernel)},   {OFFER(observer_set_view)},
    {OFFER(remark_unread)},    {OFFER(tracing_begin)},
    {OFFER(tracing_take_op)},  {OFFER(tracing_add_flex)},
    {OFFER(tracing_end)},      {OFFER(graph_create)},
    {OFFER(graph_add_kind)},   {OFFER(graph_add_ops)},
    {OFFER(make_run_graph)},   {OFFER(graph_destroy)},
    {OFFER(graph_saw_weight)}, {0},
};

static void (*set_evaluator)(void *interpreter, void *evaluator);

/* PyTorch calls this with the GIL, just before Dynamo sees its first frame. */
static void on_set_evaluator(void *interpreter, void *evaluator) {
    static bool has_started;
    if (!has_started && python_state() == PYTHON_RUNNING) {
        has_started = true;
        KEEP_ERRNO;
        if (python_run(sources, COUNT_OF(sources), "attach", functions) == 0)
            remark_helper();
    }
    set_evaluator(interpreter, evaluator);
}

void helper_prepare(const char *library) {
    static struct redirect redirects[] = {
        {ABI_SET_EVALUATOR_SYMBOL, .replacement = (any_function *)on_set_evaluator},
        {0},
    };
    set_evaluator = python.set_evaluator;
    if (set_evaluator && abi.outputs_offset && graphs_prepare() == 0)
        imports_redirect(library, library, redirects);
}
