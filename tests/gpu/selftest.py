"""Checks live GPU data against torch.profiler, and measures what tracing costs. It needs a GPU."""

import argparse
import contextlib
import json
import os
import signal
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
AMPPROF = str(Path(os.environ.get("AMPPROF_BUILD", HERE.parent.parent / "build")) / "ampprof")
TOGGLE_WINDOW_MS, TOGGLE_WINDOWS = 4, 2000
# 13.0 Update 1, before which `auto` stays off and says this.
NO_WINDOWS = "can deadlock before"

Document = dict[str, Any]
Result = tuple[str, str]  # pass, FAIL, skip or measured, and what was found


def verdict(passed: bool) -> str:
    return "pass" if passed else "FAIL"


def show() -> Document:
    document: Document = json.loads(subprocess.check_output([AMPPROF, "show", "--format", "json"]))
    return document


def count_windows(home: Path) -> int:
    """Of the newest run. No report shows this note."""
    query = (
        "SELECT value FROM notes WHERE key = 'gpu_windows' AND run = (SELECT max(key) FROM runs)"
    )
    with contextlib.closing(sqlite3.connect(home / "ampprof.db")) as database:
        return sum(int(value) for (value,) in database.execute(query))


def untraced(document: Document, subject: str) -> Result:
    note = document["run"]["gpu_note"] or "the run has no GPU data, and does not say why"
    return "skip" if NO_WINDOWS in note else "FAIL", f"{subject} {note}"


def attempt(part: Callable[[], Iterator[Result]]) -> Iterator[Result]:
    try:
        yield from part()
    except subprocess.TimeoutExpired as error:
        yield "FAIL", f"{part.__name__}: a job hung for {error.timeout:.0f} s"
    except subprocess.CalledProcessError as error:
        yield "FAIL", f"{part.__name__}: a command ended with status {error.returncode}"


def kernels_in(trace: Path) -> list[float]:
    """Each kernel's nanoseconds, read without ampprof."""
    events = json.loads(trace.read_text(errors="replace"))["traceEvents"]
    return [event["dur"] * 1000 for event in events if event.get("cat") == "kernel"]


def kernels_by_op(document: Document) -> Counter[tuple[str, str]]:
    counts: Counter[tuple[str, str]] = Counter()
    for row in (document["gpu"] or {}).get("rows", []):
        counts[row["op"], row["phase"]] += row["kernels"]
    return counts


def matmul_rows(document: Document) -> set[tuple[Any, ...]]:
    keys = ("op", "dtype", "phase", "device", "calls", "flops")
    return {tuple(op[key] for key in keys) for op in document["ops"] if op["class"] == "matmul"}


