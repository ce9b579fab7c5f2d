"""Measures the daemon under the load of 1,000 processes, at rest, and on disk.

Rates are compared with a bare SQLite upsert loop that takes turns with the daemon. Exits 1 if a
goal is missed, or if a stored total is not what was sent.
"""

import argparse
import contextlib
import http.client
import json
import os
import signal
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.parse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

BUILD = Path(os.environ.get("AMPPROF_BUILD", Path(__file__).parents[2] / "build"))
PROCESSES, ROWS = 1000, 300
GOAL_RATIO, GOAL_STALE_S, GOAL_MB, GOAL_QUERY_MS = 0.5, 5, 200, 100
GOAL_IDLE_MB, GOAL_RANK_KB = 20, 100
QUERIES = ("runs", "runs/load-0?detail=ranks", "models")

missed: list[str] = []


def report(what: str, figure: str, met: bool = True) -> None:
    print(f"  {what:48}{figure}{'' if met else '  MISSED'}", flush=True)
    if not met:
        missed.append(what)


def cpu_s(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def status_number(path: Path, name: str) -> int:
    lines = path.read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))


class Helper:
    """A program that answers each line with a line of JSON."""

    def __init__(self, name: str, *arguments: object) -> None:
        command = [str(BUILD / "tests" / name), *map(str, arguments)]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1)

    def ask(self) -> Any:
        assert self.process.stdin
        assert self.process.stdout
        self.process.stdin.write("\n")
        return json.loads(self.process.stdout.readline())

    def finish(self) -> str:
        return self.process.communicate()[0]


