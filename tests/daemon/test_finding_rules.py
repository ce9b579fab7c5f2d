"""Which sampled work becomes a finding, and how findings are grouped."""

import itertools
from collections import defaultdict

import pytest

import wire
from documents import dated, mix, store
from support import BUILD, Ampprof
from wire import NOTE, STORED, record, row, site, source

MIB = 1 << 20
RUN_NUMBERS = itertools.count()


@pytest.fixture(scope="module", params=["plain", "sanitized"])
def shared(request, tmp_path_factory):
    build = BUILD / "sanitized" if request.param == "sanitized" else BUILD
    with Ampprof(build, tmp_path_factory.mktemp("findings"), None) as amp:
        yield amp


def work(module, reason=None, flops=10, *, size=0, calls=1, op="mm", line=1, blame=None, **others):
    """One site, by default a matmul that blames itself. `blame` is another (op, module)."""
    cause = (
        (*(blame or (op, module)), others.pop("file", "net.py"), line)
        if reason
        else ("", "", "", 0)
    )
    kind = {"dtype": "fp32" if reason else "bf16", "op_class": "matmul", "phase": "forward"}
    return {
        **{"op": op, "module": module, "reason": reason, "cause": cause},
        **{"typical": (calls, flops, size), **kind, **others},
    }


def pointwise(module, reason, size, op="mul", **others):
    return work(module, reason, None, size=size, op=op, **{"op_class": "elementwise", **others})


def cast(module, reason, size, dtype="bf16", **others):
    return pointwise(module, reason, size, "to", op_class="cast", dtype=dtype, **others)


def findings(amp, *sites, notes=None):
    """Reports a run of ten steps whose every call was sampled."""
    samples, records = defaultdict(list), [record(NOTE, *note) for note in (notes or {}).items()]
    for each in sites:
        samples[each["op"], each["dtype"], each["op_class"], each["phase"]].append(each["typical"])
        records.append(site(**{**each, "typical": [amount or 0 for amount in each["typical"]]}))
    for (op, dtype, op_class, phase), amounts in samples.items():
        totals = [None if None in column else sum(column) for column in zip(*amounts, strict=True)]
        records.append(row(op, *totals, dtype, op_class, phase=phase))
    name = f"run{next(RUN_NUMBERS)}"
    with wire.connect(amp) as daemon:
        assert daemon.report(source(name, name, steps=10), *records) == STORED
    return amp.show(name)["findings"]


def places(found):
    return [(finding["module"], finding["line"]) for finding in found]


def test_a_finding_blames_the_cause_and_takes_in_the_work_after_it(shared):
    blamed = {"blame": ("mul", "rope"), "line": 7}
    found = findings(
        shared,
        work("fc", flops=40),
        pointwise("rope", "promotion", 100, line=7),
        work("attn", "promotion", 20, size=200, op="bmm", **blamed),
        work("attn", "promotion", 40, size=400, op="bmm", phase="backward", **blamed),
        notes={"autocast.fp16": "1"},
    )
    assert "mul" in found[0].pop("cause")
    assert "`.to(torch.float16)`" in found[0].pop("advice")
    assert found == [
        {
            **{"reason": "promotion", "op": "mul", "module": "rope", "modules": ["rope"]},
            **{"file": "net.py", "line": 7, "basis": "flops", "share": 0.6, "dtype": "fp32"},
            **{"kind": "speed", "ops": ["mul"], "caller_file": None, "caller_line": None},
            **{"calls": 3, "flops": 60, "bytes": 700, "bytes_per_step": 70, "first_step": None},
            **{"time_share": None, "memory_bytes": None},
        }
    ]


def test_only_the_indices_that_differ_are_folded(shared):
    found = findings(
        shared,
        work("stages.0.blocks.0.fc"),
        *(work(f"stages.1.blocks.{n}.fc", "in-place") for n in (10, 2)),
        work("stages.1.blocks.2.fc", "in-place", line=2),
    )
    assert places(found) == [("stages.1.blocks.*.fc", 1), ("stages.1.blocks.2.fc", 2)]
    assert found[0]["modules"] == ["stages.1.blocks.2.fc", "stages.1.blocks.10.fc"]


def outside(module, flops=10, line=1, **others):
    return work(module, "no-autocast", flops, line=line, **others)


