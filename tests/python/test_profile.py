"""ampprof.profile() and ampprof.metrics(), in real jobs that nothing was preloaded into."""

import json
import signal
import sys

import pytest

from support import blind_spots, rows, untimed, wait_for


def products(document):
    return sum(calls for calls, _ in rows(document).values())


@pytest.mark.matrix
def test_each_block_is_a_run_with_exactly_its_own_work(amp, forks):
    result = amp.bare(*amp.job("blocks.py", "among_others"))
    early, late, after, plain, html = json.loads(result.stdout)
    assert result.stderr.count("ampprof: http://") == 7
    assert len(amp.runs()) == 8
    assert not amp.journals()

    # The fork leaves out the ops that some PyTorch versions run on import.
    whole = forks.profile_job("blocks.py", "whole")
    assert [finding["module"] for finding in whole["findings"]] == ["head"]
    for version in "first", "again":
        block = amp.show(f"net@{version}")
        for part in "ops", "casts", "verdict", "findings", "by_module", "health", "blind_spots":
            assert untimed(block[part]) == untimed(whole[part]), (version, part)
        assert [point["step"] for point in block["timeline"]] == list(range(1, 13))
        for fact in "steps", "amp", "status", "complete", "processes", "framework_version":
            assert block["run"][fact] == whole["run"][fact]
    first = amp.show("net@first")["run"]
    assert (first["name"], first["tags"]) == ("a name", {"lr": "0.01"})
    assert first["command"].endswith("blocks.py among_others")

    assert plain["ops"] == amp.show("net@plain")["ops"]
    assert (plain["run"]["amp"]["dtype"], plain["run"]["steps"], plain["findings"]) == (None, 7, [])
    assert amp.show("net@unhealthy")["health"]["first_non_finite_step"] == 1

    raised = amp.show("net@raises")
    assert (raised["run"]["status"], products(raised)) == ("failed", 2)
    assert products(amp.show("net@outer")) == 7
    assert products(amp.show("net@children")) == 3

    assert (early["amp/steps"], late["amp/steps"], after) == (4, 9, {})
    assert late["amp/coverage"] == pytest.approx(whole["coverage"]["low_precision"])
    assert late["amp/share_bf16"] + late["amp/share_fp32"] == pytest.approx(1)
    assert late["amp/findings"] == 1
    assert "&lt;b&gt;net&lt;/b&gt;@figures" in html
    assert "<b>net" not in html
    assert "autocast-disabled" in html


def test_a_block_inside_a_run_is_part_of_that_run(amp):
    result = amp("run", "--model", "outer", "--", *amp.job("blocks.py", "inside_a_run"))
    run_id, document, metrics = json.loads(result.stdout)
    assert [(run["id"], run["model"]) for run in amp.runs()] == [(run_id, "outer")]
    assert products(document) == products(amp.show()) == 7
    assert metrics["amp/coverage"] == 0


@pytest.mark.long
def test_blocks_leave_nothing_behind_while_other_threads_train(amp):
    kilobytes, descriptors, threads = json.loads(
        amp.bare(*amp.job("blocks.py", "beside_threads")).stdout
    )
    assert kilobytes < 4000
    assert (descriptors, threads) == (0, 0)
    assert [run["status"] for run in amp.runs()] == ["finished"] * 40


@pytest.mark.long
def test_compiled_code_is_counted_in_any_block_unless_it_is_older_than_the_first(amp):
    amp.bare(*amp.job("blocks.py", "compiled"))
    first, again, between, early = (
        amp.show(f"net@{version}") for version in ("first", "again", "between", "early")
    )
    assert rows(first) == rows(again)
    assert products(first) == 3 * 5
    assert len(first["findings"]) == len(again["findings"])
    assert {finding["module"] for finding in again["findings"]} == {"head"}
    assert (products(between), blind_spots(between)) == (1, {})
    assert products(early) == 1 or "compiled" in blind_spots(early)


