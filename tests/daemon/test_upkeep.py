"""What the daemon does unasked: retention, silence, compaction, pacing, and then nothing."""

import contextlib
import datetime
import shutil
import sqlite3
import struct
import time
from pathlib import Path

import pytest

import team
import wire
from documents import covered, save
from load import Load, query
from support import DRIVE_RECORDER, blind_spots, fetch_json, rows, wait_for
from wire import NOTE, REPORT, RETRY, STORED, message, record, row, site, source

RUNNING, EXITED, VANISHED = range(3)
MM = ("mm", "bf16", "forward")


def counter(amp, name):
    return amp.daemon()["counters"][name]


def statuses(amp):
    """Over HTTP, which gives the writer no reason to wake."""
    listed = fetch_json(amp.daemon()["url"] + "/api/v1/runs")["runs"]
    return {item["run"]["id"]: item["run"]["status"] for item in listed}


def days_ago(days):
    return (datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(days)).isoformat()


def test_retention_removes_the_runs_that_ended_long_ago(each_amp):
    ages = {f"old{n}": (200, 91) for n in range(120)} | {"long": (200, 89), "new": (1, 1)}
    made = [
        covered(1, 1, id=k, started=days_ago(a), ended=days_ago(b)) for k, (a, b) in ages.items()
    ]
    each_amp("import", *(save(each_amp, f"{n}.json", each) for n, each in enumerate(made)))
    with wire.connect(each_amp) as daemon:
        daemon.report(source("running", state=RUNNING), row("mm", 1))
    each_amp("daemon", "stop")
    each_amp.env["AMPPROF_RETENTION"] = "90d"
    wait_for(lambda: counter(each_amp, "runs_expired") == 120)
    assert set(statuses(each_amp)) == {"long", "new", "running"}
    assert each_amp.daemon()["retention"] == "90d"


def test_a_run_expires_while_the_daemon_is_idle(amp):
    amp.env["AMPPROF_RETENTION"] = "1s"
    amp("run", "--", DRIVE_RECORDER, input="count op 1 1\n")
    wait_for(lambda: query(amp.home / "ampprof.db", "SELECT count(*) FROM series") == [(0,)])
    assert (amp.runs(), counter(amp, "runs_expired")) == ([], 1)


@pytest.mark.parametrize("name", ["AMPPROF_RETENTION", "AMPPROF_LOST_AFTER"])
def test_a_bad_duration_is_named(amp, name):
    for value in ("90", "0d", "-1d", "3 moons", "9" * 30 + "d"):
        assert f"{name} is '{value}'" in amp("runs", env={name: value}, status=1).stderr


def test_a_silent_source_loses_its_run_until_it_reports_again(each_amp):
    each_amp.env["AMPPROF_LOST_AFTER"] = "1s"
    local = each_amp.start("run", "--run-id", "local", "--", "cat")
    wait_for(lambda: "local" in statuses(each_amp))
    rank = [record(NOTE, "rank", str(number)) for number in range(2)]
    with wire.connect(each_amp) as daemon:
        daemon.report(source("worker", "a", steps=5), rank[0], row("mm", 1, 1))
        daemon.report(source("worker", "b", state=RUNNING), rank[0])
        daemon.report(source("run", "c", steps=5), rank[0], row("mm", 5, 5))
        daemon.report(source("run", "d", state=RUNNING), rank[1], row("mm", 2, 2))
        # A journal in the daemon's folder vouches for its writer, however quiet.
        expected = {"local": "running", "worker": "finished", "run": "lost"}
        wait_for(lambda: statuses(each_amp) == expected)
        shown = each_amp.show("run")
        assert (rows(shown), shown["run"]["complete"]) == ({MM: (7, 7)}, False)
        assert "1 of its processes stopped reporting" in blind_spots(shown)["lost-counts"]
        assert counter(each_amp, "sources_lost") == 2

        each_amp("daemon", "stop")
        each_amp.env["AMPPROF_LOST_AFTER"] = "1h"
        assert statuses(each_amp) == expected
        daemon.report(source("run", "d", state=RUNNING, sequence=2), row("mm", 3, 3))
        assert statuses(each_amp)["run"] == "running"
        daemon.report(source("run", "d", sequence=3), row("mm", 5, 5))
    shown = each_amp.show("run")
    assert (shown["run"]["status"], shown["blind_spots"]) == ("finished", [])
    assert rows(shown) == {MM: (10, 10)}
    local.communicate()


