"""Blocks of one script under ampprof.profile(). The argument names a function below."""

import contextlib
import json
import multiprocessing
import os
import subprocess
import sys
import threading

import torch
from torch import nn

import ampprof


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Linear(32, 64), nn.Linear(64, 32)

    def forward(self, x):
        x = self.body(x).relu()
        with torch.autocast("cpu", enabled=False):
            return self.head(x.float())


def train(steps, dtype=torch.bfloat16, model=None):
    torch.manual_seed(0)
    model = model or Net()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(steps):
        with torch.autocast("cpu", dtype) if dtype else contextlib.nullcontext():
            loss = model(torch.ones(8, 32)).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return model


def multiply(times):
    for _ in range(times):
        torch.ones(4, 4) @ torch.ones(4, 4)


def own_variables():
    return {name: value for name, value in os.environ.items() if name.startswith(("AMP", "LD_"))}


def whole():
    train(12)


def among_others():
    """The block `again` does what `whole` does, after all kinds of other work."""
    variables = own_variables()
    kept = [train(3)]
    with ampprof.profile("net", "first", name="a name", tags={"lr": 0.01}):
        kept.append(train(12))
    kept.append(train(5, torch.float16))
    with ampprof.profile("net", "plain") as plain:
        kept.append(train(7, None))
    with ampprof.profile("net", "unhealthy"):
        model = Net()
        model.head.weight.data.fill_(float("nan"))
        train(3, model=model)
    with ampprof.profile("net", "again"):
        train(12)
    multiply(3)

    with contextlib.suppress(ZeroDivisionError), ampprof.profile("net", "raises"):
        multiply(2)
        raise ZeroDivisionError

    with ampprof.profile("net", "outer") as outer:
        multiply(1)
        with ampprof.profile("net", "inner") as inner:
            multiply(2)
        multiply(4)
    assert inner.id == outer.id

    with ampprof.profile("net", "children"):
        child = multiprocessing.get_context("fork").Process(target=multiply, args=[1])
        child.start()
        child.join()
        subprocess.run([sys.executable, __file__, "multiply_twice"], check=True)
    child = multiprocessing.get_context("fork").Process(target=multiply, args=[8])
    child.start()
    child.join()

    with ampprof.profile("<b>net</b>", "figures", quiet=True) as marked:
        train(4)
        early = ampprof.metrics()
        train(5)
        late = ampprof.metrics()
    assert own_variables() == variables
    told = [early, late, ampprof.metrics(), plain.document(), marked._repr_html_()]
    print(json.dumps(told))


def multiply_twice():
    multiply(2)


def inside_a_run():
    multiply(1)
    with ampprof.profile("other", "label") as run:
        multiply(2)
    multiply(4)
    print(json.dumps([run.id, run.document(), ampprof.metrics()]))


def resident_kb():
    with open("/proc/self/statm") as numbers:
        return int(numbers.read().split()[1]) * 4


def beside_threads():
    """Prints what 30 more blocks leave behind."""
    stop = threading.Event()

    def work():
        model = Net()
        while not stop.is_set():
            train(2, model=model)

    def block():
        with ampprof.profile("net", quiet=True):
            train(2)
        return resident_kb(), len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task"))

    threads = [threading.Thread(target=work) for _ in range(2)]
    for thread in threads:
        thread.start()
    marks = [block() for _ in range(40)]
    stop.set()
    for thread in threads:
        thread.join()
    print(json.dumps([after - before for before, after in zip(marks[9], marks[-1], strict=True)]))


def compiled():
    early = torch.compile(lambda x: (x @ x).sin())
    early(torch.ones(4, 4))
    with ampprof.profile("net", "first"):
        model = train(3, model=torch.compile(Net()))
    between = torch.compile(lambda x: (x @ x).cos())
    between(torch.ones(4, 4))
    with ampprof.profile("net", "again"):
        train(3, model=model)
    with ampprof.profile("net", "between"):
        between(torch.ones(4, 4))
    with ampprof.profile("net", "early"):
        early(torch.ones(4, 4))


globals()[sys.argv[1]]()