def test_the_framework_may_load_in_the_block_and_the_daemon_may_be_away(amp):
    source = """
import ampprof, os, signal, sys
with ampprof.profile("late", "empty"):
    assert ampprof.metrics().get("amp/coverage") is None
daemon = int(sys.argv[1])
os.kill(daemon, signal.SIGSTOP)
with ampprof.profile("late", "unheard"):
    import torch
    torch.ones(2, 2) @ torch.ones(2, 2)
    assert ampprof.metrics() == {}
torch.ones(2, 2) @ torch.ones(2, 2)
os.kill(daemon, signal.SIGCONT)
with ampprof.profile("late", "killed"):
    torch.ones(2, 2) @ torch.ones(2, 2)
    os.kill(os.getpid(), signal.SIGKILL)
"""
    amp.bare(amp.python, "-c", source, str(amp.daemon()["pid"]), status=-signal.SIGKILL)
    wait_for(lambda: [run["status"] for run in amp.runs()] == ["killed", "finished", "finished"])
    counted = [products(amp.show(f"late@{version}")) for version in ("empty", "unheard", "killed")]
    assert counted == [0, 1, 1]


@pytest.mark.paddle_matrix
def test_paddle_is_counted_by_block(paddle_amp):
    source = """
import ampprof, contextlib, paddle
net = paddle.nn.Linear(8, 8)
def infer(times, mode):
    for _ in range(times):
        with mode():
            net(paddle.ones([2, 8]))
lowered = lambda: paddle.amp.auto_cast(dtype="bfloat16", level="O1")
infer(1, lowered)
for version, times, mode in ("a", 2, lowered), ("b", 3, contextlib.nullcontext), ("c", 4, lowered):
    with ampprof.profile("net", version):
        infer(times, mode)
    infer(9, lowered)
"""
    paddle_amp.bare(paddle_amp.python, "-c", source)
    documents = [paddle_amp.show(f"net@{version}") for version in "abc"]
    assert list(map(products, documents)) == [2, 3, 4]
    assert documents[0]["run"]["amp"] == documents[2]["run"]["amp"]
    assert documents[1]["run"]["amp"] == {"dtype": None, "level": "O0"}


def test_paddles_reasons_do_not_depend_on_earlier_blocks(paddle_amp):
    source = """
import ampprof, paddle
for version in "ab":
    with ampprof.profile("net", version):
        x = paddle.tanh(paddle.ones([8, 8]))
        paddle.matmul(x, x)
"""
    paddle_amp.bare(paddle_amp.python, "-c", source)
    for version in "ab":
        found = {row["op"]: row["reason"] for row in paddle_amp.show(f"net@{version}")["reasons"]}
        assert (found["tanh"], found["matmul"]) == ("policy", "no-autocast")


@pytest.mark.long
def test_a_gpus_kernels_and_graphs_count_in_their_own_block(amp, gpu_python):
    source = """
import ampprof, time, torch
x = torch.ones(64, 64, device="cuda", dtype=torch.bfloat16)
def multiply(times):
    for _ in range(times):
        x @ x
with ampprof.profile("gpu", "starts") as run:
    while not run.document()["gpu"]:
        multiply(1)
multiply(7)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    multiply(2)
for times in 3, 5:
    with ampprof.profile("gpu", str(times)):
        multiply(times)
    multiply(7)
with ampprof.profile("gpu", "replays"):
    graph.replay()
    graph.replay()
"""
    amp.bare(gpu_python(), "-c", source)
    for times in 3, 5:
        document = amp.show(f"gpu@{times}")
        kernels = [row["kernels"] for row in document["gpu"]["rows"] if row["op"] == "aten::mm"]
        assert (products(document), kernels) == (times, [times])
    replayed = amp.show("gpu@replays")
    assert (products(replayed), blind_spots(replayed)) == (4, {})


@pytest.mark.quick
def test_a_block_runs_when_it_cannot_be_recorded_but_not_with_a_bad_label(amp):
    source = "import ampprof\nwith ampprof.profile(%s) as run: print('ran')\nrun.document()"
    (amp.folder / "file").touch()
    homeless = {"AMPPROF_HOME": amp.folder / "file" / "home"}
    result = amp.bare(sys.executable, "-c", source % "", env=homeless, status=1)
    assert result.stdout == "ran\n"
    assert "ampprof is not recording this block" in result.stderr
    assert result.stderr.endswith("this profile has recorded nothing\n")

    result = amp.bare(sys.executable, "-c", source % "tags={'': 1}", status=1)
    assert result.stdout == ""
    assert "tag" in result.stderr.splitlines()[-1]


@pytest.mark.quick
def test_a_block_without_steps_can_be_shown_in_a_notebook(amp):
    source = "import ampprof\nwith ampprof.profile('idle') as run: pass\nprint(run._repr_html_())"
    html = amp.bare(sys.executable, "-c", source).stdout
    assert amp.show()["run"]["steps"] is None
    assert "<b>idle" in html
    assert "None" not in html
