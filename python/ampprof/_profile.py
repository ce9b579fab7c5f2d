"""profile(): one block of a running script as a run of its own.

The wrapper does what it does for any job, from beside the process (client/launch/block.h).
"""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import warnings
from collections.abc import Mapping
from types import TracebackType
from typing import Any

from ampprof import _html, _shim
from ampprof._native import PROGRAM
from ampprof._queries import Error, ask, show, spell

USAGE_ERROR, INTERRUPTED = 2, 130


def exit_status(error: BaseException | None) -> int:
    """What the process would end with, if this left it."""
    if isinstance(error, SystemExit):
        return error.code & 0xFF if isinstance(error.code, int) else int(error.code is not None)
    return (
        INTERRUPTED if isinstance(error, KeyboardInterrupt) else int(isinstance(error, Exception))
    )


def wait_for_gpu() -> None:
    """Kernels that are still queued at the edge of a block would count on the wrong side of it."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    if cuda and cuda.is_initialized() and not cuda.is_current_stream_capturing():
        with contextlib.suppress(RuntimeError):  # the job's next call reports a failed kernel
            cuda.synchronize()


def set_variables(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


class Profile:
    """What profile() returns. It can be asked for its run during the block and after it."""

    def __init__(self, options: Mapping[str, object]) -> None:
        self._options = options
        self._id: str | None = None
        self._wrapper: subprocess.Popen[bytes] | None = None
        self._outer_variables: dict[str, str | None] = {}
        self._pid = os.getpid()

    @property
    def id(self) -> str:
        """The id of its run."""
        current = _shim.report()
        if self._id == "":  # it joined a run that had no id until a framework loaded
            self._id = current or ""
        if not self._id:
            raise Error("this profile has recorded nothing")
        return self._id

    def document(self) -> dict[str, Any]:
        """The run document, as `ampprof show --format json` prints it."""
        return show(self)

    def __enter__(self) -> Profile:
        if self._id is not None:
            raise Error("a profile records one block: call profile() again for another")
        if _shim.is_in_run():
            self._id = _shim.report() or ""
            return self
        try:
            self._begin()
        except BaseException as error:
            self._end(exit_status(error))
            if not isinstance(error, OSError):
                raise
            warnings.warn(f"ampprof is not recording this block: {error}", stacklevel=2)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self._end(exit_status(error))

    def _begin(self) -> None:
        _shim.load()  # first, so that no run is begun if it cannot be loaded
        self._pid = os.getpid()
        command = [os.fspath(PROGRAM), "run", "--block", *spell(self._options)]
        # In a session of its own, since a notebook interrupts a cell by signalling the whole group.
        self._wrapper = wrapper = subprocess.Popen(
            [*command, "--", sys.executable or "python", *filter(None, sys.argv)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        assert wrapper.stdout and wrapper.stderr
        with wrapper.stdout:
            printed = os.fsdecode(wrapper.stdout.read()).split("\0")[:-1]
        if not printed:
            message = os.fsdecode(wrapper.stderr.readline()).strip()
            raise (Error if wrapper.wait() == USAGE_ERROR else OSError)(message)
        variables = dict(each.split("=", 1) for each in printed)
        self._outer_variables = {name: os.environ.get(name) for name in variables}
        set_variables(variables)
        wait_for_gpu()
        _shim.switch(is_recording=True)
        self._id = variables["AMPPROF_RUN_ID"]

    def _end(self, status: int) -> None:
        wrapper, self._wrapper = self._wrapper, None
        if not wrapper or self._pid != os.getpid():
            return
        trouble = ""
        try:
            wait_for_gpu()
        finally:
            try:
                _shim.switch(is_recording=False)
            except OSError as error:
                trouble = f"ampprof: ops after this block may be counted in it: {error}\n"
            set_variables(self._outer_variables)
            wrapper.stdout = None
            said = wrapper.communicate(bytes([status]))[1]
        if sys.stderr:
            sys.stderr.write(os.fsdecode(said) + trouble)

    def __repr__(self) -> str:
        return f"<ampprof.Profile {self._id or '(no run of its own)'}>"

    def __str__(self) -> str:
        return ask("show", self)

    def _repr_html_(self) -> str:
        return _html.render(self.document())


def profile(
    model: str | None = None,
    version: str | None = None,
    *,
    name: str | None = None,
    tags: Mapping[str, object] | None = None,
    quiet: bool = False,
) -> Profile:
    """Records a `with` block as a run, as `ampprof run` does a whole job.

    Where the process is already being recorded, the block is simply a part of that run.
    """
    return Profile({"model": model, "version": version, "name": name, "tags": tags, "quiet": quiet})
