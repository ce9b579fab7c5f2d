"""`ops` beside op_supported_infos and PyTorch's own autocast."""

import csv
import json
import sys

import pytest

SUPPORTED_INFOS = """
import json
from paddle.base import core
every, supported, _ = core.op_supported_infos("CPU", core.VarDesc.VarType.BF16)
print(json.dumps([sorted(every), sorted(supported)]))
"""
REAL_AUTOCAST = """
import torch
wide = torch.eye(2)
low = wide.bfloat16()
with torch.autocast("cpu", dtype=torch.bfloat16):
    results = wide.mm(wide), low.trace(), torch.stack([low, low]), torch.stack([low, wide])
print(*(result.dtype for result in results))
"""


def ops(amp, device, dtype, *options, **more):
    return amp(
        "ops", "--device", device, "--dtype", dtype, "--python", amp.python, *options, **more
    )


def listed(amp, *arguments, **more):
    return json.loads(ops(amp, *arguments, "--format", "json", **more).stdout)


def test_the_cpus_kernels_are_those_that_paddle_reports(paddle_amp):
    # None of these may be imported in place of the real thing.
    for name in ("json", "paddle", "__future__", "difflib"):
        (paddle_amp.folder / f"{name}.py").write_text("raise SystemExit('shadowed')")
    document = listed(paddle_amp, "Cpu", "bfloat16")
    every, supported = json.loads(paddle_amp.bare(paddle_amp.python, "-Ic", SUPPORTED_INFOS).stdout)
    ours = {op["legacy_name"] for op in document["ops"] if op["supported"]}
    assert ours & set(every) == set(supported)
    by_name = {op["op"]: op for op in document["ops"]}
    assert len(by_name) == len(document["ops"])
    assert by_name["matmul"] == {
        **{"op": "matmul", "legacy_name": "matmul_v2", "supported": True},
        **{"dtypes": ["fp64", "fp32", "bf16"], "amp_list": "allow", "note": "oneDNN only"},
    }
    assert (by_name["cast"]["note"], by_name["cholesky"]["supported"]) == (None, False)


def test_a_custom_device_is_found_by_its_own_name(paddle_amp, toy_device):
    env = {**toy_device, "TOY_DEVICE_NAME": "Intel_gpu"}
    result = ops(paddle_amp, "INTEL_GPU", "fp16", "--format", "csv", env=env)
    rows = list(csv.DictReader(result.stdout.splitlines()))
    own = {row["op"] for row in rows if row["supported"] == "yes" and not row["note"]}
    assert own >= {"add", "add_grad", "conv2d", "dot", "matmul", "matmul_grad", "relu"}
    assert not own & {"bmm", "mv", "exp", "scale"}
    assert result.stderr == ""
    typo = ops(paddle_amp, "intel_gup", "fp16", env=env, status=1).stderr
    assert "unknown device 'intel_gup'" in typo and "knows: cpu, gpu, xpu, Intel_gpu." in typo


def test_a_device_that_the_wheel_lacks_has_a_warning_and_the_amp_lists(paddle_amp):
    result = ops(paddle_amp, "GPU", "float16", "--format", "json")
    document = json.loads(result.stdout)
    assert "was not built for gpu" in document["warning"] and document["warning"] in result.stderr
    assert not any(op["supported"] for op in document["ops"])
    lists = {op["op"]: op["amp_list"] for op in document["ops"]}
    assert [lists[op] for op in ("conv2d", "softmax", "relu")] == ["allow", "block", None]


def test_pytorchs_rules_on_the_cpu_are_what_it_does(amp):
    rules = {
        op["op"]: op["rule"] for op in listed(amp, "CPU", "bf16", "--framework", "torch")["ops"]
    }
    assert [rules[f"aten::{op}"] for op in ("mm", "trace", "stack")] == [
        "low_precision",
        "fp32",
        "promote",
    ]
    real = amp.bare(amp.python, "-c", REAL_AUTOCAST).stdout.split()
    assert real == ["torch.bfloat16", "torch.float32", "torch.bfloat16", "torch.float32"]
    assert None not in rules.values() and "aten::relu" not in rules


def test_pytorchs_rules_for_a_gpu_need_no_gpu(each_amp):
    lines = ops(each_amp, "gpu", "fp16", "--framework", "torch").stdout.splitlines()
    rules = {words[0]: words[1:] for words in map(str.split, lines) if words}
    assert rules["aten::linear"] == ["low_precision", "fp16"]
    assert rules["aten::softmax.int"] == rules["aten::norm.Scalar"] == ["fp32", "fp32"]
    assert rules["aten::addcmul"] == ["promote", "-"]
    assert rules["aten::binary_cross_entropy"] == ["refused", "-"]


@pytest.mark.parametrize(
    ("paddle", "cause"),
    [
        ("raise ModuleNotFoundError(name='paddle')", "has no module paddle; name a Python"),
        ("import libcuda", "cannot import paddle: ModuleNotFoundError(\"No module named 'libcuda'"),
        ("__version__ = '0.1'", "paddle 0.1 could not be asked"),
        ("import os; print('bye', flush=True); os.kill(os.getpid(), 9)", "(Killed): bye"),
        ("import os; os._exit(3)", "gave no answer about paddle, and exited with status 3"),
    ],
)
def test_a_paddle_that_fails(each_amp, paddle, cause):
    (each_amp.folder / "paddle.py").write_text(paddle)
    each_amp.python = sys.executable
    result = ops(each_amp, "cpu", "fp16", env={"PYTHONPATH": each_amp.folder}, status=1)
    assert cause in result.stderr and result.stdout == ""


def test_no_such_python(each_amp):
    result = each_amp(
        "ops", "--device", "cpu", "--dtype", "fp16", env={"PATH": "/nowhere"}, status=1
    )
    assert "cannot run python3: No such file" in result.stderr and "--python" in result.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--dtype fp16", "--device is needed"),
        ("--device cpu", "--dtype is needed"),
        ("--device cpu --dtype fp32 --framework torch", "one of: fp16 bf16"),
        ("--device cpu --dtype fp16 --framework jax", "use paddle or torch"),
    ],
)
def test_bad_usage(amp, options, cause):
    assert cause in amp("ops", *options.split(), status=2).stderr
