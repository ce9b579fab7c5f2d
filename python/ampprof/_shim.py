"""The shim in this process: the one that was preloaded, or else the one that profile() loads."""

from __future__ import annotations

import ctypes
import functools
import os

from ampprof._native import SHIM


@functools.lru_cache(maxsize=None)
def load() -> ctypes.PyDLL:
    """Its calls keep the GIL. It is global, so that it hears of a framework that loads later."""
    return ctypes.PyDLL(os.fspath(SHIM.with_name("libampprof_loadable.so")), ctypes.RTLD_GLOBAL)


def switch(is_recording: bool) -> None:
    """Ends the block in hand, or begins the one that the environment names."""
    code = -load().ampprof_switch(is_recording)
    if code:
        raise OSError(code, os.strerror(code))


def report() -> str | None:
    """Sends the counts so far, and names the run that this process is part of, if there is one."""
    send = getattr(ctypes.CDLL(None), "ampprof_report", None)
    if send:
        send.restype = ctypes.c_char_p
        run_id: bytes | None = send()
        if run_id:
            return run_id.decode()
    # No framework has loaded yet, or the shim is that of an older installation.
    return os.environ.get("AMPPROF_RUN_ID") if is_in_run() else None


def is_in_run() -> bool:
    """Whether a shim already counts this process, under `ampprof run` or in another block."""
    return "libampprof" in os.environ.get("LD_PRELOAD", "") or (
        not load.cache_info().currsize and hasattr(ctypes.CDLL(None), "ampprof_report")
    )
