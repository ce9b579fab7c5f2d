"""Step time and memory under ampprof and under other observers, against a bare run.

A shared machine's speed drifts far more than the differences being measured. So processes for
each observer stay alive on the same core, they take steps in turn, and the figure is the median
ratio of steps from the same round. Two like processes can differ by 3% for all their lives, so the
close comparisons average several pairs. More bare processes show the noise that is left.

A few steps cost more than the rest, above all under a budget, and a median step would hide them.
They are the same steps in every process. So a second figure adds up all steps, and takes for each
the median of a side's processes.
"""

import argparse
import contextlib
import importlib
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
WARM_UP_ROUNDS = 20  # are left out of the median
START_UP_STEPS = 2  # are left out of the total, as they are of a run's own estimate
EXACT, BUDGET, OBSERVER = "ampprof", "--budget 1%", "no direct path"
UNTRACED, TRACED = "--gpu off", "--gpu always"
WRAPPERS = {
    EXACT: [AMPPROF, "run"],
    UNTRACED: [AMPPROF, "run", *UNTRACED.split()],
    TRACED: [AMPPROF, "run", *TRACED.split()],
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
        "llama": (290, 4),
        "launch-bound": (1000, 6),
    },
    "compiled": {"dispatch-bound": (1000, 4), "compute-bound": (290, 3)},
    "paddle": {"eager": (1000, 6), "to_static": (1000, 6), "legacy": (1000, 6)},
    "gpu": {"small": (1000, 4), "large": (200, 2), "small-compiled": (1000, 3)},
}
OTHER_MODES = {"torch": [OBSERVER], "gpu": [UNTRACED, TRACED]}
# The most that exact mode should add to a median step.
GOALS = {
    "torch": {"dispatch-bound": 0.06, "compute-bound": 0.008, "compute-bound-fp32": 0.008},
    "compiled": {"dispatch-bound": 0.005, "compute-bound": 0.005},
    "paddle": {"eager": 0.015},
    "gpu": {"small": 0.06, "large": 0.008, "small-compiled": 0.005},
}
OTHER_OBSERVERS = {
    "torch": {"torch.profiler": "profiler", "dispatch mode": "mode"},
    "paddle": {"its collector": "collector"},
}


@dataclass
class Side:
    """What one observer adds, as shares of a bare run."""

    median: float
    median_error: float
    total: float
    memory_mb: float
    estimate: float | None = None
    coverage: float = math.nan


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


def median_times(workers: list[Worker], first: int = WARM_UP_ROUNDS) -> list[float]:
    return list(map(statistics.median, zip(*(w.times[first:] for w in workers), strict=True)))


def total_time(workers: list[Worker]) -> float:
    return sum(median_times(workers, START_UP_STEPS))


def mean_times(workers: list[Worker]) -> list[float]:
    """The yardstick of each round. A median would be one of the steps itself, and the many ratios
    of exactly 1 would draw every process's pace towards the others'."""
    rounds = zip(*(w.times[WARM_UP_ROUNDS:] for w in workers), strict=True)
    return list(map(statistics.geometric_mean, rounds))


def paces(workers: list[Worker], typical: list[float]) -> list[float]:
    """Each process's median ratio to the typical step of the same round."""
    return [
        statistics.median(map(operator.truediv, w.times[WARM_UP_ROUNDS:], typical)) for w in workers
    ]


def compare(workers: list[Worker], bare: list[Worker], typical: list[float]) -> Side:
    own, of_bare = paces(workers, typical), paces(bare, typical)
    spread = statistics.variance(own if len(own) > 1 else of_bare)
    return Side(
        statistics.mean(own) / statistics.mean(of_bare) - 1,
        math.sqrt(spread / len(own) + statistics.variance(of_bare) / len(bare)),
        total_time(workers) / total_time(bare) - 1,
        memory_of(workers) - memory_of(bare),
    )


def memory_of(workers: list[Worker]) -> float:
    return statistics.median(worker.resident_mb() for worker in workers)


def run_id(model: str, side: str, copy: int) -> str:
    return f"{model}-{list(WRAPPERS).index(side)}-{copy}"


def python_for(model: str) -> str:
    """The launch-bound model runs on the tests' double of CUDA, whose kernels take no time."""
    if model != "launch-bound":
        return sys.executable
    sys.path.append(str(HERE.parent / "helpers"))
    double = importlib.import_module("cuda_double")
    folder = Path(tempfile.mkdtemp(dir=Path(os.environ["AMPPROF_HOME"]).parent))
    return str(double.build(sys.executable, folder))


def start_sides(
    framework: str, model: str, copies: int, baseline: str | None
) -> dict[str, list[Worker]]:
    job = [python_for(model), str(HERE / f"{framework}_worker.py"), model]
    bare = [*job, "none"]
    if "compiled" in framework + model:  # or each worker would compile the same code
        subprocess.run(bare, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)
    commands = {"bare": [bare] * copies, "bare, again": [bare] * copies}
    for name in (EXACT, BUDGET, *OTHER_MODES.get(framework, [])):
        commands[name] = [
            [*WRAPPERS[name], "--run-id", run_id(model, name, copy), "-q", "--", *bare]
            for copy in range(1 if name == OBSERVER else copies)
        ]
    if baseline:
        commands["baseline"] = [[*beside(baseline), *bare]] * copies
    for name, observer in OTHER_OBSERVERS.get(framework, {}).items():
        commands[name] = [[*job, observer]]
    # Processes that start together get like memory, and run at a like pace. So the sides are mixed.
    workers: dict[str, list[Worker]] = {name: [] for name in commands}
    for copy in range(copies):
        for name, side in workers.items():
            side += map(Worker, commands[name][copy : copy + 1])
    return workers


