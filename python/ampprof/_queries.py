"""The queries. Each runs the command of the same name, and returns its JSON document."""

from __future__ import annotations

import functools
import json
import os
import subprocess
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Dict, Union

from ampprof._native import PROGRAM

if TYPE_CHECKING:
    from ampprof._profile import Profile

RunName = Union[str, "os.PathLike[str]", "Profile"]

# The keywords whose option has another name.
OPTION_NAMES = {"version": "model-version", "tags": "tag"}


class Error(Exception):
    """ampprof refused or failed. The text is the program's own message."""


def spell(options: Mapping[str, object]) -> list[str]:
    """Turns keyword arguments into a command's options."""
    words = []
    for name, value in options.items():
        option = "--" + OPTION_NAMES.get(name, name).replace("_", "-")
        if isinstance(value, Mapping):
            words += [f"{option}={key}={item}" for key, item in value.items()]
        elif value is True:
            words.append(option)
        elif value is not None and value is not False:
            words.append(f"{option}={value}")
    return words


def operand(name: RunName) -> str:
    return os.fspath(name) if isinstance(name, (str, os.PathLike)) else name.id


def ask(command: str, *names: RunName, timeout: float | None = None, **options: object) -> str:
    """Returns what the command prints."""
    done = subprocess.run(
        [os.fspath(PROGRAM), command, *spell(options), "--", *map(operand, names)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=timeout,
        check=False,
    )
    if done.returncode:
        raise Error(done.stderr.strip() or f"ampprof {command} ended with {done.returncode}")
    return done.stdout


class Document(Dict[str, Any]):
    """A command's JSON document. A notebook shows the command's own report in its place."""

    def __init__(self, command: str, *names: RunName, **options: Any) -> None:
        self._ask = functools.partial(ask, command, *map(operand, names), **options)
        super().__init__(json.loads(self._ask(format="json")))

    def _repr_markdown_(self) -> str:
        return self._ask(format="markdown")

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(self._ask())


def runs(**options: object) -> Document:
    """`ampprof runs`, such as `runs(model="gpt", since="7d")`. The list is under "runs"."""
    return Document("runs", **options)


def show(run: RunName = "latest", **options: object) -> Document:
    """`ampprof show`: the run document, such as `show("gpt@v2", basis="time")`."""
    return Document("show", run, **options)


def trend(model: str, **options: object) -> Document:
    """`ampprof trend`, such as `trend("gpt", by="version")`."""
    return Document("trend", model=model, **options)


def diff(before: RunName, after: RunName, **options: object) -> Document:
    """`ampprof diff`, such as `diff("gpt@v1", "gpt@v2")`."""
    return Document("diff", before, after, **options)
