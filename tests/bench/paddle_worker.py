"""The PaddlePaddle model of the overhead benchmark: so small that dispatch is most of its time."""

import argparse
from collections.abc import Callable

import numpy as np
import paddle
from paddle import nn

from worker import serve

WIDTH, BATCH, TOKENS = 16, 2, 8


def legacy_step() -> Callable[[], None]:
    """Paddle 3 cannot build a transformer as a legacy program, so this has as many plain layers."""
    paddle.pir_utils.OldIrGuard().__enter__()
    paddle.enable_static()
    hidden = paddle.static.data("x", [BATCH * TOKENS, WIDTH])
    for _ in range(12):
        hidden = nn.LayerNorm(WIDTH)(nn.functional.relu(nn.Linear(WIDTH, WIDTH)(hidden)))
    loss = hidden.mean()
    paddle.optimizer.AdamW().minimize(loss)
    executor, program = paddle.static.Executor(), paddle.static.default_main_program()
    executor.run(paddle.static.default_startup_program())
    feed = {"x": np.ones((BATCH * TOKENS, WIDTH), "float32")}

    def step() -> None:
        executor.run(program, feed, [loss])

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["eager", "to_static", "legacy"])
    parser.add_argument("observer", choices=["none", "collector"])
    options = parser.parse_args()
    paddle.seed(0)
    if options.model == "legacy":
        serve(paddle.__version__, legacy_step())
        return
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, dropout=0.0), 2)
    optimizer = paddle.optimizer.AdamW(parameters=model.parameters())
    if options.model == "to_static":
        model = paddle.jit.to_static(model, full_graph=True)
    inputs, targets = paddle.randn([2, BATCH, TOKENS, WIDTH]).unbind()

    def step() -> None:
        loss = nn.functional.mse_loss(model(inputs), targets)
        optimizer.clear_grad()
        loss.backward()
        optimizer.step()

    if options.observer == "collector":
        paddle.amp.debugging.enable_operator_stats_collection()
    serve(paddle.__version__, step)


if __name__ == "__main__":
    main()
