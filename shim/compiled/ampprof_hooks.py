"""Counts the work of torch.compile's graphs. The shim runs this as a job first calls compiled code.

While Dynamo traces, the shim explains each op as it would in an eager run (ampprof_tracing.py).
When inductor has made or loaded a graph, its text is read (ampprof_graph_text.py) and joined to
what was traced (ampprof_join.py). Each call of it is then counted (ampprof_ops.py).

No hook changes an argument or a result, and nothing is stored on PyTorch's objects, from where it
could get into the job's cache. A fault of ours leaves the job running, with a blind spot.
"""

import contextlib
import functools
import importlib
import inspect
import sys
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

import ampprof_tracing as tracing
from ampprof_graph_text import GraphText, Reader, symbols_of
from ampprof_join import Calls, Trace, join_backward, join_forward, key_of, saved_by
from ampprof_ops import Graph, scalar_type
from ampprof_shim import VIEW_NOTHING, Unread, shim

# PyTorch's private names. Each is wrapped by the function below that has its key as a name, if any.
PRIVATE = {
    "compile_frame": "torch._dynamo.convert_frame:_compile",
    "run_node": "torch._dynamo.utils:run_node",
    "in_module": "torch._dynamo.variables.nn_module:record_nn_module_stack",
    "enter_autocast": "torch._dynamo.variables.ctx_manager:AutocastModeVariable.enter",
    "dispatch": "torch._subclasses.fake_tensor:FakeTensorMode.dispatch",
    "call_backend": "torch._dynamo.output_graph:OutputGraph.call_user_compiler",
    "split_passes": "torch._dynamo.backends.common:AotAutograd.__call__",
    "compile_graph": "torch._inductor.compile_fx:_compile_fx_inner",
    "finish_graph": "torch._inductor.output_code:CompiledFxGraph.post_compile",
    "call_graph": "torch._inductor.output_code:CompiledFxGraph.__call__",
    "traced_frames": "torch._guards:TracingContext.extract_stack",
    "compile_id": "torch._guards:CompileContext.current_compile_id",
    "triton_kernel": "torch._higher_order_ops.triton_kernel_wrap:kernel_side_table.get_kernel",
    "dtype_names": "torch.fx.graph:dtype_abbrs",
    "higher_order_op": "torch._ops:HigherOrderOperator",
}
GRAPH_TEXT = "inductor_post_grad_graph_str"  # from 2.8; before that, compile_graph prints one
GRAPH_OPTIONS, REAL_INPUT = "fx_kwargs", "grapharg"


@dataclass(eq=False)
class Forward:
    """What a backward graph needs of its forward one."""

    compile_id: str
    trace: Trace
    text: GraphText
    has_backward: bool = False


class Compiling(threading.local):
    calls: Calls | None = None
    trace: Trace | None = None
    text: str | None = None
    graph_count = 0
    reached_inductor = False


private: dict[str, Any] = {}
compiling = Compiling()
graphs: dict[int, Graph] = {}  # by the id of PyTorch's
forwards: "weakref.WeakKeyDictionary[Graph, Forward]" = weakref.WeakKeyDictionary()
inputs_seen: "weakref.WeakSet[Any]" = weakref.WeakSet()


