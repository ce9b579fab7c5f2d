"""The timelines of a run and of a comparison, and what the pages say about time and memory."""

import struct
import time

import pytest
from playwright.sync_api import expect
from reading import (
    PHONE,
    chart,
    column,
    download,
    field,
    heading,
    link,
    parse_csv,
    rows,
    scrolls_sideways,
    visit,
)
from timelines import axes, drawn, marked, point, point_at, timed, tooltip, widening

import wire
from documents import HOSTILE, covered, finding, located, mm, op, store
from support import BUILD, Ampprof, wait_for

DASH = "\N{EN DASH}"
PLACE = {"reason": "autocast-disabled", "module": "attn", "file": "/src/net/model.py", "line": 41}
STEADY = [point(1, 2), point(20), point(40)]
SWITCHED = [
    point(1, 5),
    point(32, 0.02),
    point(50, 0.02),
    point(51, 0.9, 0),
    point(64, 0.03, 0),
    point(80, None, None),
    point(100, 0.03, 0),
]
SCALED = [
    point(step, loss_scale=scale, skipped_steps=skipped)
    for step, scale, skipped in ((1, 65536, 1), (4, 8192, 3), (8, 8192, 0), (12, 0, 4))
]


def costly():
    modules = {
        "attn": [op("aten::mm", "fp32", flops=100, time_ns=1e6)],
        "mlp": [op("aten::addmm", "bf16", flops=100, time_ns=3e6)],
    }
    costs = {"time_share": 0.25, "memory_bytes": 4.1e6, "first_step": 7}
    found = finding("no-autocast", "attn", dtype="fp32", flops=100, **costs)
    memory = [("weights", "fp32", 4e6), ("weights", "bf16", 2e3), ("optimizer", "fp32", 8e6)]
    return {
        **located(modules, found, id="costly", steps=40, hardware="a CPU"),
        "timeline": STEADY,
        "memory": [dict(zip(("holder", "dtype", "bytes"), row, strict=True)) for row in memory],
    }


def folded():
    layers = {f"h.{number}": mm("fp32") for number in (0, 1)}
    made = located(layers, finding("no-autocast", *layers), id="folded")
    return {**made, "precision_changes": [widening(5, module="h.*")]}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    odd = [widening(step, module=HOSTILE, file=HOSTILE * 4, text=HOSTILE) for step in range(2, 8)]
    with Ampprof(BUILD, tmp_path_factory.mktemp("timelines"), None) as amp:
        store(
            amp,
            timed("steady", STEADY),
            timed("switched", SWITCHED, widening(51, **PLACE)),
            timed("elsewhere", SWITCHED, hardware="a GPU"),
            timed("scaled", SCALED),
            timed("odd", STEADY, *odd, version=HOSTILE, hardware=HOSTILE * 3),
            covered(1, 1, id="old"),
            folded(),
            costly(),
        )
        amp.url = amp.daemon()["url"]
        yield amp


def test_a_run_draws_each_value_over_its_steps_and_marks_its_change(made, page):
    visit(page, f"{made.url}/runs/switched")
    spans = [(1, 1), (2, 32), (33, 50), (51, 51), (52, 64), (65, 80), (81, 100)]
    # The warm-up and the change's own step are cut off at the top of the axis.
    values = {
        "coverage": [1, 1, 1, 0, 0, None, 0],
        "step_seconds": [0.04, 0.02, 0.02, 0.04, 0.03, None, 0.03],
    }
    assert drawn(page) == {
        name: [(*span, value) for span, value in zip(spans, line, strict=True)]
        for name, line in values.items()
    }
    expect(page.locator("figure .legend")).to_contain_text("above the axis, up to 5.0 s")
    assert marked(page) == [["bf16 → fp32 at step 51", True]]
    expect(page.locator(".warning li")).to_have_text(
        "Precision changed at step 51, from bf16 to fp32. autocast-disabled attn net/model.py:41"
    )
    link(visit(page, f"{made.url}/runs/folded").locator(".warning"), "h.*").click()
    expect(page.get_by_role("heading", name="Own ops of h.*")).to_be_in_viewport()


