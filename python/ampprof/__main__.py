"""`python -m ampprof`: undoes what Python did to the process, and becomes the C program."""

from __future__ import annotations

import os
import signal
import sys
from pathlib import Path

from ampprof._native import PROGRAM


def _first_environment() -> dict[bytes, bytes]:
    """The variables as they were before Python, or a site's start-up files, added any. In the C
    locale, Python itself sets LC_CTYPE."""
    variables: dict[bytes, bytes] = {}
    for entry in Path("/proc/self/environ").read_bytes().split(b"\0"):
        name, equals, value = entry.partition(b"=")
        if name and equals:
            variables.setdefault(name, value)
    return variables


def main() -> None:
    # Python ignores these and forgets what they were. A shell leaves them at their default.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(PROGRAM, [str(PROGRAM), *sys.argv[1:]], _first_environment())
    except OSError as error:
        print(f"ampprof: cannot run {PROGRAM}: {error.strerror}", file=sys.stderr)
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)


if __name__ == "__main__":
    main()
