"""Fetches the files that sources.txt pins from Debian's pool, checks them and unpacks them."""

from __future__ import annotations

import hashlib
import http.client
import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import urllib.parse
import urllib.request
from pathlib import Path
from typing import NamedTuple

PINS = Path(__file__).with_name("sources.txt")
MIRROR_VARIABLE = "AMPPROF_DEBIAN_MIRROR"
# A release moves from the first to the second when it retires. The third never changes.
PUBLIC_MIRRORS = [
    "http://deb.debian.org/debian",
    "http://archive.debian.org/debian",
    "https://snapshot.debian.org/archive/debian/20250809T120000Z",
]
PATIENCE_S = 30


class Pin(NamedTuple):
    name: str
    sha256: str
    path: str


def read_pins() -> list[Pin]:
    lines = PINS.read_text().splitlines()
    return [Pin(*line.split()) for line in lines if line and not line.startswith("#")]


def find_mirrors() -> list[str]:
    """The one that the user names, or else apt's own Debian mirrors and then the public ones."""
    if chosen := os.environ.get(MIRROR_VARIABLE):
        return [chosen.rstrip("/")]
    configured = []
    if shutil.which("apt-get"):
        ask = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
        configured = subprocess.run(ask, capture_output=True, text=True).stdout.split()
    return list(dict.fromkeys(mirror.rstrip("/") for mirror in configured + PUBLIC_MIRRORS))


def fetch(pin: Pin, downloads: Path) -> Path:
    file = downloads / Path(pin.path).name
    if file.exists() and hashlib.sha256(file.read_bytes()).hexdigest() == pin.sha256:
        return file
    failures = []
    for mirror in find_mirrors():
        url = f"{mirror}/pool/main/{urllib.parse.quote(pin.path)}"
        try:
            with urllib.request.urlopen(url, timeout=PATIENCE_S) as response:
                content = response.read()
        except (OSError, ValueError, http.client.HTTPException) as error:
            failures.append(f"  {url}: {error}")
            continue
        if hashlib.sha256(content).hexdigest() == pin.sha256:
            downloads.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
            return file
        failures.append(f"  {url}: its SHA-256 is not {pin.sha256}")
    advice = f"Set {MIRROR_VARIABLE} to a mirror that has it, or put the file in {downloads}."
    sys.exit("\n".join([f"ampprof: cannot fetch {file.name}. {advice}", *failures]))


def read_deb_files(deb: bytes) -> bytes:
    """A .deb is an ar archive, whose last member is a tar file. Not every system has `ar`."""
    start = len("!<arch>\n")
    while True:
        header, start = deb[start : start + 60], start + 60
        size = int(header[48:58])
        if header.startswith(b"data.tar"):
            return deb[start : start + size]
        start += size + size % 2


def unpack(name: str, downloads: Path, parent: Path) -> None:
    """Makes the folder `parent/name` from the files of that name, unless it is there."""
    if (parent / name).exists():
        return
    with tempfile.TemporaryDirectory(dir=parent) as work:
        for pin in read_pins():
            if pin.name == name:
                content, is_deb = fetch(pin, downloads).read_bytes(), pin.path.endswith(".deb")
                content = read_deb_files(content) if is_deb else content
                with tarfile.open(fileobj=io.BytesIO(content)) as archive:
                    # The hash vouches for it.
                    archive.extraction_filter = lambda member, _: member
                    archive.extractall(work)
        # A release has one folder at its top, and a package has usr/.
        (top,) = Path(work).iterdir()
        top.rename(parent / name)
