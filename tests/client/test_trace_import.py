"""What `ampprof import` counts in a torch.profiler trace."""

import csv
import json

import pytest

from made_traces import (
    BF16,
    NCCL,
    PLAIN_GEMM,
    TENSOR_GEMM,
    event,
    imported,
    kernels,
    launch,
    mm,
    op,
    write,
)
from support import JOBS, blind_spots, rows

LIST_COMPOSITES = """
import json, torch
has = torch._C._dispatch_has_kernel_for_dispatch_key
ops = {}
for overload in torch._C._dispatch_get_all_op_names():
    if overload.startswith("aten::") and not overload.startswith("aten::_test_"):
        composite = has(overload, "CompositeImplicitAutograd") and not has(overload, "CPU")
        ops.setdefault(overload.partition(".")[0], set()).add(composite)
print(json.dumps({name: kinds.pop() for name, kinds in ops.items() if len(kinds) == 1}))
"""


def all_rows(document):
    return {
        (row["op"], row["dtype"], row["phase"], row["device"]): (
            row["calls"],
            row["flops"],
            row["bytes"],
        )
        for row in document["ops"]
    }


def test_a_cpu_trace_has_the_rows_of_a_live_run(amp):
    live = amp.profile("traced.py", "trace.json", JOBS / "mixed_model.py")
    traced = imported(amp, "trace.json")
    assert {dtype for _, dtype, _ in rows(live)} == {"bf16", "fp32"}
    assert {row["class"] for row in live["ops"]} >= {"matmul", "conv", "attention"}
    expected = all_rows(live)
    # A trace has no dtype for a tensor list, and this cat has no helper that tells it.
    assert expected.pop(("aten::cat", "fp32", "forward", "cpu"))[0] == 3
    expected["aten::cat", "other", "forward", "cpu"] = (3, None, None)
    assert all_rows(traced) == expected
    assert (
        traced["coverage"].pop("time").keys()
        >= {"bf16", "fp32"}
        <= live["coverage"].pop("time").keys()
    )
    assert (traced["casts"], traced["coverage"]) == (live["casts"], live["coverage"])
    run = traced["run"]
    assert (run["kind"], run["steps"], run["amp"]["dtype"]) == ("trace", 3, "bf16")
    assert run["complete"] and traced["gpu"] is None and "no GPU kernels" in run["gpu_note"]


def test_the_composite_ops_are_those_of_the_installed_pytorch(amp):
    is_composite = json.loads(amp.bare(amp.python, "-c", LIST_COMPOSITES).stdout)
    events = [op(name, 10 * i, 5, ("float", [1])) for i, name in enumerate(is_composite)]
    counted = {row["op"] for row in imported(amp, write(amp, *events))["ops"]}
    wrap_matmuls = {"aten::_trilinear", "aten::_euclidean_dist"}
    assert counted | wrap_matmuls == {name for name, yes in is_composite.items() if not yes}


@pytest.mark.parametrize(
    ("name", "totals", "steps"),
    [
        ("h100_timesformer_bf16", (446, 154_855_595, 446), None),
        ("h100_qwen_bf16", (1465, 45_432_698, 1029), None),
        ("recsys_train_tf32_nccl", (1154, 606_519_000, 1138), 2),
        ("v100_resnet50_train_fp32", (8868, 594_868_000, 8868), 6),
    ],
)
def test_real_traces_have_their_exact_totals(each_amp, shared_data, name, totals, steps):
    document = imported(each_amp, shared_data / "traces" / f"{name}.json.gz")
    gpu = document["gpu"]
    assert (gpu["kernels"], gpu["time_ns"], gpu["attributed"]) == totals
    assert (document["run"]["model"], document["run"]["steps"]) == (name, steps)
    if "tf32" in name:
        assert ("aten::mm", "fp32", "tf32") in kernels(document, "op", "dtype", "kernel_dtype")
    if "resnet" in name:
        assert rows(document)["aten::convolution", "fp32", "forward"] == (53 * 6, None)
        assert rows(document)["aten::addmm", "fp32", "forward"] == (6, 6 * 2 * 32 * 2048 * 1000)


def test_the_classifier_agrees_with_the_labelled_names(amp, shared_data):
    """The labels are model-labelled. Two say `other` for fp4 by fp8, which counts as fp8."""
    with (shared_data / "kernel_names.tsv").open() as file:
        labelled = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    events = launch(1, *((row["name"], time) for time, row in enumerate(labelled, 1)))
    found = kernels(imported(amp, write(amp, *events)), "kernel_dtype", "tensor_core")[::-1]
    wrong = [
        (row["name"], labels)
        for row, labels in zip(labelled, found, strict=True)
        if labels != (row["dtype"], row["tensor_core"])
    ]
    assert len(wrong) <= 0.03 * len(labelled), wrong


