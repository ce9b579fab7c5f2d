"""`check`, on documents made by hand."""

import csv
import io
import itertools
import subprocess

import pytest

from documents import covered, document, finding, gpu, kernel, located, mm, op, save
from support import compile_c

PASS, FAIL, UNKNOWN = 0, 1, 2


def check(amp, run, *options, baseline=None, status):
    baseline = baseline and {**baseline, "run": {**baseline["run"], "id": "baseline"}}
    against = ["--baseline", save(amp, "baseline.json", baseline)] if baseline else []
    report = amp.json("check", save(amp, "run.json", run), *against, *options, status=status)
    assert report["result"] == ["pass", "fail", "unknown"][status]
    return report


def test_a_value_on_its_limit_passes_and_one_beyond_fails(amp):
    # In floating point, 0.07 * 100 > 7, 0.29 * 100 < 29, and 0.8 - 0.7 > 0.1.
    for percent in (7, 29, 57, 58, 100):
        run = covered(percent, 100 - percent)
        check(amp, run, "--min-coverage", str(percent), status=PASS)
        check(
            amp,
            covered(percent * 10**7 - 1, (100 - percent) * 10**7 + 1),
            "--min-coverage",
            f"{percent}%",
            status=FAIL,
        )
    for old, new, points in ((800, 700, "10"), (1000, 999, "0.1"), (903, 900, "0.3")):
        baseline, run = covered(old, 1000 - old), covered(new, 1000 - new)
        check(amp, run, "--max-drop", points, baseline=baseline, status=PASS)
        check(amp, run, "--max-drop", str(float(points) - 1e-8), baseline=baseline, status=FAIL)


def test_a_near_miss_shows_the_digits_that_matter(each_amp):
    (found,) = check(each_amp, covered(89996, 10004), "--min-coverage", "90", status=FAIL)["checks"]
    assert found["detail"] == "low-precision coverage by FLOPs is 89.996%, below the floor of 90%"
    assert (found["value"], found["limit"]) == (0.89996, 0.9)


def test_a_baseline_alone_allows_no_drop(each_amp):
    check(each_amp, covered(21, 9), baseline=covered(7, 3), status=PASS)
    check(each_amp, covered(8, 2), baseline=covered(7, 3), status=PASS)
    check(each_amp, covered(6999, 3001), baseline=covered(7, 3), status=FAIL)


def test_dtype_and_basis_choose_what_is_judged(amp):
    fp16 = document(op("mm", "fp16", 1, 10), op("add", "fp32", 3))
    check(amp, covered(1, 0), baseline=fp16, status=PASS)
    check(amp, covered(1, 0), "--dtype", "fp16", baseline=fp16, status=FAIL)
    check(amp, fp16, "--min-coverage", "26", status=PASS)
    check(amp, fp16, "--min-coverage", "26", "--basis", "calls", status=FAIL)


def test_ops_that_must_stay_fp32(each_amp):
    run = document(
        op("aten::_softmax", "fp32", 10**6),
        op("aten::_softmax_backward_data", "fp32", 10**6, phase="backward"),
        op("aten::_softmax_backward_data", "bf16", 1, phase="backward"),
        op("aten::native_layer_norm", "fp64"),
        op("aten::argmax", "int"),
        op("my::odd[1]", "fp32"),
    )
    for pattern, status in {
        "aten::_softmax": PASS,
        "aten::softmax": PASS,
        "_softmax": PASS,
        "softmax": PASS,
        "*norm": PASS,
        "my::odd[1]": PASS,
        "*softmax*": FAIL,
        "softmax_backward_dat?": FAIL,
        "argmax": UNKNOWN,
        "other::_softmax": UNKNOWN,
    }.items():
        check(each_amp, run, "--keep-fp32", pattern, status=status)
    report = check(
        each_amp, run, "--keep-fp32", "*max*", "--keep-fp32", "layer_norm", status=UNKNOWN
    )
    left, missing = (found["detail"] for found in report["checks"])
    assert left == "'*max*' left fp32: aten::_softmax_backward_data in bf16 (backward)"
    assert missing.endswith("did you mean '*layer_norm*'?")


@pytest.mark.parametrize(
    ("flaw", "permission"),
    [
        *(({"status": status}, "incomplete") for status in ("running", "failed", "killed", "lost")),
        ({"complete": False}, "incomplete"),
        ({"complete": None}, "incomplete"),
        ({"framework": "paddle"}, "mismatch"),
        ({"kind": "static"}, "mismatch"),
    ],
)
def test_doubtful_runs_are_judged_only_when_allowed(amp, flaw, permission):
    good, flawed, allow = covered(9, 1), covered(9, 1, **flaw), f"--allow-{permission}"
    other = "--allow-mismatch" if permission == "incomplete" else "--allow-incomplete"
    for run, baseline in ((flawed, good), (good, flawed)):
        assert (
            allow
            in check(amp, run, other, baseline=baseline, status=UNKNOWN)["checks"][0]["detail"]
        )
        assert check(amp, run, allow, baseline=baseline, status=PASS)["warnings"]
    check(amp, flawed, allow, baseline=covered(1, 0), status=FAIL)
    check(
        amp, flawed, "--min-coverage", "0", status=UNKNOWN if permission == "incomplete" else PASS
    )


