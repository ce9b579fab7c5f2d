"""The pages, in a real browser, against a real daemon."""

import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

from support import DRIVE_RECORDER

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium or chromium.startswith("/snap/"):
        chromium = None
        install = [sys.executable, "-m", "playwright", "install", "--with-deps", "chromium"]
        subprocess.run(install, check=True)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        page = context.new_page()
        page.errors = []
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("console", lambda line: line.type == "error" and page.errors.append(line.text))
        yield page


def cells(page, table):
    rows = page.get_by_role("table", name=table).locator("tbody tr")
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(c => c.textContent))")


def test_from_the_list_to_a_runs_ops(amp, page):
    page.goto(amp.daemon()["url"])
    expect(page.get_by_text("No runs yet")).to_be_visible()

    job = amp.job("train.py", "transformer-dropout", "bf16")
    summary = amp("run", "--model", "net", "--name", "first", "--", *job).stderr.splitlines()
    amp("run", "--model", "empty", "--", "true")
    document = amp.show(amp.runs()[1]["id"])
    share = f"{100 * document['coverage']['low_precision']:.1f}%"
    page.reload()
    expect(page.get_by_role("link", name="first")).to_be_visible()
    empty, trained = cells(page, "Runs")
    assert (empty[1], empty[4], empty[8]) == ("empty", "finished, incomplete", "not known")
    assert trained[4:8] == ["finished", "3", share, "FLOPs"]

    page.get_by_role("link", name="first").press("Enter")
    expect(page.get_by_text(f"{share} of FLOPs ran in low precision")).to_be_visible()
    assert summary[-1] == f"ampprof: {page.url}"
    assert [row[:6] for row in cells(page, "Ops")] == [
        [op["op"], op["class"], op["dtype"], op["phase"], op["device"], f"{op['calls']:,}"]
        for op in document["ops"]
    ]
    in_terminal = next(line for line in amp("show").stdout.splitlines() if "not seen" in line)
    page.goto(page.url.replace(document["run"]["id"], "latest"))
    expect(page.get_by_text(in_terminal)).to_be_visible()
    assert page.errors == []


def test_markup_in_names_stays_text_and_the_page_fits_a_phone(amp, page):
    text = "<img src=x onerror=alert(1)>模型"
    labels = ["--model", text, "--name", text, "--tag", f"k={text}"]
    amp("run", *labels, "--", DRIVE_RECORDER, text, input="count <b>op</b> 2 1500\n")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(amp.daemon()["url"])
    page.get_by_role("link", name=text).click()
    expect(page.get_by_role("heading", name=text)).to_be_visible()
    assert cells(page, "Ops") == [
        ["<b>op</b>", "matmul", "bf16", "forward", "cpu", "2", "3.0 k", "4 B"]
    ]
    assert page.locator("main img, main b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.errors == []


def test_an_unknown_run_says_so(amp, page):
    page.goto(amp.daemon()["url"] + "/runs/nope")
    expect(page.get_by_role("alert")).to_contain_text("no run matches 'nope'")
