"""Small models with one fault that costs time and memory, each with the twin that its remedy gives.

Usage: costly_faults.py FAULT STEPS trains the faulty one. With `savings` in place of STEPS, it
prints the bytes by which the remedy lowers a step's peak, and with `savings ROUNDS` the time too.
"""

import itertools
import json
import statistics
import sys
import time

import torch
from torch import nn
from torch.nn import functional

WIDTH, TOKENS = 64, 4096


class Gated(nn.Module):
    """Its gate is computed in fp32 for no reason."""

    def __init__(self, mended):
        super().__init__()
        self.up, self.down, self.mended = nn.Linear(8, 4 * WIDTH), nn.Linear(4 * WIDTH, 8), mended

    def forward(self, x):
        y = self.up(x)
        y = y if self.mended else y.float()
        for _ in range(3):
            y = y * y.relu()
        return self.down(y)


def explicit_cast(mended):
    return nn.Sequential(*(Gated(mended) for _ in range(3))), torch.randn(TOKENS, 8) / 4


class Adapted(nn.Module):
    def __init__(self, mended):
        super().__init__()
        self.base = nn.Linear(1024, 1024, bias=False).requires_grad_(False)
        self.base.to(torch.bfloat16 if mended else torch.float32)
        self.gain = nn.Parameter(torch.ones(1024))

    def forward(self, x):
        return self.base(x * self.gain)


def recast(mended):
    return nn.Sequential(*(Adapted(mended) for _ in range(6))), torch.randn(1, 1024)


class Doubled(nn.Module):
    """Its table came from NumPy, in fp64."""

    def __init__(self, mended):
        super().__init__()
        self.first = nn.Linear(8, WIDTH)
        table = torch.rand(WIDTH, dtype=torch.float64)
        self.table = table.bfloat16() if mended else table

    def forward(self, x):
        y = self.first(x) * self.table
        for _ in range(6):
            y = y * y.relu()
        return y


def fp64(mended):
    return Doubled(mended), torch.randn(4 * TOKENS, 8) / 4


class Attending(nn.Module):
    def __init__(self, mended):
        super().__init__()
        self.qkv, self.dropout = nn.Linear(16, 48), 0.0 if mended else 0.1

    def forward(self, x):
        q, k, v = self.qkv(x).chunk(3, -1)
        return functional.scaled_dot_product_attention(q, k, v, dropout_p=self.dropout)


def attention_fallback(mended):
    return nn.Sequential(Attending(mended), Attending(mended)), torch.randn(2, 2, 256, 16)


class WideHead(nn.Module):
    def __init__(self, mended):
        super().__init__()
        self.body, self.mended = nn.Linear(WIDTH, WIDTH), mended
        self.head = nn.Sequential(nn.Linear(WIDTH, 256), nn.GELU(), nn.Linear(256, 8))

    def forward(self, x):
        x = self.body(x)
        with torch.autocast("cpu", dtype=torch.bfloat16, enabled=self.mended):
            return self.head(x if self.mended else x.float())


def autocast_disabled(mended):
    return WideHead(mended), torch.randn(1024, WIDTH)


FAULTS = {
    build.__name__.replace("_", "-"): build
    for build in (explicit_cast, recast, fp64, attention_fallback, autocast_disabled)
}


def make_step(fault, mended):
    torch.manual_seed(0)
    model, data = FAULTS[fault](mended)
    optimizer = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], lr=1e-6)

    def step():
        with torch.autocast("cpu", dtype=torch.bfloat16):
            loss = model(data).mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def peak_bytes(fault, mended):
    """The most that a step holds, with its model, by the allocator's own record."""
    with torch.profiler.profile(profile_memory=True) as profile:
        make_step(fault, mended)()
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    held = itertools.accumulate(e.nbytes() * (e.name() == "[memory]") for e in events)
    first = next(i for i, event in enumerate(events) if event.name() == "aten::linear")
    return max(list(held)[first:])


def seconds_saved(fault, rounds):
    steps, times = [make_step(fault, mended) for mended in (False, True)], ([], [])
    for _ in range(rounds):
        for step, own in zip(steps, times, strict=True):
            started = time.perf_counter()
            step()
            own.append(time.perf_counter() - started)
    return statistics.median(times[0]) - statistics.median(times[1])


def savings(fault, rounds=0):
    saved = {"bytes": peak_bytes(fault, False) - peak_bytes(fault, True)}
    return {**saved, "seconds": seconds_saved(fault, int(rounds))} if rounds else saved


if __name__ == "__main__":
    torch.set_num_threads(1)
    if sys.argv[2] == "savings":
        print(json.dumps(savings(sys.argv[1], *sys.argv[3:])))
    else:
        train = make_step(sys.argv[1], False)
        for _ in range(int(sys.argv[2])):
            train()
