"""A job under `ampprof run` cannot tell: the same signals, streams, children and exit status."""

import contextlib
import fcntl
import os
import pty
import re
import shutil
import signal
import sqlite3
import subprocess
import termios
from collections import Counter

import pytest

from environments import cached_python
from support import BUILD, PATIENCE_S, children, compile_c, process_state, rows, wait_for

SHIM = BUILD / "libampprof.so"


@pytest.mark.parametrize("autostart", ["1", "0"], ids=["daemon-up", "daemon-down"])
@pytest.mark.parametrize(
    ("script", "status", "outcome"),
    [
        ("exit 0", 0, "finished"),
        ("exit 1", 1, "failed"),
        ("exit 42", 42, "failed"),
        ("exit 143", 143, "failed"),
        ("kill -TERM $$", -signal.SIGTERM, "killed"),
        ("kill -KILL $$", -signal.SIGKILL, "killed"),
        ("ulimit -c 0; kill -ABRT $$", -signal.SIGABRT, "killed"),
    ],
)
def test_it_ends_as_the_job_did(amp, script, status, outcome, autostart):
    amp("run", "--", "sh", "-c", script, status=status, env={"AMPPROF_AUTOSTART": autostart})
    assert amp.show()["run"]["status"] == outcome


def test_a_command_that_cannot_start(each_amp):
    (each_amp.folder / "data").touch()
    assert "./missing: No such file" in each_amp("run", "--", "./missing", status=127).stderr
    assert "./data: Permission denied" in each_amp("run", "--", "./data", status=126).stderr
    assert each_amp.runs() == []


def test_each_signal_reaches_the_handler_once(amp):
    keyboard, terminal = pty.openpty()
    job = amp.start(
        *("run", "--", *amp.job("lifecycle.py", "echoes_signals")),
        stdin=terminal,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    assert job.stdout.readline() == "ready\n"

    def to_every_process(number):
        for pid in [*children(job.pid), job.pid]:
            os.kill(pid, number)

    senders = [job.send_signal, lambda number: os.killpg(job.pid, number), to_every_process]
    cases = [
        (number, lambda send=send, number=number: send(number))
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGHUP)
        for send in senders
    ]
    cases += [
        (signal.SIGINT, lambda: os.write(keyboard, b"\x03")),
        (signal.SIGQUIT, lambda: os.write(keyboard, b"\x1c")),
    ]
    for number, send in cases:
        send()
        assert job.stdout.readline().strip() == number.name
        # The wrapper passes signals on in order, so a second copy would come before this one.
        job.send_signal(signal.SIGRTMIN)
        assert job.stdout.readline().strip() == "SIGRTMIN"
    job.send_signal(signal.SIGRTMAX)
    assert job.stdout.read() == ""
    assert job.wait() == 0
    os.close(keyboard)
    os.close(terminal)


