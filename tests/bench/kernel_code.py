"""Checks the kernel classifier against the machine code of CUDA libraries. It needs no GPU.

A kernel uses the Tensor Cores if its code for sm_80 or sm_90 holds a matrix instruction. Its name
goes through `ampprof import`, as a trace's would.
"""

import argparse
import json
import os
import struct
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from traces import AMPPROF

# The low nine bits of HMMA, IMMA, DMMA, HGMMA, IGMMA and QGMMA. An instruction has 16 bytes.
MATRIX_OPCODES = {0x03C, 0x037, 0x03F, 0x1F0, 0x1F1, 0x1F3}
STUB_BYTES = 600  # a kernel for another architecture is compiled to little more than a trap
NAMES_PER_TRACE = 2000


def read_kernels(cubin: bytes) -> Iterator[tuple[str, bool]]:
    (table,) = struct.unpack_from("<Q", cubin, 0x28)
    count, names = struct.unpack_from("<HH", cubin, 0x3C)
    sections = [struct.unpack_from("<I20xQQ", cubin, table + 64 * i) for i in range(count)]
    for name_offset, offset, size in sections:
        start = sections[names][1] + name_offset
        name = cubin[start : cubin.index(0, start)].decode()
        if name.startswith(".text.") and size > STUB_BYTES:
            words = set(memoryview(cubin)[offset : offset + size].cast("H")[::8])
            yield name.removeprefix(".text."), any(w & 0x1FF in MATRIX_OPCODES for w in words)


def scan(cuobjdump: str, library: Path, truth: dict[str, bool]) -> None:
    for architecture in ("sm_80", "sm_90"):
        with tempfile.TemporaryDirectory() as folder:
            extract = [cuobjdump, "-xelf", architecture, str(library.resolve())]
            subprocess.run(extract, cwd=folder, check=True, stdout=subprocess.DEVNULL)
            for path in Path(folder).iterdir():
                for name, has_matrix_code in read_kernels(path.read_bytes()):
                    truth[name] = truth.get(name, False) or has_matrix_code


def classify(names: list[str]) -> list[str]:
    """Stored names are cut, but rows are ordered by time."""
    kernel = {"ph": "X", "cat": "kernel", "ts": 0, "args": {"correlation": 1}}
    events = [{**kernel, "name": name, "dur": len(names) - i} for i, name in enumerate(names)]
    command = [AMPPROF, "import", "/dev/stdin", "--format", "json"]
    stored = subprocess.run(
        command, input=json.dumps(events), capture_output=True, text=True, check=False
    )
    if stored.returncode:
        raise SystemExit(stored.stderr)
    run = json.loads(stored.stdout)["imports"][0]["id"]
    document = json.loads(subprocess.check_output([AMPPROF, "show", run, "--format", "json"]))
    return [row["tensor_core"] for row in document["gpu"]["rows"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", type=Path, nargs="+")
    parser.add_argument("--cuobjdump", default="cuobjdump", help="Triton's wheel has one too")
    options = parser.parse_args()
    truth: dict[str, bool] = {}
    for library in options.libraries:
        scan(options.cuobjdump, library, truth)
    names, labels = list(truth), []
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(AMPPROF_HOME=folder, AMPPROF_HTTP="127.0.0.1:0")
        try:
            for start in range(0, len(names), NAMES_PER_TRACE):
                labels += classify(names[start : start + NAMES_PER_TRACE])
        finally:
            subprocess.run([AMPPROF, "daemon", "stop"], check=True, stdout=subprocess.DEVNULL)
    counts = Counter(zip(truth.values(), labels, strict=True))
    print("matrix instructions      yes       no  unknown")
    for title, has_them in (("present", True), ("absent", False)):
        print(f"{title:19}", *(f"{counts[has_them, each]:8}" for each in ("yes", "no", "unknown")))


if __name__ == "__main__":
    main()
