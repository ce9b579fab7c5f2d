"""A wheel's `ampprof` command and `python -m ampprof`, laid out by hand from the existing build."""

import os
import re
import shutil
import signal
import subprocess
import sys

import pytest

from support import BUILD, ROOT

MARK = "build-test"
SITE = "lib/python3.12/site-packages"


@pytest.fixture(scope="module")
def launcher(tmp_path_factory):
    folder = tmp_path_factory.mktemp("launcher")
    make = ["make", "-sC", ROOT, f"BUILD={folder}", f"BUILD_MARK={MARK}", folder / "launcher"]
    subprocess.run(make, check=True, env={**os.environ, "MAKEFLAGS": ""})
    return folder / "launcher"


def add_package(site, mark=MARK):
    programs = shutil.copytree(ROOT / "python/ampprof", site / "ampprof") / "bin"
    programs.mkdir()
    for name in ("ampprof", "ampprofd", "libampprof.so"):
        shutil.copy(BUILD / name, programs)
    (programs / mark).touch()
    return programs


def add_command(launcher, prefix):
    (prefix / "bin").mkdir(parents=True)
    return shutil.copy(launcher, prefix / "bin/ampprof")


@pytest.fixture(params=["command", "module"])
def ways(request, amp, launcher):
    """The words that run the C program directly, and those that run it through the package."""
    programs = add_package(amp.folder / SITE)
    amp.env["PYTHONPATH"] = str(amp.folder / SITE)
    if request.param == "module":
        return [programs / "ampprof"], [sys.executable, "-m", "ampprof"]
    return [programs / "ampprof"], [add_command(launcher, amp.folder)]


def watch_job(amp, way, *job, **options):
    options = {"encoding": None, "status": None, **options}
    result = amp.bare(*way, "run", "-q", "--", *job, **options)
    output = re.sub(rb"AMPPROF_(RUN_ID|SCOPE)=[^\0]*", b"", result.stdout)
    return result.returncode, output, result.stderr


@pytest.mark.parametrize("locale", [{}, {"LC_CTYPE": "C"}, {"LANG": "C.UTF-8"}])
def test_the_job_gets_the_same_variables_and_arguments(amp, ways, locale):
    env = {"LANG": None, "LC_ALL": None, "LC_CTYPE": None, "ODD name": "\udcff=\n", **locale}
    odd = [b"\xff\xfe", "é".encode(), b"", b"a b"]
    job = ["sh", "-c", "cat /proc/$$/environ /proc/$$/cmdline; exit 7", *odd]
    direct, wrapped = (watch_job(amp, way, *job, env=env) for way in ways)
    assert direct[0] == 7
    assert b"ODD name=\xff=\n\0" in direct[1]
    assert direct[1].endswith(b"\0".join(odd) + b"\0")
    assert wrapped == direct


@pytest.mark.parametrize("ignored", ["", "SIGINT SIGHUP SIGCHLD", "SIGPIPE SIGXFSZ"])
def test_the_job_gets_the_same_signal_state(amp, ways, ignored):
    def set_state():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        for name in ignored.split():
            signal.signal(signal.Signals[name], signal.SIG_IGN)

    job = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    direct, wrapped = (watch_job(amp, way, *job, preexec_fn=set_state) for way in ways)
    blocked, ignoring = (int(word, 16) for word in direct[1].split()[1::2])
    assert blocked >> (signal.SIGUSR1 - 1) & 1
    assert ignoring >> (signal.SIGPIPE - 1) & 1 == ("SIGPIPE" in ignored)
    if "SIGPIPE" in ignored and "-m" in ways[1]:
        # Python keeps no record of these two, so they come back at their default.
        ignoring &= ~(1 << signal.SIGPIPE - 1 | 1 << signal.SIGXFSZ - 1)
        assert [int(word, 16) for word in wrapped[1].split()[1::2]] == [blocked, ignoring]
    else:
        assert wrapped == direct


def test_the_job_gets_the_same_open_files(amp, ways):
    shell = ["sh", "-c", 'exec "$@" 0<&- 7</dev/zero', "-"]
    job = ["sh", "-c", "ls /proc/$$/fd; true"]
    direct, wrapped = (watch_job(amp, [*shell, *way], *job) for way in ways)
    assert direct == (0, b"1\n2\n7\n", b"")
    assert wrapped == direct


def test_a_job_that_is_killed_ends_it_in_the_same_way(amp, ways):
    direct, wrapped = (watch_job(amp, way, "sh", "-c", "kill -PIPE $$") for way in ways)
    assert direct[0] == -signal.SIGPIPE
    assert wrapped == direct


def test_help_completion_and_paths_are_the_same(amp, ways):
    for arguments in ([], ["--help"], ["--complete", "do"], ["paths"], ["nonsense"]):
        direct, wrapped = (amp.bare(*way, *arguments, status=None) for way in ways)
        assert direct.stdout + direct.stderr
        assert vars(wrapped) | {"args": None} == vars(direct) | {"args": None}


def test_a_program_that_cannot_run_is_named(amp, ways):
    (program,), wrapped = ways
    program.chmod(0o644)
    said = amp.bare(*wrapped, status=126).stderr
    assert re.fullmatch("ampprof: cannot run .*/ampprof/bin/ampprof: Permission denied\n", said)


@pytest.mark.parametrize(
    "site", [SITE, "lib64/python3.8/site-packages", "lib/python3/dist-packages", "lib/python", "."]
)
def test_the_command_finds_its_own_package(amp, launcher, site):
    prefix = amp.folder / "my [tools]: *v2\\"
    add_package(prefix / "lib/python3.10/site-packages", "build-other")
    programs = add_package(prefix / site)
    (amp.folder / "link").symlink_to(add_command(launcher, prefix))
    assert amp.bare(amp.folder / "link", "paths", "daemon").stdout == f"{programs}/ampprofd\n"


def test_a_command_without_its_package_says_so(amp, launcher):
    said = amp.bare(add_command(launcher, amp.folder), status=127).stderr
    assert "cannot find the Python package" in said


@pytest.mark.parametrize("build", [None, "/elsewhere"])
def test_a_checkout_uses_the_build_folder(amp, build):
    ask = "from ampprof._native import PROGRAM, SHIM; print(PROGRAM, SHIM, sep='\\n')"
    env = {"PYTHONPATH": ROOT / "python", "AMPPROF_BUILD": build}
    folder = build or ROOT.resolve() / "build"
    said = amp.bare(sys.executable, "-c", ask, env=env).stdout
    assert said == f"{folder}/ampprof\n{folder}/libampprof.so\n"
