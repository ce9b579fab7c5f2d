"""The Python package's queries give what the commands do."""

import json
import sys

import pytest

from documents import dated, document, op, store

pytestmark = pytest.mark.quick


def evaluate(amp, expression, **options):
    source = f"import ampprof, json, pathlib; print(json.dumps({expression}))"
    return amp.bare(sys.executable, "-c", source, **options)


def test_each_query_is_its_commands_document(amp):
    store(
        amp,
        dated("a", 1, model="-gpt é", version="v1"),
        dated("b", 2, model="-gpt é", version="v2"),
    )
    amp("export", "b", "-o", "b.json")
    commands = {
        'runs(model="-gpt é", version="v1")': ("runs", "--model=-gpt é", "--model-version=v1"),
        'runs(tags={"no": "such"}, limit=1, since=None)': ("runs", "--tag=no=such"),
        'show("-gpt é@v1", basis="calls")': ("show", "a", "--basis=calls"),
        'show(pathlib.Path("b.json"))': ("show", "b.json"),
        "show()": ("show", "b"),
        'trend("-gpt é", by="version")': ("trend", "--model=-gpt é", "--by=version"),
        'diff("-gpt é@v1", "-gpt é@v2", all=True)': ("diff", "a", "b", "--all"),
    }
    answers = json.loads(evaluate(amp, f"[{', '.join(f'ampprof.{c}' for c in commands)}]").stdout)
    assert answers == [amp.json(*command) for command in commands.values()]
    assert [item["run"]["id"] for item in answers[0]["runs"]] == ["a"]

    stored = json.loads(evaluate(amp, "ampprof.metrics('b')").stdout)
    assert stored["amp/coverage"] == amp.show("b")["coverage"]["low_precision"]


def test_a_notebook_rounds_no_share_to_none_or_all(amp):
    store(amp, document(op("aten::mm", "bf16", flops=9997), op("aten::mm", "fp32", flops=3)))
    html = evaluate(amp, "__import__('ampprof._html')._html.render(ampprof.show())").stdout
    assert "&gt;99.9%" in html
    assert "&lt;0.1%" in html


def test_a_refusal_is_raised_with_the_programs_message(amp):
    for expression, command in {
        "ampprof.show('nowhere')": ("show", "nowhere"),
        "ampprof.runs(colour='red')": ("runs", "--colour=red"),
    }.items():
        message = amp(*command, status=None).stderr
        assert evaluate(amp, expression, status=1).stderr.endswith(f"Error: {message}")


def test_metrics_outside_a_run_are_empty_and_start_nothing(amp):
    assert evaluate(amp, "ampprof.metrics()").stdout == "{}\n"
    assert not amp.home.exists()