REGIONS = {
    "a head": (
        [work("body"), outside("head.a"), outside("head.b.c", 20, 2), outside("head.d", 5, 3)],
        [("head", 2)],
    ),
    "a lone leaf": (
        [work("body"), outside("head.x.fc"), pointwise("head.act", "no-autocast", 9)],
        [("head.x.fc", 1)],
    ),
    "a sibling in bf16": (
        [work("m.a"), outside("m.b", 20), outside("m.c", line=2)],
        [("m.b", 1), ("m.c", 2)],
    ),
    "a parent with work of its own": (
        [work("m"), outside("m.b", 20), outside("m.c", line=2)],
        [("m.b", 1), ("m.c", 2)],
    ),
    "siblings on one line": (
        [work("m.a"), outside("m.b", 20), outside("m.c.x", op="bmm"), outside("m.c.y", 1, 2)],
        [("m.{b,c}", 1)],
    ),
    "a library's lines under one of the user's": (
        [work("a"), *(outside(m, n, n, caller="own.py:3") for n, m in enumerate("bcdefg", 1))],
        [("{b,c,d,e,\u2026}", 6)],
    ),
    "a library's line under two of the user's": (
        [work("a"), outside("b", 20, caller="own.py:3"), outside("c", caller="own.py:4")],
        [("b", 1), ("c", 1)],
    ),
    "a name that starts like another": (
        [work("head2.a"), outside("head.a"), outside("head.b")],
        [("head", 1)],
    ),
    "repeated layers": (
        [work(f"h.{n}.attn") for n in range(3)]
        + [outside(f"h.{n}.mlp.{fc}") for n in (0, 2) for fc in ("up", "down")],
        [("h.*.mlp", 1)],
    ),
    "an evaluation loop": (
        [work("(Net)"), outside("(Net)"), *(f(m) for m in ("a.x", "b") for f in (work, outside))],
        [("(Net)", 1)],
    ),
    "lines of a module with mixed work": (
        [work("m"), outside("m", 20), outside("m", line=2)],
        [("m", 1), ("m", 2)],
    ),
    "a whole model beside other work": ([work(""), outside("a"), outside("b")], [(None, 1)]),
    "lines outside any module": (
        [work(""), outside("", 20), outside("", line=2)],
        [(None, 1), (None, 2)],
    ),
}


@pytest.mark.parametrize(("sites", "expected"), REGIONS.values(), ids=REGIONS)
def test_a_region_outside_autocast_is_one_finding(shared, sites, expected):
    assert places(findings(shared, *sites)) == expected


def test_a_line_in_a_library_comes_with_the_users_own(shared):
    def in_library(flops, caller):
        return work("rope", "no-rule", flops, caller=caller)

    (found,) = findings(shared, work("a"), in_library(9, "C:/a.py:12"), in_library(2, "b.py:5"))
    assert [found[key] for key in ("reason", "caller_file", "caller_line", "flops")] == [
        *("no-rule", "C:/a.py", 12, 11)
    ]
    assert "net.py:1, called from C:/a.py:12" in shared("show").stdout
    failure = shared("check", "--no-new-findings", status=1).stdout
    assert "net.py:1, called from C:/a.py:12" in failure
    for malformed in ("a.py", "a.py:", "a.py:-1", "a.py:" + "9" * 30):
        (found,) = findings(shared, work("a"), in_library(9, malformed))
        assert (found["caller_file"], found["caller_line"]) == (None, None)


def test_a_line_that_is_one_finding_keeps_its_identity(shared):
    def version(*faults, line=1):
        sites = [
            work(module, "in-place", flops, op=op, line=line, caller=f"own.py:{line}")
            for module, op, flops in faults
        ]
        assert len(findings(shared, work("fc"), *sites)) == 1
        return shared.runs()[0]["id"]

    def changes(a, b):
        return [each["change"] for each in shared.json("diff", a, b)["findings"]]

    both = version(("h.0.up", "mm", 5), ("h.0.down", "bmm", 9))
    reweighed = version(("h.0.up", "mm", 9), ("h.1.up", "mm", 9), ("h.0.down", "bmm", 5), line=8)
    half = version(("h.0.up", "mm", 5))
    assert changes(both, reweighed) == changes(both, half) == ["same"]
    assert changes(half, both) == ["new"]
    assert "net.py:8, called from own.py:8" in shared("diff", both, reweighed).stdout