def test_another_device_is_a_mismatch(amp):
    run = document(op("aten::mm", "bf16", 1, 1, device="cuda"))
    check(amp, run, baseline=covered(1, 0), status=UNKNOWN)
    check(amp, run, baseline=document(*run["ops"], op("aten::add", "fp32")), status=PASS)


def test_missing_data_never_passes(each_amp):
    anyway = "--allow-incomplete", "--allow-mismatch"
    good, empty = covered(1, 0), document()
    check(each_amp, empty, "--min-coverage", "0", *anyway, status=UNKNOWN)
    check(each_amp, empty, "--keep-fp32", "*", *anyway, status=UNKNOWN)
    check(each_amp, empty, "--max-drop", "100", *anyway, baseline=good, status=UNKNOWN)
    check(each_amp, good, "--max-drop", "100", *anyway, baseline=empty, status=UNKNOWN)
    check(each_amp, good, "--min-coverage", "0", "--basis", "gpu_time", *anyway, status=UNKNOWN)
    check(each_amp, good, "--min-tensor-core", "0", *anyway, status=UNKNOWN)


def test_the_tensor_core_floor(each_amp):
    kernels = kernel("mm", "tf32", 70, "yes"), kernel("mm", "fp32", 30)
    run = covered(0, 1, gpu=gpu(*kernels, traced_share=0.1))
    assert (
        "10.0%"
        in check(each_amp, run, "--min-tensor-core", "70", status=PASS)["checks"][0]["detail"]
    )
    check(each_amp, run, "--min-tensor-core", "70.1", status=FAIL)
    check(
        each_amp,
        covered(0, 1, gpu=gpu(*kernels, dropped=5)),
        "--min-tensor-core",
        "70",
        status=UNKNOWN,
    )


def test_bad_usage_and_errors_exit_with_2(each_amp):
    run = save(each_amp, "run.json", covered(1, 0))
    for value in ("nan", "inf", "-1", "100.1", "", "0x10", "1,5", "5 ", "1e999", "%"):
        for option in ("--min-coverage", "--max-drop", "--min-tensor-core"):
            result = each_amp("check", run, "--baseline", run, option, value, status=UNKNOWN)
            assert f"bad {option} '{value}'" in result.stderr
    for arguments, named in [
        ([run], "nothing to check"),
        ([run, "--max-drop", "1"], "needs --baseline"),
        ([run, "--keep-fp32", ""], "needs a pattern"),
        ([run, "--min-coverage", "0", "--waive", "fp64"], "needs --no-new-findings"),
        ([run, "--no-new-findings", "--waive", ""], "needs a pattern"),
        ([run, "--baseline", "gone.json"], "gone.json"),
        ([run, "--baseline", ""], "no run"),
        (["--min-coverage", "0"], "no runs yet"),
    ]:
        assert named in each_amp("check", *arguments, status=UNKNOWN).stderr
    with open("/dev/full", "w") as full:
        command = [each_amp.program, "check", each_amp.folder / run, "--min-coverage", "0"]
        assert (
            subprocess.run(command, stdout=full, stderr=full, env=each_amp.env).returncode
            == UNKNOWN
        )


def test_a_share_in_place_of_a_percentage_is_pointed_out(amp):
    result = amp("check", save(amp, "run.json", covered(1, 1)), "--min-coverage", "0.9")
    assert "means 0.9%, not 90%" in result.stderr


def test_csv_has_a_row_for_each_check(each_amp):
    run = save(each_amp, "run.json", covered(3, 1))
    options = "--min-coverage", "80", "--baseline", run, "--format", "csv"
    rows = csv.DictReader(io.StringIO(each_amp("check", run, *options, status=FAIL).stdout))
    assert [(row["check"], row["result"], row["value"], row["limit"]) for row in rows] == [
        ("min-coverage", "fail", "0.75", "0.8"),
        ("max-drop", "pass", "0", "0"),
    ]


