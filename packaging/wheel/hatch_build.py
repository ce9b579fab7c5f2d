"""Hatchling's build hook. It runs the Makefile in a temporary folder, and adds what that makes.

With AMPPROF_WHEEL_ARCH set, the wheel is self-contained and for that architecture. Otherwise it is
for this machine: from the system's compiler and libraries if all are there, else self-contained.
"""

from __future__ import annotations

import functools
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Hatchling loads this file by its path.
sys.path.insert(0, str(Path(__file__).parent))
import portable

ROOT = portable.HERE.parent.parent
PARTS = ("ampprof", "ampprofd", "libampprof.so")


def new_work_folder() -> tempfile.TemporaryDirectory[str]:
    if not re.fullmatch(r"[\w/.+@-]+", tempfile.gettempdir()):
        sys.exit(f"ampprof: make cannot work in '{tempfile.gettempdir()}'. Set another TMPDIR.")
    return tempfile.TemporaryDirectory(prefix="ampprof-wheel-")


def check_machine() -> None:
    if sys.platform != "linux" or portable.HOST not in portable.ARCHITECTURES:
        sys.exit(f"ampprof: it needs Linux on {' or '.join(portable.ARCHITECTURES)}.")
    if platform.libc_ver()[0] != "glibc":
        sys.exit("ampprof: it needs a Linux with glibc.")
    for program in ("make", "bash"):
        if not shutil.which(program):
            sys.exit(
                f"ampprof: building it needs the package '{program}'. Without root, use "
                f"`conda install -c conda-forge {program}`, or install one of ampprof's wheels."
            )


@functools.lru_cache
def choose_architecture() -> str | None:
    """That of a self-contained wheel, or None to use the system's libraries."""
    check_machine()
    if chosen := os.environ.get("AMPPROF_WHEEL_ARCH"):
        if chosen not in portable.ARCHITECTURES:
            sys.exit(
                f"ampprof: a wheel is for {' or '.join(portable.ARCHITECTURES)}, not {chosen}."
            )
        return chosen
    with new_work_folder() as work:
        check = ["make", "-s", f"BUILD={work}", f"{work}/libraries-found"]
        result = subprocess.run(check, cwd=ROOT, capture_output=True, text=True)
    if result.returncode == 0:
        return None
    lacks = [line for line in result.stderr.splitlines() if not line.startswith("make")]
    glibc = platform.libc_ver()[1]
    if [*map(int, glibc.split("."))] < [*map(int, portable.GLIBC.split("."))]:
        why = f"ampprof: glibc {glibc} is older than {portable.GLIBC}, so it needs these packages:"
        sys.exit("\n".join([why, *lacks]))
    why = "ampprof: building with its own compiler and libraries, as the system lacks these:"
    print(why, *lacks, sep="\n", file=sys.stderr, flush=True)
    return portable.HOST


class NativeParts(BuildHookInterface):
    def dependencies(self) -> list[str]:
        return [portable.find_zig_requirement()] if choose_architecture() else []

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            sys.exit(
                "ampprof: it has no editable install. Run `make`, and put build/ on PATH and "
                "python/ on PYTHONPATH."
            )
        self.work = new_work_folder()
        build = Path(self.work.name) / "build"
        files = {build / name: name for name in PARTS}
        variables = [f"BUILD={build}"]
        if architecture := choose_architecture():
            toolchain = portable.Toolchain(architecture, build.parent)
            variables += toolchain.prepare()
            files[toolchain.libraries / "lib/libmicrohttpd.so"] = portable.HTTP_LIBRARY
            notices = toolchain.list_notices()
            tag = f"manylinux_{portable.GLIBC.replace('.', '_')}_{architecture}"
        else:
            chart = Path("/usr/share/doc/libjs-chart.js/copyright")
            notices = {chart: "chart.js/copyright"} if chart.exists() else {}
            tag = sysconfig.get_platform().replace("-", "_")
        portable.make(ROOT, *variables, "all")

        digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
        mark = build / f"build-{digest[:16]}"
        mark.touch()
        files[mark] = mark.name
        portable.make(ROOT, *variables, f"BUILD_MARK={mark.name}", f"{build}/launcher")

        build_data.update(pure_python=False, tag=f"py3-none-{tag}")
        build_data["shared_scripts"][f"{build}/launcher"] = "ampprof"
        for file, name in files.items():
            build_data["force_include"][str(file)] = f"ampprof/bin/{name}"
        for file, name in notices.items():
            build_data["force_include"][str(file)] = f"ampprof/licenses/{name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.work.cleanup()
