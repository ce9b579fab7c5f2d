"""Usage: paddle_programs.py MODEL AMP PLACE FOLDER

Trains a static program under the executor that FLAGS_enable_pir_api chooses. FOLDER gets its
forward part, and result.json with the losses and Paddle's own tables: for a legacy program that of
each forward block and of the start-up program, and in PIR that of the whole process."""

import contextlib
import io
import json
import sys
from pathlib import Path

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn, static
from paddle.static.amp import debugging

STEPS, TRIPS = 3, 4
IS_PIR = paddle.get_flags("FLAGS_enable_pir_api")["FLAGS_enable_pir_api"]


class Convolution(nn.Layer):
    def __init__(self):
        super().__init__()
        self.conv, self.head = nn.Conv2D(1, 6, 3), nn.Linear(96, 4)

    def forward(self, x):
        features = F.relu(self.conv(x))  # at: conv2d
        return F.softmax(self.head(features.flatten(1)))  # at: matmul


class Loop(Convolution):
    """Paddle cannot train through a loop at O2, so this one makes a target."""

    def __init__(self):
        super().__init__()
        frozen = {"weight_attr": paddle.ParamAttr(trainable=False), "bias_attr": False}
        self.first, self.inner = nn.Conv2D(1, 6, 3, **frozen), nn.Conv2D(1, 6, 3, **frozen)

    def forward(self, x):
        images = static.data("y", x.shape)

        def go_on(count, _):
            return count + 1, self.inner(images).astype("float32")

        start = [paddle.zeros([1], "int64"), self.first(x).astype("float32")]
        target = static.nn.while_loop(lambda count, _: count < TRIPS, go_on, start)[1]
        target.stop_gradient = True
        return super().forward(x).astype("float32") + target.mean()


def decorate(optimizer, form, level="O1", dtype="float16"):
    if form == "none":
        return optimizer
    is_pure = level == "O2"
    if form == "bf16":
        return static.amp.bf16.decorate_bf16(optimizer, use_pure_bf16=is_pure, use_bf16_guard=False)
    if form == "old":
        return static.amp.decorate(
            optimizer, init_loss_scaling=8.0, use_pure_fp16=is_pure, use_fp16_guard=False
        )
    return static.amp.decorate(optimizer, level=level, dtype=dtype, init_loss_scaling=8.0)


def build_legacy(model, optimizer, images, *amp):
    paddle.any = lambda flags: flags[:1]  # O2 needs it, and 3.3's takes no legacy variable
    loss = paddle.square(model(images)).mean()
    optimizer = decorate(optimizer, *amp)
    optimizer.minimize(loss)
    return loss, optimizer, static.default_main_program().clone(for_test=True)


def build_pir(model, optimizer, images, form, level="O0", dtype="float16"):
    if form != "none":
        model, optimizer = paddle.amp.decorate(model, optimizer, level=level, dtype=dtype)
    with paddle.amp.auto_cast(form != "none", level=level, dtype=dtype):
        scores = model(images)
    loss = paddle.square(scores.astype("float32")).mean()
    forward = static.default_main_program().clone()
    if form == "none":
        optimizer.minimize(loss)
    else:
        scaler = paddle.amp.GradScaler(dtype == "float16", init_loss_scaling=8.0)
        scaler.minimize(optimizer, scaler.scale(loss))
    return loss, optimizer, forward


def own_tables(program):
    """[{op: [fp16, bf16, fp32, other]}], with one for each block."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        debugging.collect_operator_stats(program, print_subblocks=True)
    tables = []
    for line in printed.getvalue().splitlines():
        if "Op Name" in line:
            tables.append({})
        elif "|" in line:
            name, *calls = line.split("|")
            tables[-1][name.strip()] = list(map(int, calls))
    return tables[: program.num_blocks]


def main(model_name, amp, place, folder):
    paddle.set_device(place)
    paddle.enable_static()
    paddle.seed(1)
    batch = np.linspace(-1, 1, 72, dtype="float32").reshape(2, 1, 6, 6)
    program, startup = static.Program(), static.Program()
    with static.program_guard(program, startup):
        model = globals()[model_name]()
        optimizer = paddle.optimizer.AdamW(0.01, parameters=model.parameters())
        loss, optimizer, forward = (build_pir if IS_PIR else build_legacy)(
            model, optimizer, static.data("x", batch.shape), *amp.split("-")
        )
    executor = static.Executor(
        paddle.CPUPlace() if place == "cpu" else paddle.CustomPlace(place, 0)
    )
    executor.run(startup)
    if "O2" in amp and not IS_PIR:
        optimizer.amp_init(executor.place)
    if amp == "bf16-O2":
        batch = (batch.view("uint32") >> 16).astype("uint16")
    feed = dict.fromkeys("xy" if model_name == "Loop" else "x", batch)
    losses = [executor.run(program, feed, [loss])[0] for _ in range(STEPS)]
    result = {"losses": [each.tobytes().hex() for each in losses]}
    if IS_PIR:
        result["counts"] = paddle.base.core.get_low_precision_op_list()
        paddle.base.core.serialize_pir_program(forward, f"{folder}/program.json", pir_version=1)
    else:
        result.update(blocks=own_tables(forward), startup=own_tables(startup)[0])
        Path(folder, "program.pdmodel").write_bytes(forward.desc.serialize_to_string())
    Path(folder, "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
