import os

import pytest

from support import BUILD, ROOT


def with_package(ampprof):
    """Lets its jobs import the checkout's package."""
    ampprof.env["PYTHONPATH"] += os.pathsep + str(ROOT / "python")
    ampprof.env["AMPPROF_BUILD"] = str(BUILD)
    return ampprof


@pytest.fixture
def amp(amp):
    return with_package(amp)


@pytest.fixture
def paddle_amp(paddle_amp):
    return with_package(paddle_amp)
