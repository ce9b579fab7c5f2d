"""A run's main figures as a flat dict of numbers, which is what every tracker takes."""

from __future__ import annotations

import json
import subprocess
import time
from typing import Any

from ampprof import _shim
from ampprof._queries import Error, RunName, ask

TIMEOUT_SECONDS = 3
REST_SECONDS = 400  # after a timeout, so that a daemon that hangs costs the job at most 1%

_rests_until = 0.0


def flatten(document: dict[str, Any]) -> dict[str, float]:
    coverage = document["coverage"]
    latest = document["timeline"][-1] if document["timeline"] else {}
    figures = {
        "coverage": coverage["low_precision"],
        "recent_coverage": latest.get("coverage"),
        **{f"share_{dtype}": share for dtype, share in coverage.get(coverage["basis"], {}).items()},
        "findings": len(document["findings"]) + document["findings_omitted"],
        "blind_spots": len(document["blind_spots"]),
        "precision_changes": len(document["precision_changes"]),
        "steps": document["run"]["steps"],
        "overhead": document["run"]["overhead"],
        **(document["health"] or {}),
    }
    return {f"amp/{name}": float(value) for name, value in figures.items() if value is not None}


def metrics(run: RunName | None = None) -> dict[str, float]:
    """The figures of the run that this process is part of, so far; or those of `run`.

    Without `run` it never stops a job: it gives {} if nothing is profiled or the daemon does not
    answer in time. A figure that is not known is left out.
    """
    global _rests_until
    if run is not None:
        return flatten(json.loads(ask("show", run, format="json")))
    own = _shim.report() if time.monotonic() >= _rests_until else None
    if own is None:
        return {}
    try:
        return flatten(json.loads(ask("show", own, format="json", timeout=TIMEOUT_SECONDS)))
    except subprocess.TimeoutExpired:
        _rests_until = time.monotonic() + REST_SECONDS
        return {}
    except (Error, OSError):
        return {}
