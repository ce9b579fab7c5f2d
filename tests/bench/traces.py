"""Time and memory of `ampprof import` on a big trace, against Python's json.load of the same file.

The trace is made here, in Kineto's layout: autocast training steps with recorded shapes, whose
sequence lengths vary, and with all kernels after all ops. json.load needs about 5 bytes of memory
for each byte of it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

BUILD = Path(os.environ.get("AMPPROF_BUILD", Path(__file__).parent.parent.parent / "build"))
AMPPROF = str(BUILD / "ampprof")
MEMORY_GOAL_MB = 500
GEMM = "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64_warpgroupsize1x1x1_execute"
COPY = (
    "void at::native::vectorized_elementwise_kernel<4, at::native::bfloat16_copy_kernel_cuda("
    "at::TensorIteratorBase&)::{lambda(float)#1}, std::array<char*, 2ul> >(int)"
)
BF16 = "c10::BFloat16"


def event(category: str, name: str, start: int, duration: int, args: dict[str, Any]) -> str:
    thread = 7 if category == "kernel" else 1000
    return (
        f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", "pid": 1000, '
        f'"tid": {thread},\n    "ts": {7_000_000_000_000 + start}.125, "dur": {duration}.250,\n'
        f'    "args": {json.dumps(args)}\n  }},\n'
    )


def op(name: str, start: int, duration: int, *inputs: tuple[str, list[int]]) -> str:
    args = {
        "External id": start,
        "Record function id": 0,
        "Concrete Inputs": [""] * len(inputs),
        "Input type": [dtype for dtype, _ in inputs],
        "Input Dims": [sizes for _, sizes in inputs],
        "Ev Idx": start,
    }
    return event("cpu_op", f"aten::{name}", start, duration, args)


def layers() -> Iterator[tuple[str, str]]:
    """The CPU's events and the GPU's for one linear layer after another."""
    for index in range(sys.maxsize):
        start, rows = index * 100, 128 + index // 100 % 4000
        wide, data = ("float", [rows, 768]), (BF16, [rows, 768])
        weight, bias = (BF16, [768, 768]), (BF16, [768])
        cpu = [
            op("linear", start, 90, wide, weight, bias),
            op("to", start + 1, 30, wide),
            op("_to_copy", start + 2, 28, wide),
            op("copy_", start + 5, 20, data, wide),
            op("linear", start + 40, 45, data, weight, bias),
            op("t", start + 41, 5, weight),
            op("addmm", start + 50, 30, bias, data, weight),
        ]
        gpu = []
        for at, kernel in ((start + 10, COPY), (start + 60, GEMM)):
            cpu.append(event("cuda_runtime", "cudaLaunchKernel", at, 5, {"correlation": at}))
            gpu.append(event("kernel", kernel, at + 9, 20, {"stream": 7, "correlation": at}))
        yield "".join(cpu), "".join(gpu)


def write_trace(path: Path, size: int) -> int:
    """Returns the number of kernels."""
    count = 0
    with path.open("w") as file:
        file.write('{"schemaVersion": 1, "traceEvents": [\n')
        kernels = []
        for cpu, gpu in layers():
            if size <= 0:
                break
            size -= file.write(cpu) + len(gpu)
            kernels.append(gpu)
            count += 2
        file.writelines(kernels)
        file.write("{}]}\n")
    return count


def measure(command: list[str]) -> tuple[float, float]:
    """Seconds, and the peak of resident memory in MB."""
    started = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{command} ended with status {process.returncode}")
    return time.monotonic() - started, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--write", type=Path, help="only write the trace, and print its kernels")
    options = parser.parse_args()
    if options.write:
        print(write_trace(options.write, options.megabytes * 10**6))
        return
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(AMPPROF_HOME=f"{folder}/home", AMPPROF_HTTP="127.0.0.1:0")
        trace = f"{folder}/trace.json"
        # In a process of its own, because a child's peak of memory starts from its parent's.
        writer = [sys.executable, __file__, f"--megabytes={options.megabytes}", f"--write={trace}"]
        kernels = int(subprocess.check_output(writer))
        subprocess.run([AMPPROF, "daemon", "start"], check=True, stdout=subprocess.DEVNULL)
        try:
            seconds, memory = measure([AMPPROF, "import", trace])
            gpu = json.loads(subprocess.check_output([AMPPROF, "show", "--format", "json"]))["gpu"]
        finally:
            subprocess.run([AMPPROF, "daemon", "stop"], check=True, stdout=subprocess.DEVNULL)
        if gpu["attributed"] != kernels:
            raise SystemExit(f"{gpu['attributed']} of {kernels} kernels have an op")
        load = "import json, sys; json.load(open(sys.argv[1]))"
        python_seconds, python_memory = measure([sys.executable, "-c", load, trace])
    print(f"A trace of {options.megabytes} MB, with {kernels} kernels")
    print(f"ampprof import {seconds:6.1f} s {memory:6.0f} MB (goal: under {MEMORY_GOAL_MB} MB)")
    print(f"json.load      {python_seconds:6.1f} s {python_memory:6.0f} MB")
    print(f"time ratio     {seconds / python_seconds:6.2f} (goal: under 1)")


if __name__ == "__main__":
    main()