class Daemon:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("AMPPROF_")}
        self.env.update(AMPPROF_HOME=str(home), AMPPROF_HTTP="127.0.0.1:0")
        self.status = json.loads(self.ampprof("daemon", "start", "--format", "json"))
        self.pid: int = self.status["pid"]

    def ampprof(self, *arguments: str | Path, text: str = "") -> str:
        command = [BUILD / "ampprof", *arguments]
        result = subprocess.run(command, env=self.env, input=text, capture_output=True, text=True)
        if result.returncode:
            sys.exit(result.stderr)
        return result.stdout

    def megabytes(self, name: str) -> float:
        return status_number(Path(f"/proc/{self.pid}/status"), name) / 1024

    def wake_ups(self) -> int:
        threads = Path(f"/proc/{self.pid}/task").glob("*/status")
        return sum(status_number(thread, "voluntary_ctxt_switches") for thread in threads)

    def disk_kb(self) -> float:
        """Of all its files, once it has come to rest."""
        log = self.home / "ampprof.db-wal"
        deadline = time.monotonic() + 20
        while log.stat().st_size and time.monotonic() < deadline:
            time.sleep(0.1)
        return sum(path.stat().st_size for path in self.home.rglob("*") if path.is_file()) / 1000

    def check_totals(self, senders: Helper) -> None:
        sent = {run: n * ROWS * (ROWS + 1) // 2 for run, n in json.loads(senders.finish()).items()}
        with contextlib.closing(sqlite3.connect(self.status["database"])) as db:
            stored = dict(db.execute("SELECT run_id, sum(calls) FROM v_ops GROUP BY run_id"))
        if stored != sent:
            sys.exit("the stored totals are not those that were sent")


@contextlib.contextmanager
def new_daemon() -> Iterator[Daemon]:
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(Path(folder, "home"))
        try:
            yield daemon
        finally:
            daemon.ampprof("daemon", "stop")


def rates(pid: int, work: Callable[[], int]) -> tuple[float, float]:
    """Rows for each second of the clock, and of the process's CPU time."""
    started, cpu = time.perf_counter(), cpu_s(pid)
    rows = work()
    return rows / (time.perf_counter() - started), rows / (cpu_s(pid) - cpu)


def measure_rate(runs: int, rounds: int) -> None:
    with new_daemon() as daemon:
        bare = Helper("bare_upsert", daemon.home.parent / "bare.db")
        bare.ask()
        senders = Helper("many_senders", daemon.status["socket"], PROCESSES, runs, ROWS, "flat-out")
        first_reports = 0
        while first_reports < 2 * PROCESSES:
            time.sleep(0.1)
            first_reports += senders.ask()["reports"]

        def ingest() -> int:
            senders.ask()
            time.sleep(1)
            return int(senders.ask()["reports"]) * ROWS

        pairs = []
        for _ in range(rounds):
            ours = rates(daemon.pid, ingest)
            os.kill(daemon.pid, signal.SIGSTOP)
            try:
                pairs.append((ours, rates(bare.process.pid, lambda: bare.ask() + bare.ask())))
            finally:
                os.kill(daemon.pid, signal.SIGCONT)
        bare.finish()
        for index, unit in enumerate(("second", "CPU second")):
            ratio = statistics.median(ours[index] / theirs[index] for ours, theirs in pairs)
            own, other = (statistics.median(pair[side][index] for pair in pairs) for side in (0, 1))
            figure = f"{own:,.0f} against {other:,.0f}: {ratio:.2f}"
            report(f"flat out, rows a {unit}", figure, ratio >= GOAL_RATIO)
        daemon.check_totals(senders)
        peak = daemon.megabytes("VmHWM")
        report("flat out, peak memory", f"{peak:.0f} MB", peak < GOAL_MB)


def elapsed_ms(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - started) * 1000


def get(connection: http.client.HTTPConnection, query: str) -> None:
    connection.request("GET", f"/api/v1/{query}")
    response = connection.getresponse()
    body = response.read()
    if response.status != http.client.OK:
        sys.exit(f"{query}: {body.decode()}")


def measure_rest(daemon: Daemon, seconds: float) -> None:
    daemon.disk_kb()
    time.sleep(0.5)
    before = daemon.wake_ups()
    time.sleep(seconds)
    wake_ups, resident = daemon.wake_ups() - before, daemon.megabytes("VmRSS")
    report(f"idle afterwards, wake-ups in {seconds:g} s", str(wake_ups), wake_ups == 0)
    report("idle afterwards, memory", f"{resident:.1f} MB", resident < GOAL_IDLE_MB)


def measure_service(runs: int, seconds: float, idle_seconds: float) -> None:
    with new_daemon() as daemon:
        senders = Helper("many_senders", daemon.status["socket"], PROCESSES, runs, ROWS, "paced")
        time.sleep(2)
        times: dict[str, list[float]] = {name: [] for name in (*QUERIES, "ampprof runs")}
        log_size, cpu, started = 0, cpu_s(daemon.pid), time.monotonic()
        address = urllib.parse.urlsplit(daemon.status["url"]).netloc
        with contextlib.closing(http.client.HTTPConnection(address)) as connection:
            while time.monotonic() < started + seconds:
                for query in QUERIES:
                    times[query].append(elapsed_ms(get, connection, query))
                times["ampprof runs"].append(elapsed_ms(daemon.ampprof, "runs"))
                log_size = max(log_size, (daemon.home / "ampprof.db-wal").stat().st_size)
                time.sleep(0.1)
        share = (cpu_s(daemon.pid) - cpu) / (time.monotonic() - started)
        figures = senders.ask()
        daemon.check_totals(senders)
        stale_s = figures["stalest_ms"] / 1000
        report("as paced, stalest data", f"{stale_s:.1f} s", stale_s <= GOAL_STALE_S)
        report("as paced, longest interval asked for", f"{figures['interval_ms'] / 1000:.1f} s")
        report("as paced, share of a core", f"{share:.2f}")
        report("as paced, largest write-ahead log", f"{log_size / 1e6:.0f} MB")
        for name, ms in times.items():
            p95 = statistics.quantiles(ms, n=20, method="inclusive")[-1]
            report(f"as paced, p95 of {name}", f"{p95:.0f} ms", p95 <= GOAL_QUERY_MS)
        if idle_seconds:
            measure_rest(daemon, idle_seconds)


def measure_disk(ranks: int, epochs: int, workers: int) -> None:
    """The shim's own recorder counts. Each epoch starts new data workers, which end by a kill."""
    driver = BUILD / "tests" / "drive_recorder"
    worker = f"printf 'flood 30\\nkill\\n' | {driver}"
    rank = f"for _ in $(seq {epochs * workers}); do {worker}; done; echo flood {ROWS} | {driver}"
    job = f"for rank in $(seq {ranks}); do export RANK=$rank; {rank}; done"
    with new_daemon() as daemon:
        empty = daemon.disk_kb()
        daemon.ampprof("run", "--", "sh", "-c", job)
        run = json.loads(daemon.ampprof("show", "--format", "json"))["run"]
        if run["processes"] != ranks * (epochs * workers + 1):
            sys.exit(f"the run has {run['processes']} processes")
        size = (daemon.disk_kb() - empty) / ranks
        what = f"{ranks} rank(s), {epochs} epoch(s) of {workers} data workers"
        report(what, f"{size:.0f} KB", size < GOAL_RANK_KB)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs="+", default=[1, 125, 1000], help="to share them")
    parser.add_argument("--rounds", type=int, default=3, help="of each rate")
    parser.add_argument("--seconds", type=float, default=6, help="of paced load")
    options = parser.parse_args()
    for runs in options.runs:
        print(f"\n{PROCESSES} processes of {ROWS} changing rows, in {runs} run(s)")
        measure_rate(runs, options.rounds)
        measure_service(runs, options.seconds, 10 if runs == options.runs[-1] else 0)
    print(f"\nDisk for each rank of a finished run of {ROWS} rows")
    for ranks, epochs in ((1, 1), (1, 200), (8, 5)):
        measure_disk(ranks, epochs, workers=4)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
