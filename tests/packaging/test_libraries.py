"""A library that is missing or too old is named, and so is a source that cannot be fetched."""

import hashlib
import runpy
import subprocess

import pytest

from support import ROOT

POOL = runpy.run_path(ROOT / "packaging/wheel/debian_pool.py")


def check_build(amp, headers, *variables, status=2):
    """Runs the build's check, with these texts in place of the system's headers."""
    for name, text in headers.items():
        (amp.folder / name).parent.mkdir(exist_ok=True)
        (amp.folder / name).write_text(text)
    variables = [f"BUILD={amp.folder}", f"CPPFLAGS=-I{amp.folder}", *variables]
    make = ["make", "-sC", ROOT, *variables, amp.folder / "libraries-found"]
    return amp.bare(*make, env={"MAKEFLAGS": None}, status=status).stderr


def numbers(prefix, *parts):
    names = ("MAJOR", "MINOR", "PATCH")
    return "".join(f"#define {prefix}_{n} {part}\n" for n, part in zip(names, parts, strict=True))


def test_the_build_names_each_library_and_its_package(amp):
    headers = {
        "cjson/cJSON.h": numbers("CJSON_VERSION", 1, 7, 10),
        "microhttpd.h": "#define MHD_VERSION 0x00097002",
        "uv.h": numbers("UV_VERSION", 1, 34, 2),
        "nanomsg/nn.h": "#include <absent.h>",
        "sqlite3.h": '#define SQLITE_VERSION "3.9.2"',
        "zlib.h": '#define ZLIB_VERSION "1.2.7"',
    }
    assert [line.split(" (")[0] for line in check_build(amp, headers).splitlines()[:6]] == [
        "cJSON 1.7.10 is too old, as ampprof needs 1.7.13: install a newer libcjson-dev",
        "libmicrohttpd 0.9.70 is too old, as ampprof needs 0.9.71: install a newer "
        "libmicrohttpd-dev",
        "libuv 1.34.2 is too old, as ampprof needs 1.40.0: install a newer libuv1-dev",
        "nanomsg is missing: install libnanomsg-dev",
        "SQLite 3.9.2 is too old, as ampprof needs 3.37.0: install a newer libsqlite3-dev",
        "zlib 1.2.7 is too old, as ampprof needs 1.2.9: install a newer zlib1g-dev",
    ]


def test_the_oldest_release_is_enough(amp):
    assert check_build(amp, {"microhttpd.h": "#define MHD_VERSION 0x00097100"}, status=0) == ""


def test_the_build_names_each_missing_tool(amp):
    said = check_build(amp, {}, "CC=absent", "PROTOC_C=absent", "CHARTJS=absent")
    packages = ["build-essential", "protobuf-c-compiler", "libjs-chart.js"]
    assert [line.split("install ")[1].split()[0] for line in said.splitlines()[:3]] == packages


@pytest.mark.parametrize(
    ("function", "name", "version", "oldest"),
    [
        ("sqlite3_libversion", "SQLite", "3.9.2", "3.37.0"),
        ("MHD_get_version", "libmicrohttpd", "0.9.66", "0.9.71"),
        ("uv_version_string", "libuv", "1.34.2", "1.40.0"),
        ("cJSON_Version", "cJSON", "1.7.10", "1.7.13"),
    ],
)
def test_an_old_shared_library_is_named(amp, function, name, version, oldest):
    library = amp.folder / "old.so"
    source = f'const char *{function}(void) {{ return "{version}"; }}'
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", library], input=source.encode(), check=True)
    for command in (["daemon", "start", "--foreground"], ["backup", "copy.db"]):
        said = amp(*command, env={"LD_PRELOAD": library}, status=1).stderr
        assert f"{name} {version} is too old: ampprof needs {oldest} or later" in said
    assert not (amp.home / "ampprof.db").exists()


def test_a_source_is_taken_only_with_its_hash(tmp_path, monkeypatch):
    pin = POOL["Pin"]("a", hashlib.sha256(b"right").hexdigest(), "a/a_1+dfsg.tar.gz")
    served, downloads = tmp_path / "pool/main" / pin.path, tmp_path / "downloads"
    monkeypatch.setenv("AMPPROF_DEBIAN_MIRROR", tmp_path.as_uri())
    with pytest.raises(SystemExit, match=r"cannot fetch a_1\+dfsg.tar.gz.*\n.*No such file"):
        POOL["fetch"](pin, downloads)

    served.parent.mkdir(parents=True)
    served.write_bytes(b"wrong")
    with pytest.raises(SystemExit, match=f"its SHA-256 is not {pin.sha256}"):
        POOL["fetch"](pin, downloads)
    assert not downloads.exists()

    served.write_bytes(b"right")
    POOL["fetch"](pin, downloads).write_bytes(b"damaged")
    assert POOL["fetch"](pin, downloads).read_bytes() == b"right"
    served.unlink()
    assert POOL["fetch"](pin, downloads).read_bytes() == b"right"
