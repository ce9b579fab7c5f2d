"""The time of real ops, the cost of findings, and the memory of a model."""

import json
import re

import pytest

from support import JOBS

pytestmark = pytest.mark.matrix

# No machine is so slow, or its clock so coarse, that the order of these waits would change.
WAITING = """
import time
from torch import nn
def waiting_op(name, seconds):
    @torch.library.custom_op(f"slow::{name}", mutates_args=())
    def op(x: torch.Tensor) -> torch.Tensor:
        time.sleep(seconds(next(counter)))
        return x.clone()
    counter = iter(range(1000))
    return getattr(torch.ops.slow, name)
warming = waiting_op("warming", lambda call: 0.125 if call < 4 else 0)
steady = waiting_op("steady", lambda call: 0.01)
net = nn.Linear(8, 8)
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
for _ in range(20):
    net(warming(steady(torch.ones(2, 8, dtype=torch.bfloat16)).float())).sum().backward()
    optimizer.step()
"""


def time_of(document, op):
    return sum(row["time_ns"] or 0 for row in document["ops"] if row["op"] == op) / 1e9


def test_all_calls_get_the_time_of_those_timed_after_the_warm_up(forks):
    path, document = forks.run(WAITING)
    assert time_of(document, "slow::steady") >= 20 * 0.01 > time_of(document, "slow::warming") > 0
    assert time_of(document, "aten::uniform_") == 0
    total = sum(row["time_ns"] or 0 for row in document["ops"])
    low = sum(row["time_ns"] or 0 for row in document["ops"] if row["dtype"] == "bf16")
    assert document["coverage"]["time"]["bf16"] == pytest.approx(low / total)
    in_modules = sum(row["time_ns"] or 0 for m in document["by_module"] for row in m["ops"])
    in_views = sum(row["time_ns"] or 0 for row in document["ops"] if row["class"] == "view")
    assert in_modules + in_views == pytest.approx(total, abs=100)

    amp, by_time = forks.amp, ("--basis", "time")
    shown = amp.show(path.stem, *by_time)["coverage"]
    assert (shown["basis"], shown["low_precision"]) == ("time", pytest.approx(low / total))
    [listed] = [r for r in amp.json("runs", *by_time)["runs"] if r["run"]["id"] == path.stem]
    assert listed["coverage"]["low_precision"] == pytest.approx(low / total)
    assert "% of op time ran in low precision" in amp("show", path.stem, *by_time).stdout


@pytest.mark.parametrize(
    "fault", ["explicit-cast", "recast", "attention-fallback", "autocast-disabled"]
)
def test_a_findings_memory_is_near_what_its_remedy_saves(forks, fault):
    document = forks.profile_job("costly_faults.py", fault, "2")
    if fault == "attention-fallback" and document["run"]["framework_version"].startswith("2.4."):
        assert document["findings"] == []  # its math backend stays in bf16
        return
    [finding] = document["findings"]
    assert (finding["reason"], finding["first_step"]) == (fault, 2 if fault == "recast" else 1)
    assert 0 < finding["time_share"] <= 1
    job = f"import runpy; job = runpy.run_path({str(JOBS / 'costly_faults.py')!r})"
    path, _ = forks.run(f"{job}; print(job['savings']({fault!r})['bytes'])")
    saved = int(path.with_suffix(".log").read_text().splitlines()[-1])
    assert saved / 2 <= finding["memory_bytes"] <= saved * 2


HEAVY_HEAD = """
torch.ones(2) @ torch.ones(2)  # a forked child is sampled from its first product
body, head = torch.nn.Linear(64, 64), torch.nn.Linear(64, 1024)
optimizer = torch.optim.SGD([*body.parameters(), *head.parameters()])
for _ in range(3):
    with torch.autocast("cpu"):
        hidden = body(torch.ones(32, 64))
        with torch.autocast("cpu", enabled=False):
            loss = head(hidden.float()).square().mean()
    loss.backward()
    optimizer.step()
"""


def test_a_weight_that_the_job_has_just_made_is_no_memory_to_free(forks):
    """Autocast's copy of the weight would take more than the kept activations give back."""
    _, document = forks.run(HEAVY_HEAD)
    [finding] = document["findings"]
    assert finding["memory_bytes"] == 32 * 1024 * 2  # half of the largest result


MODEL = """
from torch import nn
class Loud(nn.Parameter):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        heard.append(function)
        with torch._C.DisableTorchFunctionSubclass():
            return function(*args, **(kwargs or {}))
heard = []
net = nn.Sequential(*(nn.Linear(10, width, bias=False) for width in (10, 10, 30)))
net[0].bfloat16().requires_grad_(False)
net[1].weight = Loud(net[1].weight.data)
net.append(nn.Linear(30, 10, bias=False)).append(net[1])
optimizer = torch.optim.AdamW(net[1:].parameters())
for _ in range(4):
    with torch.autocast("cpu"):
        net(torch.ones(2, 10)).float().sum().backward()
    optimizer.step()
    optimizer.zero_grad()
print(sum("_cdata" in repr(getattr(f, "__self__", "")) for f in heard))
"""


def test_a_models_memory_is_told_by_dtype_and_the_job_hears_nothing_of_it(forks):
    path, document = forks.run(MODEL)
    trained = 4 * (100 + 300 + 300)
    assert [tuple(row.values()) for row in document["memory"]] == [
        ("weights", "fp32", trained),
        ("weights", "bf16", 2 * 100),
        ("gradients", "fp32", trained),
        ("optimizer", "fp32", 2 * trained + 3 * 4),  # with a count of steps for each weight
    ]
    assert json.loads(path.with_suffix(".log").read_text()) == 0
    shown = forks.amp("show", path.stem).stdout
    assert (
        "memory: weights fp32 2.8 kB, bf16 200 B; gradients fp32 2.8 kB; optimizer state" in shown
    )
    assert re.search(r"^a usual step: [\d.]+ [mu]?s on .+, 1 thread$", shown, re.M)


@pytest.mark.parametrize(("products_before", "calls"), [(0, 1), (2, 1), (70, 70)])
def test_inference_has_weights_and_times(forks, products_before, calls):
    source = f"""
for _ in range({products_before}):
    torch.ones(2) @ torch.ones(2)
net = torch.nn.Linear(10, 10).bfloat16()
for _ in range({calls}):
    net(torch.ones(1, 10).bfloat16())
"""
    _, document = forks.run(source)
    assert document["memory"] == [{"holder": "weights", "dtype": "bf16", "bytes": 220}]
    assert time_of(document, "aten::addmm") > 0


def test_a_gpus_ops_have_their_kernels_time_and_never_their_launches(cuda_amp, gpu_python):
    source = """
import torch
x = torch.ones(64, 64, device="cuda", dtype=torch.bfloat16)
for _ in range(5):
    (x @ x).relu()
torch.cuda.synchronize()
"""
    cuda_amp("run", "--gpu", "off", "--", cuda_amp.python, "-c", source)
    untraced = cuda_amp.show()
    assert {row["time_ns"] for row in untraced["ops"] if row["device"] == "cuda"} == {None}
    assert untraced["coverage"]["time"] is None

    cuda_amp("run", "--gpu", "always", "--", gpu_python(), "-c", source)
    traced = cuda_amp.show()
    for op in "aten::mm", "aten::relu":
        kernels = sum(row["time_ns"] for row in traced["gpu"]["rows"] if row["op"] == op)
        assert time_of(traced, op) == kernels / 1e9 > 0
