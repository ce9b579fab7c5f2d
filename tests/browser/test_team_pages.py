"""Signing in, a run's odd ranks, and the marks of a sampled run."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from playwright.sync_api import expect
from reading import column, download, link, settled, visit

import wire
from made_jobs import exact_and_sampled, products, ranks
from support import fetch, wait_for

TOKEN = "open sesame"


def forgive_refusals(page):
    """The browser logs each answer of 401."""
    page.errors[:] = [error for error in page.errors if "401 (Unauthorized)" not in error]


def test_the_link_from_ui_signs_in_and_leaves_no_secret_behind(amp, page):
    amp.env["AMPPROF_TOKEN"] = TOKEN
    with wire.connect(amp) as daemon:
        exact_and_sampled(daemon)
    url, printed = amp.daemon()["url"], amp("ui", "--no-browser", "--model", "made").stdout.strip()
    assert "sesame" not in printed
    page.goto(printed)
    page.wait_for_url(f"{url}/trend?model=made")
    settled(page)
    expect(page.locator("slider-chart canvas")).to_be_visible()
    assert "sesame" not in page.evaluate("JSON.stringify(localStorage)")
    assert page.errors == []

    page.goto(printed)
    expect(page.get_by_role("alert")).to_contain_text("This link has been used")
    assert page.url == f"{url}/sign-in"
    forgive_refusals(page)


def test_any_page_asks_for_the_token_and_then_shows_itself(amp, page):
    amp.env["AMPPROF_TOKEN"] = TOKEN
    with wire.connect(amp) as daemon:
        exact_and_sampled(daemon)
    url = amp.daemon()["url"] + "/runs/exact?basis=calls#facts"
    page.goto(url)
    for text in ("wrong", TOKEN):
        page.get_by_label("Token").fill(text)
        page.keyboard.press("Enter")
        if text != TOKEN:
            expect(page.get_by_role("alert")).to_have_text("That is not the token.")
    expect(page.locator("h1")).to_have_text("made @ v1")
    assert page.url == url

    page.reload()
    assert download(page, "Ops")
    with page.expect_download() as started:
        link(page, "Export").click()
    assert json.loads(started.value.path().read_text()) == amp.show("exact")
    tab = visit(page.context.new_page(), url)
    expect(tab.locator("h1")).to_have_text("made @ v1")

    amp("daemon", "stop")
    amp.json("daemon", "start", env={"AMPPROF_HTTP": urlsplit(url).netloc})
    tab.reload()
    expect(tab.get_by_label("Token")).to_be_visible()
    link(page, "Runs").click()
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    assert len(column(page, "Runs", "Model")) == 2
    expect(tab.locator("h1")).to_have_text("made @ v1")
    forgive_refusals(page)


def test_the_token_is_not_asked_for_until_a_slow_script_can_take_it(amp, page):
    url = amp.json("daemon", "start", env={"AMPPROF_TOKEN": TOKEN})["url"]
    held = []
    page.route("**/sign_in.js", lambda route: held.append(route))
    page.goto(f"{url}/sign-in", wait_until="commit")
    expect(page.locator("h1")).to_be_visible()
    expect(page.get_by_label("Token")).to_be_attached()
    expect(page.get_by_label("Token")).to_be_hidden()

    wait_for(lambda: page.title() and held)  # a call lets Playwright handle its events
    held[0].continue_()
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type(TOKEN + "\n")
    expect(page).to_have_url(f"{url}/")


@contextlib.contextmanager
def web_server(respond):
    """Its address. respond(request) gives the status, the headers and the body of an answer."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = respond(self)
            self.send_response_only(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_a_server_on_another_port_gets_nothing_of_the_sign_in(amp, browser):
    amp.env["AMPPROF_TOKEN"] = TOKEN
    url, opener, received = amp.daemon()["url"], amp.folder / "opener", []
    opener.write_text('#!/bin/sh\necho "$1" >new && mv new opened\n')
    opener.chmod(0o755)
    amp("ui", env={"BROWSER": opener})
    wait_for((amp.folder / "opened").exists)

    def listen(request):
        received.append(request.headers)
        return 200, {"Content-Type": "text/html"}, "<h1>A neighbour</h1>"

    with web_server(listen) as neighbour, browser.new_context() as context:
        page = context.new_page()
        page.goto((amp.folder / "opened").read_text().strip())
        page.wait_for_url(url + "/")
        expect(settled(page).locator("h1")).to_have_text("Models and runs")
        page.goto(neighbour)
        assert page.evaluate("document.cookie + JSON.stringify(localStorage)") == "{}"
        read = "url => fetch(url, {credentials: 'include'}).then(() => 'read', () => 'refused')"
        assert page.evaluate(read, url + "/api/v1/runs") == "refused"
        assert context.cookies() == []
    assert received and not any(each["Cookie"] or each["Authorization"] for each in received)


def test_signing_in_works_behind_a_proxy(amp, page):
    amp.env["AMPPROF_TOKEN"] = TOKEN
    url = amp.daemon()["url"]
    with web_server(lambda asked: fetch(url + asked.path, headers=asked.headers)) as proxy:
        page.goto(proxy + "/?basis=calls")
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text("Models and runs")
        assert page.url == proxy + "/?basis=calls"
    forgive_refusals(page)


def test_a_link_cannot_lead_to_another_site(amp, page):
    amp.env["AMPPROF_TOKEN"] = TOKEN
    url, printed = amp.daemon()["url"], amp("ui", "--no-browser").stdout.strip()
    page.goto(printed.replace("next=%2F", "next=%40localhost:1"))
    page.wait_for_url(url + "/")
    settled(page)


def test_a_run_names_its_missing_and_differing_ranks(amp, page):
    job = {rank: products(bf16=900, fp32=100) for rank in range(40) if rank not in (2, 5, 6, 7)}
    with wire.connect(amp) as daemon:
        ranks(daemon, "job", 40, job | dict.fromkeys((32, 33), products(fp32=1000)))
    visit(page, amp.daemon()["url"] + "/runs/job")
    expect(page.locator(".warning li")).to_contain_text(
        [
            "missing ranks: 2, 5-7",
            "precision differs in ranks 32-33 on node4: fp32 100% of backward FLOPs, "
            "where a typical rank has bf16 90.0%, fp32 10.0%",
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
