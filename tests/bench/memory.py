"""A million steps: the shim's memory, as a job's resident size less a bare twin's, and the size of
what is stored. The job loses autocast for its last tenth, and the run must name that step."""

import argparse
import contextlib
import json
import sqlite3
import subprocess
import sys

from overhead import AMPPROF, print_goal, read_run, resident_mb, temporary_home

JOB = """
import os, sys, torch
torch.set_num_threads(1)
weight, data = torch.ones(2, 2, requires_grad=True), torch.ones(2, 2)
optimizer, step = torch.optim.SGD([weight], lr=0), 0
for line in sys.stdin:
    while step < int(line):
        step += 1
        with torch.autocast("cpu", enabled=step < int(sys.argv[1])):
            loss = data.mm(weight).sum()
        loss.backward()
        optimizer.step()
    print(os.getpid(), flush=True)
"""
SWITCH_LINE = 9


def resident_at(jobs: list[subprocess.Popen[str]], step: int) -> list[float]:
    for job in jobs:
        print(step, file=job.stdin, flush=True)
    return [resident_mb(int(job.stdout.readline())) for job in jobs if job.stdout]


def stored_kb() -> float:
    status = subprocess.check_output([AMPPROF, "daemon", "start", "--format", "json"])
    with contextlib.closing(sqlite3.connect(json.loads(status)["database"])) as database:
        size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return float(database.execute(size).fetchone()[0]) / 1000


def measure(marks: list[int], switch: int) -> tuple[list[float], list[float]]:
    command = [sys.executable, "-c", JOB, str(switch)]
    jobs = [
        subprocess.Popen(
            [*wrapper, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        for wrapper in ([], [AMPPROF, "run", "-q", "--"])
    ]
    added, stored = [], []
    for mark in marks:
        bare, profiled = resident_at(jobs, mark)
        added.append(profiled - bare)
        stored.append(stored_kb())
        print(f"  after {mark:9,} steps: {added[-1]:5.2f} MB more than {bare:.0f},", end=" ")
        print(f"and a database of {stored[-1]:.0f} kB", flush=True)
    for job in jobs:
        job.communicate()
    run = read_run("latest", marks[-1])
    changes = [(change["step"], change["line"]) for change in run["precision_changes"]]
    if changes != [(switch, SWITCH_LINE)]:
        sys.exit(f"the run has these changes: {run['precision_changes']}")
    print(f"  {len(run['timeline'])} points; {run['precision_changes'][0]['text']}")
    return added, stored


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of steps")
    steps = max(100, round(1_000_000 * parser.parse_args().scale))
    print("\nThe shim's memory")
    with temporary_home():
        added, stored = measure([steps // 100, steps // 10, steps // 2, steps], steps // 10 * 9 + 1)
    print_goal("at the end", added[-1], 16, " MB")
    print_goal("growth over the last 99% of the steps", added[-1] - added[0], 0.5, " MB")
    print_goal("the database's growth over the last 90%", stored[-1] - stored[1], 32, " kB")


if __name__ == "__main__":
    main()