def test_ended_workers_are_folded_and_still_not_counted_twice(each_amp):
    def worker(number, **about):
        notes = record(NOTE, "rank", str(number % 2)), record(NOTE, "host", f"node{number % 2}")
        counted = row("mm", number, number, 1), row("exp", 1, None, number, "fp32", "elementwise")
        sample = site("mm", "layer", one_off=(1, 1, 1))
        return source(name=f"w{number}", **about), *notes, *counted, sample

    with wire.connect(each_amp) as daemon:
        for number in range(1, 101):
            assert daemon.report(*worker(number)) == STORED
        shown = each_amp.show()
        for number in range(1, 101):
            assert daemon.report(*worker(number, sequence=1 + number % 2)) == STORED
    assert each_amp.show() == shown
    assert (shown["run"]["processes"], rows(shown)) == (100, {MM: (5050, 5050)})
    assert [(rank["host"], rows(rank)) for rank in shown["by_rank"]] == [
        ("node0", {MM: (2550, 2550)}),
        ("node1", {MM: (2500, 2500)}),
    ]
    url = each_amp.daemon()["url"] + "/api/v1/runs/run?detail=ranks"
    for rank in shown["by_rank"]:
        del rank["ops"]
    assert fetch_json(url) == shown
    sizes = "SELECT (SELECT count(*) FROM sources), (SELECT count(*) FROM source_samples)"
    assert query(each_amp.home / "ampprof.db", sizes) == [(6, 0)]


@pytest.mark.parametrize("finder", ["sweep", "host"])
def test_workers_are_folded_once_found_dead_and_not_for_a_copy_of_their_journals(amp, finder):
    database, copies = amp.home / "ampprof.db", amp.folder / "copies"
    address = team.free_address()
    env = team.node(amp, address) if finder == "host" else {"AMPPROF_HOME": amp.home}
    offline = {**env, "AMPPROF_AUTOSTART": "0"}
    workers = [team.start_driver(amp, offline, "--run-id", "run", count=10) for _ in range(8)]
    copies.mkdir()
    for path in team.waiting(env):
        shutil.copy(path, copies)
    team.start(amp, address=address)
    amp("import", copies)
    processes = "SELECT count(*) FROM sources WHERE role = 'process'"
    assert (team.calls(amp.show()), query(database, processes)) == (80, [(8,)])
    amp("daemon", "stop")
    for worker in workers:
        worker.communicate("count op 90 1\nkill\n")
    team.start(amp, address=address)
    amp("runs", env=env)
    wait_for(lambda: not team.waiting(env))
    amp("import", copies)
    assert (team.calls(amp.show()), query(database, processes)) == (800, [(3,)])


@pytest.mark.parametrize(
    "end",
    [{"state": EXITED, "sequence": 2}, {"state": VANISHED, "replayed": True}],
    ids=["reports", "is found dead"],
)
def test_what_follows_a_snapshot_adds_only_what_is_new(each_amp, end):
    def report(calls, **about):
        for number in range(8):
            counts = row("mm", calls, calls), site("mm", "layer", typical=(calls, calls, 0))
            assert daemon.report(source(name=f"w{number}", **about), *counts) == STORED
        assert rows(each_amp.show()) == {MM: (8 * calls, 8 * calls)}
        assert query(database, "SELECT calls FROM run_samples") == [(8 * calls,)]

    database = each_amp.home / "ampprof.db"
    sizes = "SELECT (SELECT count(*) FROM sources), (SELECT count(*) FROM source_samples)"
    with wire.connect(each_amp) as daemon:
        report(10, state=RUNNING, replayed=True)
        report(11, state=RUNNING, replayed=True)
        assert (each_amp.show()["run"]["status"], query(database, sizes)) == ("lost", [(8, 8)])
        report(12, **end)
    assert query(database, sizes) == [(3, 0)]


