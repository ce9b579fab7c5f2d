"""Step time and memory under ampprof and under other observers, against a bare run.

A shared machine's speed drifts far more than the differences being measured. So processes for
each observer stay alive on the same core, they take steps in turn, and the figure is the median
ratio of steps from the same round. Two like processes can differ by 3% for all their lives, so the
close comparisons average several pairs. More bare processes show the noise that is left.

Under a budget most steps cost nothing and a few cost more, which a median step would hide. So the
figure there compares the sums of blocks of rounds.
"""

import argparse
import contextlib
import itertools
import json
import math
import operator
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
AMPPROF = str(Path(os.environ.get("AMPPROF_BUILD", HERE.parent.parent / "build")) / "ampprof")
WARM_UP_ROUNDS = 20
BLOCK_ROUNDS = 32
EXACT, BUDGET, OBSERVER = "ampprof", "--budget 1%", "no direct path"
WRAPPERS = {
    EXACT: [AMPPROF, "run"],
    BUDGET: [AMPPROF, "run", "--budget", "1%"],
    OBSERVER: ["env", "AMPPROF_DIRECT=0", AMPPROF, "run"],
}
# A CPU without bf16 instructions would need half an hour for one model's rounds.
SECONDS_FOR_A_MODEL = 200
# Rounds, and processes for each side of a close comparison.
MODELS = {
    "torch": {
        "dispatch-bound": (1000, 6),
        "compute-bound": (290, 4),
        "compute-bound-fp32": (290, 4),
    },
    "compiled": {"dispatch-bound": (1000, 3), "compute-bound": (290, 3)},
    "paddle": {"eager": (1000, 6), "to_static": (1000, 6)},
}
OTHER_OBSERVERS = {
    "torch": {"torch.profiler": "profiler", "dispatch mode": "mode"},
    "compiled": {},
    "paddle": {"its collector": "collector"},
}


@dataclass
class Side:
    """What one observer adds, as shares of a bare run."""

    median: float
    blocks: float
    memory_mb: float
    document: Any = None


Results = dict[str, dict[str, Side]]


@contextlib.contextmanager
def temporary_home() -> Iterator[Path]:
    """Gives ampprof a history of its own in a new folder, and stops any daemon there at the end."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(AMPPROF_HOME=f"{folder}/home", AMPPROF_HTTP="127.0.0.1:0")
        try:
            yield Path(folder)
        finally:
            subprocess.run([AMPPROF, "daemon", "stop"], stdout=subprocess.DEVNULL, check=False)


def beside(baseline: str) -> list[str]:
    """Runs a job under another build, whose journals no daemon of this one will meet."""
    home = f"AMPPROF_HOME={os.environ['AMPPROF_HOME']}-baseline"
    return ["env", home, "AMPPROF_AUTOSTART=0", baseline, "run", "-q", "--"]


def resident_mb(pid: int) -> float:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("Rss:")) / 1024


class Worker:
    def __init__(self, command: list[str]) -> None:
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        )
        self.times: list[float] = []

    def wait_until_ready(self, core: int) -> str:
        """Moves all its threads to that core, and returns the framework's version."""
        pid, version = self.read().split()
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), {core})
        return version

    def read(self) -> str:
        assert self.process.stdout
        line: str = self.process.stdout.readline()
        if not line:
            raise SystemExit(f"a worker ended early: {self.process.args!r}")
        return line

    def step(self) -> None:
        assert self.process.stdin
        self.process.stdin.write("\n")
        self.times.append(float(self.read()))

    def resident_mb(self) -> float:
        """The job's resident memory, and that of the wrapper and its helper if there is one."""
        own = self.process.pid
        children = Path(f"/proc/{own}/task/{own}/children").read_text().split()
        return sum(resident_mb(pid) for pid in {own, *map(int, children)})


def read_run(run_id: str, steps: int) -> Any:
    document = json.loads(subprocess.check_output([AMPPROF, "show", run_id, "--format", "json"]))
    if document["run"]["steps"] != steps or document["coverage"]["basis"] != "flops":
        raise SystemExit(f"ampprof did not count the benchmark: {document['run']}")
    return document


def block_times(worker: Worker, block: int) -> list[float]:
    starts = range(WARM_UP_ROUNDS, max(len(worker.times) - block, WARM_UP_ROUNDS) + 1, block)
    return [sum(worker.times[start : start + block]) for start in starts]


def added_time(workers: list[Worker], bare: list[Worker], block: int) -> float:
    """The median ratio of blocks of that many rounds, less one, on average over all pairs."""
    sides = ([block_times(worker, block) for worker in side] for side in (workers, bare))
    ratios = [statistics.median(map(operator.truediv, *pair)) for pair in itertools.product(*sides)]
    return statistics.geometric_mean(ratios) - 1


def memory_of(workers: list[Worker]) -> float:
    return statistics.median(worker.resident_mb() for worker in workers)


def run_id(model: str, side: str, copy: int) -> str:
    return f"{model}-{list(WRAPPERS).index(side)}-{copy}"


