"""The pages when they are empty, live, long or refused, and with names that are hard to carry."""

import re
import uuid

import pytest
from playwright.sync_api import expect
from reading import (
    PHONE,
    chart,
    click_point,
    column,
    download,
    field,
    heading,
    link,
    parse_csv,
    query,
    rows,
    scrolls_sideways,
    settled,
    table,
    visit,
)

from documents import document, op, store
from support import DRIVE_RECORDER, ROOT, fetch, wait_for

AWKWARD = '=1+1,"a"@b/../%2F&c#d?<img/src=x/onerror=alert(1)>\'模型'


def record(amp, *labels, commands="count mm 2 1500\n"):
    amp("run", *labels, "--", DRIVE_RECORDER, input=commands)


def import_copies(amp, changes):
    """Stores a copy of the latest run for each of `changes`, with those members of `run` set."""
    latest = amp.show()
    runs = [{**latest["run"], "id": uuid.uuid4().hex[:16], **members} for members in changes]
    store(amp, *({**latest, "run": run} for run in runs))


def expect_refusals(page):
    """Chromium logs each request that fails, even if the page deals with it."""
    assert page.errors and all("Failed to load resource" in error for error in page.errors)
    page.errors.clear()


@pytest.mark.quick
def test_the_empty_list_says_what_to_do_and_fills_itself(amp, page):
    visit(page, amp.daemon()["url"])
    expect(page.get_by_text("ampprof run -- python train.py")).to_be_visible()
    amp("run", "--model", "idle", "--name", "nothing", "--", "true")
    expect(table(page, "Runs")).to_contain_text("nothing incomplete")
    (row,) = rows(page, "Runs")
    assert (row["Coverage"], row["Dtypes"]) == ("\N{EN DASH}", "not known")

    link(table(page, "Runs"), "nothing").click()
    expect(page.get_by_role("heading", name="Coverage is not known")).to_be_visible()
    expect(page.get_by_text(amp.show()["blind_spots"][0]["detail"])).to_be_visible()
    link(page, "idle").click()
    expect(page.get_by_text("None of these runs has such work")).to_be_visible()


def test_awkward_names_stay_text_on_every_page_and_in_csv(amp, page):
    page.set_viewport_size(PHONE)
    for version in ("..", AWKWARD):
        labels = ("--model", AWKWARD, "--model-version", version, "--name", f"-{version}")
        record(amp, *labels, "--tag", f"k={AWKWARD}", commands=f"count {AWKWARD} 2 1500\n")

    def arrived_at(title):
        assert heading(page) == title
        assert page.locator("main img").count() == 0
        assert not scrolls_sideways(page)

    visit(page, amp("ui", "--model", AWKWARD, "--no-browser").stdout.strip())
    arrived_at(AWKWARD)
    click_point(page, 1)
    arrived_at(f".. → {AWKWARD}")
    link(page, "Ops by version").click()
    field(settled(page), "Show").select_option("all")
    arrived_at("Ops by version")
    assert f"'{AWKWARD} coverage" in download(page, "Ops")[0]
    link(table(page, "Ops").locator("tbody"), AWKWARD).click()
    arrived_at(AWKWARD)
    assert query(page) == {"model": AWKWARD, "op": AWKWARD}
    link(page, f"-{AWKWARD}").click()
    arrived_at(f"{AWKWARD} @ {AWKWARD}")
    assert download(page, "Ops") == parse_csv(amp("show", "--format", "csv").stdout)
    link(page, f"k={AWKWARD}").click()
    arrived_at("Models and runs")
    assert [(line["model"], line["version"], line["name"]) for line in download(page, "Runs")] == [
        (f"'{AWKWARD}", f"'{AWKWARD}", f"'-{AWKWARD}"),
        (f"'{AWKWARD}", "..", "'-.."),
    ]
    field(page, "Search runs").fill("-..")
    assert column(page, "Runs", "Run") == ["-.."]


def test_a_running_run_updates_and_keeps_focus_scroll_sort_and_filter(amp, page):
    job = amp.start("run", "--model", "live", "--", DRIVE_RECORDER)

    def tell(command):
        print(command, file=job.stdin)
        assert job.stdout.readline() == "done\n"

    tell("flood 60")
    tell("count other 1 1")
    wait_for(amp.runs)
    visit(page, amp.daemon()["url"] + "/runs/latest?ops.all=1&ops.sort=-calls")
    expect(page.get_by_text("61 rows")).to_be_visible()
    search = field(page, "Search ops")
    search.press_sequentially("op")
    search.press("ArrowLeft")
    tell("count op7 5 1")
    expect(table(page, "Ops").locator("tbody tr").first).to_contain_text("op7")
    expect(search).to_be_focused()
    assert search.evaluate("input => [input.value, input.selectionStart]") == ["op", 1]

    climber = link(page, "op40")
    climber.focus()
    scrolled = page.evaluate("scrollY")
    assert scrolled > 0
    tell("count op40 9 1")
    job.stdin.close()
    expect(page.locator("#facts")).to_contain_text("finished")
    assert column(page, "Ops", "Calls") == ["10", "6", *["1"] * 58]
    expect(climber).to_be_focused()
    assert page.evaluate("scrollY") == scrolled


def test_ranks_are_listed_and_sorted(amp, page):
    script = 'for rank in 0 1 2; do echo "count mm 1 5" | RANK=$rank "$0"; done'
    amp("run", "--", "sh", "-c", script, DRIVE_RECORDER)
    visit(page, amp.daemon()["url"] + "/runs/latest?ranks.sort=-rank")
    assert [(row["Rank"], row["Coverage"]) for row in rows(page, "Ranks")] == [
        (rank, "100%") for rank in "210"
    ]


