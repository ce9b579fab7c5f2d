"""Why work ran in fp32, and in which module and line, on real PyTorch jobs."""

from collections import Counter

import pytest

from support import JOBS, blamed_line, untimed

pytestmark = pytest.mark.matrix


def located(finding):
    return finding["reason"], finding["module"], finding["file"], finding["line"]


def flops_by_module(document, phase=None):
    flops = Counter()
    for part in document["by_module"]:
        for op in part["ops"]:
            # Some releases multiply a few numbers as they are imported.
            if (op["flops"] or 0) > 4 and phase in (None, op["phase"]):
                flops[part["module"]] += op["flops"]
    return dict(flops)


FAULTS = {
    "no_autocast": ("no-autocast", "head"),
    "parts_called_directly": ("no-autocast", "body"),
    "wrong_device": ("wrong-device", "0"),
    "other_thread": ("other-thread", "parts.1.proj"),
    "autocast_disabled": ("autocast-disabled", "parts.1.proj"),
    "custom_function": ("autocast-disabled", "parts.1"),
    "in_place": ("in-place", "parts.1"),
    "out_argument": ("in-place", "parts.1"),
    "fp64": ("fp64", "parts.1"),
    "explicit_cast": ("explicit-cast", "parts.1"),
    "cast_to_multiply": ("explicit-cast", "parts.1"),
    "promotion": ("promotion", "parts.1"),
    "attention_fallback": ("attention-fallback", "parts.1"),
    "recast": ("recast", "parts.1.proj"),
    "unaligned": ("unaligned", "parts.1.proj"),
}


@pytest.mark.parametrize("case", FAULTS)
def test_a_fault_is_found_and_its_mended_twin_is_not(forks, case):
    document = forks.profile_job("faults.py", case, "faulty")
    summary = forks.amp("show", document["run"]["id"]).stdout
    if case == "attention_fallback" and document["run"]["framework_version"].startswith("2.4."):
        assert document["coverage"]["low_precision"] == 1  # its math path did not widen
        return
    line = blamed_line("faults.py", case)
    assert [located(finding) for finding in document["findings"]] == [
        (*FAULTS[case], str(JOBS / "faults.py"), line)
    ]
    assert f"faults.py:{line}" in summary and document["findings"][0]["advice"] in summary
    assert "unknown" not in {row["reason"] for row in document["reasons"]}

    twin = forks.profile_job("faults.py", case, "mended")
    assert (twin["findings"], twin["run"]["steps"]) == ([], 12)


@pytest.mark.quick
def test_sampled_steps_share_out_the_exact_totals(amp):
    summary = amp("run", "--", *amp.job("faults.py", "checkpointed", "faulty")).stderr
    document = amp.show()
    layer = 12 * 2 * 32 * 64 * 64
    assert flops_by_module(document, "forward") == dict.fromkeys(
        ("body", "head.0", "head.2"), layer
    )
    # Each is computed again, but for the last, and gives two gradients, but for the first.
    assert flops_by_module(document, "backward") == {
        "body": 2 * layer,
        "head.0": 3 * layer,
        "head.2": 2 * layer,
    }
    [finding] = document["findings"]
    assert (finding["reason"], finding["module"]) == ("no-autocast", "head")
    assert finding["share"] == pytest.approx(document["coverage"]["flops"]["fp32"])
    assert f"faults.py:{finding['line']}" in summary and finding["advice"] in summary

    expected = {"aten::mse_loss": {"policy"}, "aten::addcdiv_": {"policy"}}
    for op, reasons in expected.items():
        assert {row["reason"] for row in document["reasons"] if row["op"] == op} == reasons


def test_an_evaluation_loop_is_not_blamed_on_training(forks):
    document = forks.profile_job("faults.py", "evaluation", "faulty")
    first, second = document["findings"][0], {f["reason"] for f in document["findings"][1:]}
    line = blamed_line("faults.py", "evaluation")
    assert located(first) == ("no-autocast", "parts.2.proj", str(JOBS / "faults.py"), line)
    assert first["flops"] == 3000 * 2 * 32 * 64 * 64
    assert second <= {"autocast-disabled"}


