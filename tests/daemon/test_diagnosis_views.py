"""The SQL views of findings and modules say what `show` says, however a run came to be."""

import contextlib
import json
import shutil
import sqlite3

import pytest

from documents import HOSTILE, finding, located, mix, mm, op, store
from formats import samples
from made_jobs import launch, process
from support import BUILD, Ampprof, wait_for
from wire import connect, row, site

pytestmark = pytest.mark.quick


def query(amp, sql, *values):
    with contextlib.closing(sqlite3.connect(amp.home / "ampprof.db", timeout=60)) as database:
        database.row_factory = sqlite3.Row
        with database:
            return [dict(found) for found in database.execute(sql, values)]


def view(amp, name, run_id):
    rows = query(amp, f"SELECT * FROM {name} WHERE run_id = ?", run_id)
    return [{k: v for k, v in found.items() if k not in ("run_id", "sampled")} for found in rows]


def assert_views_agree(amp, run_id):
    """Reads the views first, so that asking the daemon cannot be what brings them up to date."""
    wait_for(lambda: not query(amp, "SELECT * FROM v_pending_runs"))
    findings, modules, ops = (
        view(amp, f"v_{n}", run_id) for n in ("findings", "modules", "module_ops")
    )
    shown = amp.show(run_id)
    for found in findings:
        found.update({name: json.loads(found[name]) for name in ("modules", "ops")})
    costs = {"time_share": None, "memory_bytes": None}  # which an older export lacks
    assert findings == [{"number": n, **costs, **one} for n, one in enumerate(shown["findings"], 1)]
    assert [module["module"] for module in modules] == [m["module"] for m in shown["by_module"]]
    for own, module in zip(modules, shown["by_module"], strict=True):
        coverage = module.get("coverage", {})  # an imported run leaves out one that says nothing
        assert all(own[name] == coverage.get(name) for name in ("basis", "low_precision"))
        for dtype in ("fp16", "bf16", "fp32"):
            assert own[dtype] == (own["basis"] and coverage[own["basis"]].get(dtype, 0))
    expected = [
        {"module": module["module"], **{k: v for k, v in one.items() if k != "casts_down"}}
        for module in shown["by_module"]
        for one in module["ops"]
    ]
    assert len(ops) == len(expected) and all(one in ops for one in expected)
    return findings


def work(low, wide):
    """The records of a process with one module in bf16, and one that lacks autocast."""
    cause = ("aten::mm", "head", "/src/net.py", 7)
    return [
        row("aten::mm", low, low * 7, low * 8),
        row("aten::mm", wide, wide * 3, wide * 8, "fp32"),
        site("aten::mm", "body", typical=(1, 7, 8)),
        site("aten::mm", "head", "no-autocast", typical=(1, 3, 8), dtype="fp32", cause=cause),
    ]


def test_a_live_run_from_its_first_report_until_it_is_killed_and_removed(each_amp):
    with connect(each_amp) as daemon:
        for sequence, state in enumerate((0, 0, 2), 1):
            process(daemon, "live", *work(30, 11 * sequence), sequence=sequence, state=state)
            (found,) = assert_views_agree(each_amp, "live")
            assert found["calls"] == 11 * sequence
    each_amp("rm", "live")
    assert not query(each_amp, "SELECT key FROM series UNION SELECT run FROM run_module_counts")


def test_ranks_that_are_joined_into_one_run(amp):
    with connect(amp) as daemon:
        for rank in range(2):
            noted = {"rank": rank, "world_size": 2, "job": f"{rank} key"}
            process(daemon, f"node{rank}", *work(5, 4), **noted)
    (found,) = assert_views_agree(amp, "node0")
    assert found["calls"] == 8
    assert len(query(amp, "SELECT * FROM v_findings")) == 1


def odd_run(**facts):
    modules = {
        HOSTILE: mix(1, 2),
        "flat": [op("aten::copy_", "fp32", kind="memory")],
        None: mm("fp16"),
    }
    odd = finding("from-a-later-release", HOSTILE, share=0.1 + 0.2, line=None, ops=["aten::mm"])
    plain = {"kind": "speed", "dtype": None, "calls": 2**62, "flops": None, "bytes": 1e30}
    places = {"bytes_per_step": None, "caller_file": HOSTILE, "caller_line": 3, "first_step": 5}
    return located(modules, {**odd, **plain, **places}, **facts)


def test_imported_runs_and_a_merged_database(each_amp, tmp_path):
    (tmp_path / "other").mkdir()
    with Ampprof(BUILD, tmp_path / "other", None) as other:
        store(other, odd_run(id="copied"))
        with connect(other) as daemon:
            launch(daemon, "live")
            process(daemon, "live", *work(9, 4))
        other("backup", tmp_path / "copy.db")
    store(each_amp, odd_run(id="own"))
    each_amp("import", tmp_path / "copy.db")
    for run_id in ("own", "copied", "live"):
        assert assert_views_agree(each_amp, run_id)


def test_a_database_of_version_1(amp):
    shown = samples.read(amp, "database", samples.files(samples.FOLDER / "database-1"))
    assert assert_views_agree(amp, shown["run"]["id"])


def test_another_build_works_every_run_out_again(amp, tmp_path):
    store(amp, odd_run(id="own"))
    assert_views_agree(amp, "own")
    amp("daemon", "stop")
    query(amp, "UPDATE run_findings SET advice = 'by older rules'")
    amp("runs")
    assert view(amp, "v_findings", "own")[0]["advice"] == "by older rules"
    amp("daemon", "stop")

    later = tmp_path / "later"
    later.mkdir()
    for name in ("ampprof", "ampprofd", "libampprof.so"):
        shutil.copy(BUILD / name, later)
    with (later / "ampprofd").open("ab") as program:
        program.write(bytes(range(16)))
    amp.bare(later / "ampprof", "daemon", "start")
    assert assert_views_agree(amp, "own")


def test_a_trend_does_not_wait_for_the_tables(amp):
    store(amp, odd_run(id="own"))
    asked = [("--module", HOSTILE), ("--reason", "policy")]
    trends = [amp.json("trend", "--model", "made", *subject) for subject in asked]
    wait_for(lambda: not query(amp, "SELECT * FROM v_pending_runs"))
    query(amp, "INSERT INTO pending_runs (run, has_failed) SELECT key, 1 FROM runs")
    for table in ("run_module_counts", "run_reasons"):
        query(amp, f"DELETE FROM {table}")
    assert [amp.json("trend", "--model", "made", *subject) for subject in asked] == trends
    assert all(trend["points"][0]["share"] for trend in trends)


def test_a_run_that_cannot_be_read_holds_up_no_other(amp):
    store(amp, odd_run(id="damaged"))
    query(amp, "UPDATE imported_members SET json = '[7]' WHERE name = 'findings'")
    query(amp, "UPDATE runs SET received_ms = received_ms + 1")
    store(amp, odd_run(id="sound"))
    wait_for(lambda: view(amp, "v_findings", "sound"))
    wait_for(lambda: "cannot read what was imported" in (amp.home / "daemon.log").read_text())
    assert query(amp, "SELECT * FROM v_pending_runs") == [{"run_id": "damaged"}]
