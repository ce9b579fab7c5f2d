"""Why real Paddle ops ran in fp32, and in which module and line."""

import pytest

from support import JOBS

pytestmark = pytest.mark.paddle_matrix

JOB = JOBS / "paddle_reasons.py"
LINES = {
    text.rpartition("# at: ")[2]: number
    for number, text in enumerate(JOB.read_text().splitlines(), 1)
    if "  # at: " in text
}


def reasons(document, *ops):
    """{op: {reason: calls}}"""
    found = {op: {} for op in ops}
    for row in document["reasons"]:
        if (by_reason := found.get(row["op"])) is not None:
            by_reason[row["reason"]] = by_reason.get(row["reason"], 0) + row["calls"]
    return found


def findings(document):
    """{reason: (op, module)}, after checking each one's line."""
    for finding in document["findings"]:
        assert (finding["file"], finding["line"]) == (str(JOB), LINES[finding["reason"]])
    found = {each["reason"]: (each["op"], each["module"]) for each in document["findings"]}
    assert len(found) == len(document["findings"])
    return found


def modules(document, op):
    """{module: calls}"""
    found = {}
    for entry in document["by_module"]:
        if calls := sum(row["calls"] for row in entry["ops"] if row["op"] == op):
            found[entry["module"]] = calls
    return found


def test_each_fault_has_its_reason_module_and_line(paddle_amp, toy_device):
    job = paddle_amp.job(JOB.name, "faults")
    losses = paddle_amp("run", "--", *job, env=toy_device).stdout
    assert losses == paddle_amp.bare(*job, env=toy_device).stdout
    document = paddle_amp.show()
    expected = {
        "mv": {"no-kernel": 6},
        "mv_grad": {"no-kernel": 6},
        "relu": {"promotion": 3},
        "dot": {"promotion": 3},
        "dot_grad": {"promotion": 3},
        "exp": {"policy": 3},
        "exp_grad": {"policy": 3},
        "sgd": {"policy": 3},
        "bmm": {"autocast-disabled": 3},
        "matmul": {"no-autocast": 3},
    }
    assert reasons(document, *expected) == expected
    assert modules(document, "mv") == modules(document, "mv_grad") == {"gates.0": 3, "gates.1": 3}
    assert modules(document, "exp") == {"(Net)": 3}
    assert findings(document) == {
        "no-kernel": ("mv", "gates.*"),
        "promotion": ("add", "score"),  # where the dtypes met, two ops before the dot product
        "autocast-disabled": ("bmm", "exact"),
        "no-autocast": ("matmul", "outside"),
    }


def test_upcasts_are_blamed_where_they_enter(paddle_amp, toy_device):
    document = paddle_amp.profile(JOB.name, "upcasts", env=toy_device)
    assert findings(document) == {"explicit-cast": ("cast", None), "fp64": ("multiply", None)}


@pytest.mark.parametrize(
    ("level", "reason", "calls"), [("O1", "promotion", 6), ("OD", "policy", 3)]
)
def test_a_healthy_job_has_no_finding(paddle_amp, toy_device, level, reason, calls):
    document = paddle_amp.profile(JOB.name, "healthy", level, env=toy_device)
    assert document["findings"] == []
    assert reasons(document, "relu", "layer_norm") == {
        "relu": {reason: calls},
        "layer_norm": {"policy": calls},
    }
    assert modules(document, "matmul_grad") == {"0": 3, "2": 3}


def test_a_forked_child_knows_that_the_job_uses_amp(paddle_amp, toy_device):
    document = paddle_amp.profile(JOB.name, "disabled_in_a_child", env=toy_device)
    assert reasons(document, "bmm") == {"bmm": {"autocast-disabled": 1}}


def test_auto_cast_that_paddle_drops_on_a_cpu(paddle_amp):
    assert findings(paddle_amp.profile(JOB.name, "on_the_cpu")).keys() == {"wrong-device"}


def test_a_static_program_keeps_the_reasons_that_it_was_built_with(paddle_amp, paddle_3):
    job = paddle_amp.job(JOB.name, "static")
    assert paddle_amp("run", "--", *job).stdout == paddle_amp.bare(*job).stdout
    document = paddle_amp.show()
    expected = {
        "matmul": {"policy": 3},
        "matmul_grad": {"policy": 3},
        "atan": {"no-kernel": 3},
        "mv": {"no-autocast": 3},
    }
    assert reasons(document, *expected) == expected
    assert reasons(document, "scale")["scale"].keys() == {"promotion"}
    # Each finding takes in its op's gradient.
    assert {(f["reason"], f["op"], f["calls"], f["line"]) for f in document["findings"]} == {
        ("no-kernel", "atan", 3 + 3, LINES["static atan"]),
        ("no-autocast", "mv", 3 + 3, LINES["static mv"]),
    }


@pytest.mark.parametrize(("dtype", "reason"), [("float32", "no-autocast"), ("float64", "fp64")])
def test_to_static_blames_an_op_and_not_its_heavier_gradient(paddle_amp, paddle_3, dtype, reason):
    document = paddle_amp.profile(JOB.name, "converted", dtype)
    assert [(f["reason"], f["op"], f["share"]) for f in document["findings"]] == [
        (reason, "matmul", 1)
    ]


@pytest.mark.parametrize(("faulty_step", "status"), [("0", 0), ("55", 1)])
def test_fp32_is_held_to_between_samples(paddle_amp, toy_device, faulty_step, status):
    document = paddle_amp.profile(JOB.name, "passing_fault", faulty_step, env=toy_device)
    assert modules(document, "matmul") == dict.fromkeys("012", 60)
    paddle_amp("check", "--keep-fp32", "1", status=status)


def test_a_static_bodys_work_is_not_given_to_the_eager_modules(paddle_amp):
    paddle_amp("run", "--", *paddle_amp.job("paddle_half_static.py"))
    calls = {
        module["module"]: row["calls"]
        for module in paddle_amp.show()["by_module"]
        for row in module["ops"]
        if (row["op"], row["phase"]) == ("matmul", "forward")
    }
    assert sum(calls.values()) == 1000
    assert [calls[f"head.{i}"] for i in range(3)] == pytest.approx([200] * 3, abs=2)
    in_body = [count for module, count in calls.items() if "product" in module.lower()]
    assert in_body == pytest.approx([200] * 2, abs=3)