def test_modules_that_must_stay_fp32(each_amp):
    def cast(dtype, phase="forward"):
        return op("aten::_to_copy", dtype, kind="cast", phase=phase)

    gradient_sum = op("aten::add_", "bf16", phase="backward")
    run = located(
        {
            "lm_head": [*mm("fp32"), cast("bf16"), cast("fp32", "backward"), gradient_sum],
            "lm_head_aux": mm("bf16"),
            "layers.0.router.gate": mm("fp32"),
            "layers.1.router.gate": mm("bf16"),
            "layers.1.norm": [op("aten::rsqrt", "fp32"), cast("fp32")],
            "deep.*.router": mm("bf16"),
        }
    )
    run["casts"] = [{"from": "fp32", "to": "bf16", "calls": 2}]
    for pattern, status in {
        "lm_head": PASS,
        "layers.0": PASS,
        "layers.*.router": FAIL,
        "layers.1.norm": FAIL,
        "deep.4.router": FAIL,
        "lm_hea": UNKNOWN,
    }.items():
        check(each_amp, run, "--keep-fp32", pattern, status=status)
    report = check(each_amp, run, "--keep-fp32", "layers.1", "--keep-fp32", "gate", status=UNKNOWN)
    left, missing = (found["detail"] for found in report["checks"])
    assert left == (
        "'layers.1' left fp32: layers.1.router.gate's aten::mm in bf16 (forward), "
        "layers.1.norm's aten::_to_copy from fp32 (forward)"
    )
    assert missing.endswith("did you mean '*gate*'?")
    check(each_amp, covered(0, 1), "--keep-fp32", "lm_head", status=UNKNOWN)


def found(*findings):
    return located({"body": mm("bf16")}, *findings)


def test_new_findings_fail_and_known_ones_pass(each_amp):
    known, moved = finding("fp64", "rope", line=1), finding("fp64", "rope", line=50)
    new = finding("in-place", "head")
    check(each_amp, found(), "--no-new-findings", status=PASS)
    check(each_amp, found(known), "--no-new-findings", status=FAIL)
    check(each_amp, found(moved), "--no-new-findings", baseline=found(known, new), status=PASS)
    report = check(
        each_amp, found(moved, new), "--no-new-findings", baseline=found(known), status=FAIL
    )
    assert report["checks"][-1]["detail"] == (
        "new: in-place, aten::mm in head at /src/model.py:7 (10.0% of FLOPs); 1 as in the baseline"
    )


def test_findings_are_not_judged_without_located_data(each_amp):
    anyway = "--no-new-findings", "--waive", "*", "--allow-incomplete", "--allow-mismatch"
    check(each_amp, covered(1, 0), *anyway, status=UNKNOWN)
    check(each_amp, covered(1, 0), *anyway, baseline=found(), status=UNKNOWN)
    check(each_amp, found(), *anyway, baseline=covered(1, 0), status=UNKNOWN)
    check(each_amp, {**found(finding("fp64")), "findings_omitted": 1}, *anyway, status=UNKNOWN)


@pytest.mark.parametrize(
    ("waivers", "status", "unused"),
    [
        (["in-place"], PASS, 0),
        (["h"], PASS, 0),
        (["h.*.attn"], PASS, 0),
        (["in-place:h.*.attn"], PASS, 0),
        (["h.0", "in-*:h.1"], PASS, 0),
        (["in-place", "fp64"], PASS, 1),
        (["h.0"], FAIL, 0),
        (["fp64:h", "in-place:head", "in-place:"], FAIL, 3),
    ],
)
def test_a_waiver_must_cover_the_whole_finding(each_amp, waivers, status, unused):
    run = found(finding("in-place", "h.0.attn", "h.1.attn"))
    options = [f"--waive={waiver}" for waiver in waivers]
    report = check(each_amp, run, "--no-new-findings", *options, status=status)
    assert [warning["kind"] for warning in report["warnings"]] == ["waiver"] * unused


def test_a_version_is_not_its_own_baseline(each_amp):
    def store(run_id, day, low):
        made = covered(low, 10 - low, id=run_id, started=f"2026-01-0{day}T00:00:00.000Z")
        each_amp("import", save(each_amp, "run.json", made))

    def assert_compared_with_itself(run, baseline):
        result = each_amp("check", run, "--baseline", baseline)
        assert "compared with itself" in result.stdout.splitlines()[0]
        assert "warning: the baseline is the judged run itself" in result.stderr

    store("good", 1, 9)
    assert_compared_with_itself("latest", "made@v1")
    store("edited", 2, 5)
    for run in ("latest", "edited", "run.json"):
        report = each_amp.json("check", run, "--baseline", "made@v1", status=FAIL)
        assert report["comparison"]["a"]["run"]["id"] == "good" and not report["warnings"]
    assert_compared_with_itself("made@v1", "made@v1")
    assert_compared_with_itself("latest", "edited")
    assert_compared_with_itself("run.json", "edited")


def test_running_out_of_memory_is_never_a_regression(amp):
    library = compile_c("failing_realloc.c", amp.folder / "failing.so", "-shared", "-fPIC", "-ldl")
    run = save(amp, "run.json", found(finding("fp64", "h.0", "h.1")))
    options = "--baseline", run, "--no-new-findings", "--min-coverage", "50"
    statuses = set()
    for call in itertools.count(1):
        env = {"LD_PRELOAD": library, "FAIL_REALLOC": call}
        result = amp("check", run, *options, env=env, status=None)
        if "realloc failed" not in result.stderr:
            break
        statuses.add(result.returncode)
    assert statuses - {PASS} == {UNKNOWN}