def take_turns(order: list[Worker], rounds: int, seconds: float, turn: int = 1) -> int:
    """Each worker takes `turn` rounds in a row. Returns how many rounds there was time for."""
    deadline = time.monotonic() + seconds
    done = 0
    while done < rounds and time.monotonic() < deadline:
        random.shuffle(order)
        for worker in order:
            for _ in range(turn):
                worker.step()
        done += turn
    return done


def measure(
    framework: str, model: str, scale: float, baseline: str | None, turn: int
) -> dict[str, Side]:
    rounds, copies = MODELS[framework][model]
    rounds = max(1, round(rounds * scale))
    cores = os.sched_getaffinity(0)
    workers = start_sides(framework, model, copies, baseline)
    order = [worker for side in workers.values() for worker in side]
    (version,) = {worker.wait_until_ready(max(cores)) for worker in order}
    os.sched_setaffinity(0, {max(cores)})
    take_turns(order, WARM_UP_ROUNDS, math.inf)
    rounds = take_turns(order, rounds, SECONDS_FOR_A_MODEL * scale, turn)
    os.sched_setaffinity(0, cores)

    typical = mean_times(order)
    sides = {name: compare(side, workers["bare"], typical) for name, side in workers.items()}
    for worker in order:
        worker.process.communicate()
    steps = WARM_UP_ROUNDS + rounds + (framework in ("compiled", "gpu"))
    for name in WRAPPERS.keys() & sides:
        runs = [read_run(run_id(model, name, copy), steps) for copy in range(len(workers[name]))]
        sides[name].estimate = statistics.median(run["run"]["overhead"] for run in runs)
        sides[name].coverage = runs[0]["coverage"]["low_precision"]
    print(f"\n{model}: {framework} {version}, {rounds} rounds,", end=" ")
    print(f"bare step {statistics.median(median_times(workers['bare'])) * 1000:.2f} ms")
    print(f"  {'':16}{'median step':>15}{'all steps':>11}{'added memory':>15}{'own estimate':>14}")
    for name, side in sides.items():
        estimate = "" if side.estimate is None else f"{side.estimate:14.2%}"
        print(f"  {name:16}{1 + side.median:8.3f} \u00b1{side.median_error:.3f}", end="")
        print(f"{1 + side.total:11.3f}{side.memory_mb:12.1f} MB{estimate}", flush=True)
    return sides


def print_goal(text: str, figure: float, limit: float, unit: str = "") -> None:
    verdict = "met" if figure <= limit else "MISSED"
    print(f"  {text}: {figure:.2f}{unit} (goal: at most {limit:.2f}{unit}) {verdict}")


def judge_estimate(text: str, side: Side) -> None:
    """It should be within a factor of 1.5, or else within 0.3 points."""
    assert side.estimate is not None
    smaller, larger = sorted((side.estimate, side.total))
    allowed = max(smaller / 2, 0.003)
    print_goal(f"{text}, the estimate's error", 100 * (larger - smaller), 100 * allowed, " points")


def judge(framework: str, model: str, sides: dict[str, Side]) -> None:
    exact, budgeted = sides[EXACT], sides[BUDGET]
    if model in GOALS[framework]:
        print_goal(model, 100 * exact.median, 100 * GOALS[framework][model], "%")
    judge_estimate(model, exact)
    print_goal(f"{model}, memory", exact.memory_mb, 16, " MB")
    print_goal(f"{model}, {BUDGET}", 100 * budgeted.total, 1, "%")
    judge_estimate(f"{model}, {BUDGET}", budgeted)
    coverage_error = 100 * abs(budgeted.coverage - exact.coverage)
    print_goal(f"{model}, {BUDGET}, coverage's error", coverage_error, 0.5, " points")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of rounds")
    parser.add_argument("--baseline", help="another build's ampprof, to measure beside this one")
    parser.add_argument("--turn", type=int, default=1, help="steps in a row, for warmer caches")
    parser.add_argument("--model", action="append", help="only this one; may be repeated")
    parser.add_argument("framework", choices=MODELS)
    options = parser.parse_args()
    # Or Paddle's notices, from each process, would bury the figures.
    os.environ.update(PYTHONWARNINGS="ignore", GLOG_minloglevel="2")
    # Short windows, so that a minute holds as many as a long job has.
    os.environ.update(AMPPROF_GPU_WINDOW_MS="200")
    with temporary_home():
        results = {
            model: measure(options.framework, model, options.scale, options.baseline, options.turn)
            for model in options.model or MODELS[options.framework]
        }

    print("\nWhat ampprof adds")
    for model, sides in results.items():
        judge(options.framework, model, sides)


if __name__ == "__main__":
    main()
