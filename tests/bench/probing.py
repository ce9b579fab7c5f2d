"""What is done in a few of a job's first 1,000 steps adds to them all.

By default that is the probes, against `--probe off`. With `--baseline` it is whatever this build
does beyond another, such as timing ops.

The processes take steps in turn, as in overhead.py. The cost lies in a few steps, which are the
same in every process. So a side's time for a step is the median of its processes, and those are
added up. Two like processes differ by more than the goal for all their lives, so each one's times
are first divided by its own median ratio to the others; how the sides differ in that is shown
apart.
"""

import argparse
import math
import os
import statistics
import sys

from overhead import AMPPROF, HERE, Worker, beside, print_goal, take_turns, temporary_home

PRECISIONS = "bf16", "fp16-scaler", "bf16-weights"
DEFAULT, OTHER = "default", "without"


def measure(precision: str, steps: int, copies: int, baseline: str | None) -> float:
    job = [sys.executable, str(HERE / "torch_worker.py"), "dispatch-bound", "none"]
    job += ["--precision", precision]
    run = [AMPPROF, "run", "-q"]
    other = beside(baseline) if baseline else [*run, "--probe", "off", "--"]
    sides = {
        name: [Worker([*wrapper, *job]) for _ in range(copies)]
        for name, wrapper in {DEFAULT: [*run, "--"], OTHER: other, "without, again": other}.items()
    }
    if not baseline:
        sides["--probe always"] = [Worker([*run, "--probe", "always", "--", *job])]
    workers = [worker for side in sides.values() for worker in side]
    cores = os.sched_getaffinity(0)
    for worker in workers:
        worker.wait_until_ready(max(cores))
    os.sched_setaffinity(0, {max(cores)})
    take_turns(workers, steps, math.inf)
    os.sched_setaffinity(0, cores)
    for worker in workers:
        worker.process.communicate()

    typical = [statistics.median(times) for times in zip(*(w.times for w in workers), strict=True)]
    pace = {
        w: statistics.median(t / u for t, u in zip(w.times, typical, strict=True)) for w in workers
    }
    totals = {
        name: sum(statistics.median(w.times[i] / pace[w] for w in side) for i in range(steps))
        for name, side in sides.items()
    }
    paces = {name: statistics.geometric_mean(pace[w] for w in side) for name, side in sides.items()}
    print(f"\n{precision}: a step of {statistics.median(typical) * 1000:.2f} ms")
    print(f"  {'':16}{'all steps':>10}{'median step':>13}")
    for name in sides:
        print(f"  {name:16}{totals[name] / totals[OTHER]:10.4f}{paces[name] / paces[OTHER]:13.4f}")
    return totals[DEFAULT] / totals[OTHER] * paces[DEFAULT] / paces[OTHER] - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--copies", type=int, default=5, help="processes on each side")
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS)
    parser.add_argument("--baseline", help="another build's ampprof")
    options = parser.parse_args()
    with temporary_home():
        added = {
            precision: measure(precision, options.steps, options.copies, options.baseline)
            for precision in options.precisions
        }
    print("\nWhat is added")
    for precision, share in added.items():
        print_goal(precision, 100 * share, 0.2 if options.baseline else 0.3, "%")


if __name__ == "__main__":
    main()
