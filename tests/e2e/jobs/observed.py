"""Prints what PyTorch's own tools make of a job. Usage: observed.py CASE"""

import importlib
import json
import sys

import torch
from torch import nn

torch.manual_seed(0)
MODEL = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 4))
OPTIMIZER = torch.optim.AdamW(MODEL.parameters())


def step(model, batch):
    with torch.autocast("cpu"):
        loss = model(torch.randn(batch, 8)).float().square().sum()
    loss.backward()
    OPTIMIZER.step()
    OPTIMIZER.zero_grad()
    return loss.item().hex()


def compiled():
    model = torch.compile(MODEL)
    # The second batch size compiles again, with symbolic shapes.
    losses = [step(model, batch) for batch in (2, 2, 2, 5, 5)]
    counters = torch._dynamo.utils.counters
    return {"losses": losses, **{k: dict(counters[k]) for k in ("stats", "frames", "graph_break")}}


def packaged():
    importlib.import_module("torch._inductor.codecache")
    if not hasattr(torch._inductor, "aoti_load_package"):
        sys.exit(77)
    batch = torch.ones(2, 8)
    with torch.no_grad():
        package = torch._inductor.aoti_compile_and_package(torch.export.export(MODEL, (batch,)))
    return torch._inductor.aoti_load_package(package)(batch).shape


def profiled():
    step(MODEL, 2)
    with torch.profiler.profile(record_shapes=True) as profile:
        loss = step(MODEL, 2)
    step(MODEL, 2)
    return {"loss": loss, "events": [(e.name, e.input_shapes) for e in profile.events()]}


print(json.dumps(globals()[sys.argv[1]]()))
