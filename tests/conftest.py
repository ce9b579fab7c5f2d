import os
import sys

import pytest

from support import BUILD, Ampprof

BUILDS = {"plain": BUILD, "sanitized": BUILD / "sanitized"}


@pytest.fixture(scope="session")
def python():
    """A Python that has PyTorch. It need not be the one that runs pytest."""
    return os.path.abspath(os.environ.get("PYTHON") or sys.executable)


@pytest.fixture
def amp(tmp_path, python):
    """The real binaries, with a home of their own."""
    with Ampprof(BUILD, tmp_path, python) as ampprof:
        yield ampprof


@pytest.fixture(params=BUILDS)
def each_amp(request, tmp_path, python):
    """As `amp`, and then again with the client and the daemon under ASan and UBSan."""
    with Ampprof(BUILDS[request.param], tmp_path, python) as ampprof:
        yield ampprof
