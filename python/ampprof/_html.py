"""A run document as HTML for a notebook. It takes the notebook's own fonts and colours."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

FINDINGS_SHOWN = 5


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are HTML already. With no rows there is no table."""

    def line(tag: str, cells: Sequence[str]) -> str:
        return (
            "<tr>" + "".join(f'<{tag} style="text-align:left">{c}</{tag}>' for c in cells) + "</tr>"
        )

    body = "".join(line("td", row) for row in rows)
    return f"<table><thead>{line('th', heads)}</thead><tbody>{body}</tbody></table>" if body else ""


def percent(share: float) -> str:
    """As the command line does, it never rounds to none or to all."""
    if share in (0, 1):
        return f"{share:.0%}"
    return "<0.1%" if share < 0.001 else ">99.9%" if share > 0.999 else f"{share:.1%}"


def finding_cells(finding: dict[str, Any]) -> list[str]:
    line = ":".join(str(part) for part in (finding["file"], finding["line"]) if part)
    where = "<br>".join(escape(part) for part in (finding["module"], line) if part)
    return [escape(finding["reason"]), where, escape(finding["cause"]), escape(finding["advice"])]


def render(document: dict[str, Any]) -> str:
    run, coverage, findings = document["run"], document["coverage"], document["findings"]
    title = "@".join(part for part in (run["model"], run["version"]) if part)
    steps = "" if run["steps"] is None else f", steps: {run['steps']:,}"
    shares = sorted(coverage.get(coverage["basis"], {}).items(), key=lambda item: -item[1])
    remarks = [change["text"] for change in document["precision_changes"]]
    remarks += [f"Blind spot: {spot['detail']}" for spot in document["blind_spots"]]
    more = len(findings[FINDINGS_SHOWN:]) + document["findings_omitted"]
    remarks += [f"'ampprof show {run['id']} --all' has {more} more findings."] * bool(more)
    return "".join(
        [
            f"<div><p><b>{escape(title)}</b>: {escape(document['verdict']['text'])}.<br>",
            f"<small>Run <code>{escape(run['id'])}</code>, {run['status']}{steps}</small></p>",
            table(
                ["dtype", f"Share by {coverage['basis']}", ""],
                (
                    [name, escape(percent(share)), f'<meter value="{share}"></meter>']
                    for name, share in shares
                ),
            ),
            table(
                ["Finding", "Where", "Cause", "Remedy"],
                map(finding_cells, findings[:FINDINGS_SHOWN]),
            ),
            *(f"<p>{escape(remark)}</p>" for remark in remarks),
            "</div>",
        ]
    )
