"""Step time and memory under ampprof and under other observers, against a bare run.

A shared machine's speed drifts far more than the differences being measured. So one process for
each observer stays alive on the same core, they take steps in turn, and the figure is the median
ratio of steps from the same round. A second bare process shows the noise that is left.

Under a budget most steps cost nothing and a few cost more, which a median step would hide. So the
figure there compares the sums of blocks of rounds.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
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
ROUNDS = {
    "torch": {"dispatch-bound": 2000, "compute-bound": 100, "compute-bound-fp32": 800},
    "paddle": {"eager": 2000, "to_static": 2000},
}
OTHER_OBSERVERS = {
    "torch": {"torch.profiler": "profiler", "dispatch mode": "mode"},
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


def resident_mb(pid: int) -> float:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("Rss:")) / 1024


class Worker:
    def __init__(self, command: list[str]) -> None:
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        )
        pid, self.version = self.read().split()
        self.pid = int(pid)
        self.times: list[float] = []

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


def added_time(worker: Worker, bare: Worker, block: int) -> float:
    """The median ratio of blocks of that many rounds, less one."""
    starts = range(WARM_UP_ROUNDS, max(len(bare.times) - block, WARM_UP_ROUNDS) + 1, block)
    ratios = (sum(worker.times[i : i + block]) / sum(bare.times[i : i + block]) for i in starts)
    return statistics.median(ratios) - 1


def measure(framework: str, model: str, rounds: int, baseline: str | None) -> dict[str, Side]:
    job = [sys.executable, str(HERE / f"{framework}_worker.py"), model]
    wrappers = {
        name: WRAPPERS[name] for name in WRAPPERS if name != OBSERVER or framework == "torch"
    }
    run_ids = {name: f"{model}-{number}".replace("_", "-") for number, name in enumerate(wrappers)}
    commands = {"bare": [*job, "none"], "bare, again": [*job, "none"]}
    for name, wrapper in wrappers.items():
        commands[name] = [*wrapper, "--run-id", run_ids[name], "-q", "--", *job, "none"]
    if baseline:
        home = f"AMPPROF_HOME={os.environ['AMPPROF_HOME']}/baseline"
        commands["baseline"] = ["env", home, "AMPPROF_AUTOSTART=0", baseline, "run", "-q", "--"]
        commands["baseline"] += commands["bare"]
    commands |= {name: [*job, observer] for name, observer in OTHER_OBSERVERS[framework].items()}
    workers = {name: Worker(command) for name, command in commands.items()}
    order = list(workers.values())
    for _ in range(WARM_UP_ROUNDS + rounds):
        random.shuffle(order)
        for worker in order:
            worker.step()

    bare = workers["bare"]
    sides = {
        name: Side(
            added_time(worker, bare, 1),
            added_time(worker, bare, BLOCK_ROUNDS),
            worker.resident_mb() - bare.resident_mb(),
        )
        for name, worker in workers.items()
    }
    for worker in order:
        worker.process.communicate()
    for name, run_id in run_ids.items():
        sides[name].document = read_run(run_id, WARM_UP_ROUNDS + rounds)
    print(f"\n{model}: {framework} {bare.version}, {rounds} rounds,", end=" ")
    print(f"bare step {statistics.median(bare.times) * 1000:.2f} ms")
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


def judge_paddle(results: Results) -> None:
    for model, sides in results.items():
        allowed = max(100 * sides["its collector"].median, 3)
        print_goal(model, 100 * sides[EXACT].median, allowed, "%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of rounds")
    parser.add_argument("--baseline", help="another build's ampprof, to measure beside this one")
    parser.add_argument("framework", choices=ROUNDS)
    options = parser.parse_args()
    # The daemon inherits this too, so its work competes with the steps.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(AMPPROF_HOME=home, AMPPROF_HTTP="127.0.0.1:0")
        try:
            results = {
                model: measure(
                    options.framework, model, max(1, round(count * options.scale)), options.baseline
                )
                for model, count in ROUNDS[options.framework].items()
            }
        finally:
            subprocess.run([AMPPROF, "daemon", "stop"], stdout=subprocess.DEVNULL, check=False)

    print("\nWhat ampprof adds")
    {"torch": judge_torch, "paddle": judge_paddle}[options.framework](results)
    for model, sides in results.items():
        judge_budget(model, sides)
        judge_estimate(model, sides)
    print_goal("memory", max(sides[EXACT].memory_mb for sides in results.values()), 16, " MB")


if __name__ == "__main__":
    main()