def test_kernels_go_to_the_counted_op_around_their_launch(each_amp):
    events = [
        op("aten::linear", 9, 20, ("float", [2, 3]), ("float", [4, 3])),
        mm(10, "float"),
        op("aten::copy_", 11, 3, ("float", [2]), ("float", [2])),
        *launch(12, (PLAIN_GEMM, 0.001)),
        event("cuda_driver", "cuLaunchKernel", 12, 1, correlation=12),
        op("autograd::engine::evaluate_function: MmBackward0", 5, 90, thread=2),
        mm(10, thread=2),
        *launch(13, (TENSOR_GEMM, 3.5), thread=2),
        *launch(60, (NCCL, 9), thread=2),
        *launch(14, ("mine", 2), thread=3),
        event("kernel", "early", 1, 1, 7, correlation=99),
    ]
    document = imported(each_amp, write(each_amp, *reversed(events)))
    assert kernels(document, "op", "class", "phase", "kernel_dtype", "time_ns") == [
        ("MmBackward0", "comm", "backward", "fp32", 9000),
        ("aten::mm", "matmul", "backward", "bf16", 3500),
        (None, "other", None, "unknown", 2000),
        (None, "other", None, "unknown", 1000),
        ("aten::mm", "matmul", "forward", "fp32", 1),
    ]
    assert all_rows(document) == {
        ("aten::mm", "fp32", "forward", "cuda"): (1, 48, 72),
        ("aten::mm", "bf16", "backward", "cuda"): (1, 48, 36),
    }
    assert document["gpu"]["tensor_core"] == pytest.approx(3500 / 6501)


def test_graphs_and_compiled_regions_have_rows_and_blind_spots(each_amp):
    events = [
        *launch(1, (TENSOR_GEMM, 4), (TENSOR_GEMM, 5), call="cudaGraphLaunch"),
        op("Torch-Compiled Region: 0/0", 10, 50),
        op("triton_poi_fused_add_0", 11, 5),
        *launch(12, ("triton_poi_fused_add_0", 2)),
        mm(20),
        *launch(21, (TENSOR_GEMM, 1)),
    ]
    document = imported(each_amp, write(each_amp, *events))
    assert kernels(document, "op", "kernels") == [
        ("CUDA graph", 2),
        ("compiled region", 1),
        ("aten::mm", 1),
    ]
    assert set(blind_spots(document)) == {"cuda-graph", "compiled"}
    assert not document["run"]["complete"]


def test_ddps_last_copies_are_backward_ops_and_its_scope_is_none(amp):
    events = [
        op("torch.distributed.ddp.reducer::copy_bucket_to_grad", 1, 9, ("float", [2])),
        op("aten::copy_", 2, 3, ("float", [2]), ("float", [2])),
    ]
    document = imported(amp, write(amp, *events))
    assert [(row["op"], row["phase"]) for row in document["ops"]] == [("aten::copy_", "backward")]


def test_a_tensor_list_takes_its_kernels_dtype(amp):
    events = [
        op("aten::_foreach_mul_", 1, 9, ("TensorList", [[2, 3], [4]]), ("double", [])),
        *launch(2, ("void at::native::multi_tensor_apply_kernel<c10::Half, float>()", 1)),
    ]
    assert all_rows(imported(amp, write(amp, *events))) == {
        ("aten::_foreach_mul_", "fp16", "forward", "cuda"): (1, None, 20)
    }


def test_ties_in_whole_microseconds_follow_the_order_of_starts(amp):
    inner, outer = op("aten::clamp_min", 5, 2, (BF16, [1])), op("aten::relu", 5, 2, (BF16, [1]))
    inner["args"]["External id"], outer["args"]["External id"] = 8, 7
    assert [row["op"] for row in imported(amp, write(amp, inner, outer))["ops"]] == ["aten::relu"]


def test_a_trace_without_shapes_says_so_and_claims_nothing(each_amp):
    path = write(each_amp, op("aten::mm", 1, 10), op("aten::relu", 20, 5))
    said = each_amp("import", path).stderr
    assert "coverage is not known" in said and "record_shapes=True" in said
    document = each_amp.show()
    assert rows(document) == {("aten::mm", "other", "forward"): (1, None)}
    assert document["coverage"].pop("unweighed") == 1
    assert document["coverage"].pop("time") == {"other": 1}
    assert set(document["coverage"].values()) == {None}
    assert "0%" not in each_amp("show").stdout
    each_amp("check", "latest", "--min-coverage", "0", status=2)


def test_ranks_make_one_run_in_any_order(each_amp):
    def rank(number, *events):
        facts = {"distributedInfo": {"rank": number, "world_size": 3}, "host_name": f"n{number}"}
        facts["baseTimeNanoseconds"] = 1_600_000_000 * 10**9
        return write(each_amp, *events, name=f"r{number}.json", **facts)

    paths = [rank(2, mm(2_000_000, "float")), rank(0, mm(1_000_000))]
    labels = ["--model", "m", "--model-version", "v", "--name", "n", "--tag", "k=1"]
    document = imported(each_amp, *paths, *labels)
    run = document["run"]
    assert [run[key] for key in ("model", "version", "name", "tags")] == ["m", "v", "n", {"k": "1"}]
    assert (run["started"], run["ended"]) == (
        "2020-09-13T12:26:41.000Z",
        "2020-09-13T12:26:42.000Z",
    )
    assert [
        (r["rank"], r["host"], r["coverage"]["low_precision"]) for r in document["by_rank"]
    ] == [
        (0, "n0", 1),
        (2, "n2", 0),
    ]
    assert "2 of 3 ranks" in blind_spots(document)["missing-ranks"]
    assert f"{run['id']} was already there" in each_amp("import", *reversed(paths)).stdout
    assert each_amp.runs() == [run]
