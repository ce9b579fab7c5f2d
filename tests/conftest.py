import fcntl
import functools
import hashlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

import cuda_double.cupti
from remedy_proofs import serve_scripts
from support import BUILD, PROGRAMS, ROOT, Ampprof, compile_c

BUILDS = {"plain": BUILD, "sanitized": BUILD / "sanitized"}
CUDA_13_5 = 130500


def pytest_collection_modifyitems(items):
    """The zoo's tests take longest. At the end, one worker would run them while the others idle."""
    items.sort(key=lambda item: item.path.parent.name != "zoo")


@pytest.fixture(scope="session")
def python():
    """A Python that has PyTorch. It need not be the one that runs pytest."""
    return os.path.abspath(os.environ.get("PYTHON") or sys.executable)


@pytest.fixture(scope="session")
def forks(tmp_path_factory, python):
    """Runs jobs that share one import of PyTorch, for tests that need only a run's document."""
    prelude = "import torch; torch.optim.SGD([torch.ones(1)])  # the first one imports for seconds"
    prelude += f"\nimport sys; sys.path.append({str(ROOT / 'python')!r})"
    with serve_scripts(tmp_path_factory.mktemp("forks"), python, prelude) as scripts:
        yield scripts


@pytest.fixture(scope="session")
def cuda_python(tmp_path_factory, python):
    """As `python`, with a double of CUDA in place of a GPU."""
    try:
        return cuda_double.build(python, tmp_path_factory.mktemp("cuda_double"))
    except cuda_double.Unfit as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="session")
def nvidia():
    """The folder of NVIDIA's wheels."""
    python = os.environ.get("CUPTI_PYTHON")
    if not python:
        pytest.skip("CUPTI_PYTHON names no environment with NVIDIA's headers; `make test` does")
    return next(Path(python).parent.parent.glob("lib/*/site-packages/nvidia"))


@pytest.fixture(scope="session")
def gpu_python(cuda_python, nvidia, tmp_path_factory):
    """Makes a `cuda_python` whose kernels a double of libcupti times."""

    @functools.cache
    def build(version=CUDA_13_5):
        folder = tmp_path_factory.mktemp("cupti")
        return cuda_double.cupti.build(cuda_python, nvidia, folder, version)

    return build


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
def paddle_package(paddle_python):
    find = "from importlib.util import find_spec; print(find_spec('paddle').origin)"
    return Path(subprocess.check_output([paddle_python, "-c", find], text=True)).parent


@pytest.fixture(scope="session")
def paddle_3(paddle_package):
    """For a test of what came with PIR."""
    if not (paddle_package / "libs" / "libphi_core.so").exists():
        pytest.skip("it needs Paddle 3")


@pytest.fixture(scope="session")
def toy_device(paddle_package):
    """The variables that give Paddle a custom device, toy_npu, with fp16 and bf16 kernels.
    TOY_DEVICE_NAME renames it, and TOY_DEVICE_LACKS names a kernel to leave out. It takes long to
    compile, so it is kept for each wheel."""
    source = PROGRAMS / "toy_device.cc"
    libraries = [paddle_package / "base/libpaddle.so", *paddle_package.glob("libs/libphi_core.so")]
    stamp = f"{paddle_package} {libraries[0].stat().st_mtime} {source.read_text()}"
    folder = BUILD / "tests" / f"toy-{hashlib.sha256(stamp.encode()).hexdigest()[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "libtoy.so").exists():
            compile_c(
                source.name,
                folder / "libtoy.so",
                *("-std=c++17", "-fno-access-control", "-shared", "-fPIC"),
                *("-DPADDLE_WITH_CUSTOM_DEVICE", "-DPADDLE_WITH_CUSTOM_KERNEL"),
                *("-isystem", paddle_package / "include", "-lstdc++"),
                *(flag for each in libraries for flag in ("-L", each.parent, f"-l:{each.name}")),
            )
    # Once a program has run on a custom device, Paddle may crash at exit: in its usual allocator,
    # or in the thread that frees tensors, which asks a device that is gone.
    # The kernels take no strides.
    return {
        "CUSTOM_DEVICE_ROOT": str(folder),
        "FLAGS_use_stream_safe_cuda_allocator": "0",
        "FLAGS_eager_delete_tensor_gb": "1",
        "FLAGS_use_stride_kernel": "0",
    }


@pytest.fixture
def paddle_amp(tmp_path, paddle_python):
    """As `amp`, for jobs that use PaddlePaddle."""
    with Ampprof(BUILD, tmp_path, paddle_python) as ampprof:
        yield ampprof


@pytest.fixture
def cuda_amp(tmp_path, cuda_python):
    """As `amp`, for jobs that use `cuda` tensors."""
    with Ampprof(BUILD, tmp_path, cuda_python) as ampprof:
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
