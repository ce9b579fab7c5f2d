"""Signing in, a run's odd ranks, and the marks of a sampled run."""

from playwright.sync_api import expect
from reading import column, download, settled, visit

import wire
from made_jobs import exact_and_sampled, products, ranks

TOKEN = "open sesame"


def forgive_refusals(page):
    """The browser logs each answer of 401."""
    page.errors[:] = [error for error in page.errors if "401 (Unauthorized)" not in error]


def test_the_link_from_ui_signs_in_and_leaves_no_secret_behind(amp, page):
    amp.env["AMPPROF_TOKEN"] = TOKEN
    with wire.connect(amp) as daemon:
        exact_and_sampled(daemon)
    url, link = amp.daemon()["url"], amp("ui", "--no-browser", "--model", "made").stdout.strip()
    assert "sesame" not in link
    page.goto(link)
    page.wait_for_url(f"{url}/trend?model=made")
    settled(page)
    expect(page.locator("trend-chart canvas")).to_be_visible()
    assert page.evaluate("document.cookie + JSON.stringify(localStorage)") == "{}"
    assert page.errors == []

    page.context.clear_cookies()
    page.goto(link)
    expect(page.get_by_role("alert")).to_contain_text("This link has been used")
    assert page.url == f"{url}/sign-in"
    forgive_refusals(page)


def test_any_page_asks_for_the_token_and_then_shows_itself(amp, page):
    amp.env["AMPPROF_TOKEN"] = TOKEN
    with wire.connect(amp) as daemon:
        exact_and_sampled(daemon)
    url = amp.daemon()["url"] + "/runs/exact?basis=calls"
    page.goto(url)
    for text in ("wrong", TOKEN):
        page.get_by_label("Token").fill(text)
        page.keyboard.press("Enter")
        if text != TOKEN:
            expect(page.get_by_role("alert")).to_have_text("That is not the token.")
    expect(page.locator("h1")).to_have_text("made @ v1")
    assert page.url == url
    assert "sesame" not in str(page.context.cookies())

    page.context.clear_cookies()
    page.get_by_role("link", name="Runs", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("no longer signed in")
    forgive_refusals(page)


def test_a_link_cannot_lead_to_another_site(amp, page):
    amp.env["AMPPROF_TOKEN"] = TOKEN
    url, link = amp.daemon()["url"], amp("ui", "--no-browser").stdout.strip()
    page.goto(link.replace("next=%2F", "next=%40localhost:1"))
    page.wait_for_url(url + "/")
    settled(page)


def test_a_run_names_its_missing_and_differing_ranks(amp, page):
    job = {rank: products(bf16=900, fp32=100) for rank in range(40) if rank not in (2, 5, 6, 7)}
    with wire.connect(amp) as daemon:
        ranks(daemon, "job", 40, job | dict.fromkeys((32, 33), products(fp32=1000)))
    visit(page, amp.daemon()["url"] + "/runs/job")
    expect(page.locator(".warning li")).to_contain_text(
        [
            "Ranks 2, 5\u20137 of 40 did not report.",
            "Ranks 32\u201333 on node4: the backward FLOPs are in fp32, and a typical rank's in "
            "bf16 90.0%, fp32 10.0%.",
        ]
    )
    assert column(page, "Ranks", "Rank")[:3] == ["32 differs", "33 differs", "0"]


def test_a_sampled_run_is_marked_in_every_view_and_download(amp, page):
    with wire.connect(amp) as daemon:
        exact_and_sampled(daemon)
    url = amp.daemon()["url"]
    views = ["/", "/trend?model=made", "/op?model=made&op=aten::mm", "/matrix?model=made"]
    for view in [*views, "/compare?a=exact&b=scaled", "/runs/scaled"]:
        visit(page, url + view)
        expect(page.locator(".badge.sampled").first).to_be_visible()
    expect(page.locator("#facts")).to_contain_text("An estimated 0.8% of the job's time")
    assert {row["sampled"] for row in download(page, "Ops")} == {"yes"}
    visit(page, url + "/runs/exact")
    assert "sampled" not in page.locator("main").inner_text()
    visit(page, url)
    listed = [(row["sampled"], row["overhead"]) for row in download(page, "Runs")]
    assert listed == [("true", "0.008"), ("false", "0.042")]
