"""The shim's memory over a million steps: a job's resident size, less a bare twin's."""

import argparse
import os
import subprocess
import sys
import tempfile

from overhead import AMPPROF, print_goal, read_run, resident_mb

JOB = """
import os, sys, torch
torch.set_num_threads(1)
weight, data = torch.ones(2, 2, requires_grad=True), torch.ones(2, 2)
optimizer = torch.optim.SGD([weight], lr=0)
for line in sys.stdin:
    for _ in range(int(line)):
        with torch.autocast("cpu"):
            loss = data.mm(weight).sum()
        loss.backward()
        optimizer.step()
    print(os.getpid(), flush=True)
"""


def resident_after(jobs: list[subprocess.Popen[str]], steps: int) -> list[float]:
    for job in jobs:
        print(steps, file=job.stdin, flush=True)
    return [resident_mb(int(job.stdout.readline())) for job in jobs if job.stdout]


def measure(marks: list[int]) -> list[float]:
    command = [sys.executable, "-c", JOB]
    jobs = [
        subprocess.Popen(
            [*wrapper, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        for wrapper in ([], [AMPPROF, "run", "-q", "--"])
    ]
    added = []
    for before, mark in zip([0, *marks], marks, strict=False):
        bare, profiled = resident_after(jobs, mark - before)
        added.append(profiled - bare)
        print(f"  after {mark:9,} steps: {added[-1]:5.2f} MB more than {bare:.0f}", flush=True)
    for job in jobs:
        job.communicate()
    read_run("latest", marks[-1])
    return added


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of steps")
    steps = max(100, round(1_000_000 * parser.parse_args().scale))
    print("\nThe shim's memory")
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(AMPPROF_HOME=home, AMPPROF_HTTP="127.0.0.1:0")
        try:
            added = measure([steps // 100, steps // 10, steps // 2, steps])
        finally:
            subprocess.run([AMPPROF, "daemon", "stop"], stdout=subprocess.DEVNULL, check=False)
    print_goal("at the end", added[-1], 16, " MB")
    print_goal("growth over the last 99% of the steps", added[-1] - added[0], 0.5, " MB")


if __name__ == "__main__":
    main()
