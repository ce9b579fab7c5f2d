"""One side of the overhead benchmark."""

import os
import sys
import time
from collections.abc import Callable


def serve(version: str, step: Callable[[], None]) -> None:
    """Takes a training step for each empty line of input and prints its time."""
    print(os.getpid(), version, flush=True)
    while sys.stdin.readline() == "\n":
        start = time.perf_counter()
        step()
        print(time.perf_counter() - start, flush=True)