def test_ctrl_z_and_fg_work_in_a_shell(amp):
    keyboard, terminal = pty.openpty()
    shell = subprocess.Popen(
        ["bash", "--norc", "-i"],
        **dict.fromkeys(("stdin", "stdout", "stderr"), terminal),
        env={**amp.env, "HISTFILE": "/dev/null"},
        cwd=amp.folder,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    amp.started.append(shell)
    command = f"{amp.program} run -q -- sh -c 'echo $$ $PPID >pids; read word; exit $word'"
    os.write(keyboard, f"{command}\n".encode())
    pids_file = amp.folder / "pids"
    pids = wait_for(lambda: pids_file.exists() and pids_file.read_text().split())
    wait_for(lambda: len(children(pids[1])) >= 2)
    os.write(keyboard, b"\x1a")
    wait_for(lambda: os.tcgetpgrp(keyboard) == shell.pid)
    wait_for(lambda: [process_state(pid) for pid in pids] == ["T", "T"])
    os.write(keyboard, b"fg; exit $?\n")
    wait_for(lambda: process_state(pids[0]) == "S")
    os.write(keyboard, b"17\n")
    assert shell.wait(PATIENCE_S) == 17
    os.close(keyboard)
    os.close(terminal)


def test_a_job_that_handles_the_stop_signal_is_not_left_hanging(amp):
    script = "trap 'exit 3' TSTP; echo ready; read never"
    # In a group of its own and not a session: an orphaned group cannot be stopped.
    job = amp.start("run", "--", "sh", "-c", script, start_new_session=False, preexec_fn=os.setpgrp)
    assert job.stdout.readline() == "ready\n"
    job.send_signal(signal.SIGTSTP)
    assert job.wait(PATIENCE_S) == 3


def test_stopping_and_continuing_only_the_job_does_not_stop_the_wrapper(amp):
    script = "echo $$; kill -STOP $$; exit 4"
    job = amp.start("run", "--", "sh", "-c", script)
    pid = int(job.stdout.readline())
    wait_for(lambda: process_state(pid) == "T")
    os.kill(pid, signal.SIGCONT)
    assert job.wait(PATIENCE_S) == 4


def test_a_paused_daemon_does_not_hold_the_job(amp):
    with amp.paused_daemon():
        result = amp("run", "--", *amp.job("lifecycle.py", "ends_by", "return"))
    assert "the daemon does not answer" in result.stderr
    assert rows(amp.show(), "aten::mm") == {("aten::mm", "fp32", "forward"): (37, 37 * 60)}


def test_a_daemon_that_starts_itself_holds_none_of_the_jobs_pipes(amp):
    script = '"$0" run -q -- sh -c "echo out; echo err >&2; echo extra >&7" 7>&1 2>&1 | cat'
    assert amp.bare("sh", "-c", script, amp.program).stdout == "out\nerr\nextra\n"
    pid = amp.json("daemon", "status")["pid"]
    assert [os.readlink(f"/proc/{pid}/fd/{fd}") for fd in range(3)] == [
        "/dev/null",
        "/dev/null",
        str(amp.home / "daemon.log"),
    ]
    assert os.getsid(pid) not in (os.getsid(0), pid)


def test_the_reader_sees_the_end_when_the_job_closes_its_output(amp):
    job = amp.start("run", "-q", "--", "sh", "-c", "echo last; exec >&-; read word; exit $word")
    assert job.stdout.read() == "last\n"
    job.stdin.write("9\n")
    assert job.wait() == 9


def test_closed_and_broken_streams_change_nothing(each_amp):
    closed = '"$0" run -- sh -c "test ! -e /proc/self/fd/1 && exit 7" <&- >&- 2>&-'
    each_amp.bare("sh", "-c", closed, each_amp.program, status=7)
    job = each_amp.start("run", "--", "sh", "-c", "read word; exit 8")
    job.stderr.close()
    job.stdin.close()
    assert job.wait() == 8
    assert [run["exit_code"] for run in each_amp.runs()] == [8, 7]


@pytest.mark.parametrize(
    "flags", [[], ["-static"], ["-fsanitize=address"]], ids=["dynamic", "static", "asan"]
)
def test_a_child_with_no_framework_behaves_as_before(amp, flags):
    program = compile_c("plain_child.c", amp.folder / "child", *flags)

    def odd_signal_state():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL if flags else signal.SIG_IGN)

    options = {"status": 3, "preexec_fn": odd_signal_state}
    bare, result = amp.bare(program, **options), amp("run", "-q", "--", program, **options)
    assert (result.stdout, result.stderr) == (bare.stdout, bare.stderr)
    assert amp.show()["run"]["processes"] == 0


def test_in_a_child_with_no_framework_the_shim_makes_no_system_call(amp):
    strace = shutil.which("strace")
    if not strace or amp.bare(strace, "true", status=None).returncode:
        pytest.skip("strace cannot be used here")

    def calls(*wrapper):
        lines = amp.bare(*wrapper, strace, "-f", "true").stderr.splitlines()
        return Counter(line.partition("(")[0] for line in lines)

    added = calls(amp.program, "run", "-q", "--") - calls()
    # The rest is the loader's, which maps one more library.
    assert added.pop("openat") == added.pop("close") == 1
    assert set(added) <= {"read", "pread64", "fstat", "newfstatat", "mmap", "munmap", "mprotect"}


def test_a_shell_behaves_as_before(amp):
    script = "cat | tr a-z A-Z | sort; (exit 4) || echo $?; yes | head -1; env | cut -d= -f1 | sort"
    bare = amp.bare("bash", "-c", script, input="b\na\n")
    result = amp("run", "-q", "--", "bash", "-c", script, input="b\na\n")
    added = [
        "AMPPROF_JOURNALS",
        "AMPPROF_RUN_ID",
        "AMPPROF_SCOPE",
        "AMPPROF_SOCKET",
        "AMPPROF_PROBE",
    ]
    added += ["AMPPROF_GPU", "AMPPROF_WRAPPER_HOST", "CUDA_INJECTION64_PATH", "LD_PRELOAD"]
    assert [line for line in result.stdout.split() if line not in added] == bare.stdout.split()
    assert result.stderr == bare.stderr


