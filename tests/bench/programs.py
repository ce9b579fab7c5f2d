"""How the time and memory of `analyze` grow with a saved program's size.

Run it with a Python that has Paddle. Paddle builds 1,000 ops in each format, and those are repeated
with fresh values up to 100,000. Time is CPU time, the least of several runs. The sizes take
turns, since a shared machine's speed drifts.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import paddle

BUILD = Path(os.environ.get("AMPPROF_BUILD", Path(__file__).parent.parent.parent / "build"))
UNIT, SIZES, REPEATS = 1_000, (1_000, 10_000, 100_000), 5
MOST_GROWTH = 1.5  # of the cost of one op, from 10,000 ops to 100,000


def build_unit() -> Any:
    program = paddle.static.Program()
    with paddle.static.program_guard(program, paddle.static.Program()):
        x = paddle.static.data("x", [8, 16])
        while len(program.global_block().ops) < UNIT:
            x = paddle.nn.functional.relu(paddle.nn.Linear(16, 16)(x))
    return program


def save_pir(path: Path, ops: int) -> None:
    paddle.save(build_unit(), str(path))
    document = json.loads(path.read_text())
    block = document["program"]["regions"][0]["blocks"][0]
    unit = json.dumps(block["ops"])

    def copy(offset: int) -> Any:
        return json.loads(
            unit, object_hook=lambda o: {**o, "%": o["%"] + offset} if o.get("%") else o
        )

    block["ops"] = [op for index in range(ops // UNIT) for op in copy(index * 10 * UNIT)]
    path.write_text(json.dumps(document, separators=(",", ":")))


def save_legacy(path: Path, ops: int) -> None:
    with paddle.pir_utils.OldIrGuard():
        message = paddle.base.proto.framework_pb2.ProgramDesc.FromString(
            build_unit().desc.serialize_to_string()
        )
    block = message.blocks[0]
    unit = block.SerializeToString()
    for index in range(1, ops // UNIT):
        copy = type(block).FromString(unit)
        for variable in copy.vars:
            variable.name += f"#{index}"
        for slot in (slot for op in copy.ops for slot in (*op.inputs, *op.outputs)):
            slot.arguments[:] = [f"{name}#{index}" for name in slot.arguments]
        block.MergeFrom(copy)
    path.write_bytes(message.SerializeToString())


# A child's peak memory starts from its parent's, so a small process stands between it and Paddle.
MEASURE = """
import os, sys
pid = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:])
usage = os.wait4(pid, 0)[2]
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


def measure(path: Path) -> tuple[int, float, float]:
    """The ops that were counted, seconds, and the peak memory in MB."""
    analyze = [str(BUILD / "ampprof"), "analyze", str(path), "--format", "json"]
    command = [sys.executable, "-Sc", MEASURE, *analyze]
    document, usage = subprocess.check_output(command, cwd=path.parent).splitlines()
    seconds, peak = map(float, usage.split())
    return sum(row["calls"] for row in json.loads(document)["ops"]), seconds, peak


def main() -> None:
    paddle.enable_static()
    print(f"{'format':8}{'ops':>8}{'file MB':>9}{'seconds':>9}{'peak MB':>9}")
    is_linear = True
    for name, save in (("legacy", save_legacy), ("PIR", save_pir)):
        results = []
        with tempfile.TemporaryDirectory() as folder:
            paths = [
                Path(folder, f"{size}.{'json' if name == 'PIR' else 'pdmodel'}") for size in SIZES
            ]
            for path, size in zip(paths, SIZES, strict=True):
                save(path, size)
            rounds = [list(map(measure, paths)) for _ in range(REPEATS)]
            for path, *runs in zip(paths, *rounds, strict=True):
                ops, seconds, peak = min(runs)
                print(f"{name:8}{ops:8}{path.stat().st_size / 1e6:9.1f}{seconds:9.3f}{peak:9.1f}")
                results.append((seconds / ops, peak / ops))
        time, memory = (large / small for small, large in zip(*results[-2:], strict=True))
        print(
            f"{name}: ten times larger, an op takes {time:.2f}x the time, {memory:.2f}x the memory"
        )
        is_linear &= max(time, memory) <= MOST_GROWTH
    sys.exit(0 if is_linear else f"the cost of an op grew by more than {MOST_GROWTH}x")


if __name__ == "__main__":
    main()
