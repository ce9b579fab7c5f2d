import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import BUILD, ROOT, Ampprof, compile_c

BUILDS = {"plain": BUILD, "sanitized": BUILD / "sanitized"}


@pytest.fixture(scope="session")
def python():
    """A Python that has PyTorch. It need not be the one that runs pytest."""
    return os.path.abspath(os.environ.get("PYTHON") or sys.executable)


@pytest.fixture(scope="session")
def paddle_python():
    """A Python that has PaddlePaddle."""
    return os.path.abspath(os.environ.get("PADDLE_PYTHON") or sys.executable)


@pytest.fixture(scope="session")
def shared_data():
    """Real programs, traces and kernel names, which are kept outside the project."""
    folder = Path(os.environ.get("AMPPROF_TEST_DATA") or ROOT.parent / "shared" / "data")
    if not folder.is_dir():
        pytest.skip(f"{folder} does not exist; AMPPROF_TEST_DATA names another folder")
    return folder


@pytest.fixture(scope="session")
def toy_device(tmp_path_factory, paddle_python):
    """The variables that give Paddle a custom device, toy_npu, with a few fp16 kernels.
    TOY_DEVICE_NAME renames it."""
    find = "from importlib.util import find_spec; print(find_spec('paddle').origin)"
    paddle = Path(subprocess.check_output([paddle_python, "-c", find], text=True)).parent
    folder = tmp_path_factory.mktemp("toy_device")
    compile_c(
        "toy_device.cc",
        folder / "libtoy.so",
        *("-std=c++17", "-shared", "-fPIC", "-isystem", paddle / "include"),
        *("-L", paddle / "libs", "-lphi_core", "-lstdc++"),
    )
    return {"CUSTOM_DEVICE_ROOT": str(folder)}


@pytest.fixture
def paddle_amp(tmp_path, paddle_python):
    """As `amp`, for jobs that use PaddlePaddle."""
    with Ampprof(BUILD, tmp_path, paddle_python) as ampprof:
        yield ampprof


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
