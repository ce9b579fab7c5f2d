"""The pages, in a real browser, on a daemon that the demo has filled with real runs."""

import json
import re
from fnmatch import fnmatch

import pytest
from playwright.sync_api import expect
from reading import (
    PHONE,
    change,
    chart,
    click_point,
    column,
    download,
    field,
    fold,
    heading,
    link,
    parse_csv,
    percent,
    query,
    rows,
    scrolls_sideways,
    settled,
    table,
    visit,
)
from timelines import drawn

from support import BUILD, ROOT, Ampprof, wait_for

MODEL = "ampprof-demo"
EXAMPLE = ROOT / "examples/train_char_model.py"
V1, V2, V3 = (f"{MODEL}@v{number}" for number in (1, 2, 3))
VIEWS = {
    "/": "Runs",
    f"/trend?model={MODEL}": "History",
    f"/runs/{V3}": "Ops",
    f"/compare?a={V2}&b={V3}": "Ops",
    f"/matrix?model={MODEL}": "Ops",
    f"/op?model={MODEL}&op=aten::mm": "History",
}


@pytest.fixture(scope="module")
def demo(tmp_path_factory, python):
    with Ampprof(BUILD, tmp_path_factory.mktemp("demo"), python) as amp:
        env = {"BROWSER": "true", "DEMO_COMPILED": 0}
        amp.output = amp.bare(ROOT / "scripts/demo", BUILD, python, env=env).stdout
        amp.url = amp.daemon()["url"]
        amp.ids = {run["version"]: run["id"] for run in amp.runs()}
        yield amp


def coverages(demo, *options):
    points = demo.json("trend", "--model", MODEL, *options)["points"]
    return [point["coverage"]["low_precision"] for point in points]


def test_the_demo_ends_on_the_comparison_that_shows_its_regression(demo, page):
    fp32, mixed, regressed = coverages(demo)
    assert fp32 == 0 and mixed > 0.9 and 0.4 < regressed < 0.7
    visit(page, demo.output.splitlines()[-1])
    assert heading(page) == "v2 → v3"
    expect(table(page, "Around the model").locator("mark")).to_have_text(["--fp32-attention"])
    lines = drawn(page)
    for name, version in (("Before", V2), ("After", V3)):
        points = demo.show(version)["timeline"]
        assert len(points) == 10
        assert lines[f"{name} coverage"] == [(p["step"], p["step"], p["coverage"]) for p in points]


def test_by_mouse_from_the_list_through_the_trend_and_a_comparison_to_an_op(demo, page):
    visit(page, demo.url)
    listed = demo.json("runs")["runs"]
    assert column(page, "Runs", "Coverage") == [percent(c) for c in reversed(coverages(demo))]
    assert column(page, "Runs", "Change") == [
        f"{change(listed[0]['previous']['delta'])} from v2",
        f"{change(listed[1]['previous']['delta'])} from v1",
        "\N{EN DASH}",
    ]

    link(table(page, "Models"), MODEL).click()
    assert heading(page) == MODEL
    assert chart(page, "chart.data.datasets[0].data") == coverages(demo)
    assert chart(page, "chart.data.datasets[0].pointStyle") == ["circle", "circle", "triangle"]

    click_point(page, 2)
    assert query(page) == {"a": demo.ids["v2"], "b": demo.ids["v3"]}
    diff = demo.json("diff", V2, V3)
    expect(page.get_by_role("heading", name=diff["verdict"])).to_be_visible()
    widened = [op for op in diff["ops"] if op["change"] == "widened" and op["contribution"]]
    assert len(widened) > 2
    assert [(row["Op"], row["Contribution"]) for row in rows(page, "Ops")][: len(widened)] == [
        (op["op"], change(op["contribution"])) for op in widened
    ]

    worst = widened[0]["op"]
    link(table(page, "Ops"), worst).click()
    assert heading(page) == worst
    history = coverages(demo, "--op", worst)
    assert chart(page, "chart.data.datasets[0].data") == history
    assert column(page, "History", "Coverage") == [percent(c) for c in reversed(history)]
    expect(page.get_by_text("It first changed dtype in v2, from fp32 to")).to_be_visible()
    calls = sum(op["calls"] for op in demo.show(V3)["ops"] if op["op"] == worst)
    assert float(rows(page, "History")[0]["Calls/step"]) == calls / demo.show(V3)["run"]["steps"]


