"""All the processes of a job form one run, and none of their counts is lost or doubled."""

import json
import os
import signal

import pytest

from support import BUILD, DRIVE_RECORDER, JOBS, Ampprof, blind_spots, fetch_json, rows, wait_for

NO_DAEMON = {"AMPPROF_AUTOSTART": "0"}


def products(document):
    calls, flops = rows(document).get(("aten::mm", "fp32", "forward"), (0, 0))
    assert flops == 60 * calls
    return calls


def multiply(job, times):
    job.stdin.write(f"{times}\n")
    assert job.stdout.readline() == "done\n"


@pytest.mark.parametrize("daemon", ["up", "down"])
@pytest.mark.parametrize(
    ("how", "status", "outcome"),
    [
        ("return", 0, ("finished", 0, None)),
        ("exec", 0, ("finished", 0, None)),
        ("os._exit", 5, ("failed", 5, None)),
        ("sigkill", -9, ("killed", 137, 9)),
    ],
)
def test_counts_are_exact_however_the_job_ends(amp, how, status, outcome, daemon):
    job = amp.job("lifecycle.py", "ends_by", how)
    result = amp("run", "--", *job, status=status, env=NO_DAEMON if daemon == "down" else {})
    if daemon == "down":
        assert "is safe in its journals" in result.stderr
        assert len(amp.journals()) == 2
        assert not (amp.home / "ampprof.db").exists()
    document = amp.show()
    run = document["run"]
    assert products(document) == 37
    assert (run["status"], run["exit_code"], run["signal"]) == outcome
    assert run["complete"]
    assert amp.journals() == []


@pytest.mark.quick
def test_counts_stream_while_the_job_runs_and_outlive_the_daemon(amp):
    job = amp.start("run", "--", *amp.job("lifecycle.py", "on_request"))
    total = 0
    for times in (3, 40, 500):
        multiply(job, times)
        total += times
        wait_for(lambda total=total: products(amp.show()) == total)
        run = amp.show()["run"]
        assert (run["status"], run["ended"]) == ("running", None)
        amp.kill_daemon()
    multiply(job, 6000)
    job.communicate()
    assert (job.returncode, products(amp.show())) == (0, 6543)


def test_the_job_goes_on_when_its_wrapper_is_killed(amp):
    url = amp.daemon()["url"]
    job = amp.start("run", "--", *amp.job("lifecycle.py", "on_request"))
    multiply(job, 2)
    job.kill()
    job.wait()
    multiply(job, 5)
    wait_for(lambda: products(amp.show()) == 7)
    assert amp.show()["run"]["status"] == "running"
    multiply(job, 10)
    os.killpg(job.pid, signal.SIGKILL)
    # Over HTTP, which starts no sweep: the daemon must notice the death by itself.
    wait_for(lambda: fetch_json(f"{url}/api/v1/runs/latest")["run"]["status"] == "lost")
    assert products(amp.show()) == 17


@pytest.mark.matrix
def test_forked_children_count_their_own_ops_only(amp):
    result = amp("run", "-q", "--", *amp.job("lifecycle.py", "forks"))
    document = amp.show()
    assert products(document) == 1 + 3 * 1000 + 10 + 100
    assert document["run"]["processes"] == 3  # the child that ran no op made no journal
    # Python 3.12 warns of a fork in a process with threads, so ours must be gone by then.
    assert result.stdout.split() == ["False"] * 3


@pytest.fixture(scope="module")
def without_workers(tmp_path_factory, python):
    with Ampprof(BUILD, tmp_path_factory.mktemp("loader"), python) as amp:
        output = amp("run", "--", *amp.job("lifecycle.py", "loads_data", "none")).stdout
        return output, amp.show()


@pytest.mark.matrix
@pytest.mark.parametrize(
    "start_method",
    ["fork", *(pytest.param(way, marks=pytest.mark.long) for way in ("spawn", "forkserver"))],
)
def test_data_loader_workers_change_no_count(amp, without_workers, start_method):
    output, expected = without_workers
    assert amp("run", "--", *amp.job("lifecycle.py", "loads_data", start_method)).stdout == output
    document = amp.show()
    names = ("aten::addmm", "aten::mm", "aten::_to_copy", "aten::add_", "aten::sum", "aten::sin")
    assert rows(document, *names) == rows(expected, *names)
    assert rows(document, "aten::sin") == {("aten::sin", "fp32", "forward"): (24, None)}
    assert document["run"]["processes"] >= 5
    assert (document["run"]["steps"], document["run"]["ranks"]) == (6, 1)


