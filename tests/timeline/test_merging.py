"""The daemon makes one timeline of the marks of ranks and restarts, and it travels with its run."""

import json

import pytest

import wire
from documents import document, op
from wire import NOTE, REFUSED, STORED, mark, record

MILLION = 1_000_000


def process(name, rank, marks, started=1000, sequence=1):
    """`marks` are those of wire.mark without the slot."""
    source = wire.source(name=name, steps=marks[-1][0], started=started, sequence=sequence)
    rank_note = record(NOTE, "rank", str(rank))
    return source, rank_note, wire.row("mm", 1, 2), *(mark(i, *m) for i, m in enumerate(marks))


def even(steps, seconds=1.0, switch=None):
    """Each step does one FLOP, in bf16 until the switch."""
    low = (switch or MILLION + 1) - 1
    kinds = {switch: ("fp32", "bf16", "fp32")}
    return [
        (
            step,
            step * seconds,
            min(step, low),
            max(step - low, 0),
            kinds.get(step, ("bf16" if step <= low else "fp32",)),
        )
        for step in steps
    ]


def points(document, key):
    return {point["step"]: point[key] for point in document["timeline"]}


def test_ranks_add_up_and_one_ranks_change_is_named(each_amp):
    grid = [1, *range(4096, MILLION, 4096), MILLION]
    pinned = sorted([*grid, 900_000, 900_001])
    with wire.connect(each_amp) as daemon:
        assert daemon.report(*process("a", 0, even(grid, 1.0))) == STORED
        assert daemon.report(*process("b", 1, even(pinned, 3.0, switch=900_001))) == STORED
    run = each_amp.show()
    assert points(run, "coverage") == pytest.approx({s: 1 if s <= 900_000 else 0.5 for s in pinned})
    assert points(run, "step_seconds") == pytest.approx(dict.fromkeys(pinned, 2))
    [change] = run["precision_changes"]
    assert change["text"] == (
        "precision changed at step 900001, from bf16 to fp32 on rank 1,"
        " and coverage fell from 100% to 50.0%"
    )


def test_ranks_may_fill_their_slots_in_any_order_and_number(each_amp):
    orders = [[*range(1, 41)], [*range(40, 0, -1)], [*range(1, 41, 3)], [*range(21, 41), 1, 20]]
    with wire.connect(each_amp) as daemon:
        for rank, steps in enumerate(orders):
            marks = even(steps, seconds=rank + 1.0)
            assert daemon.report(*process(f"p{rank}", rank, marks)) == STORED
    assert points(each_amp.show(), "step_seconds") == pytest.approx(dict.fromkeys(orders[0], 2.5))


def test_a_change_that_a_later_report_adds_to_an_old_mark_is_found(each_amp):
    with wire.connect(each_amp) as daemon:
        assert daemon.report(*process("a", 0, even(range(1, 10)))) == STORED
        amended = mark(4, *even([5], switch=5)[0])
        assert daemon.report(wire.source(name="a", steps=9, sequence=2), amended) == STORED
    run = each_amp.show()
    assert [change["step"] for change in run["precision_changes"]] == [5]
    assert run["timeline"][-1]["step"] == 9


def test_a_restart_goes_on_and_can_be_the_change(each_amp):
    resumed = [(step, step * 2.0, 0, step, ("fp32",)) for step in range(1, 301)]
    with wire.connect(each_amp) as daemon:
        assert daemon.report(*process("a", 0, even(range(1, 302)))) == STORED
        assert daemon.report(*process("b", 0, resumed, started=5000)) == STORED
    run = each_amp.show()
    steps = sorted({1, 301, *range(2, 602, 2), 601})
    assert run["run"]["steps"] == 601
    assert points(run, "coverage") == {step: step <= 301 for step in steps}
    assert points(run, "step_seconds") == {step: 1 if step <= 301 else 2 for step in steps}
    assert [(c["step"], c["from"], c["to"]) for c in run["precision_changes"]] == [
        (302, "bf16", "fp32")
    ]


@pytest.mark.parametrize(
    "bad", [mark(512, 1, 1, 1, 1), mark(0, 1 << 60, 1, 1, 1), mark(0, 1, 1, float("nan"), 1)]
)
def test_a_mark_that_no_process_makes_is_refused(amp, bad):
    with wire.connect(amp) as daemon:
        assert daemon.report(wire.source(), bad) == REFUSED


def test_it_comes_back_from_an_export_and_from_a_backup(amp, tmp_path):
    with wire.connect(amp) as daemon:
        memory = record(NOTE, "memory", "weights fp32 400\nlater fp32 1\noptimizer bf16 20\n")
        assert daemon.report(*process("a", 0, even(range(1, 10), switch=5)), memory) == STORED
    before = amp.show()
    assert [tuple(row.values()) for row in before["memory"]] == [
        ("weights", "fp32", 400),
        ("optimizer", "bf16", 20),
    ]
    (amp.folder / "run.json").write_text(amp("export").stdout)
    amp("backup", "copy.db")
    for file in "run.json", "copy.db":
        elsewhere = {"env": {"AMPPROF_HOME": tmp_path / f"home-{file}"}}
        try:
            amp("import", file, **elsewhere)
            after = amp.json("show", **elsewhere)
        finally:
            amp("daemon", "stop", **elsewhere)
        for member in "timeline", "precision_changes", "memory":
            assert after[member] == before[member] != []


@pytest.mark.parametrize(
    ("steps", "complaint"),
    [([2, 2], "timeline[1].step must be above the one before it"), (range(1, 514), "512 points")],
)
def test_a_file_with_an_impossible_timeline_is_refused(amp, steps, complaint):
    made = {**document(op("mm", "bf16", flops=1)), "timeline": [{"step": step} for step in steps]}
    (amp.folder / "run.json").write_text(json.dumps(made))
    assert complaint in amp("import", "run.json", status=1).stderr
