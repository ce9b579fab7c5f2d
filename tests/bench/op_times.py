"""Each op's share of time in five models of the zoo, against torch.profiler's.

A model trains under ampprof, and then in a bare process under torch.profiler, which starts after
some steps. The profiler also records the calls around and inside an op. So its time for an op is
that of the outermost calls which have a name in ampprof's run and do not call themselves again, as
they do under autocast.
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

from overhead import AMPPROF, HERE, print_goal, read_run, temporary_home

MODELS = "llama", "bert", "mixtral", "vit", "whisper"
DTYPES = "bf16", "fp32"
WARM_UP_STEPS, PROFILED_STEPS = 5, 20


def make_step(name: str, dtype: str) -> Callable[[], None]:
    import torch

    sys.path.append(str(HERE.parent / "zoo"))
    import models

    torch.set_num_threads(1)
    torch.manual_seed(0)
    task = models.MODELS[name]()
    optimizer = torch.optim.AdamW(task.model.parameters(), lr=1e-4)

    def step() -> None:
        with torch.autocast("cpu", dtype=torch.bfloat16, enabled=dtype == "bf16"):
            loss = task.loss()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return step


def add_times(event: Any, names: set[str], times: Counter[str]) -> None:
    inside = [child.name for child in event.cpu_children]
    is_autocast = event.name in inside and set(inside) <= {event.name, "aten::to"}
    if event.name in names and not is_autocast:
        times[event.name] += event.cpu_time_total
        return
    for child in event.cpu_children:
        add_times(child, names, times)


def print_profilers_times(step: Callable[[], None], names: set[str]) -> None:
    import torch

    for _ in range(WARM_UP_STEPS):
        step()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        for _ in range(PROFILED_STEPS):
            step()
    times: Counter[str] = Counter()
    for event in profile.events():
        if event.cpu_parent is None:
            add_times(event, names, times)
    print(json.dumps(times))


def shares(times: dict[str, float]) -> Counter[str]:
    return Counter({op: 100 * time / sum(times.values()) for op, time in times.items()})


def compare(model: str, dtype: str, steps: int) -> float:
    job = [sys.executable, __file__, "--models", model, "--dtypes", dtype, "--steps", str(steps)]
    subprocess.run([AMPPROF, "run", "-q", "--", *job, "--train"], check=True)
    times: dict[str, float] = {}
    for row in read_run("latest", steps)["ops"]:
        times[row["op"]] = times.get(row["op"], 0) + (row["time_ns"] or 0)
    ours, theirs = (
        shares(times),
        shares(json.loads(subprocess.check_output([*job, "--profile", *times]))),
    )
    worst = max(ours, key=lambda op: abs(ours[op] - theirs[op]))
    largest = ", ".join(f"{op} {share:.1f} ({theirs[op]:.1f})" for op, share in ours.most_common(3))
    print(f"  {model}, {dtype}: {largest}; the worst is {worst}", flush=True)
    return abs(ours[worst] - theirs[worst])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--dtypes", nargs="+", default=DTYPES, choices=DTYPES)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--train", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--profile", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.train or options.profile:
        step = make_step(options.models[0], options.dtypes[0])
        if options.profile:
            print_profilers_times(step, set(options.profile))
        for _ in range(options.steps if options.train else 0):
            step()
        return
    print("\nThe largest shares of op time in percent, with torch.profiler's")
    cases = [(model, dtype) for model in options.models for dtype in options.dtypes]
    with temporary_home():
        errors = [compare(*case, options.steps) for case in cases]
    for case, error in zip(cases, errors, strict=True):
        print_goal(f"{', '.join(case)}, the largest difference", error, 3, " points")


if __name__ == "__main__":
    main()