class SelfTest:
    def __init__(self, folder: Path, device: str, seconds: float) -> None:
        self.trace, self.device, self.seconds = folder / "trace.json", device, seconds

    def job(self, gpu: str | None, *arguments: str, window_ms: int = 0) -> list[float]:
        """Runs the job, bare if `gpu` is None, and returns its step times."""
        wrapper = [AMPPROF, "run", "-q", "--gpu", gpu, "--"] if gpu else []
        job = [sys.executable, str(HERE / "selftest_job.py"), "--device", self.device, *arguments]
        env = {**os.environ, "AMPPROF_GPU_WINDOW_MS": str(window_ms or "")}
        command = [*wrapper, *job]
        with subprocess.Popen(
            command, env=env, stdout=subprocess.PIPE, start_new_session=True
        ) as run:
            try:
                output, _ = run.communicate(timeout=8 * self.seconds + 300)
            except BaseException:
                os.killpg(run.pid, signal.SIGKILL)  # the job too, or it would keep the GPU
                raise
        if run.returncode:
            raise subprocess.CalledProcessError(run.returncode, command)
        times: list[float] = json.loads(output.splitlines()[-1])
        return times

    def agreement(self) -> Iterator[Result]:
        self.job(None, "launch-bound", "--trace", str(self.trace))
        theirs = kernels_in(self.trace)
        subprocess.run([AMPPROF, "import", self.trace], stdout=subprocess.DEVNULL, check=True)
        imported = show()
        self.job("always", "launch-bound")
        live = show()
        rows = matmul_rows(live)
        yield (
            verdict(rows == matmul_rows(imported) and {row[1] for row in rows} == {"fp16"}),
            f"{len(rows)} matmul rows, which must be fp16 and equal the trace's",
        )
        if not (gpu := live["gpu"]) or not theirs:
            yield "FAIL", f"{len(theirs)} kernels in the trace; live: {live['run']['gpu_note']}"
            return
        yield verdict(gpu["kernels"] == len(theirs)), f"kernels: {gpu['kernels']} of {len(theirs)}"
        ratio = gpu["time_ns"] / sum(theirs)
        yield verdict(0.8 < ratio < 1.25), f"kernel time is {ratio:.3f} of torch.profiler's"
        shares = gpu["tensor_core"], imported["gpu"]["tensor_core"]
        yield (
            verdict(shares[0] > 0 and abs(shares[0] - shares[1]) < 0.05),
            f"Tensor Core share: {shares[0]:.1%} live, and {shares[1]:.1%} in the trace",
        )
        # A fallback would have left the first kernels without an op.
        wrong = (kernels_by_op(live) - kernels_by_op(imported)).total()
        yield (
            verdict(wrong == 0),
            f"do ids match with callbacks alone? {wrong} kernels are under another op, or none",
        )

    def yielding(self) -> Iterator[Result]:
        expected = []
        for gpu in (None, "always"):
            self.job(gpu, "launch-bound", "--train-first", "--trace", str(self.trace))
            expected.append(len(kernels_in(self.trace)))
        note = show()["run"]["gpu_note"]
        yield (
            verdict(0 < expected[0] == expected[1] and "given up" in str(note)),
            f"does torch.profiler get its kernels after we yield? {expected[1]} of {expected[0]};"
            f" the run says: {note}",
        )

    def toggling(self) -> Iterator[Result]:
        question = "are thousands of windows safe?"
        # The pause keeps the rate of launches low, so that the gaps are short.
        arguments = ("launch-bound", "--seconds", str(8 * self.seconds), "--pause", "0.02")
        self.job("auto", *arguments, window_ms=TOGGLE_WINDOW_MS)
        document = show()
        gpu, note = document["gpu"], document["run"]["gpu_note"]
        if not gpu:
            yield untraced(document, question)
            return
        windows = count_windows(self.trace.parent)
        lack = "; that is too few to tell, so raise --seconds" if windows < TOGGLE_WINDOWS else ""
        yield (
            verdict(not note and not lack),
            f"{question} the job ended after {windows} windows{f'; {note}' if note else lack}",
        )

    def overhead(self) -> Iterator[Result]:
        """Modes take turns, twice, since a GPU's clocks drift. The first steps are left out."""
        for model in ("launch-bound", "gpu-bound"):
            times: dict[str | None, list[float]] = {None: [], "off": [], "auto": [], "always": []}
            missing = {}
            for gpu in [*times, *reversed(times)]:
                steps = self.job(gpu, model, "--seconds", str(self.seconds), window_ms=200)
                times[gpu] += steps[len(steps) // 4 :]
                if gpu in ("auto", "always") and not (document := show())["gpu"]:
                    missing[gpu] = untraced(document, f"{model}, {gpu}:")
            yield from missing.values()
            times = {gpu: steps for gpu, steps in times.items() if gpu not in missing}
            bare = statistics.mean(times.pop(None))
            ratios = ", ".join(f"{g} {statistics.mean(t) / bare:.3f}" for g, t in times.items())
            yield "measured", f"{model}, mean step over a bare one of {bare * 1e3:.2f} ms: {ratios}"
            if model == "launch-bound" and "auto" in times:
                # Most of its steps fall between windows, so the median is an untraced one.
                idle = statistics.median(times["auto"]) / statistics.median(times["off"])
                yield "measured", f"what does CUPTI cost while idle? a step takes {idle:.3f} of off"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=15, help="of each timed job")
    parser.add_argument("--device", default="cuda", help="cpu tries the script itself, and fails")
    parser.add_argument("--only", choices=["agreement", "yielding", "toggling", "overhead"])
    options = parser.parse_args()
    describe = "import torch; print(torch.cuda.get_device_name(), 'with torch', torch.__version__)"
    found = subprocess.run([sys.executable, "-c", describe], capture_output=True, text=True)
    if found.returncode and options.device == "cuda":
        print(f"This needs a GPU that PyTorch can use: {found.stderr.splitlines()[-1]}")
        return 2
    print(found.stdout.strip() or "No GPU: nothing below is a GPU measurement.")

    failed = False
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(AMPPROF_HOME=home, AMPPROF_HTTP="127.0.0.1:0")
        test = SelfTest(Path(home), options.device, options.seconds)
        parts = (test.agreement, test.yielding, test.toggling, test.overhead)
        try:
            for part in (part for part in parts if options.only in (None, part.__name__)):
                for outcome, text in attempt(part):
                    print(f"{outcome:9}{text}", flush=True)
                    failed |= outcome == "FAIL"
        finally:
            subprocess.run([AMPPROF, "daemon", "stop"], stdout=subprocess.DEVNULL, check=False)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