def test_a_note_that_repeats_the_daemons_own_blind_spot_is_stored(each_amp):
    detail = "a process that did not exit normally may have lost counts: no room"
    notes = record(NOTE, "unjournaled", "no room"), record(NOTE, "blind.lost-counts", detail)
    with wire.connect(each_amp) as daemon:
        assert daemon.report(source(name="a", state=VANISHED), notes[0], row("mm", 1, 1)) == STORED
        expected = [{"kind": "lost-counts", "detail": detail}]
        assert each_amp.show()["blind_spots"] == expected
        assert daemon.report(source(name="b"), notes[1], row("mm", 2, 2)) == STORED
    shown = each_amp.show()
    assert (rows(shown), shown["blind_spots"]) == ({MM: (3, 3)}, expected)


@pytest.mark.long
def test_a_flood_of_names_from_many_processes_is_a_counted_overflow(each_amp):
    with wire.connect(each_amp) as daemon:
        daemon.report(source("before", "before"), row("mm", 1, 1))
        for number in range(5):
            names = [row(f"op{number}-{n}", 1, 1) for n in range(8000)]
            assert daemon.report(source(name=str(number)), row("mm", 1, 1), *names) == STORED
        daemon.report(source("after", "after"), row("new", 1, 1))
    shown = each_amp.show("run")
    assert (len(shown["ops"]), rows(shown, "mm")) == (32768, {MM: (5, 5)})
    assert "more than 32768 kinds of op" in blind_spots(shown)["overflow"]
    assert counter(each_amp, "rows_dropped") == 40001 - 32768
    assert query(each_amp.home / "ampprof.db", "SELECT count(*) FROM series") == [(32769,)]
    assert [len(each_amp.show(name)["ops"]) for name in ("before", "after")] == [1, 1]


def test_lost_input_is_counted(amp):
    amp("run", "--", DRIVE_RECORDER, input="flood 9000\n")
    assert counter(amp, "calls_dropped") == 9000 - 8192
    with wire.connect(amp) as daemon:
        daemon.report(source(state=RUNNING), row("mm", 1))
        amp("rm", "run")
        daemon.report(source(sequence=2), row("mm", 2))
    assert counter(amp, "reports_ignored") == 1


def test_a_daemon_that_falls_behind_asks_for_a_longer_interval_and_then_no_more(amp):
    sequences = iter(range(1, 10**6))

    def ask():
        daemon.send(message(REPORT, source(sequence=next(sequences), state=RUNNING)))
        return struct.unpack_from("<HI", daemon.receive(), 8)

    with wire.connect(amp) as daemon:
        with contextlib.closing(sqlite3.connect(amp.home / "ampprof.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            assert ask() == (RETRY, 5000)
        verdict, interval_ms = ask()
        assert (verdict, interval_ms > 1000) == (STORED, True)
        wait_for(lambda: ask() == (STORED, 1000))
    assert "database is locked" in (amp.home / "daemon.log").read_text()


def test_the_log_shrinks_again_after_a_long_reader(amp):
    amp.daemon()
    log = amp.home / "ampprof.db-wal"
    load = Load(amp)
    with contextlib.closing(sqlite3.connect(amp.home / "ampprof.db")) as reader:
        reader.executescript("BEGIN; SELECT * FROM runs")
        wait_for(lambda: log.stat().st_size > 20 << 20)
    wait_for(lambda: log.stat().st_size <= 16 << 20)
    load.finish()


def test_an_idle_daemon_never_wakes(amp):
    amp.env["AMPPROF_RETENTION"] = "90d"
    amp("run", "--", DRIVE_RECORDER, input="count op 1 1\nkill\n", status=-9)
    threads = Path(f"/proc/{amp.daemon()['pid']}/task")
    wait_for(lambda: not (amp.home / "ampprof.db-wal").stat().st_size)

    def switches():
        lines = (line for t in threads.iterdir() for line in (t / "status").read_text().split("\n"))
        return [line for line in lines if "ctxt_switches" in line]

    def sleeps_on():
        before = switches()
        time.sleep(1.5)
        return switches() == before

    wait_for(sleeps_on, timeout=20)