def test_a_long_list_is_paged_and_filtered_and_downloads_whole(amp, page):
    record(amp, "--model", "many", "--name", "real")
    import_copies(
        amp,
        [
            {"name": f"copy {i}", "model": f"m{i % 8}", "tags": {"third": str(i % 3)}}
            | {"started": f"2020-01-{1 + i // 2:02}T0{i % 2}:00:00.000Z"}
            for i in range(60)
        ],
    )
    names = [run["name"] for run in amp.runs("--limit", "100")]
    visit(page, amp.daemon()["url"])
    assert column(page, "Runs", "Run") == names[:50]
    assert [line["name"] for line in download(page, "Runs")] == names
    assert (len(rows(page, "Models")), len(download(page, "Models"))) == (6, 9)
    link(page, "Older runs").scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    link(page, "Older runs").click()
    assert column(page, "Runs", "Run") == names[50:]
    page.go_back()
    assert settled(page).evaluate("scrollY") == scrolled
    page.go_forward()

    link(settled(page), "More filters").click()
    field(page, "Tag").fill("third=0")
    field(page, "From (UTC)").fill("0002-01-26")
    assert "since" not in query(page)
    field(page, "From (UTC)").fill("2020-01-26")
    assert column(page, "Runs", "Run") == ["copy 57", "copy 54", "copy 51"]
    field(page, "Status").select_option("failed")
    expect(page.get_by_text("No run matches")).to_be_visible()
    link(page, "Clear filters").click()
    assert column(page, "Runs", "Run") == names[:50]


def test_the_trend_marks_upgrades_and_runs_that_need_care(amp, page):
    record(amp, "--model", "net", "--name", "live")
    import_copies(
        amp,
        [
            {"name": "a", "started": "2020-01-01T00:00:00.000Z", "kind": "static"},
            {"name": "b", "started": "2020-01-02T00:00:00.000Z", "kind": "trace"},
            {"name": "c", "started": "2020-01-03T00:00:00.000Z", "framework_version": "2"},
        ],
    )
    visit(page, amp.daemon()["url"] + "/trend?model=net")
    assert column(page, "History", "Run") == ["live", "c", "b trace", "a static"]
    assert column(page, "History", "What changed")[:2] == ["driver 1", "driver 2"]
    link(page, "a").click()
    expect(page.locator("#facts")).to_contain_text("the counts are those of one pass")
    page.go_back()
    upgrades = chart(page, "chart.config.options.plugins.annotations.points.map(p => p.upgrade)")
    assert upgrades == [None, None, "driver 2", "driver 1"]


def test_a_refusal_names_its_cause_and_leaves_the_controls(amp, page):
    record(amp, "--model", "resnet")
    url = amp.daemon()["url"]
    for path, message in {
        "/runs/nope": "No run matches 'nope'",
        "/trend?model=resnt": "resnet",
        "/compare?a=latest&b=gone": "'gone'",
        "/op?model=resnet": "names no op",
        "/?basis=watts": "watts",
    }.items():
        expect(visit(page, url + path).get_by_role("alert")).to_contain_text(message)
    link(page, "See all runs").click()
    link(page, "More filters").click()
    field(page, "Tag").fill("=")
    expect(page.get_by_role("alert")).to_contain_text("tag", ignore_case=True)
    field(page, "Tag").fill("")
    expect(page.get_by_role("alert")).to_have_count(0)
    expect_refusals(page)


def test_a_page_waits_for_a_slow_daemon_and_outlives_a_stopped_one(amp, page):
    record(amp, "--model", "net", "--name", "first")
    url = amp.daemon()["url"]
    visit(page, url)
    first = link(table(page, "Runs"), "first")
    with amp.paused_daemon():
        first.click()
        expect(page.locator("main")).to_have_attribute("aria-busy", "true")
    assert heading(page) == "net"

    amp("daemon", "stop")
    link(page, "Runs").click()
    expect(page.get_by_role("alert")).to_contain_text("does not answer. Run ampprof ui")
    amp("daemon", "start", env={"AMPPROF_HTTP": url.removeprefix("http://")})
    expect(first).to_be_visible()
    expect_refusals(page)


def test_the_daemon_serves_every_file_under_the_strict_policy(amp):
    url = amp.daemon()["url"]
    web = ROOT / "web"
    unserved = {"index.html", "sign_in.html", "jsconfig.json", "documents.js"}
    for path in (path for path in web.rglob("*.*") if path.name not in unserved):
        status, headers, body = fetch(f"{url}/{path.relative_to(web)}")
        assert (status, body) == (200, path.read_text()), path
        assert headers["Content-Security-Policy"].startswith("default-src 'none';")
    assert re.search(r"Chart\.js v.*MIT License", fetch(f"{url}/chart.min.js")[2][:300], re.S)


@pytest.mark.parametrize("width", [1000, 1200, 1600])
def test_a_compiled_run_says_so_and_its_long_verdict_stays_readable(amp, page, width):
    made = document(op("aten::mm", "bf16", flops=9))
    made["compiled"] = [
        {"graph": graph, "phase": phase, "calls": 1, "flops": 3}
        for graph, phase in (("0/0", "forward"), ("0/0", "backward"), ("1/0", "forward"))
    ]
    finding = {"reason": "backward-lowered", "basis": "flops", "cause": "c", "advice": "a"}
    made["findings"] = [{**finding, "kind": "numerics", "share": 0.2, "modules": []}]
    store(amp, made)
    page.set_viewport_size({"width": width, "height": 800})
    visit(page, amp.daemon()["url"] + "/runs/latest")
    expect(page.locator("#facts")).to_contain_text("2 graphs")
    expect(page.locator("#coverage h2")).to_contain_text("unhealthy, because of backward-lowered")
    note = page.locator("#coverage header p").bounding_box()
    assert note["width"] > 3 * note["height"]
