"""The FLOPs of the attention and matmul ops that GPU jobs use, live and in a trace."""

import json
from collections import Counter

import pytest

from made_traces import imported
from support import blind_spots


def products(document):
    """The FLOPs that are known, and the calls that have none, by op."""
    flops, unweighed = Counter(), Counter()
    for row in document["ops"]:
        if row["class"] in ("matmul", "attention"):
            flops[row["op"]] += row["flops"] or 0
            unweighed[row["op"]] += row["calls"] * (row["flops"] is None)
    return +flops, +unweighed


def test_flops_are_exact_or_not_known_and_a_trace_agrees(cuda_amp):
    job = cuda_amp.job("fused_products.py", "trace.json")
    expected = json.loads(cuda_amp("run", "--", *job).stdout)
    flops = +Counter({op: sum(filter(None, calls)) for op, calls in expected.items()})
    unweighed = +Counter({op: calls.count(None) for op, calls in expected.items()})
    live = cuda_amp.show()
    for document in (live, imported(cuda_amp, "trace.json")):
        assert products(document) == (flops, unweighed)
        assert document["coverage"]["basis"] == "flops"
        assert set(blind_spots(document)) <= {"missing-ranks"}
    calls = sum(row["calls"] for row in live["ops"] if row["class"] in ("matmul", "attention"))
    assert round(live["coverage"]["unweighed"] * calls, 3) == unweighed.total()


@pytest.mark.long
def test_a_healthy_job_on_jagged_tensors_is_working_and_passes_its_gate(cuda_amp):
    said = cuda_amp("run", "--", *cuda_amp.job("jagged_model.py")).stderr
    document = cuda_amp.show()
    coverage = document["coverage"]
    assert (coverage["basis"], coverage["low_precision"]) == ("flops", 1)
    assert 0 < coverage["unweighed"] < 0.5
    assert (document["verdict"]["state"], document["findings"]) == ("working", [])
    assert "FLOPs leave out" in said
    cuda_amp("check", "--min-coverage", "99")