def test_the_regression_is_a_new_finding_that_leads_to_its_module(demo, page):
    visit(page, f"{demo.url}/compare?a={V2}&b={V3}")
    diff = demo.json("diff", V2, V3)
    new, old = diff["findings"]
    assert (new["module"], old["module"]) == ("blocks.*", "head")
    assert new["share"] == pytest.approx(-diff["delta"])
    source = EXAMPLE.read_text().splitlines()
    assert all("enabled=False" in source[f["line"] - 1] for f in diff["findings"])
    shown = rows(page, "Findings")
    assert shown == [
        {
            "Change": "in both" if finding is old else "+new",
            "Share": f"{percent(finding['share'])} of FLOPs",
            "Reason": f"autocast-disabled {finding['op']}",
            "Where": f"{finding['module']} examples/{EXAMPLE.name}:{finding['line']}",
            "Cause and remedy": f"{finding['cause']} Remedy: {finding['advice'].replace('`', '')}",
        }
        for finding in diff["findings"]
    ]
    assert [
        (line["module"], line["op"], float(line["contribution"]))
        for line in download(page, "Modules")
    ] == [(m["module"], m["op"], m["contribution"]) for m in diff["modules"] if m["notable"]]

    link(page, "Swap").click()
    assert column(page, "Findings", "Change") == ["✓fixed", "in both"]
    link(table(page, "Findings"), "blocks.*").click()
    assert heading(page) == f"{MODEL} @ v3"
    assert column(page, "Findings", "Where") == [row["Where"] for row in shown]
    expect(page.get_by_role("heading", name="Own ops of blocks.*")).to_be_in_viewport()


def test_the_tree_and_the_reasons_add_up_to_the_command_lines_numbers(demo, page):
    document = demo.show(V3)

    def flops(pattern, dtype="*"):
        return sum(
            op["flops"]
            for module in document["by_module"]
            for op in module["ops"]
            if fnmatch(module["module"] or "", pattern) and fnmatch(op["dtype"], dtype)
            if op["class"] in ("matmul", "attention")
        )

    visit(page, f"{demo.url}/runs/{V3}")
    blocks, folded = rows(page, "Modules")[:2]
    wide = flops("blocks.*", "fp32") / flops("blocks.*")
    assert (blocks["Module"], folded["Module"]) == ("blocks", fold(2, "0-1") + " autocast-disabled")
    assert blocks["Share"] == folded["Share"] == percent(flops("blocks.*") / flops("*"))
    assert blocks["Dtypes"] == f"bf16 {percent(1 - wide)} fp32 {percent(wide)}"
    work = {line["module"]: float(line["work"]) for line in download(page, "Modules")}
    assert (work["blocks.1"], work["head"]) == (flops("blocks.1*"), flops("head"))

    link(table(page, "Modules"), "blocks.*.qkv").click()
    own = download(page, "Own ops of blocks.*.qkv")
    assert sum(float(line["flops"] or 0) for line in own) == flops("blocks.?.qkv")

    field(page, "Reason").select_option("autocast-disabled")
    assert {(line["op"], line["phase"]) for line in download(page, "Ops")} == {
        (part["op"], part["phase"])
        for part in document["reasons"]
        if part["reason"] == "autocast-disabled"
    }
    assert rows(page, "Ops")[0]["Reason"] == "autocast-disabled"


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(99):
        page.keyboard.press("Tab")
        if target.evaluate("node => node === document.activeElement"):
            return
    pytest.fail(f"the Tab key does not reach {target}")


