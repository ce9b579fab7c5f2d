"""Usage: paddle_cases.py CASE[,CASE...] [ARGUMENT]. Corners of counting Paddle's ops."""

import contextlib
import gc
import itertools
import json
import os
import sys
import threading

import paddle
from paddle import nn
from paddle.amp import debugging
from paddle.nn import functional

from paddle_train import ones

# name: (inputs' shapes, function). The test knows each one's multiply-adds.
PRODUCTS = {
    "matmul": [
        (((2, 3, 5, 7), (7, 11)), paddle.matmul),
        (((5, 7), (5, 7)), lambda x, y: paddle.matmul(x, y, transpose_y=True)),
        (((5, 7), (5, 7)), lambda x, y: paddle.matmul(x, y, transpose_x=True)),
        (((7,), (3, 7, 2)), paddle.matmul),
        (((3, 7), (7,)), paddle.matmul),
    ],
    "bmm": [(((2, 3, 5), (2, 5, 7)), paddle.bmm)],
    "mv": [(((3, 5), (5,)), paddle.mv)],
    "dot": [(((9,), (9,)), paddle.dot)],
    "addmm": [(((3, 7), (3, 5), (5, 7)), paddle.addmm)],
    "conv2d": [
        (((2, 4, 9, 9), (6, 2, 3, 3)), lambda x, w: functional.conv2d(x, w, stride=2, groups=2)),
        (((2, 4, 9, 9), (6, 2, 3, 3)), lambda x, w: functional.conv2d(x, w, padding=1, groups=2)),
    ],
    "conv3d": [(((1, 2, 4, 4, 4), (3, 2, 2, 2, 2)), functional.conv3d)],
    "bilinear": [(((2, 3), (2, 4), (5, 3, 4)), functional.bilinear)],
    "deformable_conv": [
        (((1, 2, 5, 5), (1, 18, 3, 3), (4, 2, 3, 3)), paddle.vision.ops.deform_conv2d)
    ],
    "conv2d_transpose": [
        (((2, 4, 5, 5), (4, 3, 2, 2)), lambda x, w: functional.conv2d_transpose(x, w, stride=2))
    ],
}


def apply(function, inputs):
    return function(*inputs)  # to_static cannot convert a lambda by itself


def differentiate(mode, function, shapes):
    if mode == "eager":
        function(*(ones(*shape) for shape in shapes)).sum().backward()
        return
    paddle.enable_static()  # Paddle's to_static reads freed memory for some of these ops
    with paddle.static.program_guard(paddle.static.Program()):
        inputs = [paddle.ones(shape) for shape in shapes]
        for each in inputs:
            each.stop_gradient = False
        result = function(*inputs).sum()
        gradients = paddle.static.gradients(result, inputs)
        paddle.static.Executor().run(fetch_list=[result, *gradients])


def products(mode):
    for cases in PRODUCTS.values():
        for shapes, function in cases:
            differentiate(mode, function, shapes)


def contractions(mode):
    def einsum(equation):
        return lambda *operands: paddle.einsum(equation, *operands)

    def chain(*operands):
        return paddle.linalg.multi_dot(list(operands))

    for function, *shapes in [
        (einsum("bij,bjk->bik"), (2, 3, 5), (2, 5, 7)),
        (einsum("ij,ij->i"), (6, 6), (6, 6)),
        (einsum("...ij,...jk->...ik"), (2, 3, 4, 5), (2, 3, 5, 7)),
        (einsum("ij->j"), (3, 4)),
        (chain, (10, 2), (2, 10), (10, 3)),
        (chain, (4,), (4, 5), (5, 6), (6,)),
    ]:
        differentiate(mode, function, shapes)


def through_the_legacy_tracer():
    paddle._legacy_C_ops.matmul_v2(ones(3, 5), ones(5, 7), "trans_x", False, "trans_y", False)


def without_formula():
    paddle.matmul(ones(2, 2), ones(2, 2))
    with contextlib.suppress(NotImplementedError):  # the CPU's kernel only says this
        paddle.sparse.matmul(paddle.eye(3).to_sparse_csr(), ones(3, 3))


def recurrent_and_double_gradients():
    nn.LSTM(3, 4, num_layers=2, direction="bidirect")(ones(2, 5, 3))[0].sum().backward()
    x = ones(1, 2, 4, 4)
    result = functional.conv2d(x, ones(3, 2, 3, 3)).tanh().sum()
    paddle.grad(result, x, create_graph=True)[0].square().sum().backward()


def distributed_tensors():
    mesh = paddle.distributed.ProcessMesh([0], dim_names=["x"])
    net = paddle.distributed.shard_layer(nn.Linear(4, 4, bias_attr=False), mesh)
    optimizer = paddle.optimizer.SGD(parameters=net.parameters())
    x = paddle.distributed.shard_tensor(ones(2, 4), mesh, [paddle.distributed.Replicate()])
    for _ in range(3):
        net(x).mean().backward()
        optimizer.step()
    paddle.matmul(ones(2, 2, dtype="float64"), ones(2, 2, dtype="float64"))


