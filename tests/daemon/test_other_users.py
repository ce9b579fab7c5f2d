"""What another user of the machine gets from a daemon that has no token: nothing."""

import contextlib
import json
import os
import shutil
import socket
import stat
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import team
from support import BUILD, Ampprof, fetch, wait_for

OTHER = 65534
PATHS = ("/", "/sign-in", "/app.js", "/api/v1/runs", "/api/v1/runs/latest", "/api/v1/status")
PATHS += ("/api/v1/ticket", "/api/v1/session", "/metrics", "/healthz", "/nothing")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="acting as another user needs root")


class OtherUser(Ampprof):
    def _options(self, env, options):
        return super()._options(env, {"user": OTHER, "group": OTHER, "extra_groups": [], **options})


@pytest.fixture
def other(python):
    """As `amp`, for another user, with a copy of the programs that this user can reach."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        for program in ("ampprof", "ampprofd", "libampprof.so"):
            os.chmod(shutil.copy(BUILD / program, name), 0o755)
        os.chown(name, OTHER, OTHER)
        with OtherUser(Path(name), Path(name), python) as ampprof:
            yield ampprof


def connect(url, uid=None, host=None, source=None):
    """A socket belongs to the user who made it."""
    address, own = urlsplit(url), os.geteuid()
    host = host or address.hostname
    os.seteuid(own if uid is None else uid)
    try:
        client = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    finally:
        os.seteuid(own)
    if source:
        client.bind((source, 0))
    client.connect((host, address.port))
    return client


def ask(client, path):
    client.sendall(f"GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n".encode())


def answer(client):
    with client, client.makefile(newline="") as stream:
        head, _, body = stream.read().partition("\r\n\r\n")
    return int(head.split()[1]), head, body


def get(url, path, **options):
    client = connect(url, **options)
    ask(client, path)
    return answer(client)


@needs_root
def test_every_path_refuses_another_user_and_says_what_to_do(each_amp):
    each_amp("run", "--model", "private-model", "--", "true")
    url = each_amp.daemon()["url"]
    for path in PATHS:
        status, _, body = get(url, path, uid=OTHER)
        assert status == 403, path
        for part in ("only the user who runs it", f"uid {OTHER}", "AMPPROF_TOKEN"):
            assert part in json.loads(body)["error"]
        assert get(url, path)[0] == (404 if path == "/nothing" else 200)
    assert each_amp.daemon()["counters"]["http_requests_refused"] == len(PATHS)


@needs_root
@pytest.mark.parametrize(
    ("address", "way"),
    [
        ("127.0.0.1", {"host": "::ffff:127.0.0.1"}),
        ("127.0.0.1", {"source": "127.8.9.10"}),
        ("127.3.2.1", {}),
        ("[::1]", {}),
    ],
)
def test_users_are_told_apart_on_each_kind_of_loopback(amp, address, way):
    if ":" in address + way.get("host", "") and not Path("/proc/net/if_inet6").exists():
        pytest.skip("there is no IPv6")
    amp.env["AMPPROF_HTTP"] = f"{address}:0"
    url = amp.daemon()["url"]
    assert [get(url, "/metrics", uid=uid, **way)[0] for uid in (None, OTHER)] == [200, 403]


@needs_root
def test_root_is_another_user_too(other):
    url = other.daemon()["url"]
    assert [get(url, "/api/v1/runs", uid=uid)[0] for uid in (OTHER, 0)] == [200, 403]


def test_a_socket_that_is_closed_is_nobodys_and_one_that_only_stopped_sending_is_served(amp):
    """The kernel shows a closed socket as root's, so this matters most when root runs it."""
    url = amp.daemon()["url"]
    with amp.paused_daemon():
        with connect(url) as closed:
            ask(closed, "/api/v1/runs")
        waiting = connect(url)
        ask(waiting, "/app.js")
        waiting.shutdown(socket.SHUT_WR)
    assert answer(waiting)[0] == 200
    assert amp.daemon()["counters"]["http_requests_refused"] == 1


@needs_root
def test_the_port_for_jobs_refuses_another_user_whose_job_keeps_its_journal(each_amp, other):
    address = team.start(each_amp, token=None)
    each_amp("run", "--model", "mine", "--", "true", env=team.node(each_amp, address, token=None))
    for token in (None, "a guess"):
        node = team.node(other, address, token=token)
        for command in (["runs"], ["rm", "latest"], ["edit", "--name", "x"]):
            result = other(*command, env=node, status=1)
            assert "only the user who runs it" in result.stderr and result.stdout == ""
            assert "AMPPROF_TOKEN" in result.stderr
    report = json.loads(
        other("doctor", "--format", "json", "--", "false", env=node, status=1).stdout
    )
    checks = {check["check"]: check for check in report["checks"]}
    assert checks["daemon"]["ok"] and not checks["token"]["ok"]
    assert "only the user who runs it" in checks["token"]["detail"]
    result = other("run", "--model", "theirs", "--", "true", env=node)
    assert "only the user who runs it" in result.stderr and team.waiting(node)
    assert [(run["model"], run["name"]) for run in each_amp.runs()] == [("mine", None)]

    each_amp("daemon", "stop")
    team.start(each_amp, address=address)
    assert len(other.json("runs", env=team.node(other, address))["runs"]) == 2


def start_browser(amp):
    """The link that `ui` prints, and the browser's arguments."""
    browser, opened = amp.folder / "browser", amp.folder / "opened"
    browser.write_text('#!/bin/sh\necho "$@" >new && mv new opened\n')
    browser.chmod(0o755)
    link = amp("ui", env={"BROWSER": browser}).stdout.strip()
    wait_for(opened.exists)
    return link, opened.read_text().strip()


def is_closed(url):
    with contextlib.suppress(ConnectionError), connect(url):
        return False
    return True


def test_a_browsers_command_line_holds_no_ticket_and_leads_only_its_user_to_it(each_amp):
    each_amp.env["AMPPROF_TOKEN"] = team.TOKEN
    link, argument = start_browser(each_amp)
    ticket = link.partition("ticket=")[2].partition("&")[0]
    assert ticket and ticket not in argument
    with connect(argument):  # as a browser opens one ahead of need
        if os.geteuid() == 0:
            status, head, body = get(argument, "/", uid=OTHER)
            assert status == 403 and ticket not in head + body
        assert f"\r\nLocation: {link}\r\n" in get(argument, "/")[1]
    wait_for(lambda: is_closed(argument))
    session = each_amp.daemon()["url"] + "/api/v1/session"
    assert fetch(session, headers={"Authorization": f"Bearer {ticket}"})[0] == 200


def open_to_others(home):
    own = [path for path in home.rglob("*") if not path.is_symlink()]  # one leads to the program
    return [path.name for path in own if stat.S_IMODE(path.stat().st_mode) & 0o077]


def test_files_are_private_under_any_umask_and_are_made_so_again(amp):
    amp.home.mkdir(mode=0o755)
    with amp.start("run", "-q", "--", "sh", "-c", "echo; cat", umask=0) as job:
        job.stdout.readline()
        amp.json("daemon", "start", umask=0)
        assert amp.journals() and (amp.home / "ampprof.db-wal").exists()
        assert open_to_others(amp.home) == []
    amp.kill_daemon()
    (amp.home / "daemon.log.1").touch()
    for path in amp.home.iterdir():  # as after a copy by hand
        path.chmod(0o777 if path.is_dir() else 0o666)
    assert len(amp.runs()) == 1
    assert open_to_others(amp.home) == []
