"""The time that a job takes to compile under ampprof, against a bare run.

The two compile at once on one core, so that both meet the same drift, and the figure is CPU time.
The machine code is in the cache throughout, or the C++ compiler would hide the difference.
So "cold" means that every graph is traced and lowered again."""

import os
import statistics
import sys

from overhead import AMPPROF, HERE, Worker, print_goal, temporary_home

JOB = [sys.executable, str(HERE / "compiled_worker.py"), "dispatch-bound", "compiling"]


def first_steps(workers: list[Worker], cache: str) -> list[float]:
    for worker in workers:
        assert worker.process.stdin
        worker.process.stdin.write(cache + "\n")
    return [float(worker.read()) for worker in workers]


def main() -> None:
    with temporary_home():
        os.environ.update(AMPPROF_AUTOSTART="0", OMP_NUM_THREADS="1")
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        workers = [Worker(JOB), Worker([AMPPROF, "run", "-q", "--", *JOB])]
        first_steps(workers[:1], "warm")
        for cache, rounds in ("warm", 7), ("cold", 3):
            times = [first_steps(workers, cache) for _ in range(rounds)]
            ratios = [profiled / bare for bare, profiled in times]
            print(f"{cache}: bare {statistics.median(bare for bare, _ in times):.2f} s,", end=" ")
            print(f"ratios from {min(ratios):.3f} to {max(ratios):.3f}", flush=True)
            print_goal("compiling", 100 * (statistics.median(ratios) - 1), 3, "%")
        for worker in workers:
            worker.process.communicate()


if __name__ == "__main__":
    main()
