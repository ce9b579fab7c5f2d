"""Each op is counted once, as it reaches its kernel, however it gets there."""

import json

import pytest

from support import blind_spots, compile_c, rows

pytestmark = pytest.mark.matrix


def find(document, op):
    (row,) = (row for row in document["ops"] if row["op"] == op)
    return row


def test_threads_lose_nothing_and_keep_their_own_autocast_and_phase(forks):
    document = forks.profile_job("dispatch.py", "threads")
    assert rows(document, "aten::mm") == {
        ("aten::mm", "bf16", "forward"): (600, 600 * 60),
        ("aten::mm", "bf16", "backward"): (600, 600 * 60),
        ("aten::mm", "fp32", "forward"): (200, 200 * 60),
        ("aten::mm", "fp32", "backward"): (200, 200 * 60),
    }
    assert rows(document, "aten::add_")["aten::add_", "fp32", "optimizer"] == (800, None)
    assert document["run"]["steps"] == 800


def test_helpers_on_a_kernels_worker_threads_are_not_counted(amp):
    document = amp.profile("dispatch.py", "kernel_threads", env={"OMP_NUM_THREADS": 4})
    assert rows(document) == {
        ("aten::convolution", "fp64", "forward"): (2, 2 * 64 * (8 * 162 + 16 * 54)),
        ("aten::bmm", "int", "forward"): (1, 2 * 64 * 40**3),
    }
    assert not rows(document, "aten::select", "aten::copy_", "aten::as_strided", "aten::zero_")


def test_the_dtype_follows_promotion_and_ignores_python_numbers(forks):
    document = forks.profile_job("dispatch.py", "dtypes")
    expected = {
        "mul": ("bf16", 8),
        "div": ("fp32", 4),
        "sub": ("bf16", 16),
        "atan2": ("fp32", 16),
        "maximum": ("fp64", 12),
        "fmod": ("int", 32),
        "sqrt": ("fp32", 32),
        "add": ("fp32", 32),
        "neg": ("other", 32),
        "prod": ("fp32", 8),
        "tanh": ("fp16", 8),
        "_foreach_lerp_": ("bf16", 32),
        "cat": ("fp32", 32),
    }
    seen = {name: find(document, f"aten::{name}") for name in expected}
    assert {name: (row["dtype"], row["bytes"]) for name, row in seen.items()} == expected
    assert all(row["calls"] == 1 and row["flops"] is None for row in seen.values())
    assert {(c["from"], c["to"]): (c["calls"], c["bytes"]) for c in document["casts"]} == {
        ("fp32", "fp8"): (1, 16),
        ("fp8", "bf16"): (1, 4),
        ("fp16", "fp32"): (1, 8),
        ("fp32", "fp16"): (2, 32),
    }
    assert document["coverage"]["basis"] == "calls"
    assert document["coverage"]["flops"] is None


def test_flops_equal_the_formulas(forks):
    document = forks.profile_job("dispatch.py", "shapes")
    lstm = 2 * 5 * 2 * 16 * (3 + 4)
    encoder = 2 * 10 * (4 * 8 * 8 + 2 * 8 * 12) + 2 * (2 * 2 * 5 * 5 * 8)
    assert {op: flops for (op, _, _), (_, flops) in rows(document).items()} == {
        "aten::mv": 12,
        "aten::dot": 6,
        "aten::addmv": 12,
        "aten::addr": 12,
        "aten::addbmm": 7 * 60,
        "aten::baddbmm_": 7 * 60,
        "aten::mm": 60,
        "aten::bmm": 4 * 60,
        "aten::convolution": 2 * (3 * 3 * 2 * 3) * (2 * 8),
        "aten::_scaled_dot_product_flash_attention_for_cpu": 2 * (2 * 2 * 3 * 5 * 7 * 8),
        "aten::mkldnn_rnn_layer": lstm,
        "aten::mkldnn_rnn_layer_backward": 2 * lstm,
        "aten::_transformer_encoder_layer_fwd": encoder,
    }
    assert find(document, "aten::mm")["bytes"] == 4 * (6 + 15 + 15)  # without the out= tensor


def test_odd_tensors_and_failing_ops_do_no_harm(amp):
    job = amp.job("dispatch.py", "odd_tensors")
    bare, result = amp.bare(*job), amp("run", "-q", "--", *job)
    assert (result.stdout, result.stderr) == ("refused\n" * 4, bare.stderr)
    document = amp.show()
    # The sparse product's work is not known. The meta and the failing ones never ran.
    assert rows(document) == {("aten::mm", "fp32", "forward"): (1, None)}
    assert find(document, "aten::mm")["bytes"] is None
    sizes = {op: find(document, f"aten::{op}")["bytes"] for op in ("relu", "sigmoid", "exp")}
    assert sizes == {"relu": None, "sigmoid": 4 * 6, "exp": 4 * 24}
    assert document["coverage"]["basis"] == "calls"


def test_a_custom_op_counts_as_the_ops_that_it_calls_or_else_as_itself(forks):
    document = forks.profile_job("dispatch.py", "custom_ops")
    assert rows(document, "aten::mm", "demo::wrapper", "demo::opaque") == {
        ("aten::mm", "bf16", "forward"): (3, 180),
        ("aten::mm", "fp32", "forward"): (3, 180),
        ("aten::mm", "fp32", "backward"): (3, 180),
        ("demo::opaque", "fp32", "forward"): (3, None),
    }
    brief = {row["op"]: row["calls"] for row in document["ops"] if "brief" in row["op"]}
    assert brief == {f"brief::op{index}": 1 for index in range(20)}
    assert any("demo::opaque" in spot["detail"] for spot in document["blind_spots"])
    assert document["run"]["complete"]


