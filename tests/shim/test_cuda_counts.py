"""Counts and reasons on `cuda` tensors, and what ampprof asks of the device, on the double of CUDA.
Each test's cases share one import of PyTorch."""

import pytest

import cuda_double
from cuda_double.apart import returned
from shim.test_torch_counts import cast_counts, comparable, op_counts
from shim.test_torch_reasons import FAULTS, located
from support import JOBS, blamed_line, blind_spots

pytestmark = pytest.mark.matrix

TRAININGS = ["conv-fp16-fused", "transformer-fp16-fused-cudnn", "transformer-bf16-fused-flash"]
MORE_TRAININGS = [
    "conv-bf16-foreach",
    "conv-fp32-foreach",
    "transformer-fp16-fused-efficient",
    "transformer-bf16-foreach-math",
]
SOME_FAULTS = {"wrong_device", "recast", "unaligned", "fp64", "promotion"}
# CUDA's fused attention can drop out.
MORE_FAULTS = FAULTS.keys() - SOME_FAULTS - {"attention_fallback"}


def in_two_parts(some, more):
    more = pytest.param(sorted(more), marks=pytest.mark.long)
    return pytest.mark.parametrize("cases", [sorted(some), more], ids=["some", "more"])


@in_two_parts(TRAININGS, MORE_TRAININGS)
def test_rows_equal_a_dispatch_mode_count_and_the_device_sees_no_more(cuda_amp, subtests, cases):
    references = [f"{case}-reference" for case in cases]
    bare = cuda_amp.bare(*cuda_amp.job("cuda_train.py", *cases, *references))
    profiled = cuda_amp("run", "--gpu", "off", "--", *cuda_amp.job("cuda_train.py", *cases))
    for case in cases:
        with subtests.test(case):
            seen = returned(profiled, case)
            if seen is None:
                pytest.skip("this PyTorch lacks that backend")
            assert cuda_double.without_reads(seen) == cuda_double.without_reads(
                returned(bare, case)
            )
            assert min(seen[k] for k in ("synchronisations", "launches", "allocations")) > 0

            reference, document = returned(bare, f"{case}-reference"), cuda_amp.show(case)
            expected = comparable({tuple(row[:3]): row[3:] for row in reference["ops"]}, document)
            assert comparable(op_counts(document), document) == expected
            assert {phase for _, _, phase in expected} == {"forward", "backward", "optimizer"}
            assert cast_counts(document) == {tuple(row[:2]): row[2:] for row in reference["casts"]}

            precision, run = case.split("-")[1], document["run"]
            assert document["coverage"]["flops"][precision] > 0.8
            assert run["amp"]["dtype"] == (None if precision == "fp32" else precision)
            assert (run["steps"], run["complete"], blind_spots(document)) == (3, True, {})
            assert {row["device"] for row in document["ops"] if row["flops"]} == {"cuda"}
            # Autograd's device thread has no Python frames, but its work has modules too.
            for part in document["by_module"]:
                assert part["module"] or not any(op["flops"] for op in part["ops"])


@in_two_parts(SOME_FAULTS, MORE_FAULTS)
def test_a_fault_is_found_and_its_mended_twin_is_not(cuda_amp, subtests, cases):
    names = [f"{case}-{twin}" for case in cases for twin in ("faulty", "mended")]
    result = cuda_amp("run", "--", *cuda_amp.job("cuda_faults.py", *names))
    for case in cases:
        with subtests.test(case):
            for twin in ("faulty", "mended"):
                returned(result, f"{case}-{twin}")
            document = cuda_amp.show(f"{case}-faulty")
            assert [located(finding) for finding in document["findings"]] == [
                (*FAULTS[case], str(JOBS / "faults.py"), blamed_line("faults.py", case))
            ]
            assert {row["device"] for row in document["ops"] if row["flops"]} == {"cuda"}
            assert cuda_amp.show(f"{case}-mended")["findings"] == []


@pytest.mark.long
def test_what_follows_from_autocasts_own_fp32_is_policy(cuda_amp):
    cases = [
        "softmax",
        "log_softmax",
        "norm",
        "vector_norm",
        "sum",
        "cumsum",
        "cumprod",
        "exp",
        "norm_of_fp32",
    ]
    names = [*(f"{case}-fp16" for case in cases), "softmax-bf16", "sum-bf16"]
    result = cuda_amp("run", "--", *cuda_amp.job("cuda_policy.py", *names, "table-fp16"))
    for name in names:
        returned(result, name)
        document = cuda_amp.show(name)
        after = {row["reason"] for row in document["reasons"] if "tanh" in row["op"]}
        assert (name, after, document["findings"]) == (name, {"policy"}, [])
    [finding] = cuda_amp.show("table-fp16")["findings"]
    line = blamed_line("cuda_policy.py", "table")
    assert (finding["reason"], finding["line"]) == ("promotion", line)
