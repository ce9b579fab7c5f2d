"""Prints what PyTorch's own tools make of a job. Usage: observed.py CASE"""

import importlib
import json
import os
import shutil
import sys
from pathlib import Path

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
    """Compiles with an empty cache, and then again with the one that the first run ever filled."""
    from torch._inductor.output_code import CompiledFxGraph

    graphs, real = [], CompiledFxGraph.post_compile
    CompiledFxGraph.post_compile = lambda self, *args: graphs.append(self) or real(self, *args)
    counters, cache = torch._dynamo.utils.counters, Path(os.environ["TORCHINDUCTOR_CACHE_DIR"])
    stores = [cache / "fxgraph", cache / "aotautograd"]

    def train():
        torch._dynamo.reset()
        counters.clear()
        model = torch.compile(MODEL)
        # The second batch size compiles again, with symbolic shapes.
        return [step(model, batch) for batch in (2, 2, 2, 5, 5)]

    cold = {"losses": train(), **{k: dict(counters[k]) for k in ("stats", "frames", "graph_break")}}
    cold["keys"] = sorted(entry.name for entry in stores[0].glob("*/*"))
    cold["code"] = [graph.cache_key for graph in graphs]  # a hash of the generated source
    for store in filter(Path.exists, stores):
        if store.with_suffix(".first").exists():
            shutil.rmtree(store)
        else:
            store.rename(store.with_suffix(".first"))
        store.symlink_to(store.with_suffix(".first"))
    warm = {"losses": train(), "hits": counters["inductor"]["fxgraph_cache_hit"]}
    for store in filter(Path.exists, stores):
        store.unlink()
    return {**cold, "warm": warm}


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


def observed_late():
    """Between samples, a tool observes one thread, and then another tool observes all."""
    for _ in range(20):
        step(MODEL, 2)
    with torch.profiler.profile() as profile:
        step(MODEL, 2)
    step(MODEL, 2)
    tracer = torch.profiler.ExecutionTraceObserver().register_callback("trace.json")
    tracer.start()
    step(MODEL, 2)
    tracer.stop()
    tracer.unregister_callback()
    nodes = json.loads(Path("trace.json").read_text())["nodes"]
    return [[event.name for event in profile.events()], [node["name"] for node in nodes]]


print(json.dumps(globals()[sys.argv[1]]()))