def torchrun(amp):
    options = "--nproc-per-node=2 --max-restarts=1 --rdzv-backend=c10d --rdzv-endpoint=127.0.0.1:0"
    return [amp.python, "-m", "torch.distributed.run", *options.split(), "--local-addr=127.0.0.1"]


def check_ranks(amp, steps):
    (run,) = amp.runs()
    assert (run["status"], run["ranks"], run["steps"]) == ("finished", 2, steps)
    assert (run["model"], run["complete"]) == ("distributed", True)
    document = amp.show()
    assert [rank["rank"] for rank in document["by_rank"]] == [0, 1]
    for rank, dtype in zip(document["by_rank"], ["bf16", "fp32"], strict=True):
        assert rows(rank, "aten::addmm") == {("aten::addmm", dtype, "forward"): (steps, steps * 60)}
        assert rank["coverage"]["flops"][dtype] > 0.99
    assert sum(row["calls"] for row in document["ops"] if row["op"] == "aten::addmm") == 2 * steps
    assert any(row["class"] == "comm" and row["dtype"] == "fp32" for row in document["ops"])


@pytest.mark.parametrize(
    "restart", [pytest.param([], marks=pytest.mark.long), ["restart"]], ids=["once", "restarted"]
)
def test_torchrun_inside_the_wrapper(amp, restart):
    amp("run", "--", *torchrun(amp), JOBS / "distributed.py", *restart)
    check_ranks(amp, 8 if restart else 4)


@pytest.mark.long
@pytest.mark.parametrize("restart", [[], ["restart"]], ids=["once", "restarted"])
def test_torchrun_outside_the_wrapper(amp, restart):
    wrapped = [amp.program, "run", "--", *amp.job("distributed.py", *restart)]
    result = amp.bare(*torchrun(amp), "--no-python", *wrapped)
    check_ranks(amp, 8 if restart else 4)
    assert "2 ranks" in result.stderr


@pytest.mark.long
def test_sharded_tensors_count_each_ranks_own_part(amp):
    amp("run", "--", *torchrun(amp), JOBS / "sharded.py")
    first, second = 2 * 2 * 8 * 8, 2 * 2 * 8 * 4
    assert [rows(rank, "aten::mm") for rank in amp.show()["by_rank"]] == 2 * [
        {
            ("aten::mm", "bf16", "forward"): (2, first + second),
            ("aten::mm", "bf16", "backward"): (3, first + 2 * second),
        }
    ]


def test_ranks_do_not_wait_for_a_paused_daemon(amp):
    with amp.paused_daemon():
        amp("run", "--", *torchrun(amp), JOBS / "distributed.py")
    check_ranks(amp, 4)


def test_a_variable_left_over_from_torchrun_merges_no_runs(amp):
    script = '"$0" run -q -- true; TORCHELASTIC_RUN_ID=none "$0" run -q -- true'
    for _ in range(2):
        amp.bare("sh", "-c", f"{script}; {script}", amp.program)
    assert len(amp.runs()) == 8


@pytest.mark.long
def test_steps_of_processes_side_by_side_are_not_added_up(amp):
    document = amp.profile("distributed.py", "spawn")
    assert document["run"]["steps"] == 4
    assert sum(calls for calls, _ in rows(document, "aten::addmm").values()) == 8


def test_a_rank_that_never_reports_is_a_blind_spot(amp):
    # As on a job's second node, where the launcher has no rank of its own.
    script = f"{DRIVE_RECORDER}; RANK=1 WORLD_SIZE=4 {DRIVE_RECORDER}"
    amp("run", "--", "sh", "-c", script)
    document = amp.show()
    assert blind_spots(document) == {
        "missing-ranks": "only 1 of the job's 4 ranks reported to this run"
    }
    assert [rank["rank"] for rank in document["by_rank"]] == [1]
    assert not document["run"]["complete"]


def test_a_job_with_no_framework_has_null_coverage(each_amp):
    result = each_amp("run", "--", each_amp.python, "-c", "print(1)")
    document = each_amp.show()
    assert document["coverage"] == dict.fromkeys(
        ["basis", "low_precision", "unweighed", "flops", "bytes", "calls", "gpu_time", "time"]
    )
    run = document["run"]
    assert (run["framework"], run["steps"], run["complete"]) == (None, None, False)
    assert list(blind_spots(document)) == ["not-attached"]
    assert "nothing attached" in result.stderr
    assert "%" not in result.stderr
    assert json.loads(result.stdout) == 1


def test_the_shim_can_be_disabled(amp):
    document = amp.profile("lifecycle.py", "ends_by", "return", env={"AMPPROF_DISABLE": 1})
    assert (document["ops"], document["run"]["processes"]) == ([], 0)
    assert blind_spots(document) == {"not-attached": "nothing attached: AMPPROF_DISABLE is set"}