def test_expected_fp32_is_no_finding_when_it_is_written_by_hand(forks):
    document = forks.profile_job("faults.py", "written_by_hand", "faulty")
    assert {"fp64", "explicit-cast", "promotion"} <= {row["reason"] for row in document["reasons"]}
    assert document["findings"] == []


@pytest.mark.quick
def test_a_job_without_mixed_precision_gets_one_verdict(amp):
    summary = amp("run", "--", *amp.job("faults.py", "plain_fp32", "faulty")).stderr
    assert "no mixed precision" in summary
    assert amp.show()["findings"] == []


@pytest.mark.parametrize(
    ("blocks", "module"), [([], None), (["1"], "layers.1.conv2"), (["0", "3"], "layers.*.conv2")]
)
def test_a_resnet_has_only_the_faults_planted_in_it(forks, blocks, module):
    findings = forks.profile_job("located.py", "resnet", *blocks)["findings"]
    where = (str(JOBS / "located.py"), blamed_line("located.py", "resnet"))
    assert [located(f) for f in findings] == [("autocast-disabled", module, *where)][: len(blocks)]


def test_the_names_of_modules(forks):
    assert set(flops_by_module(forks.profile_job("located.py", "names"))) == {
        "parts.<b>'模'</b>",
        "(Holder)",  # for the layer that it has not registered
        "critic.0",
        "critic.2",
        None,
    }


def test_threads_ddp_and_checkpointing_do_not_deadlock(amp):
    document = amp.profile("located.py", "busy", amp.folder)
    assert document["run"]["steps"] == 45
    assert {"inner.0", "inner.2"} <= set(flops_by_module(document, "backward"))


def test_no_tensor_or_module_is_kept_alive(forks):
    assert set(flops_by_module(forks.profile_job("located.py", "lifetimes"))) == {"0"}


def test_no_python_code_runs_on_our_behalf(amp):
    job = amp.job("located.py", "unnoticed")
    assert amp("run", "--", *job).stdout == amp.bare(*job).stdout
    assert set(flops_by_module(amp.show())) == {"0", "2"}


@pytest.mark.long
def test_without_frames_the_reason_remains_and_the_location_is_null(amp):
    [finding] = amp.profile("located.py", "without_frames")["findings"]
    assert located(finding) == ("fp64", None, None, None)


def test_a_large_model_is_folded_alike_in_each_run(forks):
    first = forks.profile_job("located.py", "many_modules", "1")
    second = forks.profile_job("located.py", "many_modules", "2")
    # The last is the optimizer.
    assert untimed(first["by_module"][:-1]) == untimed(second["by_module"][:-1])
    assert "out" in [finding["module"] for finding in second["findings"]]
    *experts, out = flops_by_module(second, "forward").items()
    assert out == ("out", 2 * 2 * 8 * 512)
    assert [(path[-11:], flops) for path, flops in experts] == [
        (f"_expert_*.{layer}", 2 * 200 * 2 * 8 * 16) for layer in (0, 2)
    ]
    gate = "--baseline", first["run"]["id"], "--no-new-findings", "--keep-fp32", "out"
    forks.amp("check", second["run"]["id"], *gate)
    forks.amp("check", second["run"]["id"], "--keep-fp32", "*.*expert_77", status=2)


def test_sixty_thousand_modules_keep_their_names(forks):
    flops = flops_by_module(forks.profile_job("located.py", "many_experts"), "forward")
    assert flops == {f"{layer}.router": 3 * 8 for layer in range(3)}


def test_an_op_while_python_shuts_down(amp):
    assert flops_by_module(amp.profile("located.py", "during_shutdown")) == {None: 16}
