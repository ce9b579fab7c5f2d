"""`ampprof doctor --gpu`, on the doubles of CUDA and of CUPTI. Their clock moves only with kernels,
so no result here depends on this machine's speed."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import BUILD, HELPERS, ROOT, compile_c, process_state, wait_for

FACTS = ["ampprof", "python", "framework", "gpu", "driver", "cupti"]
CHECKS = ["counts", "kernels", "profiler", "graph", "health", "windows", "overhead"]
CUDA_12_8 = 26


@pytest.fixture
def scratch(amp):
    """The TMPDIR of `amp`. Nothing may be left in it, and no process that knows of it."""
    folder = amp.folder / "scratch"
    folder.mkdir()
    amp.env["TMPDIR"] = str(folder)
    yield folder
    wait_for(lambda: not any(folder.iterdir()) and not users_of(folder))
    assert not amp.home.exists()


def users_of(folder):
    def uses(environment):
        try:
            return f"AMPPROF_HOME={folder}/".encode() in environment.read_bytes()
        except OSError:
            return False

    found = [int(path.parent.name) for path in Path("/proc").glob("[0-9]*/environ") if uses(path)]
    return [pid for pid in found if process_state(pid)]


@pytest.fixture
def doctor(amp, scratch):
    """Gives the report's rows by name."""

    def doctor(python, *checks, options=(), status=1, **env):
        only = [f"--only={check}" for check in checks]
        command = ["doctor", "--gpu", "--seconds=1", "--format=json", *only, *options, "--", python]
        document = json.loads(amp(*command, env=env, status=status).stdout)
        assert document["ok"] == (status == 0)
        return {row.pop("check"): row for row in document["checks"]}

    return doctor


def problems(rows):
    return {name: row["detail"] for name, row in rows.items() if not row["ok"]}


