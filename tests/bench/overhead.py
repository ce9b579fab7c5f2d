"""Step time and memory under ampprof and under other observers, against a bare run.

A shared machine's speed drifts far more than the differences being measured. So one process for
each observer stays alive on the same core, they take steps in turn, and the figure is the median
ratio of steps from the same round. A second bare process shows the noise that is left.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
AMPPROF = str(Path(os.environ.get("AMPPROF_BUILD", HERE.parent.parent / "build")) / "ampprof")
WARM_UP_ROUNDS = 20
WRAPPER = [AMPPROF, "run", "-q", "--"]
ROUNDS = {
    "torch": {"dispatch-bound": 1000, "compute-bound": 100, "compute-bound-fp32": 500},
    "paddle": {"eager": 1000, "to_static": 1000},
}
OTHER_OBSERVERS = {
    "torch": {"torch.profiler": "profiler", "dispatch mode": "mode"},
    "paddle": {"its collector": "collector"},
}
Result = tuple[dict[str, float], float]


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


def check_that_ampprof_counted(steps: int) -> None:
    document = json.loads(subprocess.check_output([AMPPROF, "show", "--format", "json"]))
    if document["run"]["steps"] != steps or document["coverage"]["basis"] != "flops":
        raise SystemExit(f"ampprof did not count the benchmark: {document['run']}")


def measure(framework: str, model: str, rounds: int) -> Result:
    """Returns each side's added share of step time, and ampprof's added memory."""
    job = [sys.executable, str(HERE / f"{framework}_worker.py"), model]
    workers = {
        "bare": Worker([*job, "none"]),
        "bare, again": Worker([*job, "none"]),
        "ampprof": Worker([*WRAPPER, *job, "none"]),
        **{name: Worker([*job, observer]) for name, observer in OTHER_OBSERVERS[framework].items()},
    }
    order = list(workers.values())
    for _ in range(WARM_UP_ROUNDS + rounds):
        random.shuffle(order)
        for worker in order:
            worker.step()

    bare = workers["bare"]
    bare_times, bare_mb = bare.times[WARM_UP_ROUNDS:], bare.resident_mb()
    print(f"\n{model}: {framework} {bare.version}, {rounds} rounds,", end=" ")
    print(f"bare step {statistics.median(bare_times) * 1000:.2f} ms")
    print(f"  {'':16}{'step time':>10}{'added memory':>15}")
    added = {}
    for name, worker in workers.items():
        pairs = zip(worker.times[WARM_UP_ROUNDS:], bare_times, strict=True)
        added[name] = statistics.median(own / other for own, other in pairs) - 1
        print(f"  {name:16}{1 + added[name]:10.3f}{worker.resident_mb() - bare_mb:12.1f} MB")
    added_mb = workers["ampprof"].resident_mb() - bare_mb
    for worker in order:
        worker.process.communicate()
    check_that_ampprof_counted(WARM_UP_ROUNDS + rounds)
    return added, added_mb


def print_goal(text: str, figure: float, limit: float, unit: str = "") -> None:
    verdict = "met" if figure <= limit else "MISSED"
    print(f"  {text}: {figure:.2f}{unit} (goal: at most {limit:.2f}{unit}) {verdict}")


def judge_torch(results: dict[str, Result]) -> None:
    dispatch = results["dispatch-bound"][0]
    share_of_profiler = dispatch["ampprof"] / dispatch["torch.profiler"]
    print_goal("dispatch-bound, as a share of what torch.profiler adds", share_of_profiler, 1 / 3)
    for model in ("compute-bound", "compute-bound-fp32"):
        print_goal(model, 100 * results[model][0]["ampprof"], 3, "%")


def judge_paddle(results: dict[str, Result]) -> None:
    for model, (added, _) in results.items():
        print_goal(model, 100 * added["ampprof"], max(100 * added["its collector"], 3), "%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of rounds")
    parser.add_argument("framework", choices=ROUNDS)
    options = parser.parse_args()
    # The daemon inherits this too, so its work competes with the steps.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(AMPPROF_HOME=home, AMPPROF_HTTP="127.0.0.1:0")
        try:
            results = {
                model: measure(options.framework, model, max(1, round(count * options.scale)))
                for model, count in ROUNDS[options.framework].items()
            }
        finally:
            subprocess.run([AMPPROF, "daemon", "stop"], stdout=subprocess.DEVNULL, check=False)

    print("\nWhat ampprof adds")
    {"torch": judge_torch, "paddle": judge_paddle}[options.framework](results)
    print_goal("memory", max(memory for _, memory in results.values()), 16, " MB")


if __name__ == "__main__":
    main()
