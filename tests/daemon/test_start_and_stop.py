"""Starting and stopping the daemon, and its HTTP server."""

import contextlib
import json
import os
import signal
import socket
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote, urlsplit

import pytest

from support import DRIVE_RECORDER, fetch, fetch_json, process_state, wait_for

pytestmark = pytest.mark.quick


def test_racing_commands_start_exactly_one_daemon(each_amp):
    commands = [["runs"], ["daemon", "start"], ["run", "-q", "--", "true"]] * 6
    racers = [each_amp.start(*command) for command in commands]
    assert [(racer.communicate()[1], racer.returncode) for racer in racers] == [("", 0)] * 18
    assert len(each_amp.runs()) == 6
    (line,) = (each_amp.home / "daemon.log").read_text().splitlines()
    assert f"(pid {each_amp.json('daemon', 'status')['pid']})" in line


def test_start_status_and_stop(each_amp):
    nothing = {"running": False, "pid": None, "url": None}
    assert each_amp.json("daemon", "status", status=1) == nothing
    assert "No daemon" in each_amp("daemon", "stop").stdout
    status = each_amp.json("daemon", "start")
    assert fetch_json(status["url"] + "/api/v1/status")["pid"] == status["pid"]
    assert status["url"] in each_amp("daemon", "status").stdout
    assert stat.S_IMODE((each_amp.home / "run").stat().st_mode) == 0o700
    assert stat.S_IMODE((each_amp.home / "ampprof.db").stat().st_mode) == 0o600
    each_amp("daemon", "stop")
    assert each_amp.json("daemon", "status", status=1) == nothing
    wait_for(lambda: not process_state(status["pid"]))


def test_a_paused_daemon_can_be_stopped(each_amp):
    pid = each_amp.daemon()["pid"]
    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: process_state(pid) == "T")
    assert each_amp("daemon", "stop").stdout == "The daemon has stopped.\n"
    wait_for(lambda: not process_state(pid))


def test_in_the_foreground_it_logs_to_stderr_and_stops_cleanly(each_amp):
    daemon = each_amp.start("daemon", "start", "--foreground")
    assert "serves http://127.0.0.1:" in daemon.stderr.readline()
    each_amp("run", "--", DRIVE_RECORDER, input="count op 1 1\n")
    status = each_amp.daemon()
    assert status["pid"] == daemon.pid
    second = each_amp.bare(each_amp.build / "ampprofd", status=1)
    assert "a daemon is already running" in second.stderr

    def keep_asking():
        with contextlib.suppress(OSError):
            for _ in range(5000):
                fetch(status["url"] + "/api/v1/runs/latest")
                answered.append(1)

    answered = []
    with ThreadPoolExecutor(4) as pool:
        for _ in range(4):
            pool.submit(keep_asking)
        wait_for(lambda: len(answered) > 50)
        daemon.send_signal(signal.SIGTERM)
        assert daemon.wait() == 0  # which includes that the loop closed with nothing left in it


def test_it_stops_when_its_socket_is_deleted(each_amp):
    pid = each_amp.daemon()["pid"]
    (each_amp.home / "run/socket").unlink()
    assert each_amp.daemon()["pid"] != pid
    wait_for(lambda: not process_state(pid))


def test_a_file_where_the_socket_goes_is_not_deleted(each_amp):
    (each_amp.home / "run").mkdir(parents=True)
    (each_amp.home / "run/socket").write_text("precious")
    assert "is not a socket" in each_amp("runs", status=1).stderr
    assert (each_amp.home / "run/socket").read_text() == "precious"


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        (None, "file is not a database"),
        ("CREATE TABLE theirs (x)", "it is not an ampprof database"),
        ("PRAGMA application_id = 1095585872; PRAGMA user_version = 99", "from a newer ampprof"),
    ],
)
def test_a_foreign_or_newer_database_is_refused_and_untouched(each_amp, sql, reason):
    database = each_amp.home / "ampprof.db"
    each_amp.home.mkdir()
    if sql:
        with contextlib.closing(sqlite3.connect(database)) as connection:
            connection.executescript(sql)
    else:
        database.write_text("not a database, and long enough to be taken for one " * 20)
    content = database.read_bytes()
    assert reason in each_amp("runs", status=1).stderr
    assert reason in each_amp("run", "--", "sh", "-c", "exit 3", status=3).stderr
    assert database.read_bytes() == content
    assert len(each_amp.journals()) == 1


