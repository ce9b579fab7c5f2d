"""What the daemon's library decides once is the same on the pages, in commands and in metrics."""

import re

import pytest
from playwright.sync_api import expect
from reading import column, download, field, fold, rows, visit

from documents import document, op, save, store
from support import DRIVE_RECORDER, fetch, fetch_json


def products(low, wide):
    return f"count mm {low} 8\nwiden\ncount mm {wide} 8\n"


@pytest.mark.parametrize(
    ("state", "work"),
    [
        ("working", products(90, 10)),
        ("partial", products(89, 11)),
        ("none", products(0, 5)),
        ("unknown", ""),
    ],
)
def test_everything_prints_the_same_verdict(amp, page, state, work):
    amp("run", "--model", "net", "--", DRIVE_RECORDER, input=products(1, 1))
    job = DRIVE_RECORDER if work else "true"
    summary = amp("run", "--model", "net", "--", job, input=work).stderr
    verdict = amp.show()["verdict"]
    assert verdict["state"] == state
    assert verdict["text"] in amp("show").stdout
    assert verdict["text"] in summary
    checked = amp("check", "latest", "--min-coverage", "0", status=None).stdout
    assert f"the run's verdict: {verdict['text']}\n" in checked

    url = amp.daemon()["url"]
    series = re.findall(
        r'ampprof_verdict{model="net",state="(\w+)"} (\d)', fetch(url + "/metrics")[2]
    )
    others = dict.fromkeys(("unhealthy", "unknown", "none", "partial", "working"), "0")
    assert dict(series) == {**others, state: "1"}

    visit(page, url)
    assert column(page, "Runs", "Verdict") == [state, "partial"]
    assert column(page, "Models", "Verdict") == [state]
    assert download(page, "Runs")[0]["verdict"] == state
    visit(page, url + "/runs/latest?dtype=fp16")
    parts = page.locator("#coverage header > :is(h2, p)").all_text_contents()
    assert ": ".join(part[0].lower() + part[1:] for part in parts) == verdict["text"]


def test_a_run_that_was_not_all_seen_is_unknown_on_the_pages(amp, page):
    store(amp, document(op("mm", "bf16", flops=9), complete=False))
    visit(page, amp.daemon()["url"])
    assert column(page, "Runs", "Verdict") == ["unknown"]
    visit(page, amp.daemon()["url"] + "/runs/latest")
    expect(page.locator("#coverage h2")).to_have_text("Mixed precision is working in what was seen")


def test_the_page_has_the_terminals_tree(amp, page):
    """Layers fold by their findings' reasons, though each has a finding of its own."""
    own = {f"h.{i}.up": [op("mm", "fp32" if i in (1, 3) else "bf16", flops=10)] for i in range(5)}
    own |= {
        f"h.{i}.norm": [op("norm", "fp32", bytes=24), op("mul", "bf16", bytes=8)] for i in range(5)
    }
    made = document(
        *(op("mm", "bf16", 3, 30), op("mm", "fp32", 2, 20)),
        *(op("norm", "fp32", 5, bytes=120), op("mul", "bf16", 5, bytes=40)),
    )
    made["by_module"] = [{"module": path, "ops": ops} for path, ops in own.items()]
    finding = {"reason": "autocast-disabled", "basis": "flops", "cause": "c", "advice": "a"}
    made["findings"] = [
        {**finding, "share": 0.2, "line": i, "module": f"h.{i}.up", "modules": [f"h.{i}.up"]}
        for i in (1, 3)
    ]
    store(amp, made)
    printed = amp("show", "--by", "module").stdout
    assert re.findall(r"\* .(\d) \((.*?)\)", printed) == [("3", "0, 2, 4"), ("2", "1, 3")]
    assert "fp32 75.0%, bf16 25.0% of bytes" in printed

    visit(page, amp.daemon()["url"] + "/runs/latest?module=h.3.up")
    assert [(row["Op"], row["Calls"]) for row in rows(page, "Own ops of h.*.up")] == [("mm", "2")]
    visit(page, amp.daemon()["url"] + "/runs/latest")
    norm = ("norm", "\N{EN DASH}", "bf16 25.0% fp32 75.0% by bytes")
    assert [(row["Module"], row["Share"], row["Dtypes"]) for row in rows(page, "Modules")] == [
        ("h", "100%", "bf16 60.0% fp32 40.0%"),
        (fold(3, "0, 2, 4"), "60.0%", "bf16"),
        ("up", "60.0%", "bf16"),
        norm,
        (fold(2, "1, 3"), "40.0%", "fp32"),
        ("up autocast-disabled", "40.0%", "fp32"),
        norm,
    ]
    assert "module_tree" not in amp.show()


def test_the_filter_offers_the_daemons_frameworks(amp, page):
    store(amp, document(op("mm", "bf16", flops=9)))
    url = amp.daemon()["url"]
    names = fetch_json(url + "/api/v1/frameworks")["frameworks"]
    assert {"torch", "paddle"} <= set(names)
    for path in ("/?filters=all", "/trend?model=made&filters=all"):
        visit(page, url + path)
        expect(field(page, "Framework").locator("option:not([value=''])")).to_have_text(names)


@pytest.mark.parametrize(
    ("unweighed", "state"),
    [
        (op("my::fused", "fp32", kind="other", bytes=1e9), "unknown"),
        (op("my::fused", "bf16", kind="other", bytes=1e9), "working"),
        (op("my::fused", "fp32", kind="other", bytes=1), "working"),
        (op("einsum", "fp32", kind="matmul", bytes=1e9), "unknown"),
        (op("einsum", "fp32", kind="matmul", bytes=1), "working"),
    ],
)
def test_work_without_flops_that_could_overturn_the_verdict_makes_it_unknown(amp, unweighed, state):
    spots = [{"kind": "custom-op", "detail": "my::fused"}] if "::" in unweighed["op"] else []
    made = document(op("aten::mm", "bf16", 99, 1e6, bytes=1e4), unweighed, blind_spots=spots)
    path = save(amp, "run.json", made)
    amp("import", path)
    verdict = amp.show()["verdict"]
    assert verdict["state"] == state
    assert ("is working" in verdict["text"]) == (state == "working")
    assert amp.json("runs")["runs"][0]["verdict"] == amp.show(path)["verdict"] == verdict
