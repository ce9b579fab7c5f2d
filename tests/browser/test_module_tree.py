"""The module tree while a job runs, when it is large, and when there is none."""

from collections import Counter

import pytest
from playwright.sync_api import expect
from reading import PHONE, download, field, fold, link, query, rows, scrolls_sideways, table, visit

from documents import store
from support import DRIVE_RECORDER, wait_for

AWKWARD = '=1,"a"@b/&c#d<img/src=x>模型'


def branches(page):
    return [row["Module"] for row in rows(page, "Modules")]


@pytest.mark.long
def test_a_layer_leaves_its_fold_while_the_job_runs_and_the_state_stays(amp, page):
    job = amp.start("run", "--", *amp.job("stepped_layers.py", AWKWARD))
    print(file=job.stdin)
    wait_for(lambda: amp.runs() and amp.show()["run"]["steps"])
    page.set_viewport_size(PHONE)
    visit(page, amp.daemon()["url"] + "/runs/latest")
    expect(page.get_by_role("heading", name="No findings so far")).to_be_visible()
    assert branches(page)[:4] == [AWKWARD, fold(5, "0-4"), "dense", "norm"]

    dense = link(table(page, "Modules"), f"{AWKWARD}.*.dense")
    dense.press("Enter")
    assert query(page) == {"module": f"{AWKWARD}.0.dense"}
    expect(page.locator("#module")).to_contain_text("5 modules together")
    print("2\n" * 9, file=job.stdin)
    job.stdin.close()
    expect(page.locator("#facts")).to_contain_text("finished")
    expect(page.locator("#module")).to_contain_text("4 modules together")
    expect(dense).to_be_focused()
    assert {fold(4, "0-1, 3-4"), "2", "dense autocast-disabled"} < set(branches(page))

    link(table(page, "Findings"), f"{AWKWARD}.2.dense").click()
    expect(page.get_by_role("heading", name=f"Own ops of {AWKWARD}.2.dense")).to_be_focused()
    assert download(page, "Findings")[0]["module"] == f"'{AWKWARD}.2.dense"
    assert page.locator("main img").count() == 0
    assert not scrolls_sideways(page)


def import_with_modules(amp, dtypes, **members):
    """Stores a run whose modules each ran one matmul, in the dtype that `dtypes` has for it."""
    amp("run", "--", DRIVE_RECORDER, input="count mm 1 5\n")
    document = amp.show()
    (op,) = document["ops"]
    own = {path: [{**op, "dtype": dtype}] for path, dtype in dtypes.items()}
    document["by_module"] = [{"module": path, "ops": ops} for path, ops in own.items()]
    totals = []
    for dtype, n in Counter(dtypes.values()).items():
        amounts = {name: op[name] * n for name in ("calls", "flops", "bytes")}
        totals.append({**op, "dtype": dtype, **amounts})
    document.update(ops=totals or [op], by_rank=[])
    document["run"].update(id="0123456789abcdef", **members)
    store(amp, document)
    return amp.daemon()["url"] + "/runs/0123456789abcdef"


def test_two_thousand_modules_fold_open_and_can_be_searched(amp, page):
    dtypes = {f"layers.{i}.experts.{j}.up": "bf16" for i in range(40) for j in range(50)}
    visit(page, import_with_modules(amp, {**dtypes, "layers.7.experts.9.up": "fp32"}))
    assert [(row["Module"], row["Share"], row["Dtypes"]) for row in rows(page, "Modules")] == [
        ("layers", "100%", "bf16 >99.9% fp32 <0.1%"),
        (fold(39, "0-6, 8-39"), "97.5%", "bf16"),
        ("experts", "97.5%", "bf16"),
        (fold(50, "0-49"), "97.5%", "bf16"),
        ("up", "97.5%", "bf16"),
        ("7", "2.5%", "bf16 98.0% fp32 2.0%"),
        ("experts", "2.5%", "bf16 98.0% fp32 2.0%"),
        (fold(49, "0-8, 10-49"), "2.5%", "bf16"),
        ("up", "2.5%", "bf16"),
        ("9", "<0.1%", "fp32"),
        ("up", "<0.1%", "fp32"),
    ]
    assert set(dtypes) < {line["module"] for line in download(page, "Modules")}

    toggle = link(page, "Modules in layers.*")
    toggle.press("Enter")
    expect(toggle).to_have_attribute("aria-expanded", "false")
    page.reload()
    assert branches(page)[1:3] == [fold(39, "0-6, 8-39"), "7"]
    field(page, "Search modules").fill("layers.7.experts.9")
    assert branches(page) == ["layers", "7", "experts", "9", "up"]


def test_a_saved_program_says_why_it_has_no_modules_and_is_not_called_healthy(amp, page):
    visit(page, import_with_modules(amp, {}, kind="static"))
    expect(page.locator("#tree")).to_contain_text("A saved program is a flat list of ops")
    expect(page.locator("#findings")).to_have_count(0)
