"""The PyTorch models of the overhead benchmark."""

import argparse
import contextlib
import ctypes
import importlib
import os
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from worker import serve

# Width, batch, tokens and autocast. A CPU without bf16 instructions runs the second so slowly that
# any observer looks cheap, so the third is the harder test there.
MODELS = {
    "dispatch-bound": (16, 2, 8, True),
    "compute-bound": (128, 8, 64, True),
    "compute-bound-fp32": (128, 8, 64, False),
    "launch-bound": (128, 8, 64, True),
}
PROFILERS_BYTES = 3 << 29
# Autocast's dtype and the weights'. The last two give the probes the most to do.
PRECISIONS = {
    "bf16": (torch.bfloat16, torch.float32),
    "fp16-scaler": (torch.float16, torch.float32),
    "bf16-weights": (torch.bfloat16, torch.bfloat16),
}


class Counting(TorchDispatchMode):
    """The least that a Python counter of ops by dtype can do."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[tuple[Any, Any]] = Counter()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        dtype = next((a.dtype for a in args if isinstance(a, torch.Tensor)), None)
        self.counts[op, dtype] += 1
        return op(*args, **(kwargs or {}))


def keep_freed_memory() -> None:
    """Or the time of a step would depend on when malloc happens to give pages back."""
    trim_threshold, mmap_max = -1, -4
    ctypes.CDLL(None).mallopt(trim_threshold, -1)
    ctypes.CDLL(None).mallopt(mmap_max, 0)


def profiler(record_shapes: bool = True) -> Any:
    """Its buffers get pages that are there already, as after an earlier trace of that length.
    Else they would also take the room of freed tensors, and the next op would wait for pages."""
    torch.ones(PROFILERS_BYTES, dtype=torch.uint8)
    cpu = torch.profiler.ProfilerActivity.CPU
    return torch.profiler.profile(activities=[cpu], record_shapes=record_shapes)


OBSERVERS: dict[str, Callable[[], contextlib.AbstractContextManager[Any]]] = {
    "none": contextlib.nullcontext,
    "profiler": profiler,
    "mode": Counting,
}


def make_step(
    width: int,
    batch: int,
    tokens: int,
    autocast: bool,
    prepare: Callable[[Any], Any] = lambda part: part,
    precision: str = "bf16",
    device: str = "cpu",
) -> Callable[[], None]:
    layer = nn.TransformerEncoderLayer(width, 4, 4 * width, dropout=0.0, batch_first=True)
    dtype, of_weights = PRECISIONS[precision]
    model = nn.TransformerEncoder(layer, 2).to(device, of_weights)
    optimizer = torch.optim.AdamW(model.parameters())
    inputs, targets = torch.randn(2, batch, tokens, width, dtype=of_weights).to(device)

    find_loss = prepare(lambda: nn.functional.mse_loss(model(inputs), targets))
    update = prepare(lambda: optimizer.step())
    scaler = torch.amp.GradScaler(device) if dtype == torch.float16 else None

    def step() -> None:
        with torch.autocast(device, dtype=dtype, enabled=autocast):
            loss = find_loss()
        optimizer.zero_grad()
        if scaler:
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
        else:
            loss.backward()
            update()

    return step


def make_zoo_step(name: str, autocast: bool) -> Callable[[], None]:
    sys.path.append(str(Path(__file__).parent.parent / "zoo"))
    task = importlib.import_module("models").MODELS[name]()
    optimizer = torch.optim.AdamW(task.model.parameters(), lr=1e-4)

    def step() -> None:
        with torch.autocast("cpu", dtype=torch.bfloat16, enabled=autocast):
            loss = task.loss()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="one of MODELS, or one of the zoo in fp32")
    parser.add_argument("observer", choices=OBSERVERS)
    parser.add_argument("--precision", choices=PRECISIONS, default="bf16")
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    keep_freed_memory()
    if options.model in MODELS:
        device = "cuda" if options.model == "launch-bound" else "cpu"
        step = make_step(*MODELS[options.model], precision=options.precision, device=device)
    else:
        step = make_zoo_step(options.model, autocast=False)
    with OBSERVERS[options.observer]():
        serve(torch.__version__, step)
        # The profiler would now spend minutes on its events, which is not what is measured.
        if options.observer == "profiler":
            os._exit(0)


if __name__ == "__main__":
    main()