def test_a_custom_op_that_may_hide_a_kernel_is_named(forks):
    assert (
        "demo::mlp" in blind_spots(forks.profile_job("dispatch.py", "partly_opaque"))["custom-op"]
    )


def test_optimized_torchscript_is_a_blind_spot(amp):
    result = amp("run", "--", *amp.job("dispatch.py", "torchscript"), status=None)
    if result.returncode == 77:
        pytest.skip("this PyTorch has no optimize_for_inference")
    document = amp.show()
    assert (result.returncode, document["run"]["complete"]) == (0, False)
    assert [spot["kind"] for spot in document["blind_spots"]] == ["compiled"] * 2


def test_custom_attention_with_no_formula_is_unweighed(forks):
    document = forks.profile_job("dispatch.py", "custom_attention")
    assert rows(document)["demo::flash_attn_forward", "bf16", "forward"] == (1, None)
    assert (document["coverage"]["basis"], document["coverage"]["unweighed"]) == ("flops", 0.5)


def test_subclasses_modes_and_transforms_count_the_real_work_once(forks):
    assert rows(forks.profile_job("dispatch.py", "subclasses"), "aten::mm", "aten::bmm") == {
        ("aten::mm", "bf16", "forward"): (1, 60),
        ("aten::mm", "fp32", "forward"): (1, 60),
        ("aten::mm", "fp16", "forward"): (1, 60),
        ("aten::bmm", "fp32", "forward"): (1, 7 * 60),
        ("aten::mm", "fp64", "forward"): (1, 60),
        ("aten::mm", "fp64", "backward"): (1, 60),
    }


def test_checkpointing_counts_only_what_it_computes_again(forks):
    assert rows(
        forks.profile_job("dispatch.py", "checkpointed"), "aten::addmm", "aten::_softmax"
    ) == {
        ("aten::addmm", "fp32", "forward"): (2, 60 + 140),
        ("aten::addmm", "fp32", "backward"): (1, 60),
        ("aten::_softmax", "fp32", "forward"): (1, None),
        ("aten::_softmax", "fp32", "backward"): (1, None),
    }


@pytest.mark.long
def test_an_aotinductor_package_is_a_blind_spot(amp):
    job, cache = (
        amp.job("observed.py", "packaged"),
        {"TORCHINDUCTOR_CACHE_DIR": amp.folder / "cache"},
    )
    result = amp("run", "--", *job, env=cache, status=None)
    if result.returncode == 77:
        pytest.skip("this PyTorch has no AOTInductor packages")
    assert result.stdout == "[2, 4]\n", result.stderr
    document = amp.show()
    assert any("AOTInductor" in spot["detail"] for spot in document["blind_spots"])
    assert not document["run"]["complete"]


def test_torch_profiler_sees_the_same_events_and_changes_no_count(amp):
    job = amp.job("observed.py", "profiled")
    seen = json.loads(amp("run", "--", *job).stdout)
    assert seen == json.loads(amp.bare(*job).stdout)
    assert "aten::copy_" in {name for name, _ in seen["events"]}  # only ever a helper here
    document = amp.show()
    assert rows(document, "aten::addmm", "aten::copy_") == {
        ("aten::addmm", "bf16", "forward"): (6, 3 * 2 * 2 * (8 * 16 + 16 * 4))
    }
    assert document["run"]["steps"] == 3


@pytest.mark.parametrize("options", [(), ("--budget", "0.01%")], ids=["exact", "resting"])
def test_tools_that_start_late_see_every_op_and_node(amp, options):
    job = amp.job("observed.py", "observed_late")
    seen = json.loads(amp("run", *options, "--", *job).stdout)
    assert seen == json.loads(amp.bare(*job).stdout)
    for names in seen:
        assert {"aten::copy_", "autograd::engine::evaluate_function: SumBackward0"} <= set(names)
    document = amp.show()
    assert (document["run"]["steps"], document["run"]["sampled"]) == (23, bool(options))
    assert options or rows(document)["aten::addmm", "bf16", "forward"][0] == 2 * 23


def test_doctor_approves(amp):
    report = amp.json("doctor", status=0, env={"PATH": amp.python.rpartition("/")[0]})
    assert report["ok"]
    assert [check["check"] for check in report["checks"] if check["ok"]][-2:] == [
        "framework",
        "hook",
    ]
    assert amp.runs() == []


def test_the_shim_stays_out_and_says_why_when_an_assumption_fails(amp):
    library = compile_c("mute_observers.c", amp.folder / "mute.so", "-shared", "-fPIC")
    broken = {"LD_PRELOAD": library}
    result = amp("run", "--", *amp.job("steps.py", "two_optimizers"), env=broken)
    document = amp.show()
    reason = blind_spots(document)["attach-failed"]
    assert reason.endswith("it fails the check that observers are called before and after each op")
    assert reason in result.stderr
    assert (document["ops"], document["coverage"]["low_precision"]) == ([], None)
    assert (document["run"]["status"], document["run"]["complete"]) == ("finished", False)
    assert reason in amp("doctor", "--", amp.python, env=broken, status=1).stdout