def test_the_same_walk_by_keyboard(demo, page):
    visit(page, demo.url)
    tab_to(page, link(table(page, "Models"), MODEL))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name=MODEL)).to_be_focused()

    slider = page.get_by_role("slider", name="Share of FLOPs in low precision")
    tab_to(page, slider)
    _, mixed, regressed = coverages(demo)
    page.keyboard.press("ArrowLeft")
    assert f"{percent(mixed)} of FLOPs" in slider.get_attribute("aria-valuetext")
    assert chart(page, "chart.tooltip.title") == ["v2: bf16 autocast"]
    page.keyboard.press("End")
    drop = f"Down {100 * (mixed - regressed):.1f} points from v2"
    assert drop in slider.get_attribute("aria-valuetext")
    page.keyboard.press("Enter")
    assert heading(page) == "v2 → v3"

    tab_to(page, link(table(page, "Ops"), "aten::mm"))
    page.keyboard.press("Enter")
    assert heading(page) == "aten::mm"


@pytest.mark.parametrize("basis", ["flops", "bytes", "calls", "time"])
def test_a_run_agrees_with_the_command_line(demo, page, basis):
    visit(page, f"{demo.url}/runs/{V2}?ops.all=1")
    field(page, "Basis").select_option(basis)
    document = demo.show(V2, "--basis", basis)
    verdict, share = re.search(
        r"^(.+): (?:an estimated )?(\S+) of ", demo("show", V2, "--basis", basis).stdout, re.M
    ).groups()
    panel = settled(page).locator("#coverage")
    expect(panel.get_by_role("heading")).to_have_text(verdict.capitalize())
    expect(panel.locator(".figure strong")).to_have_text(share)
    titles = ("Op", "Class", "Dtype", "Phase", "Device", "Calls")
    assert sorted([row[title] for title in titles] for row in rows(page, "Ops")) == sorted(
        [op["op"], op["class"], op["dtype"], op["phase"], op["device"], f"{op['calls']:,}"]
        for op in document["ops"]
    )
    assert column(page, "Casts", "Calls") == [f"{cast['calls']:,}" for cast in document["casts"]]

    ours, theirs = (
        [
            row
            | {"share": round(float(row["share"] or -1), 12)}
            | {"reasons": sorted(row["reasons"].split(", "))}
            for row in lines
        ]
        for lines in (
            download(page, "Ops"),
            parse_csv(demo("show", V2, "--basis", basis, "--format", "csv").stdout),
        )
    )
    assert ours == sorted(theirs, key=lambda row: -max(row["share"], 0))


def test_a_run_can_be_exported_and_compared_with_the_previous_version(demo, page):
    visit(page, f"{demo.url}/runs/latest")
    with page.expect_download() as started:
        link(page, "Export").click()
    assert json.loads(started.value.path().read_text()) == demo.show(V3)
    link(page, "Compare").click()
    assert heading(page) == "v2 → v3"
    field(page, "Before").select_option(demo.ids["v1"])
    assert heading(page) == "v1 → v3"
    link(page, "Swap").click()
    assert heading(page) == "v3 → v1"


def test_the_address_holds_the_state_through_reload_back_and_forward(demo, page):
    visit(page, f"{demo.url}/runs/{V3}")
    states = [rows(page, "Ops")]
    for act in (
        lambda: field(page, "Search ops").press_sequentially("mm"),
        lambda: field(page, "Dtype").select_option("fp32"),
        lambda: link(table(page, "Ops"), "Op").click(),
        lambda: field(page, "Basis").select_option("calls"),
    ):
        act()
        states.append(rows(page, "Ops"))
        assert states[-1] != states[-2]
    assert query(page) == {"q": "mm", "ops.dtype": "fp32", "ops.sort": "op", "basis": "calls"}
    assert [(row["Op"], row["Dtype"]) for row in states[-1]] == [
        ("aten::addmm", "fp32"),
        ("aten::mm", "fp32"),
    ]

    page.reload()
    for state in reversed(states[1:]):
        assert rows(page, "Ops") == state
        page.go_back()
    assert rows(page, "Ops") == states[0]
    expect(field(page, "Search ops")).to_have_value("")
    page.go_forward()
    assert rows(page, "Ops") == states[1]
    expect(field(page, "Search ops")).to_have_value("mm")


