"""Reads the pages as a user would."""

import csv
import io
from urllib.parse import parse_qsl

from playwright.sync_api import expect

PHONE = {"width": 360, "height": 740}

READ_TABLE = """table => {
    const text = cell => cell.textContent.replace(/\\s+/g, " ").trim();
    const titles = [...table.tHead.rows[0].cells].map(text);
    return [...table.tBodies[0].rows].map(row =>
        Object.fromEntries([...row.cells].map((cell, i) => [titles[i], text(cell)])));
}"""


def settled(page):
    """Waits until the page shows what its address asks for."""
    expect(page.locator("main[aria-busy]")).to_have_count(0)
    return page


def visit(page, url):
    page.goto(url)
    return settled(page)


def table(page, name):
    return settled(page).get_by_role("table", name=name, exact=True)


def rows(page, name):
    """Each row of a table, as {title: text}."""
    return table(page, name).evaluate(READ_TABLE)


def column(page, name, title):
    return [row[title] for row in rows(page, name)]


def field(page, label):
    return page.get_by_label(label, exact=True)


def link(scope, name):
    return scope.get_by_role("link", name=name, exact=True)


def heading(page):
    return settled(page).get_by_role("heading", level=1).text_content()


def query(page):
    """Asks the page, because `page.url` can lag behind a change that a script has made."""
    return dict(parse_qsl(page.evaluate("location.search").removeprefix("?")))


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def download(page, name):
    """The rows of a table's CSV."""
    with page.expect_download() as started:
        settled(page).get_by_role("button", name=f"{name} as CSV").click()
    return parse_csv(started.value.path().read_bytes().decode("utf-8-sig"))


def chart(page, expression):
    """Evaluates an expression about `chart`, Chart.js's own object."""
    canvas = settled(page).locator("canvas")
    return canvas.evaluate(f"canvas => (chart => {expression})(Chart.getChart(canvas))")


def click_point(page, index):
    x, y = chart(page, f"['x', 'y'].map(axis => chart.getDatasetMeta(0).data[{index}][axis])")
    with page.expect_navigation():
        page.locator("canvas").click(position={"x": x, "y": y})


def scrolls_sideways(page):
    return settled(page).evaluate("document.documentElement.scrollWidth > innerWidth")


def percent(share):
    return f"{100 * share:.0f}%" if share in (0, 1) else f"{100 * share:.1f}%"


def change(delta):
    """As a change in points is shown, with the words for screen readers."""
    return f"{'▼down' if delta < 0 else '▲up'} {abs(100 * delta):.1f}"


def fold(count, layers):
    """As the tree names a row of folded layers."""
    return f"* \N{MULTIPLICATION SIGN}{count} ({layers})".replace("-", "\N{EN DASH}")
