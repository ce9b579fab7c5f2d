"""The job of `make gpu-selftest`: it trains under autocast, and prints its step times as JSON."""

import argparse
import contextlib
import json
import time
from collections.abc import Iterator

import torch
from torch import nn

# Width, batch and tokens. The first waits on launches, and the second on the GPU.
MODELS = {"launch-bound": (64, 2, 16), "gpu-bound": (1024, 16, 512)}


@contextlib.contextmanager
def profiled(trace: str | None) -> Iterator[None]:
    if not trace:
        yield
        return
    with torch.profiler.profile(record_shapes=True) as profiler:
        yield
    profiler.export_chrome_trace(trace)


def train(model_name: str, device: str, steps: int, seconds: float, pause: float) -> list[float]:
    width, batch, tokens = MODELS[model_name]
    layer = nn.TransformerEncoderLayer(width, 8, 4 * width, dropout=0.0, batch_first=True)
    model = nn.TransformerEncoder(layer, 4).to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    inputs = torch.randn(batch, tokens, width, device=device)
    times: list[float] = []
    end = time.monotonic() + seconds
    while len(times) < steps or time.monotonic() < end:
        start = time.perf_counter()
        # fp16 has Tensor Cores on every GPU from Volta on.
        with torch.autocast(device, dtype=torch.float16):
            loss = model(inputs).float().square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()
        times.append(time.perf_counter() - start)
        if pause:
            time.sleep(pause)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--steps", type=int, default=10, help="at least")
    parser.add_argument("--seconds", type=float, default=0, help="at least")
    parser.add_argument("--pause", type=float, default=0, help="seconds after each step")
    parser.add_argument("--trace", help="profile the training, and write the trace here")
    parser.add_argument("--train-first", action="store_true", help="train once before that")
    options = parser.parse_args()
    torch.manual_seed(0)
    settings = (options.model, options.device, options.steps, options.seconds, options.pause)
    if options.train_first:
        train(*settings)
    with profiled(options.trace):
        times = train(*settings)
    print(json.dumps(times))


if __name__ == "__main__":
    main()
