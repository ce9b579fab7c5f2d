"""Faults under Paddle, on the toy device, each with the remedy that its finding offers."""

from remedy_proofs import Fault, Remedy

PRELUDE = '''
import contextlib
import numpy as np
import paddle
from paddle import nn

STEPS, amp = {STEPS}, paddle.amp.auto_cast

def ones(*shape, dtype="float32"):
    return paddle.to_tensor(np.ones(shape, dtype))

def train(forward, region=amp, rows=8):
    """`forward` takes a layer's result, inside the region."""
    stem = nn.Linear(8, 8, bias_attr=False)
    optimizer = paddle.optimizer.SGD(parameters=stem.parameters())
    for _ in range(STEPS):
        with amp():
            x = stem(ones(rows, 8))
        with region():
            result = forward(x)
        with amp():
            loss = result.mean()
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
'''
ON_DEVICE = 'paddle.set_device("toy_npu")'

FAULTS = {
    "outside auto_cast": Fault(
        "no-autocast",
        None,
        f"""
        {ON_DEVICE}
        def forward(x):
            return paddle.matmul(x.astype("float32"), ones(8, 8))  # here
        train(forward, contextlib.nullcontext)
        """,
        [Remedy("inside `<>`", "    return", "    {0}\n        return")],
    ),
    "on the CPU": Fault(
        "wrong-device",
        "layer",
        """
        paddle.set_device("cpu")
        layer = nn.Linear(8, 8, bias_attr=False)
        optimizer = paddle.optimizer.SGD(parameters=layer.parameters())
        for _ in range(STEPS):
            with amp():
                loss = layer(ones(8, 8)).mean()  # here
            loss.backward()
            optimizer.step()
        """,
        [Remedy("custom device with `<>` before", 'paddle.set_device("cpu")', '{0}("toy_npu")')],
    ),
    "a disabled region": Fault(
        "autocast-disabled",
        None,
        f"""
        {ON_DEVICE}
        def forward(x):
            with amp(enable=False):
                return paddle.matmul(x.astype("float32"), ones(8, 8))  # here
        train(forward)
        """,
        [
            Remedy(
                "as `<>` and drop its casts",
                *("with amp(enable=False):", "{0}", '.astype("float32")', ""),
            )
        ],
    ),
    "promotion": Fault(
        "promotion",
        None,
        f"""
        {ON_DEVICE}
        def forward(x):
            wide = x.detach().flatten() + ones(64)  # here
            paddle.dot(wide, wide)
            return x
        train(forward)
        """,
        [Remedy("fp32 operand of add with `<>`", "ones(64)", "ones(64){0}")],
    ),
    "a large cast": Fault(
        "explicit-cast",
        None,
        f"""
        {ON_DEVICE}
        def forward(x):
            return x.astype("float32").astype("float16")  # here
        train(forward, contextlib.nullcontext, rows=8192)
        """,
        [Remedy("Drop the cast", '.astype("float32")', "")],
    ),
    "fp64": Fault(
        "fp64",
        None,
        f"""
        {ON_DEVICE}
        def forward(x):
            x = x.astype("float32") * ones(8, dtype="float64")  # here
            with amp():
                return paddle.matmul(x, x)
        train(forward, contextlib.nullcontext)
        """,
        [Remedy("fp64 operand of multiply with `<>`", '"float64")', '"float64"){0}')],
    ),
    "O2 without decorate": Fault(
        "recast",
        "{0,2}",
        f"""
        {ON_DEVICE}
        model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 64))
        optimizer = paddle.optimizer.SGD(parameters=model.parameters())
        for _ in range(STEPS):
            with amp(level="O2"):
                scores = model(ones(16, 64))  # here
            scores.astype("float32").mean().backward()
            optimizer.step()
            optimizer.clear_grad(set_to_zero=False)
        """,
        [Remedy("add `<>`", "for _ in", "{0}\nfor _ in")],
    ),
    "O2 with one of two models decorated": Fault(
        "recast",
        "student",
        f"""
        {ON_DEVICE}
        teacher, student = nn.Sequential(nn.Linear(64, 64), nn.Linear(64, 64)), nn.Linear(64, 128)
        paddle.amp.decorate(teacher, level="O2", excluded_layers=[teacher[1]])
        model, optimizer = student, paddle.optimizer.SGD(parameters=student.parameters())
        for _ in range(STEPS):
            with amp(level="O2"):
                hints = teacher(ones(16, 64)).detach()
                scores = student(hints)  # here
            scores.astype("float32").mean().backward()
            optimizer.step()
            optimizer.clear_grad(set_to_zero=False)
        """,
        [Remedy("add `<>`", "for _ in", "{0}\nfor _ in")],
    ),
    "no kernel": Fault(
        "no-kernel",
        None,
        f"""
        {ON_DEVICE}
        train(lambda x: paddle.bmm(x.reshape([1, 8, 8]), ones(1, 8, 8)))  # here
        """,
        [Remedy("Call `<>` in place of bmm", "paddle.bmm", "{0}")],
    ),
}