def start_sides(
    framework: str, model: str, copies: int, baseline: str | None
) -> dict[str, list[Worker]]:
    job = [sys.executable, str(HERE / f"{framework}_worker.py"), model]
    bare = [*job, "none"]
    if framework == "compiled":  # or each worker would compile the same code
        subprocess.run(bare, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)
    commands = {"bare": [bare] * copies, "bare, again": [bare] * copies}
    budgeted = copies * (framework != "compiled")  # a budget leaves no graph out
    for name, count in {
        EXACT: copies,
        BUDGET: budgeted,
        OBSERVER: int(framework == "torch"),
    }.items():
        commands[name] = [
            [*WRAPPERS[name], "--run-id", run_id(model, name, copy), "-q", "--", *bare]
            for copy in range(count)
        ]
    if baseline:
        commands["baseline"] = [[*beside(baseline), *bare]] * copies
    commands |= {name: [[*job, observer]] for name, observer in OTHER_OBSERVERS[framework].items()}
    return {name: list(map(Worker, listed)) for name, listed in commands.items() if listed}


def take_turns(order: list[Worker], rounds: int, seconds: float) -> int:
    """Returns how many rounds there was time for."""
    deadline = time.monotonic() + seconds
    for done in range(1, rounds + 1):
        random.shuffle(order)
        for worker in order:
            worker.step()
        if time.monotonic() > deadline:
            return done
    return rounds


def measure(framework: str, model: str, scale: float, baseline: str | None) -> dict[str, Side]:
    rounds, copies = MODELS[framework][model]
    rounds = max(1, round(rounds * scale))
    cores = os.sched_getaffinity(0)
    workers = start_sides(framework, model, copies, baseline)
    order = [worker for side in workers.values() for worker in side]
    (version,) = {worker.wait_until_ready(max(cores)) for worker in order}
    os.sched_setaffinity(0, {max(cores)})
    take_turns(order, WARM_UP_ROUNDS, math.inf)
    rounds = take_turns(order, rounds, SECONDS_FOR_A_MODEL * scale)
    os.sched_setaffinity(0, cores)

    bare = workers["bare"]
    sides = {
        name: Side(
            added_time(side, bare, 1),
            added_time(side, bare, BLOCK_ROUNDS),
            memory_of(side) - memory_of(bare),
        )
        for name, side in workers.items()
    }
    for worker in order:
        worker.process.communicate()
    steps = WARM_UP_ROUNDS + rounds + (framework == "compiled")
    for name in WRAPPERS.keys() & sides:
        sides[name].document = read_run(run_id(model, name, 0), steps)
    print(f"\n{model}: {framework} {version}, {rounds} rounds,", end=" ")
    print(f"bare step {statistics.median(bare[0].times) * 1000:.2f} ms")
    print(f"  {'':16}{'median step':>12}{'blocks':>8}{'added memory':>15}{'own estimate':>14}")
    for name, side in sides.items():
        estimate = f"{side.document['run']['overhead']:14.2%}" if side.document else ""
        print(f"  {name:16}{1 + side.median:12.3f}{1 + side.blocks:8.3f}", end="")
        print(f"{side.memory_mb:12.1f} MB{estimate}", flush=True)
    return sides


def print_goal(text: str, figure: float, limit: float, unit: str = "") -> None:
    verdict = "met" if figure <= limit else "MISSED"
    print(f"  {text}: {figure:.2f}{unit} (goal: at most {limit:.2f}{unit}) {verdict}")


def judge_estimate(model: str, sides: dict[str, Side]) -> None:
    measured, estimate = sides[EXACT].median, sides[EXACT].document["run"]["overhead"]
    noise = max(abs(sides["bare, again"].median), 0.002)
    if measured < 2 * noise:
        print(f"  {model}: the cost is within the noise, so its estimate cannot be judged")
    else:
        factor = max(measured / estimate, estimate / measured)
        print_goal(f"{model}, the estimate's error as a factor", factor, 2)


def judge_budget(model: str, sides: dict[str, Side]) -> None:
    exact, sampled = (sides[name].document["coverage"]["low_precision"] for name in (EXACT, BUDGET))
    print_goal(f"{model}, {BUDGET}", 100 * sides[BUDGET].blocks, 1, "%")
    print_goal(f"{model}, {BUDGET}, coverage's error", 100 * abs(sampled - exact), 0.5, " points")


def judge_torch(results: Results) -> None:
    dispatch = results["dispatch-bound"]
    share_of_profiler = dispatch[EXACT].median / dispatch["torch.profiler"].median
    print_goal("dispatch-bound, as a share of what torch.profiler adds", share_of_profiler, 1 / 6)
    for model in ("compute-bound", "compute-bound-fp32"):
        print_goal(model, 100 * results[model][EXACT].median, 1.5, "%")


def judge_compiled(results: Results) -> None:
    for model, sides in results.items():
        print_goal(model, 100 * sides[EXACT].median, 1, "%")


def judge_paddle(results: Results) -> None:
    for model, sides in results.items():
        allowed = max(100 * sides["its collector"].median, 3)
        print_goal(model, 100 * sides[EXACT].median, allowed, "%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of rounds")
    parser.add_argument("--baseline", help="another build's ampprof, to measure beside this one")
    parser.add_argument("framework", choices=MODELS)
    options = parser.parse_args()
    # Or Paddle's notices, from each process, would bury the figures.
    os.environ.update(PYTHONWARNINGS="ignore", GLOG_minloglevel="2")
    with temporary_home():
        results = {
            model: measure(options.framework, model, options.scale, options.baseline)
            for model in MODELS[options.framework]
        }

    print("\nWhat ampprof adds")
    judges = {"torch": judge_torch, "compiled": judge_compiled, "paddle": judge_paddle}
    judges[options.framework](results)
    for model, sides in results.items():
        if BUDGET in sides:
            judge_budget(model, sides)
            judge_estimate(model, sides)
    print_goal("memory", max(sides[EXACT].memory_mb for sides in results.values()), 16, " MB")


if __name__ == "__main__":
    main()
