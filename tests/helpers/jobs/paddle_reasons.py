"""Usage: paddle_reasons.py CASE. Each reason for fp32 under Paddle. Prints the losses.
The tests find a line by its `# at:` comment."""

import json
import os
import sys

import paddle
from paddle import nn
from paddle.distributed.fleet.utils import recompute

from paddle_train import STEPS, ones, run_program


class Gate(nn.Layer):
    def forward(self, x):
        return paddle.mv(x, ones(8, trainable=False))  # at: no-kernel


class Score(nn.Layer):
    def forward(self, x):
        flat = x.flatten()
        shifted = flat + ones(8, trainable=False)  # at: promotion
        return paddle.dot(paddle.nn.functional.relu(shifted), flat)


class Exact(nn.Layer):
    def forward(self, x):
        with paddle.amp.auto_cast(enable=False):
            return paddle.bmm(x, x)  # at: autocast-disabled


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.stem = nn.Linear(8, 8, bias_attr=False)
        self.gates = nn.LayerList([Gate(), Gate()])
        self.score, self.exact = Score(), Exact()

    def forward(self, x):
        low = self.stem(x)
        parts = [gate(low) for gate in self.gates]
        parts += [self.score(low), paddle.exp(low), self.exact(ones(1, 2, 2))]
        return paddle.add_n([part.mean() for part in parts])


def train(net, forward, steps=STEPS):
    optimizer = paddle.optimizer.SGD(parameters=net.parameters())
    for _ in range(steps):
        loss = forward()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        yield float(loss)


def passing_fault(faulty_step):
    """The second layer is in fp32, but for one step between samples."""
    paddle.set_device("toy_npu")
    net = nn.Sequential(*(nn.Linear(8, 8, bias_attr=False) for _ in range(3)))
    steps = iter(range(1, 61))

    def forward():
        x, step = ones(2, 8), next(steps)
        for number, layer in enumerate(net):
            with paddle.amp.auto_cast(enable=number != 1 or step == int(faulty_step)):
                x = layer(x)
            x = x.astype("float32")
        return x.mean()

    return train(net, forward, 60)


def faults():
    paddle.set_device("toy_npu")
    net, outside = Net(), nn.Linear(8, 8, bias_attr=False)

    def forward():
        with paddle.amp.auto_cast():
            loss = net(ones(1, 8, trainable=False))
        wide = outside(ones(1, 8))  # at: no-autocast
        return loss + wide.mean()

    return train(net, forward)


def upcasts():
    paddle.set_device("toy_npu")
    net = nn.Linear(8, 64, bias_attr=False)

    def forward():
        with paddle.amp.auto_cast():
            scores = net(ones(1024, 8)).astype("float32")  # at: explicit-cast
        table = ones(64, dtype="float64")
        return paddle.mv(scores * table, table).mean()  # at: fp64

    return train(net, forward)


def healthy(level):
    paddle.set_device("toy_npu")
    net = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 8), nn.LayerNorm(8))

    def forward():
        x = ones(5, 8)
        with paddle.amp.auto_cast(level=level):
            # recompute refuses OD.
            result = net(x) if level == "OD" else recompute(net, x, preserve_rng_state=False)
            return (x + result).mean()

    return train(net, forward)


def on_the_cpu():
    net = nn.Sequential(nn.Linear(8, 8, bias_attr=False))

    def forward():
        with paddle.amp.auto_cast():
            return net(ones(1, 8)).mean()  # at: wrong-device

    return train(net, forward)


def static():
    def build(batch):
        with paddle.amp.auto_cast(dtype="bfloat16", custom_black_list={"matmul_v2"}):
            head = nn.Linear(3 * 8 * 8, 10, bias_attr=False)
            wide = paddle.scale(head(batch.flatten(1)), 2.0)
            wide = (
                paddle.atan(wide)  # at: static atan
                + paddle.scale(batch.astype("bfloat16"), 0.5).astype("float32").mean()
            )
        return paddle.mv(wide, paddle.ones([10])).mean()  # at: static mv

    return run_program(build)


def disabled_in_a_child():
    paddle.set_device("toy_npu")
    with paddle.amp.auto_cast():
        nn.Linear(8, 8)(ones(2, 8))
    if (child := os.fork()) == 0:
        Exact()(ones(1, 2, 2))
        os._exit(0)
    os.waitpid(child, 0)
    return []


def converted(dtype):
    def compute(x, weight):
        product = paddle.matmul(x, weight)
        with paddle.amp.auto_cast(dtype="bfloat16"):
            narrow = paddle.scale(product.astype("bfloat16"), 0.5)
        return narrow.astype(dtype).mean()

    run = paddle.jit.to_static(compute, full_graph=True)
    x, weight = ones(4, 4, dtype=dtype), paddle.create_parameter([4, 4], dtype)
    optimizer = paddle.optimizer.SGD(parameters=[weight])
    for _ in range(STEPS):
        loss = run(x, weight)
        loss.backward()
        optimizer.step()
        yield float(loss)


paddle.seed(1)
print(json.dumps([loss.hex() for loss in globals()[sys.argv[1]](*sys.argv[2:])]))
