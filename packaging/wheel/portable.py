"""Prepares a build that needs only glibc: Zig's C compiler, and the libraries from their sources.

Downloads and libraries are kept in ~/.cache/ampprof-build/wheel.
"""

from __future__ import annotations

import fcntl
import hashlib
import importlib.util
import os
import platform
import re
import shlex
import subprocess
import sys
from pathlib import Path

import debian_pool

HERE = Path(__file__).parent
ARCHITECTURES = ("x86_64", "aarch64")
GLIBC = "2.28"
HOST = platform.machine()
HTTP_LIBRARY = "libmicrohttpd-ampprof.so.12"
NOTICES = {
    "chart.js": ["share/doc/libjs-chart.js/copyright"],
    "cjson": ["LICENSE"],
    "libmicrohttpd": ["COPYING", "AUTHORS"],
    "libuv": ["LICENSE", "LICENSE-extra"],
    "nanomsg": ["COPYING"],
    "protobuf-c": ["LICENSE"],
    "sqlite": ["LICENSE.md"],
    "yajl": ["COPYING"],
    "zlib": ["LICENSE"],
}
# Zig's defaults differ from those of gcc, with which the shim's speed is measured. Warnings
# are for `make lint`.
CFLAGS = "-O2 -g0 -w -fomit-frame-pointer"


def find_zig_requirement() -> str:
    lines = (HERE.parent.parent / "scripts/requirements-wheel.txt").read_text().splitlines()
    return next(line for line in lines if line.startswith("ziglang"))


def make(folder: Path, *arguments: str) -> None:
    """Runs make apart from any make that started us. A login node is shared, so 8 jobs at most."""
    jobs = min(8, int(subprocess.check_output("nproc")))
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    if subprocess.run(["make", "-s", f"-j{jobs}", *arguments], cwd=folder, env=env).returncode:
        sys.exit("ampprof: the build failed, for the reason above.")


class Toolchain:
    """`work` is a new folder with a plain path. Everything else is reached through links in it,
    because make cannot take a path with a space."""

    def __init__(self, architecture: str, work: Path) -> None:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self.cache = home.absolute() / "ampprof-build/wheel"
        self.architecture, self.work = architecture, work
        self.sources, self.recipes, self.zig = work / "sources", work / "recipes", work / "zig"
        self.libraries = self.sources / architecture
        recipe = hashlib.sha256(find_zig_requirement().encode() + GLIBC.encode())
        for name in (debian_pool.PINS.name, "libraries.mk", "glibc_memory.h"):
            recipe.update((HERE / name).read_bytes())
        built = self.cache / recipe.hexdigest()[:16]
        built.mkdir(parents=True, exist_ok=True)
        self.sources.symlink_to(built)
        self.recipes.symlink_to(HERE)
        package = importlib.util.find_spec("ziglang")
        if not package or not package.origin:
            sys.exit(f"ampprof: this build needs the Python package {find_zig_requirement()}.")
        self.zig.symlink_to(Path(package.origin).parent)

    def write_tool(self, name: str, command: str) -> Path:
        tool = self.work / name
        tool.write_text(f'#!/bin/sh\n{command} "$@"\n')
        tool.chmod(0o755)
        return tool

    def write_zig_tool(self, name: str, arguments: str) -> Path:
        # Zig's cache of objects does not notice a change to an embedded file, so it starts empty.
        caches = f"ZIG_LOCAL_CACHE_DIR={self.work}/objects"
        caches += f" ZIG_GLOBAL_CACHE_DIR={shlex.quote(str(self.cache / 'zig'))}"
        return self.write_tool(name, f"{caches} exec {self.zig}/zig {arguments}")

    def write_compiler(self, name: str, architecture: str) -> Path:
        target = f"{architecture}-linux-gnu.{GLIBC}"
        return self.write_zig_tool(name, f"cc -target {target} -fno-sanitize=undefined")

    def link_to_libc(self, compiler: Path) -> Path:
        """Zig searches libpthread before libc, and both have such functions as `read`. The shim
        must need only libc, so the links name Zig's stand-in for it first."""
        probe = [str(compiler), "-shared", "-xc", os.devnull, "-o", "empty.so"]
        env = {**os.environ, "ZIG_VERBOSE_LINK": "1"}
        said = subprocess.run(probe, cwd=self.work, env=env, capture_output=True, text=True).stderr
        found = re.search(r"/o/\w+/libc\.so\.6", said)
        if not found:
            sys.exit(f"ampprof: Zig's C compiler does not work here:\n{said}")
        link = self.work / "libc.so.6"
        link.symlink_to(f"{self.cache}/zig{found[0]}")
        return link

    def prepare(self) -> list[str]:
        """Builds the libraries if need be, and returns the variables for ampprof's Makefile."""
        compiler = self.write_compiler("cc", self.architecture)
        tools = [f"CC={compiler}", f"AR={self.write_zig_tool('ar', 'ar')}"]
        with open(self.cache / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            for name in [*NOTICES, "jimtcl", f"protoc-{HOST}"]:
                debian_pool.unpack(name, self.cache / "downloads", self.sources)
            make(
                self.sources,
                *("-f", f"{self.recipes}/libraries.mk", *tools),
                f"HOST_CC={self.write_compiler('host-cc', HOST)}",
                f"LD={self.write_zig_tool('ld', 'ld.lld')}",
                f"CPPFLAGS=-include {self.recipes}/glibc_memory.h",
                f"OUT={self.architecture}",
                f"MHD_NAME={HTTP_LIBRARY}",
            )
        protoc = self.sources / f"protoc-{HOST}"
        run_protoc = f"LD_LIBRARY_PATH={protoc}/lib/{HOST}-linux-gnu exec {protoc}/bin/protoc-c"
        return [
            *tools,
            f"PROTOC_C={self.write_tool('protoc-c', run_protoc)}",
            f"CHARTJS={self.sources}/chart.js/share/javascript/chart.js/chart.min.js",
            f"CPPFLAGS=-isystem {self.libraries}/include -include {self.recipes}/glibc_memory.h",
            f"CFLAGS={CFLAGS}",
            f"LDFLAGS={self.link_to_libc(compiler)} -L{self.libraries}/lib -s",
            "DAEMON_LDFLAGS=-pie -Wl,-rpath,'$$ORIGIN'",
        ]

    def list_notices(self) -> dict[Path, str]:
        """The notices of all that is in the programs, and their names in the wheel."""
        notices = {
            self.sources / library / file: f"{library}/{Path(file).name}"
            for library, files in NOTICES.items()
            for file in files
        }
        notices[self.zig / "LICENSE"] = "zig/LICENSE"
        notices[self.zig / "lib/libc/glibc/LICENSES"] = "glibc/LICENSES"
        notices[HERE / "NOTICE"] = "NOTICE"
        notices[debian_pool.PINS] = debian_pool.PINS.name
        return notices
