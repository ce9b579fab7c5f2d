"""The PaddlePaddle model of the overhead benchmark: so small that dispatch is most of its time."""

import argparse

import paddle
from paddle import nn

from worker import serve

WIDTH, BATCH, TOKENS = 16, 2, 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["eager", "to_static"])
    parser.add_argument("observer", choices=["none", "collector"])
    options = parser.parse_args()
    paddle.seed(0)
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