def test_one_disabled_region_is_one_finding(shared):
    def disabled(module, flops, op, line=44):
        return work(module, "autocast-disabled", flops, op=op, line=line)

    own = ((".qkv", 30, "addmm"), ("", 10, "bmm"), (".out", 10, "addmm"))
    found = findings(
        shared,
        work("h.0.mlp"),
        *(disabled(f"h.{n}{name}", flops, op) for n in (0, 1) for name, flops, op in own),
        disabled("h.1.gate", 8, "mm", 50),
        *(disabled(module, 3, "mm", 60) for module in ("(Net)", "head")),
        disabled("", 2, "mm", 70),
    )
    assert places(found) == [("h.*", 44), ("h.1.gate", 50), ("(Net)", 60), (None, 70)]
    assert [found[0][key] for key in ("op", "modules", "flops")] == ["addmm", ["h.0", "h.1"], 100]


@pytest.mark.parametrize(
    ("reason", "least"),
    [("no-autocast", 10), ("explicit-cast", 10), ("unknown", 100), ("unaligned", 500)],
)
def test_flops_have_a_threshold(shared, reason, least):
    for flops, count in ((least, 1), (least - 1, 0)):
        sites = work("a", flops=10000 - flops), work("b", reason, flops)
        assert len(findings(shared, *sites)) == count


@pytest.mark.parametrize(
    ("fault", "reason", "least"),
    [
        *((cast, "explicit-cast", 5), (cast, "recast", 10), (pointwise, "fp64", 10)),
        *((pointwise, "attention-fallback", 10), (pointwise, "promotion", 50)),
        (pointwise, "no-kernel", 50),
    ],
)
def test_bytes_have_a_threshold(shared, fault, reason, least):
    ignored = pointwise("a", None, 1000 * MIB, "clone", op_class="memory")
    for size, expected in ((least * MIB, [("bytes", least / 1000)]), (least * MIB - 1, [])):
        sites = work("a", size=1000 * MIB - size), ignored, fault("b", reason, size)
        assert [(f["basis"], f["share"]) for f in findings(shared, *sites)] == expected


def test_expected_fp32_is_no_finding(shared):
    expected = [
        work("a", "policy"),
        pointwise("b", "promotion", MIB, "aten::add"),
        pointwise("b", "promotion", MIB, "aten::native_layer_norm", blame=("aten::add", "b")),
        pointwise("c", "no-autocast", MIB),
        pointwise("d", "unknown", MIB),
        pointwise("e", "promotion", MIB, "cat", op_class="memory"),
        cast("f", "explicit-cast", MIB, calls=9),
        cast("g", "fp64", MIB, "fp64"),
    ]
    assert findings(shared, work("fc"), *expected) == []


LIBRARY = {"file": "/venv/lib/python3.12/site-packages/models/net.py"}
DROPOUT, MASK_GRADIENT = 1 << 10, 1 << 11


def test_what_a_library_chose_is_a_finding_only_if_it_all_costs_a_tenth_of_the_flops(shared):
    for flops, expected in (
        (30, ["autocast-disabled", "attention-fallback", "explicit-cast"]),
        (29, []),
    ):
        found = findings(
            shared,
            work("mlp", flops=930 - flops),
            work("router", "explicit-cast", flops, **LIBRARY),
            work("rope", "autocast-disabled", 36, line=2, **LIBRARY),
            work("attn", "attention-fallback", 34, line=3, detail=MASK_GRADIENT, **LIBRARY),
            pointwise("scan", "promotion", 100 * MIB, line=4, **LIBRARY),
            cast("rope", "explicit-cast", 100 * MIB, line=5, **LIBRARY),
        )
        assert [finding["reason"] for finding in found] == expected


@pytest.mark.parametrize(
    ("reason", "detail", "count"),
    [
        *(("no-autocast", 0, 1), ("no-rule", 0, 1), ("fp64", 0, 1)),
        *(("attention-fallback", DROPOUT | MASK_GRADIENT, 1), ("unaligned", 196, 0)),
    ],
)
def test_how_a_library_is_used_is_a_finding_at_its_lines_too(shared, reason, detail, count):
    sites = work("a", flops=94), work("b", reason, 6, detail=detail, **LIBRARY)
    assert len(findings(shared, *sites)) == count


def test_calls_stand_in_for_what_is_not_known(shared):
    found = findings(
        shared,
        work("a", flops=None, calls=3),
        work("b", "in-place"),
        pointwise("c", "no-kernel", None, calls=6),
        notes={"framework": "paddle"},
    )
    assert [(f["reason"], f["basis"], f["share"], f["bytes_per_step"]) for f in found] == [
        ("no-kernel", "calls", 0.6, None),
        ("in-place", "calls", 0.25, 0),
    ]
    assert "auto_cast" in found[1]["cause"]


