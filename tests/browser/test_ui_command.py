"""ampprof ui: the URL that it prints, and the browser that it starts."""

import os
import socket

import pytest

from support import DRIVE_RECORDER, process_state, wait_for

NO_DESKTOP = dict.fromkeys(("BROWSER", "DISPLAY", "WAYLAND_DISPLAY", "SSH_CONNECTION"))


@pytest.fixture
def opener(tmp_path):
    """A stand-in for xdg-open that writes down its process id and its arguments."""
    path = tmp_path / "my bin" / "xdg-open"
    path.parent.mkdir()
    path.write_text('#!/bin/sh\nprintf "%s\\n" $$ "$@" >new && mv new opened\neval "$AFTERWARDS"\n')
    path.chmod(0o755)
    return path


def opened(amp):
    wait_for((amp.folder / "opened").exists)
    pid, *arguments = (amp.folder / "opened").read_text().splitlines()
    (amp.folder / "opened").unlink()
    return int(pid), arguments


def test_each_form_prints_its_pages_url(each_amp):
    amp = each_amp

    def ui(*arguments):
        return amp("ui", "--no-browser", *arguments).stdout

    assert ui() == amp.daemon()["url"] + "/\n"
    url = amp.daemon()["url"]
    for version in ("v1", "v2"):
        labels = ("--model", "a b/é", "--model-version", version)
        amp("run", *labels, "--", DRIVE_RECORDER, input="count mm 1 1\n")
    second, first = (run["id"] for run in amp.runs())
    assert ui("latest", "--dtype", "fp16") == f"{url}/runs/{second}?dtype=fp16\n"
    assert ui("a b/é@v1", second[:6]) == f"{url}/compare?a={first}&b={second}\n"
    assert (
        ui("--model", "a b/é", "--basis", "calls")
        == f"{url}/trend?model=a%20b%2F%C3%A9&basis=calls\n"
    )


def test_bad_arguments_open_nothing(each_amp, opener):
    each_amp("run", "--model", "resnet", "--", "true")
    (each_amp.folder / "run.json").write_text(each_amp("export", "latest").stdout)
    for arguments, status, message in (
        (["latest", "nope"], 1, "no run matches 'nope'"),
        (["run.json"], 1, "import it first"),
        (["--model", "resnt"], 1, "resnet"),
        (["latest", "--model", "resnet"], 2, "not both"),
        (["a", "b", "c"], 2, "'c'"),
    ):
        result = each_amp("ui", *arguments, status=status, env={"BROWSER": opener})
        assert message in result.stderr and result.stdout == ""
    assert not (each_amp.folder / "opened").exists()


def test_the_browser_gets_the_url_without_a_shell_and_is_not_waited_for(each_amp, opener):
    amp = each_amp
    os.mkfifo(amp.folder / "release")
    path = f"{opener.parent}:{os.environ['PATH']}"
    desktop = {**NO_DESKTOP, "DISPLAY": ":0", "PATH": path}
    url = amp("ui", env={**desktop, "AFTERWARDS": "read _ <release"}).stdout.strip()
    pid, arguments = opened(amp)
    assert process_state(pid)
    (amp.folder / "release").write_text("\n")
    assert arguments == [url]

    for browser, expected in (
        (str(opener), [url]),
        ("missing::xdg-open --new %s $HOME;x", ["--new", url, "$HOME;x"]),
    ):
        amp("ui", env={**desktop, "BROWSER": browser, "SSH_CONNECTION": "remote"})
        assert opened(amp)[1] == expected
    assert "cannot run 'missing'" in amp("ui", env={"BROWSER": "missing"}).stderr


@pytest.mark.parametrize("session", [{}, {"DISPLAY": ":10", "SSH_CONNECTION": "remote"}])
def test_without_a_desktop_it_says_how_to_tunnel(amp, session):
    result = amp("ui", env={**NO_DESKTOP, **session})
    port = amp.daemon()["url"].rpartition(":")[2]
    assert f"ssh -N -L {port}:127.0.0.1:{port} {socket.gethostname()}\n" in result.stderr
