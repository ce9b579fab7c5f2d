"""What the daemon makes of reports and journals, good and bad."""

import contextlib
import random
import sqlite3
import struct

import pytest

import wire
from support import DRIVE_RECORDER, fetch_json, rows, wait_for
from wire import REFUSED, REPORT, RETRY, STORED, message, record, row, source

pytestmark = pytest.mark.quick

NO_DAEMON = {"AMPPROF_AUTOSTART": "0"}


def counters(amp):
    return amp.daemon()["counters"]


def test_repeated_and_late_reports_change_nothing(each_amp):
    with wire.connect(each_amp) as daemon:
        for sequence, calls in [(1, 5), (3, 9), (3, 9), (2, 7)]:
            assert daemon.report(source(sequence=sequence), row("mm", calls, calls * 10)) == STORED
        assert daemon.report(source(name="other"), row("mm", 1, 10)) == STORED
        each_amp.kill_daemon()
        each_amp.daemon()
        assert daemon.report(source(sequence=3), row("mm", 1000, 1)) == STORED
    assert rows(each_amp.show()) == {("mm", "bf16", "forward"): (10, 100)}
    assert counters(each_amp)["reports_repeated"] == 1


def test_calls_are_exact_in_64_bits_and_an_overflow_is_refused(each_amp):
    most = 2**63 - 1
    with wire.connect(each_amp) as daemon:
        assert daemon.report(source(), row("mm", most, 2**53 - 1)) == STORED
        assert daemon.report(source(name="other"), row("add", 1), row("mm", 1, 1)) == REFUSED
    document = each_amp.show()
    assert rows(document) == {("mm", "bf16", "forward"): (most, 2**53 - 1)}
    assert document["run"]["processes"] == 1


def test_coverage_on_each_basis(each_amp):
    with wire.connect(each_amp) as daemon:
        daemon.report(
            source(),
            row("a", 1, 600, 10),
            row("b", 2, 200, 20, "fp16", "conv"),
            row("c", 3, 100, 30, "fp32", "attention"),
            row("d", 50, 100, 500, "int"),
            row("e", 4, None, 140, "fp32", "elementwise"),
            row("f", 70, None, 700, "fp32", "cast"),
        )
        assert each_amp.show()["coverage"] == {
            "unweighed": 0,
            "basis": "flops",
            "low_precision": 0.8,
            "flops": {"bf16": 0.6, "fp16": 0.2, "fp32": 0.1, "int": 0.1},
            "bytes": {"bf16": 0.05, "fp16": 0.1, "fp32": 0.85},
            "calls": {"bf16": 0.1, "fp16": 0.2, "fp32": 0.7},
            "gpu_time": None,
            "time": None,
        }
        for options, share in [
            (["--dtype", "fp16"], 0.2),
            (["--basis", "bytes"], 0.15),
            (["--basis", "calls", "--dtype", "fp8"], 0),
            (["--basis", "gpu_time"], None),
        ]:
            assert each_amp.show(*options)["coverage"]["low_precision"] == share
            assert each_amp.json("runs", *options)["runs"][0]["coverage"]["low_precision"] == share

        # Calls whose FLOPs are not known come apart from the others, and spoil nothing.
        daemon.report(source(name="other"), row("a", 8, None, 0, context="unweighed"))
    for document in (each_amp.show(), each_amp.json("runs")["runs"][0]):
        coverage = document["coverage"]
        assert (coverage["low_precision"], coverage["unweighed"]) == (0.8, 0.125)


def test_malformed_payloads_are_refused_and_counted(each_amp):
    good = message(REPORT, source(), record(wire.NOTE, "host", "h"), row("mm", 1, 1))
    bad = [
        b"",
        b"GET / HTTP/1.1\r\n\r\n",
        random.Random(0).randbytes(100_000),
        message(REPORT, source(), version=2),
        message(wire.ACK),
        message(99),
        message(REPORT),
        message(REPORT, row("mm", 1)),
        message(REPORT, source(), source()),
        message(REPORT, source(run="../x")),
        message(REPORT, source(run="")),
        message(REPORT, source(role=7)),
        message(REPORT, source(started=-5)),
        message(REPORT, source(sequence=2**64 - 1)),
        message(REPORT, source(), row("", 1)),
        message(REPORT, source(), row("x" * 256, 1)),
        message(REPORT, source(), row("mm", 2**63)),
        message(REPORT, source(), record(wire.NOTE, b"\xff\0", "value")),
        message(REPORT, source(), row("mm", 1), record(wire.NOTE, "rank", "first")),
        message(REPORT, source(), struct.pack("<BI", wire.ROW, 2**32 - 1)),
        message(wire.QUERY),
        message(wire.QUERY, record(wire.PATH, b"/no-end")),
        *(good[:-cut] for cut in range(1, 50)),
    ]
    pid = each_amp.daemon()["pid"]
    with wire.connect(each_amp) as daemon:
        assert [daemon.verdict(payload) for payload in bad] == [REFUSED] * len(bad)
        assert counters(each_amp)["messages_refused"] == len(bad)
        assert each_amp.runs() == []
        # A record from a later release is skipped.
        assert daemon.verdict(good + record(200, "news")) == STORED
    assert rows(each_amp.show()) == {("mm", "bf16", "forward"): (1, 1)}
    assert each_amp.daemon()["pid"] == pid
    assert "from a newer ampprof" in (each_amp.home / "daemon.log").read_text()