def test_the_users_own_preload_still_works(amp):
    library = compile_c("user_preload.c", amp.folder / "own.so", "-shared", "-fPIC")
    script = "import os, torch; torch.ones(2, 3) @ torch.ones(3, 5); print(os.getuid())"
    # Under two wrappers, which must not preload the shim twice.
    command = [amp.program, "run", "--", amp.python, "-c", script]
    assert amp("run", "--", *command, env={"LD_PRELOAD": library}).stdout == "4242\n"
    assert rows(amp.show(), "aten::mm") == {("aten::mm", "fp32", "forward"): (1, 60)}


def test_it_works_from_a_folder_whose_name_ld_preload_cannot_hold(amp):
    folder = amp.folder / "my tools: $LIB"
    folder.mkdir()
    amp.bare("cp", BUILD / "ampprof", BUILD / "ampprofd", SHIM, folder)
    script = "grep -c libampprof /proc/self/maps; echo $LD_PRELOAD"
    result = amp.bare(folder / "ampprof", "run", "-q", "--", "sh", "-c", script)
    mappings, link = result.stdout.split()
    os.unlink(link)
    assert (int(mappings) > 0, result.stderr) == (True, "")


def test_the_shim_needs_only_an_old_libc_and_exports_five_symbols(amp):
    dynamic = amp.bare("readelf", "--dynamic", "--version-info", "--wide", SHIM).stdout
    assert re.findall(r"NEEDED.*\[(.*)\]", dynamic) == ["libc.so.6"]
    versions = set(re.findall(r"Name: ([A-Z]+)_(\d+)\.(\d+)", dynamic))
    assert {library for library, _, _ in versions} == {"GLIBC"}
    assert max((int(major), int(minor)) for _, major, minor in versions) <= (2, 17)
    assert amp.bare("nm", "-Dj", "--defined-only", SHIM).stdout.split() == [
        "InitializeInjection",
        "_ZN2at27getStepCallbacksUnlessEmptyENS_11RecordScopeE",
        "__asan_default_options",
        "__gmon_start__",
        "ampprof_report",
    ]
    used = set(re.findall(r"^\w+", amp.bare("nm", "-Dju", SHIM).stdout, re.MULTILINE))
    assert not used & {"abort", "__assert_fail", "exit", "fprintf", "write"}
    # These go by the job's locale. In a Turkish one, DB_CREDENTIAL would not name a secret.
    assert [name for name in used if re.search("ctype|case|to(lower|upper)|strtod", name)] == []


def test_the_shim_loads_into_glibc_2_17(amp):
    prefix = cached_python("conda-glibc-2.17", "sysroot_linux-64=2.17").removesuffix("/bin/python")
    sysroot = f"{prefix}/x86_64-conda-linux-gnu/sysroot"
    loader = [f"{sysroot}/lib64/ld-linux-x86-64.so.2", "--library-path", f"{sysroot}/lib64"]
    program = [*loader, f"{sysroot}/usr/bin/getconf", "GNU_LIBC_VERSION"]
    result = amp("run", "-q", "--", *program)
    assert (result.stdout, result.stderr) == ("glibc 2.17\n", "")


@pytest.mark.long
def test_a_conda_environment_is_counted_like_a_venv(amp):
    in_venv = amp.profile("train.py", "conv", "bf16")
    amp.python = cached_python("conda-2.14.1", "pytorch-cpu=2.14.1", "numpy", "setuptools")
    in_conda = amp.profile("train.py", "conv", "bf16")
    assert in_conda["run"]["framework_version"] == "2.14.1"
    names = ("aten::convolution", "aten::convolution_backward", "aten::addmm", "aten::mm")
    assert rows(in_conda, *names) == rows(in_venv, *names) != {}


def test_of_wrappers_that_end_together_one_prints_the_summary(amp):
    def launches():
        with contextlib.closing(sqlite3.connect(database)) as connection:
            query = "SELECT count(*) FROM sources WHERE role = 'launch' AND state = 'running'"
            return connection.execute(query).fetchone()[0]

    database = amp.daemon()["database"]
    # The second job takes up the run again, after another wrapper has had the last word.
    for count in 4, 1:
        wrappers = [amp.start("run", "--run-id", "shared", "--", "cat") for _ in range(count)]
        wait_for(lambda count=count: launches() == count)
        for wrapper in wrappers:
            wrapper.stdin.close()
        said = "".join(wrapper.stderr.read() for wrapper in wrappers)
        assert said.count("ampprof: http://") == 1, said