def programs_come_and_go():
    """A new program's instructions take the addresses of the last one's."""
    paddle.enable_static()
    for function in [paddle.sin, paddle.cos, paddle.tan] * 4:
        with paddle.static.program_guard(program := paddle.static.Program()):
            result = function(paddle.ones([2]))
        executor = paddle.static.Executor()
        for _ in range(3):
            executor.run(program, fetch_list=[result])
        del executor, program, result
        gc.collect()
    paddle.disable_static()


def hand_written_ops():
    paddle.add_n([ones(2), ones(2)])
    nn.Embedding(5, 3)(paddle.to_tensor([1, 2])).sum().backward()


def own_collector():
    x = ones(2, 2)
    debugging.disable_operator_stats_collection()  # with nothing enabled, this prints nothing
    for _ in range(2):
        paddle.matmul(x, x)
        with debugging.collect_operator_stats():
            paddle.matmul(x, x).sum().backward()
            x.astype("float16")
    paddle.matmul(x, x)
    print(paddle.get_flags("FLAGS_low_precision_op_list"))
    print(paddle.base.core.get_low_precision_op_list())


def whole_table():
    with debugging.collect_operator_stats():
        x = ones(2, 2)
        (paddle.matmul(x, x) + x).astype("bfloat16").astype("float16").sum().backward()
        paddle.arange(3) * 2
        paddle.jit.to_static(apply, full_graph=True)(paddle.tanh, [x])


def errors():
    def refuse(_):
        raise KeyError

    x = ones(2, 3)
    with contextlib.suppress(ValueError):
        paddle.bmm(ones(1, 2, 3), ones(1, 2, 3))
    y = paddle.tanh(x)
    y.register_hook(refuse)
    with contextlib.suppress(Exception):
        y.sum().backward()
    paddle.matmul(x, ones(3, 4))


def accumulation():
    net = nn.Linear(2, 2)
    clip = nn.ClipGradByGlobalNorm(1.0)
    optimizers = [paddle.optimizer.SGD(parameters=[p], grad_clip=clip) for p in net.parameters()]
    for _ in range(4):
        for _ in range(3):
            net(ones(1, 2)).sum().backward()
            with paddle.no_grad():
                paddle.tanh(net.bias)  # a metric
        for optimizer in optimizers:
            optimizer.step()


def threads_and_forks():
    def work():
        for _ in range(500):
            paddle.matmul(x, x)

    x = ones(2, 2, trainable=False)
    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if (child := os.fork()) == 0:
        work()
        os._exit(0)
    os.waitpid(child, 0)


def first_calls_beside_a_busy_thread(*names):
    """Only an op's first call needs Paddle's counter, which all threads switch on and off."""

    def repeat():
        for calls in itertools.count(1):
            paddle.matmul(x, x)
            if is_done.is_set():
                return print(calls)

    x, is_done = ones(2, 2, trainable=False), threading.Event()
    thread = threading.Thread(target=repeat)
    thread.start()
    for name in names * 3:
        getattr(paddle, name)(x)
    is_done.set()
    thread.join()


def many_ways_and_a_fork():
    """Calls `scale` in more ways than it keeps shortcuts for, in steps that are not sampled."""
    weight = paddle.create_parameter([1], "float32")
    optimizer = paddle.optimizer.SGD(parameters=[weight])
    dtypes = ["float32", "float64", "float16", "int32", "int64"]
    tensors = [ones(2, dtype=dtype, trainable=False) for dtype in dtypes]
    for _ in range(30):
        for times, tensor in enumerate(tensors, 1):
            for _ in range(times):
                paddle.scale(tensor, 2)
            with paddle.no_grad():
                paddle.scale(tensor, 2)
        paddle.scale(weight, 2).tanh().backward()
        optimizer.step()
    # The child's journal has other ops at the places of the parent's.
    if (child := os.fork()) == 0:
        for function in [paddle.sin, paddle.cos, paddle.tanh] * 7:
            function(weight)
        os._exit(0)
    os.waitpid(child, 0)


def contexts_in_turn():
    """Each step has one fp32 product in all four contexts, a different number of times in each."""
    paddle.set_device("toy_npu")
    weight = paddle.create_parameter([2, 2], "float32")
    optimizer = paddle.optimizer.SGD(0.0, parameters=[weight])
    for _ in range(30):
        contexts = itertools.product([False, True], repeat=2)
        for times, (autocast, gradients) in enumerate(contexts, 1):
            with (
                paddle.amp.auto_cast(autocast, custom_black_list=["matmul_v2"]),
                paddle.set_grad_enabled(gradients),
            ):
                results = [paddle.matmul(weight, weight) for _ in range(times)]
        results[0].mean().backward()
        optimizer.step()


def profiled():
    with paddle.profiler.Profiler(targets=[paddle.profiler.ProfilerTarget.CPU], record_shapes=True):
        paddle.matmul(ones(2, 3), ones(3, 4))


def beside_torch(torch_path):
    sys.path += json.loads(torch_path)
    import torch

    paddle.ones([2]) + 1
    torch.ones(2, 2) @ torch.ones(2, 2)


def rank():
    for _ in range(1 + paddle.distributed.get_rank()):
        paddle.matmul(ones(2, 2), ones(2, 2))


for case in sys.argv[1].split(","):
    globals()[case](*sys.argv[2:])