def test_randomly_damaged_reports_leave_the_daemon_serving(each_amp):
    chance, pid, refused = random.Random(1), each_amp.daemon()["pid"], 0
    with wire.connect(each_amp) as daemon:
        for index in range(1500):
            origin = source(f"run{index % 20}", f"source{index}", role=index % 2, steps=3)
            notes = [record(wire.NOTE, key, "1") for key in ("rank", "blind.x", "tag.a", "model")]
            payload = bytearray(message(REPORT, origin, *notes, row("mm", 1, 1, 1)))
            for _ in range(chance.randint(1, 3)):
                payload[chance.randrange(len(payload))] = chance.randrange(256)
            refused += daemon.verdict(bytes(payload)) == REFUSED
    assert 0 < refused == counters(each_amp)["messages_refused"] < 1500
    url = each_amp.daemon()["url"]
    for run in each_amp.runs():
        assert fetch_json(f"{url}/api/v1/runs/{run['id']}")["run"] == run
    assert each_amp.daemon()["pid"] == pid


def test_a_locked_database_defers_reports_and_loses_none(each_amp):
    with wire.connect(each_amp) as daemon:
        with contextlib.closing(sqlite3.connect(each_amp.home / "ampprof.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            assert daemon.report(source(), row("mm", 1, 1)) == RETRY
            each_amp("run", "--", DRIVE_RECORDER, input="count op 3 1\n")
            assert each_amp.runs() == []
        assert daemon.report(source(), row("mm", 1, 1)) == STORED
    assert len(each_amp.runs()) == 2
    assert rows(each_amp.show()) == {("op", "bf16", "forward"): (3, 3)}


def test_a_journal_taken_in_twice_counts_once(each_amp):
    each_amp("run", "--", DRIVE_RECORDER, input="count op 3 1\nkill\n", env=NO_DAEMON, status=-9)
    copies = {path: path.read_bytes() for path in each_amp.journals()}
    document = each_amp.show()
    assert rows(document) == {("op", "bf16", "forward"): (3, 3)}
    for path, content in copies.items():
        path.with_suffix(".copy").write_bytes(content)
        path.with_suffix(".copy").rename(path)
    wait_for(lambda: not each_amp.journals())
    assert each_amp.show() == document


def test_a_backlog_of_journals_is_taken_in_whole(each_amp):
    script = f"for _ in $(seq 300); do echo count op 3 1 | {DRIVE_RECORDER}; done"
    each_amp("run", "--", "sh", "-c", script, env=NO_DAEMON)
    assert len(each_amp.journals()) == 301
    assert rows(each_amp.show()) == {("op", "bf16", "forward"): (900, 900)}
    assert (counters(each_amp)["journals_stored"], each_amp.journals()) == (301, [])


def test_damaged_journals_are_refused_once_and_left_untouched(each_amp):
    each_amp("run", "--", DRIVE_RECORDER, input="count op 3 1\n", env=NO_DAEMON)
    good = max((path.read_bytes() for path in each_amp.journals()), key=len)

    def patched(offset, content):
        return good[:offset] + content + good[offset + len(content) :]

    damaged = {
        "empty": (b"", "it is cut short"),
        "cut": (good[:-1], "it is cut short"),
        "foreign": (b"PK" * 500, "it is not an ampprof journal"),
        "newer": (patched(8, b"\77"), "its format is 63, from a newer ampprof"),
        "huge": (patched(16, b"\xff" * 4), "its header is damaged"),
        "offset": (patched(512 + 40, b"\xff" * 4), "its names are damaged"),
        "calls": (patched(512 + 32, b"\x77"), "its counts are damaged"),
        "dtype": (patched(512 + 54, b"\x77"), "its names are damaged"),
    }
    for name, (content, _) in damaged.items():
        (each_amp.home / f"journals/{name}.journal").write_bytes(content)
    assert rows(each_amp.show()) == {("op", "bf16", "forward"): (3, 3)}
    assert counters(each_amp)["journals_refused"] == len(damaged)
    log = (each_amp.home / "daemon.log").read_text()
    for name, (content, reason) in damaged.items():
        assert (each_amp.home / f"journals/{name}.journal").read_bytes() == content
        assert log.count(f"/{name}.journal: {reason}") == 1
