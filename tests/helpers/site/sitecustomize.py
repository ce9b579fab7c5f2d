"""Python runs this as each job starts. It makes the tests' jobs quick, and their exits safe."""

import atexit
import contextlib
import gc
import os
import sys

# Jobs that many tests run for their counts. All others end as a user's job does.
QUICK_TO_END = {
    *("dispatch.py", "faults.py", "gpu_double.py", "gpu_job.py", "long_loops.py"),
    *("model_versions.py", "steps.py", "train.py", "paddle_cases.py", "paddle_reasons.py"),
    *("cuda_faults.py", "cuda_graphs.py", "cuda_policy.py", "cuda_train.py", "cuda_zoo.py"),
}


def has_busy_worker():
    """A read lets go of the GIL, so a thread that waits for the GIL shows as running."""
    for thread in os.listdir("/proc/self/task"):
        with contextlib.suppress(OSError), open(f"/proc/self/task/{thread}/stat", "rb") as stat:
            name, _, rest = stat.read().partition(b"(")[2].rpartition(b") ")
            if name.startswith((b"pt_autograd", b"pt_gloo")) and not rest.startswith(b"S"):
                return True
    return False


@atexit.register
def wait_for_workers():
    """PyTorch's threads drop Python objects after they report their work done. If Python has begun
    to shut down by then, the process aborts, with or without ampprof."""
    while "torch" in sys.modules and has_busy_worker():
        os.sched_yield()


# The tests load a framework hundreds of times, and the collector would keep walking its objects.
gc.set_threshold(1_000_000)

if QUICK_TO_END.intersection(map(os.path.basename, getattr(sys, "orig_argv", [])[:2])):
    # Taking PyTorch apart object by object is a quarter of a short job's time.
    atexit.register(gc.freeze)
    # Triton would report those objects as leaks. It is for GPUs, and these jobs use none.
    sys.modules["triton"] = None