@pytest.mark.matrix
def test_it_passes_when_installed_with_no_network_and_no_compiler(amp, scratch, gpu_python):
    isolate = ["unshare", "--net"] + ["--map-root-user"] * bool(os.geteuid())
    if subprocess.run([*isolate, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot make a network namespace")
    prefix = amp.folder / "installed"
    amp.bare("packaging/install", "add", BUILD, cwd=ROOT, env={"PREFIX": prefix})
    (amp.folder / "json.py").write_text("raise SystemExit('imported from the current folder')")
    # None of these may reach the jobs, or lead to another daemon.
    settings = {"AMPPROF_DAEMON": "nonsense", "AMPPROF_BUDGET": "1%", "AMPPROF_DISABLE": 1}
    launcher = {"RANK": 1, "WORLD_SIZE": 4}
    doctor = ["ampprof", "doctor", "--gpu", "--seconds", "1", "--", gpu_python()]
    command = [*isolate, shutil.which("env"), f"PATH={prefix}/bin", *doctor]
    report = amp.bare(*command, env={**settings, **launcher}).stdout

    lines = [line.split(None, 2) for line in report.splitlines()[1:]]
    assert [line[:2] for line in lines] == [
        [name, "skipped" if name == "health" else "ok"] for name in FACTS + CHECKS
    ]
    details = {name: detail for name, _, detail in lines}
    assert details["gpu"] == "CUDA double, sm_90, 80 GiB; the first of 1"
    assert details["counts"].startswith("20 steps, 520 calls and 5,620,367,360 FLOPs")
    assert re.match(r"([\d,]+) kernels in .* for torch.profiler \1 in", details["kernels"])
    assert details["graph"].startswith("203 steps")
    assert "traced nothing" not in details["overhead"]
    assert str(amp.folder) not in report


def test_counts_fail_if_pytorch_hides_its_ops(amp, doctor, gpu_python):
    library = compile_c("mute_observers.c", amp.folder / "mute.so", "-shared", "-fPIC")
    found = problems(doctor(gpu_python(), "counts", LD_PRELOAD=library))
    assert found["counts"].endswith("observers are called before and after each op")


@pytest.mark.long
def test_kernels_and_profiler_fail_if_cupti_serves_them_differently(doctor, gpu_python):
    faults = "slow-under-cupti,no-second-client"
    found = problems(doctor(gpu_python(), "kernels", "profiler", CUDA_DOUBLE_FAULT=faults))
    assert found["kernels"].startswith("the times differ: ")
    assert found["profiler"].startswith("after ampprof, torch.profiler got 0 of its ")


@pytest.mark.long
def test_the_graph_fails_if_kernels_are_lost_and_cuda_12_has_no_windows(doctor, gpu_python):
    fault = {"CUDA_DOUBLE_FAULT": "lost-graph-kernels"}
    rows = doctor(gpu_python(CUDA_12_8), "graph", "windows", **fault)
    assert problems(rows) == {"graph": "kernels of the graph are missing: 200 replays gave 999"}
    assert rows["windows"]["skipped"] and "before CUPTI 13.0 Update 1" in rows["windows"]["detail"]


@pytest.mark.long
def test_windows_fail_if_the_later_ones_have_no_times(doctor, gpu_python):
    found = problems(doctor(gpu_python(), "windows", CUDA_DOUBLE_FAULT="untimed-windows"))
    assert found["windows"].endswith("windows timed no kernels under their ops")


def test_a_job_that_hangs_is_ended(doctor, gpu_python):
    rows = doctor(gpu_python(), "windows", options=["--timeout=6"], CUDA_DOUBLE_FAULT="deadlock")
    assert problems(rows) == {"windows": "the job with --gpu auto did not end in 6 s"}


@pytest.mark.long
def test_overhead_fails_if_an_attached_cupti_slows_the_gpu(doctor, gpu_python):
    found = problems(doctor(gpu_python(), "overhead", CUDA_DOUBLE_FAULT="slow-under-cupti"))
    assert found["overhead"].startswith("auto adds more than 5% to a large step; ")
    assert re.search(r"off [+-]0.0%, auto \+100.0%, always \+100.0%", found["overhead"])


def test_it_says_that_there_is_no_gpu(amp, doctor):
    rows = doctor(amp.python)
    assert list(rows) == ["ampprof", "python", "framework", "gpu"]
    assert problems(rows)["gpu"].startswith("PyTorch has no GPU to use: ")


def test_it_says_that_there_is_no_pytorch_or_no_python(amp, doctor):
    without_packages = amp.folder / "python"
    without_packages.write_text(f'#!/bin/sh\nexec "{amp.python}" -S "$@"\n')
    without_packages.chmod(0o755)
    assert "has no PyTorch" in problems(doctor(without_packages))["framework"]
    assert "cannot run /no/python" in problems(doctor("/no/python"))["python"]
    assert "it printed nothing" in problems(doctor("true"))["python"]


def fake_torch(amp, text):
    (amp.folder / "torch.py").write_text(text)
    return {"PYTHONPATH": f"{amp.folder}:{HELPERS / 'site'}"}


def test_a_jobs_error_is_quoted_without_secrets(amp, doctor):
    text = "import os; raise OSError(f'denied for {os.environ[\"HF_TOKEN\"]}\\nSome advice.')"
    rows = doctor(amp.python, "counts", HF_TOKEN="a-secret-of-mine", **fake_torch(amp, text))
    assert problems(rows) == {"counts": "the job with --gpu off failed: OSError: denied for ***"}


def test_it_leaves_nothing_behind_even_if_it_is_killed(amp, scratch):
    env = fake_torch(amp, "import signal; open('started', 'w'); signal.pause()")
    doctor = amp.start("doctor", "--gpu", "--", amp.python, env=env)
    wait_for((amp.folder / "started").exists)
    assert users_of(scratch)
    doctor.kill()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--only", "graph"], "go with --gpu"),
        (["--gpu", "--only", "speed"], "windows or overhead, not 'speed'"),
        (["--gpu", "--seconds", "0"], "--seconds takes whole seconds from 1"),
        (["--gpu", "--timeout", "30"], "must be above --seconds, which is 60"),
    ],
)
def test_bad_usage(amp, options, message):
    assert message in amp("doctor", *options, status=2).stderr
