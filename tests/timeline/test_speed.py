"""What `diff` says of step time, and the summary of findings' costs, on made-up runs."""

import json

import pytest

from documents import document, op

STEPS = 10


def made(dtype, step_ms, product_ms, cast_ms=0, flops=1000, **run):
    """Times are those of a step."""
    ops = [
        op("aten::mm", dtype, STEPS, flops, time_ns=product_ms * 1e6 * STEPS),
        op("aten::relu", "fp32", STEPS, time_ns=(step_ms - product_ms - cast_ms) * 1e6 * STEPS),
    ]
    if cast_ms:
        ops.append(op("aten::_to_copy", "fp32", STEPS, kind="cast", time_ns=cast_ms * 1e6 * STEPS))
    seconds = [5, *[step_ms / 1000] * (STEPS - 2), 9]  # a warm-up, and an evaluation
    timeline = [{"step": n, "step_seconds": each} for n, each in enumerate(seconds, 1)]
    return {
        **document(*ops, **{"steps": STEPS, "hardware": "Big, 4 threads", **run}),
        "timeline": timeline,
    }


def speed(amp, a, b):
    for name, run in ("a.json", a), ("b.json", b):
        (amp.folder / name).write_text(json.dumps(run))
    compared = amp.json("diff", "a.json", "b.json")["speed"]
    assert compared is None or compared["text"] in amp("diff", "a.json", "b.json").stdout
    return compared


def test_a_faster_step_and_the_part_of_the_changed_ops_in_it(each_amp):
    assert speed(each_amp, made("fp32", 100, 60), made("bf16", 60, 20, cast_ms=10)) == {
        "change": "faster",
        "step_seconds_a": 0.1,
        "step_seconds_b": 0.06,
        "changed_ops_seconds": pytest.approx(-0.03),
        "text": "a step got faster: from 100.0 ms to 60.0 ms; the ops whose dtype changed,"
        " with their casts, take 30.0 ms less, which is 75.0% of the difference",
    }


@pytest.mark.parametrize(
    ("b", "change", "words"),
    [
        (made("bf16", 150, 110), "slower", "take 50.0 ms more, which is all of the difference"),
        (made("fp32", 103, 61), "same", "about the same time: from 100.0 ms to 103.0 ms"),
        (
            made("fp32", 200, 120, flops=2000),
            "slower",
            "elsewhere; a step now does 2 times the FLOPs",
        ),
        (made("bf16", 50, 10, hardware="Big, 8 threads"), None, "the second on Big, 8 threads"),
        (made("bf16", 50, 10, hardware=None), None, "of the second run is not known"),
        (made("bf16", 50, 10, ranks=8), None, "different numbers of ranks"),
    ],
)
def test_it_claims_no_more_than_the_runs_allow(amp, b, change, words):
    compared = speed(amp, made("fp32", 100, 60), b)
    assert compared["change"] == change and words in compared["text"]
    assert change or (compared["changed_ops_seconds"] is None and "fast" not in compared["text"])


def test_no_part_is_put_down_to_a_change_that_the_usual_step_may_lack(amp):
    change = {"step": 9, "from": "fp32", "to": "bf16", "text": "precision changed at step 9"}
    compared = speed(
        amp, made("fp32", 100, 60), {**made("bf16", 50, 10), "precision_changes": [change]}
    )
    assert (compared["change"], compared["changed_ops_seconds"]) == ("faster", None)
    assert "in b, precision changed at step 9" in amp("diff", "a.json", "b.json").stdout


def test_a_run_with_no_timeline_has_no_speed(amp):
    assert speed(amp, made("fp32", 100, 60), document(op("aten::mm", "bf16", flops=1))) is None


@pytest.mark.parametrize(("low_ns", "doubts"), [(4000, True), (500, False)])
def test_the_summary_gives_the_cost_and_doubts_a_gain_where_low_precision_is_slow(
    amp, low_ns, doubts
):
    finding = {"reason": "no-autocast", "modules": [], "basis": "flops", "share": 0.5, "flops": 9}
    finding |= {"dtype": "fp32", "cause": "c", "advice": "a"}
    finding |= {"time_share": 0.2, "memory_bytes": 4.1e6, "first_step": 7}
    ops = op("mm", "fp32", flops=9, time_ns=1000), op("mm", "bf16", flops=9, time_ns=low_ns)
    (amp.folder / "run.json").write_text(json.dumps({**document(*ops), "findings": [finding]}))
    shown = amp("show", "run.json").stdout
    assert "  cost: 20.0% of op time, 4.1 MB of extra memory at once, first in step 7\n" in shown
    assert ("0.25 times as many FLOPs a second as fp32" in shown) == doubts


def test_time_is_not_known_where_most_work_has_none(amp):
    ops = op("mm", "bf16", flops=9, device="cuda"), op("add", "fp32", time_ns=5)
    (amp.folder / "run.json").write_text(json.dumps(document(*ops)))
    amp("import", "run.json")
    run = amp.show("--basis", "time")
    assert (run["coverage"]["time"], run["verdict"]["state"]) == (None, "unknown")
    assert amp.json("runs")["runs"][0]["coverage"]["time"] is None
    amp("check", "--basis", "time", "--min-coverage", "0", status=2)
