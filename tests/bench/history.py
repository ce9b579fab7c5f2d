"""Measures whether queries slow down as history grows.

Fills two homes through the real daemon, one with a tenth of the other's runs, and times the same
HTTP requests against both, in turns. Exits 1 if a goal is missed.
"""

import argparse
import contextlib
import datetime
import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.parse
from collections.abc import Iterator
from pathlib import Path

AMPPROF = Path(os.environ.get("AMPPROF_BUILD", Path(__file__).parents[2] / "build")) / "ampprof"
GOAL_MS, GOAL_RATIO = 50, 2
OPS, PHASES = 100, ("forward", "backward", "optimizer")
RUNS_PER_IMPORT = 100
FIRST_START = datetime.datetime(2024, 1, 1, tzinfo=datetime.timezone.utc)

QUERIES = {
    "run list": "runs",
    "run list of a model": "runs?model=model-0",
    "trend": "trend?model=model-0",
    "trend by version": "trend?model=model-0&by=version",
    "trend of one op": "trend?model=model-0&op=aten::op_0",
    "comparison": "compare?a=model-0@v0&b=latest",
}


def rows(version: int) -> list[dict[str, object]]:
    """300 rows. Each version moves a few ops to fp32 and back, so trends have changes to report."""
    return [
        {
            "op": f"aten::op_{op}",
            "class": "matmul" if op < 10 else "elementwise",
            "dtype": "fp32" if (op + version) % 17 == 0 else "bf16",
            "phase": phase,
            "device": "cpu",
            "calls": 1000 + op,
            "flops": 10**12 + version if op < 10 else None,
            "bytes": 10**9 + op,
        }
        for op in range(OPS)
        for phase in PHASES
    ]


def document(number: int, models: int) -> dict[str, object]:
    version = number // models
    started = FIRST_START + datetime.timedelta(hours=number)
    run = {
        "id": f"{number:016x}",
        "kind": "live",
        "model": f"model-{number % models}",
        "version": f"v{version}",
        "tags": {"data": "small"},
        "status": "finished",
        "started": started.isoformat(),
        "ended": started.isoformat(),
        "steps": 100,
        "framework": "torch",
        "framework_version": f"2.{version // 50}",
        "complete": True,
    }
    return {"format": "ampprof.run/1", "run": run, "ops": rows(version)}


@contextlib.contextmanager
def filled_daemon(runs: int, models: int) -> Iterator[http.client.HTTPConnection]:
    with tempfile.TemporaryDirectory() as folder:
        env = {**os.environ, "AMPPROF_HOME": f"{folder}/home", "AMPPROF_HTTP": "127.0.0.1:0"}

        def ampprof(*arguments: str | Path) -> str:
            result = subprocess.run([AMPPROF, *arguments], env=env, capture_output=True, text=True)
            if result.returncode:
                sys.exit(result.stderr)
            return result.stdout

        url = json.loads(ampprof("daemon", "start", "--format", "json"))["url"]
        try:
            for first in range(0, runs, RUNS_PER_IMPORT):
                count = min(RUNS_PER_IMPORT, runs - first)
                paths = [Path(folder, f"{place}.json") for place in range(count)]
                for number, path in enumerate(paths, first):
                    path.write_text(json.dumps(document(number, models)))
                ampprof("import", *paths)
            address = urllib.parse.urlsplit(url).netloc
            with contextlib.closing(http.client.HTTPConnection(address)) as connection:
                yield connection
        finally:
            ampprof("daemon", "stop")


def answer_ms(connection: http.client.HTTPConnection, query: str) -> float:
    started = time.perf_counter()
    connection.request("GET", f"/api/v1/{query}")
    response = connection.getresponse()
    body = response.read()
    elapsed = time.perf_counter() - started
    if response.status != http.client.OK:
        sys.exit(f"{query}: {body.decode()}")
    return elapsed * 1000


def measure(runs: int, models: int, requests: int) -> bool:
    """Prints a table, and returns whether all goals were met."""
    print(f"\n{models} model(s), {OPS * len(PHASES)} rows a run, p95 of {requests} requests")
    print(f"{'':20}{runs // 10:>8} runs{runs:>8} runs{'ratio':>8}", flush=True)
    all_met = True
    with filled_daemon(runs // 10, models) as few, filled_daemon(runs, models) as many:
        for name, query in QUERIES.items():
            pairs = [(answer_ms(few, query), answer_ms(many, query)) for _ in range(requests)]
            small, large = (statistics.quantiles(ms, n=20)[-1] for ms in zip(*pairs, strict=True))
            met = large <= GOAL_MS and large / small <= GOAL_RATIO
            verdict = "" if met else "  MISSED"
            print(f"{name:20}{small:10.1f} ms{large:10.1f} ms{large / small:8.2f}{verdict}")
            all_met &= met
    return all_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000, help="in the larger history")
    parser.add_argument("--models", type=int, nargs="+", default=[10, 1], help="that share them")
    parser.add_argument("--requests", type=int, default=100, help="of each query to each daemon")
    options = parser.parse_args()
    print(f"Goals: {GOAL_MS} ms, and at most {GOAL_RATIO} times the time with a tenth of the runs")
    results = [measure(options.runs, models, options.requests) for models in options.models]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
