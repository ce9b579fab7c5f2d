"""The aarch64 wheel's client, daemon and shim, with real frameworks, all under an emulator.

Most of the tests are those of x86-64. This module gives them other fixtures."""

import json
import platform
import re
import subprocess
import zipfile
from pathlib import Path

import pytest

from compiled import prelude, test_graph_counts
from health import test_findings, test_paddle_health
from health.scripts import BROKEN
from remedy_proofs import Scripts
from shim import test_paddle_counts, test_torch_dispatch, test_torch_reasons
from shim.test_torch_counts import MODELS, cast_counts, comparable, op_counts
from shim.test_torch_reasons import flops_by_module
from support import ROOT, Ampprof, rows

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the emulator is set up for x86-64"),
]


@pytest.fixture(scope="module")
def arm():
    """The scripts that run and compile aarch64 programs."""
    made = subprocess.run([ROOT / "scripts/arm-root"], capture_output=True, text=True)
    if made.returncode:
        pytest.skip(f"scripts/arm-root could not set up the emulator: {made.stderr[-500:]}")
    return Path(made.stdout.strip()) / "bin"


@pytest.fixture(scope="module")
def programs(arm, tmp_path_factory):
    """A folder like build/, whose `ampprof` runs the wheel's. The kernel cannot start an aarch64
    program by itself, so a script also takes the daemon's place beside the wheel's client."""
    folder = tmp_path_factory.mktemp("wheel")
    make = ["make", "-s", "wheel", "WHEEL_ARCHS=aarch64", f"DIST={folder}"]
    subprocess.run(make, cwd=ROOT, check=True)
    [wheel] = folder.glob("*_aarch64.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    parts, commands = folder / "ampprof/bin", tmp_path_factory.mktemp("commands")
    daemon = (parts / "ampprofd").rename(parts / "daemon")
    for script, program in (commands / "ampprof", parts / "ampprof"), (parts / "ampprofd", daemon):
        script.write_text(f'#!/bin/sh\nexec "{arm}/qemu" "{program}" "$@"\n')
        script.chmod(0o755)
        program.chmod(0o755)
    return commands


@pytest.fixture
def amp(arm, programs, tmp_path):
    with Ampprof(programs, tmp_path, str(arm / "python")) as ampprof:
        yield ampprof


def serve(arm, programs, folder, imports, env=None):
    with Ampprof(programs, folder, str(arm / "python")) as amp:
        scripts = Scripts(amp, imports, env)
        yield scripts
        scripts.server.stdin.close()
        scripts.server.wait()


@pytest.fixture(scope="module")
def forks(arm, programs, tmp_path_factory):
    """Each of its jobs is a forked child."""
    imports = "import torch; torch.optim.SGD([torch.ones(1)])"
    yield from serve(arm, programs, tmp_path_factory.mktemp("forks"), imports)


@pytest.fixture(scope="module")
def reference(forks):
    """A bare run's losses, and a dispatch mode's counts."""
    return json.loads(forks.amp.bare(*forks.amp.job("train.py", "reference")).stdout)


@pytest.mark.parametrize("precision", ["bf16", "fp16", "fp32"])
@pytest.mark.parametrize("model", MODELS)
def test_rows_and_losses_equal_those_of_a_bare_run(forks, reference, model, precision):
    bare = reference[f"{model} {precision}"]
    document = forks.profile_job("train.py", model, precision)
    log = forks.amp.folder / f"{document['run']['id']}.log"
    assert json.loads(log.read_text().splitlines()[-1]) == bare["losses"]
    expected = comparable({tuple(row[:3]): row[3:] for row in bare["ops"]}, document)
    assert comparable(op_counts(document), document) == expected
    assert {phase for _, _, phase in expected} == {"forward", "backward", "optimizer"}
    assert cast_counts(document) == {tuple(row[:2]): row[2:] for row in bare["casts"]}
    assert (document["run"]["steps"], document["blind_spots"]) == (3, [])
    assert all(row["time_ns"] for row in document["ops"] if row["flops"])


@pytest.mark.parametrize(
    "case", ["no_autocast", "other_thread", "custom_function", "explicit_cast", "promotion"]
)
def test_a_fault_is_found_on_its_line(forks, case):
    test_torch_reasons.test_a_fault_is_found_and_its_mended_twin_is_not(forks, case)


# Only the processor's flags tell where the first one overflows.
@pytest.mark.parametrize(
    "name", ["overflow-between-probes", "overflow-with-a-scaler", "no-scaler", "AdamW-fused"]
)
def test_a_broken_training_is_found_and_its_remedies_work(forks, name):
    test_findings.prove(forks, BROKEN[name], *forks.run(BROKEN[name].source))


def test_a_gradient_scaler_is_followed(forks):
    test_findings.test_the_scale_and_the_skipped_steps_are_the_scalers_own(forks, "")


def test_threads_lose_no_count(forks):
    test_torch_dispatch.test_threads_lose_nothing_and_keep_their_own_autocast_and_phase(forks)


def test_ops_that_throw_are_not_counted(forks):
    document = forks.profile_job("dispatch.py", "odd_tensors")
    assert rows(document) == {("aten::mm", "fp32", "forward"): (1, None)}
    test_torch_dispatch.test_checkpointing_counts_only_what_it_computes_again(forks)


def test_a_job_is_bit_identical_when_every_op_is_probed(amp):
    job = amp.job("probed_training.py")
    bare, probed = amp.bare(*job), amp("run", "-q", "--probe", "always", "--", *job)
    assert probed.stdout == bare.stdout and len(bare.stdout.splitlines()) == 5
    # The profiler's own lines have times and process ids. The client sees the emulator where its
    # daemon's program should be, and takes that for another build.
    noise = re.compile(r"ampprof: the running daemon is another build.*\n|\d+")
    assert noise.sub("", probed.stderr) == noise.sub("", bare.stderr)
    health = amp.show()["health"]
    assert None not in (health["lost_updates"], health["underflow"], health["loss_scale"])


def test_the_direct_path_counts_as_the_observer_does(amp):
    def outcome(env):
        output = amp("run", "--", *amp.job("frequent_ops.py"), env=env).stdout
        document = amp.show()
        assert (document["run"]["steps"], document["blind_spots"]) == (40, [])
        return output, op_counts(document), cast_counts(document), flops_by_module(document)

    observed = outcome({"AMPPROF_DIRECT": "0"})
    assert "direct" not in amp.notes()
    assert outcome({}) == observed
    assert {"direct", "direct_failed"} & amp.notes().keys() == {"direct"}


@pytest.fixture
def compiling(arm, programs, tmp_path):
    env = {"CXX": arm / "g++", "TORCHINDUCTOR_CACHE_DIR": tmp_path / "cache"}
    (tmp_path / "site-packages").mkdir()
    yield from serve(arm, programs, tmp_path, prelude.PRELUDE, env)


def test_compiled_graphs_are_counted(compiling):
    test_graph_counts.test_a_function_that_is_given_each_layer(compiling)


@pytest.mark.parametrize("mode", ["eager", "static", "to_static"])
def test_counts_equal_paddles_own(amp, mode):
    test_paddle_counts.test_counts_equal_paddles_own(amp, mode)


def test_paddle_computes_what_a_bare_run_does(amp):
    test_paddle_counts.test_the_job_computes_and_sees_what_a_bare_one_does(amp, "eager")


def test_paddles_exceptions_leave_no_state_behind(amp):
    test_paddle_counts.test_exceptions_leave_no_state_behind(amp)


@pytest.fixture
def paddle_forks(arm, programs, tmp_path):
    yield from serve(arm, programs, tmp_path, "import paddle")


def test_an_overflow_in_paddle_is_found_on_its_line(paddle_forks):
    test_paddle_health.test_an_overflow_is_found_on_its_line_and_its_remedy_works(paddle_forks)