def test_a_run_with_no_low_precision_gets_one_verdict_at_most(shared):
    def verdict(*sites, **options):
        return [(f["reason"], f["share"]) for f in findings(shared, *sites, **options)]

    assert verdict(outside("a"), work("b", "unknown")) == []
    two = work("a", "in-place", 10), work("b", "other-thread", 30), outside("c", 60)
    assert verdict(*two) == [("other-thread", 0.3)]
    for modules in (("a", "b"), ("", ""), ("a", "")):
        wrong = [work(module, "wrong-device", line=n + 1) for n, module in enumerate(modules)]
        assert verdict(*wrong) == [("wrong-device", 1)]
    double = work("a", "fp64", dtype="fp64")
    assert verdict(double) == []
    assert verdict(double, notes={"autocast.bf16": "1"}) == [("fp64", 1)]


def test_work_with_no_cause_has_no_line(shared):
    (found,) = findings(shared, work("a"), work("b", dtype="fp32"))
    assert [found[key] for key in ("reason", "op", "module", "file", "line")] == [
        *("unknown", "mm", "b", None, None)
    ]


def test_each_reason_has_one_sentence_of_cause_and_one_of_remedy(shared):
    reasons = set(wire.REASONS) - {None, "policy", "recast"}
    sites = [work(reason, reason, op=reason, detail=588) for reason in reasons]
    found = findings(shared, work("a"), cast("b", "recast", 1, "fp32"), *sites)
    said = {f["reason"]: (f["cause"], f["advice"]) for f in found}
    assert set(said) == reasons | {"recast"}
    for sentence in itertools.chain(*said.values()):
        assert sentence.endswith(".")
        assert not any(part in sentence for part in (". ", "{", "faster", "speed"))
    assert "588" in said["unaligned"][0] and "from 588 to 592" in said["unaligned"][1]
    assert "Tensor Core" not in "".join(said["unaligned"])
    assert "on purpose" in said["autocast-disabled"][0]
    assert '"cpu"' in said["wrong-device"][1]
    assert "bfloat16" in said["recast"][1]


def test_paddle_is_not_told_to_pass_a_device_type(shared):
    (found,) = findings(shared, work("a", "wrong-device"), notes={"framework": "paddle"})
    assert "auto_cast has no effect" in found["cause"]
    assert "device type" not in found["advice"]


def gemm(name, kernel_dtype="fp32", tensor_core="no", **others):
    return {
        **{"op": "aten::mm", "class": "matmul", "dtype": "fp32", "phase": "forward"},
        **{"kernel": name, "family": "cublas-xmma", "kernel_dtype": kernel_dtype},
        **{"tensor_core": tensor_core, "kernels": 2, "time_ns": 50, **others},
    }


SGEMM, CONV = gemm("volta_sgemm_128x64_nn"), {"op": "aten::convolution", "class": "conv"}
GPUS = {
    "its own name": ([gemm("ampere_sgemm_128x64_nn"), gemm("x", "fp16", "yes")], "cuda.matmul"),
    "a capability": ([SGEMM, gemm("sm90_xmma_gemm", "fp16", "yes")], "cuda.matmul"),
    "bf16 on Tensor Cores": ([SGEMM, gemm("x", "bf16", "yes")], "cuda.matmul"),
    "TF32 for the other class": ([gemm("x", **CONV), gemm("y", "tf32", "yes")], "cudnn"),
    "an older GPU": ([SGEMM, gemm("sm75_xmma", "fp16", "yes"), gemm("x", "bf16")], None),
    "TF32 is on": ([SGEMM, gemm("x", "tf32", "yes")], None),
    "no TF32 form": ([gemm("gemv2T_kernel"), gemm("sm80", family="aten", **CONV)], None),
    "little time": ([SGEMM, gemm("x", "bf16", "yes", time_ns=5000)], None),
}


@pytest.mark.parametrize(("rows", "setting"), GPUS.values(), ids=GPUS)
def test_tf32_is_suggested_only_where_it_would_apply(shared, rows, setting):
    mixed, plain = (f"run{next(RUN_NUMBERS)}" for _ in range(2))
    for name, ops in ((mixed, mix(1, 1)), (plain, mix(0, 1))):
        store(shared, dated(name, ops=ops, kind="trace", members={"gpu": {"rows": rows}}))
    found = shared.show(mixed)["findings"]
    assert [(f["reason"], f["basis"], f["share"], f["calls"]) for f in found] == (
        [("tf32-off", "gpu_time", 0.5, 2)] if setting else []
    )
    assert all(f"torch.backends.{setting}.allow_tf32" in f["advice"] for f in found)
    assert shared.show(plain)["findings"] == found
