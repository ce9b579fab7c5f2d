"""What the summary and `show` say about the GPU, and how the verdict reads."""

import csv
import json

import pytest

from documents import dated, op, store
from made_traces import NCCL, PLAIN_GEMM, TENSOR_GEMM, launch, mm, write

MULTIPLY = (
    "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_13BinaryFunctorIfffNS0_"
    "15binary_internal10MulFunctorIfEEEEEEviT0_"
)


@pytest.fixture
def traced(each_amp):
    events = [
        mm(0),
        *launch(1, (TENSOR_GEMM, 500), ("void cublasLt::splitKreduce_kernel<float>()", 100)),
        mm(20, "float"),
        *launch(21, (PLAIN_GEMM, 200)),
        mm(40, "float", "aten::mul"),
        *launch(41, (MULTIPLY, 150)),
        *launch(60, (NCCL, 1000), ("mine", 50)),
    ]
    each_amp("import", write(each_amp, *events))
    return each_amp


def lines_of(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def test_show_gives_the_time_the_misses_and_each_ops_kernels(traced):
    lines = lines_of(traced("show", "--all"))
    assert (
        "GPU: 2.0 ms in 6 kernels, 50.0% of it communication; Tensor Cores ran 50.0% of the rest, "
        "and perhaps another 5.0%; 2 kernels had no op"
    ) in lines
    assert "missed the Tensor Cores, by GPU time: aten::mm (fp32, forward) 20.0%" in lines
    assert lines[-4:] == [
        f"aten::mm bf16 forward {TENSOR_GEMM} bf16 yes 1 500.0 us 50.0%",
        "aten::mm bf16 forward splitKreduce_kernel fp32 no 1 100.0 us 10.0%",
        f"aten::mm fp32 forward {PLAIN_GEMM} fp32 no 1 200.0 us 20.0%",
        "aten::mul fp32 forward vectorized_elementwise_kernel<MulFunctor> fp32 no 1 150.0 us 15.0%",
    ]


def test_ops_have_shares_of_gpu_time(traced):
    assert "50.0% of GPU time ran in low precision" in traced("show", "--basis", "gpu_time").stdout
    table = traced("show", "--basis", "gpu_time", "--format", "csv").stdout.splitlines()
    found = sorted((float(row["share"]), int(row["time_ns"])) for row in csv.DictReader(table))
    assert found == [(0.15, 150_000), (0.2, 200_000), (0.6, 600_000)]


def test_estimates_are_marked(traced):
    run = traced.show()
    run["run"].update(kind="live", gpu_note="another profiler took over")
    run["gpu"].update(estimated=True, traced_share=0.04, dropped=7)
    (traced.folder / "run.json").write_text(json.dumps(run))
    shown = traced("show", "./run.json", "--all", "--basis", "gpu_time").stdout
    for words in (
        *("an estimated 50.0% of GPU time", "GPU, estimated: 2.0 ms", "estimated time"),
        *("4.0% of the run was traced", "7 kernels went unrecorded"),
    ):
        assert words in shown
    assert shown.count("another profiler took over") == 1


def test_only_show_says_why_a_cpu_job_has_no_gpu_data(amp):
    assert "no GPU data" not in amp("import", write(amp, mm(0))).stderr
    assert "no GPU data: the trace has no GPU kernels" in amp("show", "--all").stdout


def test_the_verdict_fits_the_kind_of_run(amp):
    verdicts = {
        "would run in low precision (paddle 3.3, saved program)": {"kind": "static"},
        "ran in low precision (paddle 3.3, bf16 autocast at O2)": {
            "amp": {"dtype": "bf16", "level": "O2"}
        },
        "(paddle 3.3, low-precision tensors and no autocast)": {"amp": {"level": "O0"}},
    }
    for number, (verdict, facts) in enumerate(verdicts.items()):
        facts.update(framework="paddle", framework_version="3.3")
        store(amp, dated(f"run{number}", ops=[op("matmul", "bf16", flops=100)], **facts))
        assert verdict in amp("show", f"run{number}").stdout
