"""What --probe looks at, and that looking leaves the job as it is."""

import re

import pytest

from cuda_double import without_reads
from cuda_double.apart import returned
from health.scripts import BROKEN, in_fp16
from remedy_proofs import serve_scripts
from support import untimed

pytestmark = pytest.mark.matrix

# The processor tells of no overflow here: this is how a NaN comes and goes unseen.
PASSING = in_fp16("h / h if step == 20 else h", scaler="init_scale=16").replace(
    "h = model(x)", "h = model(x) * (y > 0)"
)


def profile(amp, source, *options):
    (amp.folder / "job.py").write_text(source)
    amp("run", *options, "--", amp.python, "job.py")
    return amp.show()


def blamed(document):
    return [(f["reason"], f["op"]) for f in document["findings"] if f["kind"] == "numerics"]


def test_a_nan_that_passes_is_noticed_by_default_and_placed_with_always(amp):
    by_default = profile(amp, PASSING)
    assert blamed(by_default) == [("non-finite", None)]
    assert by_default["health"]["probed_steps"] < 10
    always = profile(amp, PASSING, "--probe", "always")
    assert blamed(always) == [("non-finite", "aten::div")]
    assert always["health"]["probed_steps"] >= 30
    assert by_default["findings"][0]["first_step"] == always["findings"][0]["first_step"] == 20
    assert untimed(always["ops"]) == untimed(by_default["ops"])


def test_off_probes_nothing_and_does_not_pass_for_healthy(tmp_path, python):
    with serve_scripts(tmp_path, python, "import torch", {"AMPPROF_PROBE": "off"}) as scripts:
        path, unseen = scripts.run(BROKEN["no-scaler"].source)
        assert (blamed(unseen), set(unseen["health"].values())) == ([], {None})
        refusal = scripts.amp("check", path.stem, "--healthy", status=2).stdout
        assert "was probed, so its health is not known" in refusal
        scripts.amp("check", path.stem, "--healthy", "--allow-incomplete")
        _, stalled = scripts.run(BROKEN["gradient-at-any-scale"].source)
        assert blamed(stalled) == [("skipped-steps", None)]


def test_a_mode_that_does_not_exist_is_refused(amp):
    refusal = amp("run", "--probe", "often", "--", "true", status=2).stderr
    assert "--probe and AMPPROF_PROBE take auto, always or off, not 'often'" in refusal


def test_a_budget_leaves_no_step_of_the_loss_or_the_scaler_out(amp):
    source = in_fp16("h * (3e5 if step > 1490 else 1)", steps=1510, scaler="init_scale=16")
    document = profile(amp, source, "--budget", "0.1%")
    health = document["health"]
    assert document["run"]["sampled"]
    assert (health["first_non_finite_step"], health["skipped_steps"]) == (1491, 20)
    assert blamed(document) == [("non-finite", "aten::mul"), ("skipped-steps", "aten::mul")]


def test_a_job_is_bit_identical_when_every_op_is_probed(amp):
    job = amp.job("probed_training.py")
    bare, probed = amp.bare(*job), amp("run", "-q", "--probe", "always", "--", *job)
    assert probed.stdout == bare.stdout
    # The profiler's own lines have times and process ids.
    assert re.sub(r"\d+", "", probed.stderr) == re.sub(r"\d+", "", bare.stderr)
    assert len(bare.stdout.splitlines()) == 5
    health = amp.show()["health"]
    assert None not in (health["lost_updates"], health["underflow"], health["loss_scale"])


@pytest.mark.long
def test_probes_do_not_wait_for_a_gpu_and_take_little_of_its_memory(cuda_amp, subtests):
    cases = "training", "busy", "failing", "unproven"
    job = cuda_amp.job("cuda_health.py", *cases)
    bare = returned(cuda_amp.bare(*cuda_amp.job("cuda_health.py", "training")), "training")
    always = cuda_amp("run", "--gpu", "off", "--probe", "always", "--", *job)
    with subtests.test("always"):
        seen = returned(always, "training")
        assert seen["launches"] > bare["launches"]
        for name in ("synchronisations", "allocations", "allocated_bytes", "random", "profiled"):
            assert seen[name] == bare[name], name
        assert 0 <= seen["peak_bytes"] - bare["peak_bytes"] < 1 << 20
    with subtests.test("values that arrive late"):
        assert returned(always, "busy") == {"synchronisations": 0}
        health = cuda_amp.show("busy")["health"]
        assert (health["first_non_finite_step"], health["skipped_steps"]) == (3, 2)
        assert health["loss_scale"] == 256
    with subtests.test("an error stops the reading and does not reach the job"):
        assert returned(always, "failing") == {"synchronisations": 0}
        assert cuda_amp.show("failing")["health"]["first_non_finite_step"] is None
    with subtests.test("a device that gives a wrong 1 is not believed"):
        assert cuda_amp.show("unproven")["health"]["first_non_finite_step"] is None


@pytest.mark.long
def test_by_default_no_kernel_is_added_and_with_off_no_call(cuda_amp):
    job = cuda_amp.job("cuda_health.py", "training")
    bare = returned(cuda_amp.bare(*job), "training")
    for mode, part in {"auto": without_reads, "off": dict}.items():
        seen = returned(cuda_amp("run", "--gpu", "off", "--probe", mode, "--", *job), "training")
        assert part(seen) == part(bare)
