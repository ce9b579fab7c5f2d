"""The real wheels, and pip's builds from a checkout. All of it is costly."""

import fcntl
import json
import os
import platform
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from environments import cached_python
from support import ROOT, rows

pytestmark = pytest.mark.long

NOBODY = 65534
BUILD_PATIENCE_S = 3600
JOB = """import torch
model = torch.nn.Linear(3, 5, bias=False)
with torch.autocast("cpu", dtype=torch.bfloat16):
    model(torch.ones(2, 3)).sum().backward()
"""
BLOCK = f"""import ampprof, json, torch
with ampprof.profile() as run:
    exec({JOB!r})
print(json.dumps(run.document()))
"""
JOB_ROWS = {("aten::mm", "bf16", "forward"): (1, 60), ("aten::mm", "bf16", "backward"): (1, 60)}


def build(*command, **variables):
    env = {**os.environ, "MAKEFLAGS": "", **variables}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    result = subprocess.run(command, env=env, cwd="/", timeout=BUILD_PATIENCE_S, **options)
    assert result.returncode == 0, result.stdout
    return result.stdout


def tool(environment, name):
    requirements = ROOT / f"scripts/requirements-{environment}.txt"
    return Path(cached_python(environment, "-r", requirements)).with_name(name)


@pytest.fixture(scope="session")
def wheels(tmp_path_factory):
    """{architecture: wheel}, made once for all workers. AMPPROF_WHEELS names a folder of them."""
    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared
    dist = Path(os.environ.get("AMPPROF_WHEELS") or shared / "dist").absolute()
    with open(shared / "wheels.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not dist.exists():
            build("make", "-C", ROOT, "wheel", f"DIST={dist}")
    return {arch: next(dist.glob(f"*_{arch}.whl")) for arch in ("x86_64", "aarch64")}


@pytest.fixture
def wheel(wheels):
    return wheels[platform.machine()]


@pytest.fixture
def checkout(amp):
    """A repository of the working tree's files, in a folder whose name make could not take."""
    folder = amp.folder / "my checkout"
    ask = ["git", "-C", ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in filter(lambda name: (ROOT / name).is_file(), amp.bare(*ask).stdout.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "-m", "all"]):
        amp.bare(*git, *step)
    return folder


def new_venv(amp):
    amp.bare(sys.executable, "-m", "venv", amp.folder / "venv")
    return amp.folder / "venv/bin"


def profile_job(amp, program):
    amp.program = str(program)
    amp("run", "--", amp.python, "-c", JOB)
    assert rows(amp.show()) == JOB_ROWS
    # Zig gives a library no _init, so the shim cannot count on one to follow the program's exec.
    amp("run", "--", "env", "-i", shutil.which("grep"), "-q", "libampprof", "/proc/self/maps")
    assert Path(amp("paths", "daemon").stdout).is_relative_to(amp.folder)


@pytest.mark.parametrize("architecture", ["x86_64", "aarch64"])
def test_a_wheel_is_what_its_name_says(amp, wheels, architecture):
    wheel, tag = wheels[architecture], f"manylinux_2_28_{architecture}"
    version = amp("--version").stdout.split()[1]
    assert wheel.name == f"ampprof-{version}-py3-none-{tag}.whl"
    said = " ".join(amp.bare(tool("wheel", "auditwheel"), "show", wheel).stdout.split())
    assert f'is consistent with the following platform tag: "{tag}"' in said

    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(amp.folder)
    package = amp.folder / "ampprof"
    modules = {path.name for path in (ROOT / "python/ampprof").glob("*.py")}
    assert {path.name for path in package.iterdir()} == {*modules, "bin", "licenses", "py.typed"}
    notices = {
        folder.name: "".join(path.read_text() for path in folder.iterdir())
        for folder in (package / "licenses").iterdir()
        if folder.is_dir()
    }
    pins = (ROOT / "packaging/wheel/sources.txt").read_text().partition("# Tools")[0].splitlines()
    assert {pin.split()[0] for pin in pins if pin and pin[0] != "#"} <= set(notices)
    assert "LESSER GENERAL PUBLIC LICENSE" in notices["libmicrohttpd"]
    assert "Chart.js" in notices["chart.js"]


@pytest.mark.parametrize("architecture", ["x86_64", "aarch64"])
def test_a_wheels_shim_is_like_that_of_make(amp, wheels, architecture):
    def symbols(shim, *options):
        return set(
            amp.bare("nm", "-Dj", "--without-symbol-versions", *options, shim).stdout.split()
        )

    with zipfile.ZipFile(wheels[architecture]) as archive:
        shim = archive.extract("ampprof/bin/libampprof.so", amp.folder)
    usual = amp.build / "libampprof.so"
    assert symbols(shim, "--defined-only") <= symbols(usual, "--defined-only")
    assert "__gmon_start__" in symbols(shim, "--defined-only")
    dynamic = amp.bare("readelf", "--dynamic", shim).stdout.splitlines()
    assert [line.split()[-1] for line in dynamic if "NEEDED" in line] == ["[libc.so.6]"]
    # Zig has slower copies of these, which it would link in.
    assert {"memcpy", "memmove", "memset", "strlen"} <= symbols(shim, "--undefined-only")


IN_THE_ROOT = """
import json, os, platform, shutil, subprocess, sys, urllib.request

def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

os.chdir(os.environ["HOME"])
run(sys.executable, "-m", "pip", "install", "--user", "--no-index", sys.argv[1])
try:
    run("ampprof", "run", "--", "python", "-c", sys.argv[2])
    document = json.loads(run("python", "-m", "ampprof", "show", "--format", "json"))
    block = json.loads(run("python", "-c", sys.argv[3]))
    url = run("ampprof", "ui", "--no-browser", document["run"]["id"]).split()[-1]
    print(json.dumps({
        "glibc": os.confstr("CS_GNU_LIBC_VERSION"),
        "user": os.geteuid(),
        "tools": [name for name in ("cc", "gcc", "clang", "make") if shutil.which(name)],
        "documents": [document, block],
        "url": url,
        "page": urllib.request.urlopen(url).read().decode(),
        "doctor": json.loads(run("ampprof", "doctor", "--format", "json", "--", "python")),
    }))
finally:
    run("ampprof", "daemon", "stop")
"""


def test_a_plain_user_needs_only_the_wheel_on_glibc_2_28(amp, wheel):
    if os.geteuid() or amp.bare("unshare", "--mount", "true", status=None).returncode:
        pytest.skip("making the root takes root and a mount namespace")
    if platform.machine() != "x86_64":
        pytest.skip("the root is for x86-64")
    glibc = Path(cached_python("conda-glibc-2.28", "sysroot_linux-64=2.28")).parent.parent
    packages = ["pytorch-cpu=2.6.0", "numpy", "setuptools", "python=3.12"]
    python = Path(cached_python("conda-2.6.0", *packages)).parent.parent
    root = amp.folder / "root"
    shutil.copytree(glibc / "x86_64-conda-linux-gnu/sysroot/lib64", root / "lib64", symlinks=True)
    for name in ("dev", "proc", "python", "home", "tmp", "var/tmp"):
        (root / name).mkdir(parents=True)
        (root / name).chmod(0o1777)
    shutil.copy(wheel, root)
    enter = f"""mount --rbind /dev "$1/dev"; mount --rbind /proc "$1/proc"
        mount --bind -o ro "$2" "$1/python"
        exec env -i HOME=/home PATH=/home/.local/bin:/python/bin AMPPROF_HTTP=127.0.0.1:0 \
            "$(command -v chroot)" --userspec={NOBODY}:{NOBODY} "$1" python "${{@:3}}" """
    inside = ["-c", IN_THE_ROOT, f"/{wheel.name}", JOB, BLOCK]
    result = amp.bare("unshare", "--mount", "bash", "-ec", enter, "-", root, python, *inside)
    seen = json.loads(result.stdout)
    assert (seen["glibc"], seen["user"], seen["tools"]) == ("glibc 2.28", NOBODY, [])
    assert list(map(rows, seen["documents"])) == [JOB_ROWS] * 2
    assert seen["documents"][0]["run"]["id"] in seen["url"]
    assert "app.js" in seen["page"]
    assert seen["doctor"]["ok"]
    shim = next(check for check in seen["doctor"]["checks"] if check["check"] == "shim")
    assert shim["detail"] == "/home/.local/lib/python3.12/site-packages/ampprof/bin/libampprof.so"


@pytest.mark.parametrize(
    "words",
    [
        "pip install --target PLACE",
        "pip install --prefix PLACE",
        "pip install --user",
        "uv pip install --target PLACE",
        "uv pip install --prefix PLACE --link-mode symlink",
        "uv tool install",
        "pipx install",
    ],
)
def test_each_installer_gives_a_working_command(amp, wheel, words):
    # uv refuses a colon in an environment's path, as Python's venv does.
    place = amp.folder / ("my tools: v2" if "tool" not in words else "my tools")
    installer, *arguments = (place if word == "PLACE" else word for word in words.split())
    base = os.path.realpath(sys.executable)
    env = {
        "PYTHONUSERBASE": place,
        "PIP_BREAK_SYSTEM_PACKAGES": "1",
        "UV_PYTHON": base,
        "UV_CACHE_DIR": amp.folder / "uv",
        "UV_TOOL_DIR": place / "tools",
        "UV_TOOL_BIN_DIR": place / "bin",
        "PIPX_HOME": amp.folder / "pipx",
        "PIPX_BIN_DIR": place / "bin",
        "PIPX_MAN_DIR": place / "man",
        "PIPX_COMPLETION_DIR": place / "share",
    }
    command = [tool("installers", installer)]
    if installer == "pip":
        # An environment hides the user's packages unless it sees the system's.
        amp.bare(base, "-m", "venv", "--system-site-packages", amp.folder / "venv")
        command = [amp.folder / "venv/bin/pip"]
    amp.bare(*command, *arguments, wheel, env=env)
    profile_job(amp, place / "bin/ampprof")
    if (shim := Path(amp("paths", "shim").stdout.strip())).is_symlink():
        shim.unlink()


def test_pip_builds_from_a_git_url_with_the_systems_libraries(amp, checkout):
    programs = new_venv(amp)
    build(programs / "pip", "install", "--no-cache-dir", f"git+{checkout.as_uri()}")
    shutil.rmtree(checkout)
    profile_job(amp, programs / "ampprof")
    assert "libsqlite3" in amp.bare("readelf", "-d", amp("paths", "daemon").stdout.strip()).stdout
    assert amp.bare(programs / "python", "-m", "ampprof", "runs").stdout == amp("runs").stdout


def test_pip_builds_from_a_checkout_with_no_compiler_and_leaves_nothing(amp, checkout):
    programs = new_venv(amp)
    build(programs / "pip", "install", checkout, CC="absent")
    assert amp.bare("git", "-C", checkout, "status", "--porcelain").stdout == ""
    assert not (checkout / "build").exists()
    shutil.rmtree(checkout)
    profile_job(amp, programs / "ampprof")
    needed = amp.bare("readelf", "-d", amp("paths", "daemon").stdout.strip()).stdout
    assert "libmicrohttpd-ampprof" in needed


def test_pip_names_a_missing_package_first(amp):
    programs = new_venv(amp)
    said = amp.bare(programs / "pip", "install", ROOT, env={"PATH": programs}, status=1).stderr
    assert "needs the package 'make'" in said.partition("lines of output]")[2].splitlines()[1]


def test_a_build_that_cannot_fetch_names_the_packages_and_the_file(amp):
    env = {"CC": "absent", "XDG_CACHE_HOME": amp.folder, "AMPPROF_DEBIAN_MIRROR": "file:///absent"}
    command = [tool("wheel", "hatchling"), "build", "-t", "wheel", "-d", amp.folder]
    _, package, failure, address = amp.bare(
        *command, env=env, cwd=ROOT, status=1
    ).stderr.splitlines()
    assert "build-essential" in package
    assert "cannot fetch libjs-chart.js" in failure
    assert "file:///absent/pool/main/" in address