@pytest.mark.parametrize(
    ("address", "reason"),
    [
        ("0.0.0.0:0", "must be loopback"),
        ("8080", "must be HOST:PORT"),
        ("127.0.0.1:99999", "must be HOST:PORT"),
    ],
)
def test_a_bad_http_address_is_named(each_amp, address, reason):
    error = each_amp("daemon", "start", env={"AMPPROF_HTTP": address}, status=1).stderr
    assert f"AMPPROF_HTTP is '{address}'" in error
    assert reason in error


def test_a_port_that_is_taken_is_named(each_amp):
    with socket.create_server(("127.0.0.1", 0)) as other:
        address = f"localhost:{other.getsockname()[1]}"
        error = each_amp("daemon", "start", env={"AMPPROF_HTTP": address}, status=1).stderr
    assert f"cannot serve HTTP on {address}: Address already in use" in error


def test_http_and_the_command_line_give_the_same_documents(each_amp):
    labels = ["--model", "a/b c@d?", "--model-version", "版本#1"]
    each_amp("run", *labels, "--", DRIVE_RECORDER, input="count op 2 5\n")
    api, document = each_amp.daemon()["url"] + "/api/v1", each_amp.show()
    for selector in ("latest", document["run"]["id"], quote("a/b c@d?@版本#1", safe="")):
        assert fetch_json(f"{api}/runs/{selector}") == document
    assert fetch_json(f"{api}/runs?model={quote('a/b c@d?')}&") == each_amp.json("runs")
    assert set(document) == {
        *("format", "run", "coverage", "verdict", "ops", "by_rank", "by_module"),
        *("casts", "native_ops", "compiled", "gpu", "findings", "blind_spots", "health"),
        *("reasons", "findings_omitted", "previous", "missing_ranks", "differing_ranks"),
        *("timeline", "precision_changes", "memory"),
    }
    assert document["format"] == "ampprof.run/1"
    assert set(document["run"]) >= {
        *("id", "kind", "model", "version", "name", "tags", "status", "exit_code", "started"),
        *("ended", "steps", "processes", "ranks", "framework", "framework_version", "amp", "git"),
        *("sampled", "complete"),
    }


def test_http_errors_are_json_with_the_right_status(each_amp):
    url = each_amp.daemon()["url"]
    for path, options, status, text in [
        ("/api/v1/runs/latest", {}, 404, "no runs yet"),
        ("/api/v1/runs/", {}, 404, "no run matches"),
        ("/api/v1/runs/%27%20OR%201=1--", {}, 404, "no run matches '' OR 1=1--'"),
        ("/api/v1/runs/" + quote("é" * 900), {}, 404, "no run matches 'éé"),
        ("/api/v1/runs/%ff", {}, 400, "not UTF-8"),
        ("/api/v1/runs?limit=0", {}, 400, "bad limit '0'"),
        ("/api/v1/runs?cursor=x", {}, 400, "bad cursor 'x'"),
        ("/api/v1/runs?basis=watts", {}, 400, "unknown basis 'watts'"),
        ("/api/v1/runs?modle=x", {}, 400, "unknown parameter 'modle'"),
        ("/api/v1/runs?" + "limit=1&" * 40, {}, 400, "too many parameters"),
        ("/../schema.sql", {}, 404, "no route"),
        ("/api/v1/runs", {"method": "DELETE"}, 405, "read-only"),
        ("/api/v1/runs", {"headers": {"Host": "127.0.0.1.example"}}, 403, "Host header"),
    ]:
        code, headers, body = fetch(url + path, **options)
        assert (code, headers["Content-Type"]) == (status, "application/json"), path
        assert text in json.loads(body)["error"]


def test_clients_that_stall_or_leave_do_not_stop_it(each_amp):
    url = each_amp.daemon()["url"]
    address = ("127.0.0.1", urlsplit(url).port)
    requests = [b"GET /api/v1/runs HTTP/1.1\r\nHost: localhost\r\n\r\n", b"\0\xff" * 999, b"GET /"]
    with socket.create_connection(address) as stalled:
        stalled.sendall(b"GET /api")
        for request in requests * 30:
            with socket.create_connection(address) as leaving:
                leaving.sendall(request)
        assert fetch_json(url + "/api/v1/runs") == {"runs": [], "next": None}