def test_the_measure_goes_from_page_to_page(demo, page):
    visit(page, demo.url)
    field(page, "Measure").select_option("fp32")
    field(page, "Basis").select_option("bytes")
    link(table(page, "Models"), MODEL).click()
    field(page, "Phase").select_option("backward")
    options = ("--dtype", "fp32", "--basis", "bytes", "--phase", "backward")
    assert chart(page, "chart.data.datasets[0].data") == coverages(demo, *options)
    expect(page.get_by_role("heading", name="Share of bytes in fp32")).to_be_visible()


def test_picked_runs_open_as_a_comparison_or_a_matrix(demo, page):
    boxes = table(visit(page, demo.url), "Runs").get_by_role("checkbox")
    boxes.nth(0).check()
    boxes.nth(2).check()
    link(page, "Compare 2 runs").click()
    assert heading(page) == "v1 → v3"
    page.go_back()
    boxes.nth(1).check()
    link(page, "Compare 3 runs").click()
    cells = next(list(row.values()) for row in rows(page, "Ops") if row["Op"] == "aten::mm")
    assert ["narrowed" in cell for cell in cells[1:]] == [False, True, False]
    assert ["widened" in cell for cell in cells[1:]] == [False, False, True]
    line = next(line for line in download(page, "Ops") if line["op"] == "aten::mm")
    assert [float(line[f"v{number} coverage"]) for number in (1, 2, 3)] == pytest.approx(
        coverages(demo, "--op", "aten::mm")
    )


def test_the_downloads_hold_the_command_lines_numbers(demo, page):
    for path, name, options in (
        ("/", "Runs", ()),
        (f"/trend?model={MODEL}", "History", ()),
        (f"/op?model={MODEL}&op=aten::mm", "History", ("--op", "aten::mm")),
    ):
        lines = download(visit(page, demo.url + path), name)[::-1]
        assert [line["id"] for line in lines] == [demo.ids[v] for v in ("v1", "v2", "v3")]
        assert [float(line["coverage"]) for line in lines] == coverages(demo, *options)
    lines = download(visit(page, f"{demo.url}/compare?a={V2}&b={V3}&change=all"), "Ops")
    assert [(line["op"], line["change"], float(line["contribution"])) for line in lines] == [
        (op["op"], op["change"], op["contribution"]) for op in demo.json("diff", V2, V3)["ops"]
    ]


def test_every_view_fits_a_phone(demo, page):
    page.set_viewport_size(PHONE)
    for path, name in VIEWS.items():
        assert rows(visit(page, demo.url + path), name), path
        assert not scrolls_sideways(page), path


def test_a_dtype_has_one_colour_in_labels_and_charts_in_light_and_dark(demo, page):
    visit(page, f"{demo.url}/trend?model={MODEL}")
    line_colours, dtype_colours = set(), set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        wait_for(lambda: chart(page, "chart.data.datasets[0].borderColor") not in line_colours)
        line, *bars = chart(
            page, "chart.data.datasets.map(d => d.borderColor || d.backgroundColor)"
        )
        labels = page.locator(".legend .dtype").evaluate_all(
            "labels => labels.map(label => getComputedStyle(label, '::before').backgroundColor)"
        )
        assert labels == [f"rgb{tuple(bytes.fromhex(colour[1:]))}" for colour in bars]
        line_colours.add(line)
        dtype_colours.update(labels)
    assert len(dtype_colours) == 2