def test_its_values_are_there_for_the_pointer_the_keyboard_a_table_and_csv(made, page):
    visit(page, f"{made.url}/runs/switched")
    words = ["Step 51", "Coverage 0%", "Step time 900.0 ms", "Precision changed, bf16 → fp32"]
    point_at(page, 51)
    wait_for(lambda: tooltip(page) == words)
    slider = page.get_by_role("slider")
    slider.press("Home")
    for _ in range(3):
        slider.press("ArrowRight")
    expect(slider).to_have_attribute("aria-valuetext", ". ".join(words))

    link(page, "Show all 7 rows").click()
    assert rows(page, "Timeline")[1] == {
        "Steps": f"2{DASH}32",
        "Ended": DASH,
        "Coverage": "100%",
        "Step time": "20.0 ms",
    }
    printed = made("show", "switched", "--by", "step", "--format", "csv").stdout
    assert download(page, "Timeline") == parse_csv(printed)


def test_a_scaler_has_lanes_of_its_own_and_an_old_run_has_no_chart(made, page):
    page.set_viewport_size(PHONE)
    lines = drawn(visit(page, f"{made.url}/runs/scaled"))
    assert chart(page, "chart.scales.loss_scale.width > chart.ctx.measureText('65.5 k').width")
    assert lines["skipped_steps"] == [(1, 1, 1), (2, 4, 3), (5, 8, 0), (9, 12, 4)]
    # A log axis has no 0, so that scale lies on its floor.
    assert [value for *_, value in lines["loss_scale"]] == [65536, 8192, 8192, 4096]
    assert axes(page)["loss_scale"][1] == "logarithmic"
    for path in ("/runs/old", "/compare?a=old&b=old&change=all"):
        assert rows(visit(page, made.url + path), "Ops")
        expect(page.locator("#timeline, #speed, canvas")).to_have_count(0)


def test_a_run_says_what_its_findings_its_steps_and_its_model_cost(made, page):
    visit(page, f"{made.url}/runs/costly")
    assert column(page, "Findings", "Cause and remedy") == [
        "Cause of no-autocast. Cost: 25.0% of op time, 4.1 MB of extra memory at once, "
        "first in step 7. Remedy: Remedy for no-autocast."
    ]
    assert download(page, "Findings")[0]["time_share"] == "0.25"
    expect(page.locator("#findings")).to_contain_text("Low precision did 0.33 times as many FLOPs")
    for text in ("10.0 ms on a CPU", "Weights fp32 4.0 MB bf16 2.0 kB Optimizer state fp32 8.0 MB"):
        expect(page.locator("#facts")).to_contain_text(text)

    field(page, "Basis").select_option(label="op time")
    expect(page.locator("#coverage .figure")).to_have_text("75.0% of op time in low precision")
    assert [(row["Share of op time"], row["Op time"]) for row in rows(page, "Ops")] == [
        ("75.0%", "3.0 ms"),
        ("25.0%", "1.0 ms"),
    ]
    assert column(page, "Modules", "Op time") == ["3.0 ms", "1.0 ms"]


def test_a_comparison_lays_runs_of_different_lengths_over_each_other(made, page):
    lines = drawn(visit(page, f"{made.url}/compare?a=steady&b=switched"))
    assert lines["Before coverage"] == [(1, 1, 1), (2, 20, 1), (21, 40, 1)]
    assert lines["Before step_seconds"] == [(1, 1, 0.04), (2, 20, 0.01), (21, 40, 0.01)]
    assert lines["After coverage"][-1] == (81, 100, 0)
    assert axes(page)["Before step_seconds"] == axes(page)["After step_seconds"]
    assert marked(page) == [["After: bf16 → fp32 at step 51", True]]
    expect(page.locator("#speed")).to_contain_text("A step got slower: from 10.0 ms to ")
    expect(page.get_by_text("In the run after, precision changed at step 51")).to_be_visible()
    point_at(page, 45)
    after = ["After: coverage 100%", "After: step time 20.0 ms"]
    wait_for(lambda: tooltip(page) == [f"Steps 41{DASH}50", "Before: no such step", *after])
    assert [line["side"] for line in download(page, "Timeline")] == ["a"] * 3 + ["b"] * 7

    link(page, "Swap").click()
    assert marked(page) == [["Before: bf16 → fp32 at step 51", True]]
    field(page, "After").select_option("old")
    assert list(drawn(page)) == ["Before coverage", "Before step_seconds"]
    expect(page.locator("#timeline header")).to_contain_text("The run after has none")
    link(page.locator(".precision-change"), "attn").click()
    assert heading(page) == "made @ switched"
    assert page.evaluate("Object.keys(Chart.instances).length") == 1