class FailingSoftly:
    """A block whose faults give a blind spot, and do not reach the job."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: BaseException | None, _: Any) -> bool:
        if not isinstance(error, Exception):
            return False
        why = str(error) if isinstance(error, Unread) else f"ampprof could not read it: {error!r}"
        shim.remark_unread(why.encode(errors="replace"))
        return True


failing_softly = FailingSoftly()


@contextlib.contextmanager
def hidden() -> Iterator[None]:
    """The compiler runs ops of its own, as when it times kernels."""
    outer_view = shim.observer_set_view(VIEW_NOTHING)
    try:
        yield
    finally:
        shim.observer_set_view(outer_view)


def compile_frame(*args: Any, **kwargs: Any) -> Any:
    outer_caller = tracing.thread.caller
    tracing.set_caller(sys._getframe(1))
    try:
        with hidden():
            return private["compile_frame"](*args, **kwargs)
    finally:
        tracing.set_caller(outer_caller)


def run_node(tracer: Any, node: Any, args: Any, kwargs: Any, *rest: Any, **options: Any) -> Any:
    call = None
    with failing_softly:
        take_inputs(node)
        # The body of a higher-order op has been traced already.
        is_higher_order = isinstance(node.target, private["higher_order_op"])
        if is_higher_order and str(node.target) == "flex_attention":
            attention = tracing.Call(private["traced_frames"](), args[:1])
            try:
                tracing.saw_flex_attention(args)
            finally:
                attention.end(node)
        elif not is_higher_order and tracing.thread.ops is None:
            call = tracing.Call(private["traced_frames"](), (args, [*kwargs.values()]))
    try:
        return private["run_node"](tracer, node, args, kwargs, *rest, **options)
    finally:
        with failing_softly:
            if call:
                call.end(node)


def take_inputs(node: Any) -> None:
    """A fake input is as wide as the real one for the same reason."""
    for each in node.all_input_nodes:
        fake = each.meta.get("example_value")
        if each.op == "placeholder" and REAL_INPUT in each.meta and each not in inputs_seen:
            inputs_seen.add(each)
            real = each.meta[REAL_INPUT].example
            if isinstance(real, torch.Tensor) and isinstance(fake, torch.Tensor):
                shim.hand_over(real._cdata, fake._cdata)


@contextlib.contextmanager
def in_module(key: Any, source: Any, translator: Any, module: Any) -> Iterator[None]:
    tracing.thread.modules.append(module)
    try:
        with private["in_module"](key, source, translator, module):
            yield
    finally:
        tracing.thread.modules.pop()


def enter_autocast(*args: Any, **kwargs: Any) -> Any:
    call = None
    with failing_softly:
        call = tracing.Call(private["traced_frames"]())
    try:
        return private["enter_autocast"](*args, **kwargs)
    finally:
        if call:
            call.end()


def dispatch(mode: Any, overload: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
    if tracing.thread.ops is not None:
        with failing_softly:
            tracing.saw_fake_op(overload, args, kwargs or {})
    return private["dispatch"](mode, overload, types, args, kwargs)


def call_backend(output: Any, module: Any, *args: Any, **kwargs: Any) -> Any:
    compiling.calls = defaultdict(list)
    compiling.graph_count, compiling.reached_inductor = 0, False
    with failing_softly:
        for part in module.modules():
            for node in part.graph.nodes if isinstance(part, torch.fx.GraphModule) else ():
                if node.op.startswith("call"):
                    compiling.calls[key_of(node)].append(tracing.calls.pop(node, None))
    try:
        compiled = private["call_backend"](output, module, *args, **kwargs)
    finally:
        compiling.calls = None
    if not compiling.reached_inductor:
        shim.remark_unread(b"its backend is not inductor")
    return compiled


def split_passes(backend: Any, module: Any, *args: Any, **kwargs: Any) -> Any:
    with failing_softly:
        if not isinstance(module, torch.fx.GraphModule):
            raise Unread("its inputs come in lists, as those of compiled autograd do")
        if PRIVATE["compile_graph"].partition(":")[0] in sys.modules:
            bind("compile_graph")
            if compiling.calls is not None:
                compiling.trace = Trace(module, compiling.calls)
    try:
        return private["split_passes"](backend, module, *args, **kwargs)
    finally:
        compiling.trace = None


def compile_graph(module: Any, *args: Any, **kwargs: Any) -> Any:
    compiling.reached_inductor = True
    with failing_softly:
        if GRAPH_TEXT not in owner_of("call_graph").__annotations__:
            compiling.text = module.print_readable(print_output=False, include_device=True)
    try:
        with hidden():
            return private["compile_graph"](module, *args, **kwargs)
    finally:
        compiling.text = None


def finish_graph(compiled: Any, *args: Any, **kwargs: Any) -> Any:
    compiling.reached_inductor = True
    with failing_softly, hidden():
        printed = getattr(compiled, GRAPH_TEXT, compiling.text)
        if not printed:
            raise Unread("this release of PyTorch keeps no text of a graph in its cache")
        text, options = (
            Reader(private["dtype_names"]).read(printed),
            getattr(compiled, GRAPH_OPTIONS),
        )
        compile_id = str(private["compile_id"]())
        if options.get("is_backward"):
            graphs[id(compiled)] = read_backward(text, compile_id)
        else:
            graphs[id(compiled)] = read_forward(text, compile_id, options.get("is_inference"))
        weakref.finalize(compiled, graphs.pop, id(compiled), None).atexit = False
    return private["finish_graph"](compiled, *args, **kwargs)


def name_of_kernel(kernel: int | str) -> str:
    if isinstance(kernel, str):
        return kernel
    function = private["triton_kernel"](kernel)
    while hasattr(function, "fn"):  # each of Triton's decorators adds a layer
        function = function.fn
    return str(function.__name__)


def read_forward(text: GraphText, compile_id: str, is_inference: bool) -> Graph:
    if not compiling.trace:
        raise Unread("it was not traced in this process")
    # DDP splits one traced graph into several.
    name = compile_id + f".{compiling.graph_count}" * bool(compiling.graph_count)
    compiling.graph_count += 1
    if text.has_own_kernels:
        for kernel in compiling.trace.own_kernels or ["(unnamed)"]:
            shim.saw_own_kernel(name_of_kernel(kernel).encode())
    ops = join_forward(compiling.trace, text)
    graph = Graph(name, ops, symbols_of(text), None, text.has_opaque_ops)
    frozen = (i for i, node in enumerate(text.inputs) if node.is_frozen)
    graph.frozen_input = next(frozen, None)
    if not is_inference:
        for node in text.inputs + text.outputs:  # of the rest, the backward graph needs nothing
            if node:
                node.inputs = []
        text.nodes = []
        forwards[graph] = Forward(compile_id, compiling.trace, text)
    return graph


def read_backward(text: GraphText, compile_id: str) -> Graph:
    """Backward graphs are compiled straight after their forward ones, or later in reverse order."""
    fitting = [
        (graph, forward)
        for graph, forward in [*forwards.items()]
        if forward.compile_id == compile_id and saved_by(forward.text, text) is not None
    ]
    if not fitting:
        raise Unread("its forward graph was not read")
    graph, forward = min(reversed(fitting), key=lambda each: each[1].has_backward)
    forward.has_backward = True
    ops = join_backward(forward.trace, forward.text, text)
    return Graph(graph.name, ops, symbols_of(text), graph, text.has_opaque_ops)


def call_graph(compiled: Any, inputs: Sequence[Any]) -> Any:
    try:
        graph = graphs[id(compiled)]
        sizes = graph.fixed_sizes or graph.sizes_of(inputs)  # the call empties the list
        if graph.frozen_input is not None:
            graph.watch_weight(inputs[graph.frozen_input])
    except Exception:
        graph = None
    if not graph:
        shim.remark_unread(b"it was compiled in another process, or before the first profile()")
        return private["call_graph"](compiled, inputs)
    return shim.run_graph(graph.address, sizes, private["call_graph"], compiled, inputs, forget)


def forget(outputs: Any) -> Any:
    """What was known of their addresses is of other tensors."""
    with failing_softly:
        for output in outputs or ():
            if isinstance(output, torch.Tensor):
                shim.hand_over(None, output._cdata)
    return outputs


def owner_of(name: str) -> Any:
    module, _, path = PRIVATE[name].partition(":")
    return functools.reduce(getattr, path.split(".")[:-1], importlib.import_module(module))


def bind(*names: str) -> None:
    """Wraps all of these, or none."""
    places = {
        name: (owner_of(name), PRIVATE[name].replace(":", ".").split(".")[-1])
        for name in names
        if name not in private
    }
    found = {name: getattr(*place) for name, place in places.items()}
    hooks: dict[str, Callable[..., Any]] = {n: globals()[n] for n in places if n in globals()}
    for name, hook in hooks.items():
        try:
            inspect.signature(hook).bind(*inspect.signature(found[name]).parameters)
        except TypeError:
            raise AttributeError(f"{PRIVATE[name]} takes other arguments") from None
    private.update(found)
    for name, hook in hooks.items():
        setattr(*places[name], functools.wraps(found[name])(hook))


def attach(functions: int) -> None:
    shim.bind(functions)
    with failing_softly:
        if scalar_type(torch.float32) != 6 or scalar_type(torch.bfloat16) != 15:
            raise Unread("its dtypes are not laid out as ampprof expects")
        try:
            # A job with another backend is spared the second that importing this one takes.
            bind(*(name for name in PRIVATE if name != "compile_graph"))
        except (ImportError, AttributeError) as error:
            raise Unread(
                f"this release of PyTorch lacks what ampprof reads it with: {error}"
            ) from None
