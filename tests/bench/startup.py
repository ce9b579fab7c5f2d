"""What ampprof adds to starting a process with no framework, and to starting and ending a job.

Each command takes turns with a bare `true`, in random order. The figures are medians of wall time.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

BUILD = Path(os.environ.get("AMPPROF_BUILD", Path(__file__).parent.parent.parent / "build"))
AMPPROF = str(BUILD.resolve() / "ampprof")
TRUE = "/bin/true"
CHILD_GOAL_MS, RUN_GOAL_MS = 1, 30
CHILD_ROUNDS, RUN_ROUNDS = 2000, 200
REPOSITORY_FILES, OTHER_JOBS = 2000, 200

Variables = dict[str, str]


def time_ms(command: list[str], env: Variables) -> float:
    quiet = [(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    status = os.waitpid(os.posix_spawn(command[0], command, env, file_actions=quiet), 0)[1]
    assert status == 0, command
    return (time.perf_counter() - start) * 1000


def compare(title: str, command: list[str], env: Variables, rounds: int) -> tuple[float, float]:
    """Prints a row, and gives the command's time and what it adds to a bare process."""
    bare: list[float] = []
    wrapped: list[float] = []
    turns = [(bare, [TRUE], dict(os.environ)), (wrapped, command, env)]
    for _ in range(rounds):
        for times, each, variables in random.sample(turns, len(turns)):
            times.append(time_ms(each, variables))
    base, median = statistics.median(bare), statistics.median(wrapped)
    slowest = statistics.quantiles(wrapped, n=20)[-1]
    print(
        f"{title:48}{base:8.2f}{median:9.2f}{median - base:8.2f}{median / base:7.2f}{slowest:8.2f}"
    )
    return median, median - base


def job_variables() -> Variables:
    text = subprocess.check_output([AMPPROF, "run", "-q", "--", "env", "-0"], text=True)
    variables = dict(entry.split("=", 1) for entry in text.split("\0")[:-1])
    assert "libampprof" in variables["LD_PRELOAD"]
    return variables


def make_repository(folder: Path) -> None:
    for number in range(REPOSITORY_FILES):
        path = folder / str(number // 50) / f"{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{number}\n" * 500)
        os.utime(path, (0, 1e9))  # git reads again each file that is as new as its index
    git = ["git", "-C", str(folder), "-c", "user.name=bench", "-c", "user.email=bench@invalid"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *words], check=True, capture_output=True)


def count_runs(*filters: str) -> int:
    command = [AMPPROF, "runs", "--limit", "1000", "--format", "json", *filters]
    return len(json.loads(subprocess.check_output(command))["runs"])


@contextmanager
def other_jobs() -> Iterator[None]:
    reading, writing = os.pipe()
    command = [AMPPROF, "run", "-q", "--", "cat"]
    jobs = [subprocess.Popen(command, stdin=reading) for _ in range(OTHER_JOBS)]
    try:
        while count_runs("--status", "running") < OTHER_JOBS:
            assert all(job.poll() is None for job in jobs)
            time.sleep(0.1)
        yield
    finally:
        os.close(writing)
        for job in jobs:
            job.wait()


def measure(folder: Path) -> list[str]:
    """Gives the goals that were missed."""
    print(f"{'milliseconds':48}{'bare':>8}{'ampprof':>9}{'added':>8}{'ratio':>7}{'p95':>8}")
    _, added = compare("a child with no framework", [TRUE], job_variables(), CHILD_ROUNDS)
    missed = [f"a child took {CHILD_GOAL_MS} ms longer or more"] if added >= CHILD_GOAL_MS else []

    def time_run(where: str) -> None:
        command = [AMPPROF, "run", "--", TRUE]
        if (
            compare(f"run -- true, {where}", command, dict(os.environ), RUN_ROUNDS)[0]
            >= RUN_GOAL_MS
        ):
            missed.append(f"run took {RUN_GOAL_MS} ms or more {where}")

    time_run("outside a repository")
    with other_jobs():
        time_run(f"beside {OTHER_JOBS} other jobs")
    make_repository(folder / "project")
    os.chdir(folder / "project")
    time_run(f"in a repository of {REPOSITORY_FILES} files")
    assert count_runs("--status", "finished") == 1 + OTHER_JOBS + 3 * RUN_ROUNDS
    return missed


def main() -> None:
    for name in [name for name in os.environ if name.startswith("AMPPROF_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(AMPPROF_HOME=f"{folder}/home", AMPPROF_HTTP="127.0.0.1:0")
        subprocess.run([AMPPROF, "daemon", "start"], check=True, stdout=subprocess.DEVNULL)
        try:
            missed = measure(Path(folder))
        finally:
            subprocess.run([AMPPROF, "daemon", "stop"], check=True, stdout=subprocess.DEVNULL)
    sys.exit("; ".join(missed) or 0)


if __name__ == "__main__":
    main()