def test_step_times_on_other_hardware_share_no_axis(made, page):
    on = axes(visit(page, f"{made.url}/compare?a=steady&b=elsewhere"))
    assert on["Before coverage"] == on["After coverage"]
    assert on["Before step_seconds"][0] != on["After step_seconds"][0]
    expect(page.locator("#speed")).to_have_text(
        "Step time is not compared: the first run was on a CPU, and the second on a GPU."
    )
    assert not {"faster", "slower"} & set(page.locator("main").inner_text().split())


@pytest.mark.parametrize("path", ["/runs/odd", "/compare?a=switched&b=odd"])
def test_odd_names_stay_text_and_fit_a_phone(made, page, path):
    page.set_viewport_size(PHONE)
    visit(page, f"{made.url}{path}")
    expect(page.locator(".precision-change")).to_have_count(4)
    page.get_by_role("link", name=" changes").click()
    expect(page.locator(".precision-change", has_text="<img src=x>")).to_have_count(6)
    page.locator("#timeline footer a").click()
    assert rows(page, "Timeline")
    assert page.locator("main img").count() == 0
    assert not scrolls_sideways(page)
    assert chart(page, "chart.chartArea.width") > PHONE["width"] / 2


def report_steps(daemon, started, steps):
    """A running job whose steps take 10 ms, and which leaves bf16 for fp32 at step 6."""
    mark_tag, low, wide = 9, wire.DTYPES.index("bf16"), wire.DTYPES.index("fp32")
    marks = []
    for step in range(1, steps + 1):
        flops = struct.unpack("<2Q", struct.pack("<2d", min(step, 5), max(step - 5, 0)))
        dtypes = low << 8 | wide << 16 if step == 6 else 0
        numbers = step, started + step, step * 10_000, *(n >> 10 for n in flops), 0, 0, dtypes
        marks.append(wire.record(mark_tag, struct.pack("<I8Q", step, *numbers)))
    source = wire.source(sequence=steps, state=0, started=started, steps=steps)
    assert daemon.report(source, wire.row("mm", steps, steps), *marks) == wire.STORED


def test_a_running_run_grows_in_the_same_chart_and_keeps_the_readers_place(amp, page):
    started = int(time.time() * 1000)
    with wire.connect(amp) as daemon:
        report_steps(daemon, started, 4)
        visit(page, amp.daemon()["url"] + "/runs/run?timeline.all=1")
        assert drawn(page)["coverage"] == [(step, step, 1) for step in range(1, 5)]
        first = chart(page, "chart.id")
        slider = page.get_by_role("slider")
        slider.press("Home")
        slider.press("ArrowRight")
        slider.evaluate("node => node.scrollIntoView()")
        top = slider.bounding_box()["y"]
        report_steps(daemon, started, 8)
        expect(slider).to_have_attribute("aria-valuemax", "8")
    assert drawn(page)["coverage"] == [(step, step, int(step < 6)) for step in range(1, 9)]
    assert marked(page) == [["bf16 → fp32 at step 6", True]]
    assert page.evaluate("Object.keys(Chart.instances)") == [str(first)]
    expect(slider).to_be_focused()
    assert tooltip(page)[0] == "Step 2"
    assert len(rows(page, "Timeline")) == 8
    assert slider.bounding_box()["y"] == pytest.approx(top, abs=1)
