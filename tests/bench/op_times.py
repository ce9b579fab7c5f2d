"""Each op's share of time in five models of the zoo, against torch.profiler's.

A model trains under ampprof, and in a bare process under torch.profiler, which starts after some
steps. The two take their steps in turn on one core, as in overhead.py. The profiler also records
the calls around and inside an op. So its time for an op is that of the outermost calls which have a
name in ampprof's run and do not call themselves again, as they do under autocast.
"""

import argparse
import json
import math
import os
import sys
from collections import Counter
from typing import Any

from overhead import AMPPROF, Worker, print_goal, read_run, take_turns, temporary_home
from worker import serve

MODELS = "llama", "bert", "mixtral", "vit", "whisper"
DTYPES = "bf16", "fp32"
WARM_UP_STEPS = 5


def add_times(event: Any, names: set[str], times: Counter[str]) -> None:
    inside = [child.name for child in event.cpu_children]
    is_autocast = event.name in inside and set(inside) <= {event.name, "aten::to"}
    if event.name in names and not is_autocast:
        times[event.name] += event.cpu_time_total
        return
    for child in event.cpu_children:
        add_times(child, names, times)


def train(model: str, dtype: str, is_profiled: bool) -> None:
    """If it is profiled, it ends by reading the names of ops, and printing their times."""
    import torch

    from torch_worker import keep_freed_memory, make_zoo_step, profiler

    torch.set_num_threads(1)
    torch.manual_seed(0)
    keep_freed_memory()
    step = make_zoo_step(model, autocast=dtype == "bf16")
    if not is_profiled:
        serve(torch.__version__, step)
        return
    for _ in range(WARM_UP_STEPS):
        step()
    with profiler(record_shapes=False) as profile:
        serve(torch.__version__, step)
    names = set(json.loads(input()))
    times: Counter[str] = Counter()
    for event in profile.events():
        if event.cpu_parent is None:
            add_times(event, names, times)
    print(json.dumps(times))


def shares(times: dict[str, float]) -> Counter[str]:
    return Counter({op: 100 * time / sum(times.values()) for op, time in times.items()})


def compare(model: str, dtype: str, steps: int) -> float:
    job = [sys.executable, __file__, "--models", model, "--dtypes", dtype, "--side"]
    counted, profiled = (
        Worker([AMPPROF, "run", "-q", "--", *job, "plain"]),
        Worker([*job, "profiled"]),
    )
    for worker in counted, profiled:
        worker.wait_until_ready(max(os.sched_getaffinity(0)))
    take_turns([counted, profiled], steps, math.inf)
    counted.process.communicate()
    times: dict[str, float] = {}
    for row in read_run("latest", steps)["ops"]:
        times[row["op"]] = times.get(row["op"], 0) + (row["time_ns"] or 0)
    answer, _ = profiled.process.communicate(f"end\n{json.dumps(list(times))}\n")
    ours, theirs = shares(times), shares(json.loads(answer))
    worst = max(ours, key=lambda op: abs(ours[op] - theirs[op]))
    largest = ", ".join(f"{op} {share:.1f} ({theirs[op]:.1f})" for op, share in ours.most_common(3))
    print(f"  {model}, {dtype}: {largest}; the worst is {worst}", flush=True)
    return abs(ours[worst] - theirs[worst])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--dtypes", nargs="+", default=DTYPES, choices=DTYPES)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--side", choices=["plain", "profiled"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        train(options.models[0], options.dtypes[0], options.side == "profiled")
        return
    print("\nThe largest shares of op time in percent, with torch.profiler's")
    cases = [(model, dtype) for model in options.models for dtype in options.dtypes]
    with temporary_home():
        errors = [compare(*case, options.steps) for case in cases]
    for case, error in zip(cases, errors, strict=True):
        print_goal(f"{', '.join(case)}, the largest difference", error, 3, " points")


if __name__ == "__main__":
    main()
