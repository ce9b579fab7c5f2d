"""`diff`, and the routes that share its code, on documents made by hand."""

import csv
import io
import json
import random
import re
from urllib.parse import urlencode

import pytest

from documents import HOSTILE, covered, document, gpu, kernel, op, save
from support import fetch, fetch_json

pytestmark = pytest.mark.quick


def files(amp, a, b):
    return save(amp, "a.json", a), save(amp, "b.json", b)


def diff(amp, a, b, *options):
    return amp.json("diff", *files(amp, a, b), *options)


def by_op(comparison, key):
    return {row["op"]: row[key] for row in comparison["ops"]}


def warnings(comparison):
    return [warning["kind"] for warning in comparison["warnings"]]


def random_run(generator, count, **run):
    ops = [
        op(
            f"op{generator.randrange(count // 2)}",
            generator.choice(["fp64", "fp32", "bf16", "fp16", "fp8", "int"]),
            generator.randrange(1, 1000),
            generator.choice([None, generator.randrange(1, 10**24)]),
            generator.choice(["forward", "backward", "optimizer"]),
        )
        for _ in range(count)
    ]
    return document(*ops, **run)


def lifts(run, basis, dtypes, level):
    """f(run) for each op, straight from its definition."""
    rows = [
        row for row in run["ops"] if (row["flops"] if basis == "flops" else row["dtype"] != "int")
    ]
    total, result = sum(row[basis] for row in rows), {}
    for row in rows:
        lift = row[basis] * ((row["dtype"] in dtypes) - level) / total
        result[row["op"]] = result.get(row["op"], 0) + lift
    return result


@pytest.mark.parametrize("basis", ["flops", "bytes", "calls"])
@pytest.mark.parametrize("dtype", [None, "fp16"])
def test_contributions_follow_the_formula_and_add_up(each_amp, basis, dtype):
    generator = random.Random(basis)
    a, b = random_run(generator, 300, steps=7), random_run(generator, 200, steps=2)
    found = diff(each_amp, a, b, "--basis", basis, *(["--dtype", dtype] if dtype else []))

    dtypes = [dtype] if dtype else ["bf16", "fp16", "fp8"]
    level_a, level_b = (sum(lifts(run, basis, dtypes, 0).values()) for run in (a, b))
    in_a, in_b = lifts(a, basis, dtypes, level_a), lifts(b, basis, dtypes, level_a)
    names = {row["op"] for row in a["ops"] + b["ops"]}
    contributions = by_op(found, "contribution")
    assert contributions == pytest.approx({n: in_b.get(n, 0) - in_a.get(n, 0) for n in names})
    assert found["delta"] == pytest.approx(level_b - level_a)
    assert sum(contributions.values()) == pytest.approx(found["delta"], abs=1e-12)
    assert list(contributions.values()) == sorted(contributions.values(), key=abs, reverse=True)
    assert (found["basis"], found["dtype"]) == (basis, dtype)
    assert found["a"]["coverage"]["low_precision"] == pytest.approx(level_a)


def test_a_new_fp32_op_takes_its_own_blame(each_amp):
    old = op("aten::mm", "bf16", 4, 600)
    found = diff(each_amp, document(old), document(old, op("aten::bmm", "fp32", 2, 200), steps=2))
    assert by_op(found, "contribution") == {"aten::bmm": -0.25, "aten::mm": 0}
    assert found["verdict"] == (
        "low-precision coverage fell by 25.0 points, from 100% to 75.0% of FLOPs;"
        " 1 op added; aten::bmm contributed most"
    )
    assert found["ops"][0] == {
        "op": "aten::bmm",
        "class": "matmul",
        "change": "added",
        "contribution": -0.25,
        "notable": True,
        "phases": ["forward"],
        "a": None,
        "b": {"dtypes": {"fp32": 1}, "coverage": 0, "share": 0.25, "calls": 1, "work": 100},
    }


# The expected change, and then the op in a, which has 2 steps, and in b, which has 20.
# Each row is a dtype and calls, and maybe FLOPs and a phase.
CHANGES = {
    "no FLOPs": ("widened", [("bf16", 2)], [("fp32", 20)]),
    "to fp64": ("widened", [("fp32", 2)], [("fp64", 20)]),
    "to fp8": ("narrowed", [("bf16", 2, 10)], [("fp8", 20, 100)]),
    "within 16 bits": ("switched", [("fp16", 2, 10)], [("bf16", 20, 100)]),
    "a scaler goes": ("switched", [("fp16", 24), ("fp32", 28)], [("bf16", 240), ("fp32", 240)]),
    "a layer stays behind": ("widened", [("fp16", 20, 100)], [("bf16", 190, 95), ("fp32", 10, 5)]),
    "quantized": ("switched", [("bf16", 2, 10)], [("int", 20, 100)]),
    "a tiny part": ("widened", [("bf16", 2, 10**9)], [("bf16", 10**6, 10**10), ("fp32", 1, 1)]),
    "one more layer": ("widened", [("bf16", 6), ("fp32", 2)], [("bf16", 40), ("fp32", 40)]),
    "both ways": ("widened", [("fp16", 20, 100)], [("fp8", 180, 900), ("fp32", 20, 100)]),
    "longer": ("same", [("bf16", 6, 60), ("fp32", 2, 20)], [("bf16", 60, 600), ("fp32", 20, 200)]),
    "other shapes": (
        "same",
        [("bf16", 2, 500), ("fp32", 2, 500)],
        [("bf16", 20, 503), ("fp32", 20, 497)],
    ),
    "a larger head": (
        "widened",
        [("bf16", 2, 900), ("fp32", 2, 100)],
        [("bf16", 20, 900), ("fp32", 20, 900)],
    ),
    "set-up": ("same", [("bf16", 2), ("fp32", 5)], [("bf16", 20), ("fp32", 5)]),
    "indexes": ("same", [("bf16", 2)], [("bf16", 20), ("int", 90)]),
    "indexes in a phase": (
        "same",
        [("int", 2, None, "forward"), ("fp32", 2, None, "backward")],
        [("fp32", 20, None, "forward"), ("fp32", 20, None, "backward")],
    ),
    "from integers": ("switched", [("int", 2)], [("fp32", 20)]),
    "phases that cancel": (
        "switched",
        [("bf16", 2, None, "forward"), ("fp32", 2, None, "backward")],
        [("fp32", 20, None, "forward"), ("bf16", 20, None, "backward")],
    ),
    "a new phase": (
        "widened",
        [("bf16", 2, 10)],
        [("bf16", 20, 100), ("fp32", 20, 100, "optimizer")],
    ),
    "new": ("added", [], [("int", 20)]),
    "gone": ("removed", [("fp32", 2)], []),
}  # fmt: skip


def test_each_kind_of_change_in_both_directions(each_amp):
    a, b = (
        document(*(op(name, *row) for name, case in CHANGES.items() for row in case[side]), steps=n)
        for side, n in ((1, 2), (2, 20))
    )
    expected = {name: case[0] for name, case in CHANGES.items()}
    forward = diff(each_amp, a, b)
    assert by_op(forward, "change") == expected
    assert by_op(forward, "phases")["a new phase"] == ["optimizer"]
    assert by_op(forward, "phases")["phases that cancel"] == ["forward", "backward"]
    assert by_op(forward, "contribution")["no FLOPs"] == 0
    opposite = {
        "widened": "narrowed",
        "narrowed": "widened",
        "added": "removed",
        "removed": "added",
    }
    backward = by_op(diff(each_amp, b, a, "--dtype", "fp16"), "change")
    assert backward == {name: opposite.get(change, change) for name, change in expected.items()}


def test_the_table_leaves_out_what_only_moves_data(amp):
    def run(dtype, *more):
        return document(*(op(kind, dtype, kind=kind) for kind in ("norm", "cast", "view")), *more)

    a = run("bf16", op("grew", "fp32", 1, 10), op("mm", "bf16", 1, 90))
    b = run(
        "fp32", op("grew", "fp32", 1, 30), op("mm", "bf16", 1, 90), op("new", "fp32", kind="cast")
    )
    found = diff(amp, a, b)
    listed = re.findall(
        r"^(\w+) +(?:same|widened|added) ", amp("diff", "a.json", "b.json").stdout, re.M
    )
    assert listed == ["grew", "mm", "norm", "new"]
    assert [name for name, notable in by_op(found, "notable").items() if notable] == listed


def test_counts_are_shares_where_steps_are_not_known(amp):
    def run(scale, steps):
        ops = op("mm", "bf16", 3 * scale, 30 * scale), op("bmm", "fp32", scale, 90 * scale)
        return document(*ops, steps=steps)

    found = diff(amp, run(1, 4), run(1000, None))
    assert (found["unit"], found["delta"]) == ("share", 0)
    assert by_op(found, "a") == by_op(found, "b")
    assert [by_op(found, "a")["mm"][key] for key in ("calls", "work")] == [0.75, 0.25]
    assert re.search(r"of calls +of FLOPs", amp("diff", "a.json", "b.json", "--all").stdout)


def test_the_basis_is_one_that_both_runs_have(each_amp):
    a = document(op("mm", "bf16", 1, 900), op("add", "fp32", 3))
    b = document(op("add", "fp32", 3), op("my::gemm", "bf16", 5, kind="matmul"))
    found = diff(each_amp, a, b)
    assert (found["basis"], found["delta"], warnings(found)) == ("calls", 0.375, ["basis"])
    assert [found[side]["coverage"]["basis"] for side in "ab"] == ["calls", "calls"]


@pytest.mark.parametrize(
    ("b", "options"),
    [
        (document(), []),
        (document(op("my::gemm", "bf16", kind="matmul")), ["--basis", "flops"]),
        (covered(1, 0), ["--basis", "gpu_time"]),
    ],
)
def test_no_data_is_not_a_drop(each_amp, b, options):
    found = diff(each_amp, covered(1, 0), b, *options)
    assert found["delta"] is None
    assert set(by_op(found, "contribution").values()) == {None}
    text = each_amp("diff", "a.json", "b.json", *options).stdout
    assert text.startswith("coverage cannot be compared: it is not known by")


def test_what_changed_around_the_model_and_what_may_mislead(each_amp):
    a = covered(
        1,
        1,
        framework_version="2.8",
        git={"commit": "a" * 40, "dirty": False},
        tags={"x": "1", "y": "1"},
    )
    b = document(
        op("matmul", "fp16", 1, 1, device="gpu"),
        op("add", "fp32"),
        blind_spots=[{"kind": "compiled", "detail": "a region was compiled"}],
        **{"framework": "paddle", "kind": "static", "status": "running", "sampled": True},
        **{
            "complete": False,
            "amp": {"dtype": "fp16", "level": "O2"},
            "tags": {"y": "1", "z": "2"},
        },
        git={"commit": "b" * 40, "dirty": True},
    )
    found = diff(each_amp, a, b)
    assert {change["name"]: (change["a"], change["b"]) for change in found["environment"]} == {
        "device": ("cpu", "gpu"),
        "commit": ("a" * 40, "b" * 40),
        "uncommitted_changes": ("no", "yes"),
        "framework": ("torch", "paddle"),
        "framework_version": ("2.8", None),
        "amp_dtype": (None, "fp16"),
        "amp_level": (None, "O2"),
        "compiled": ("no", "yes"),
        "kind": ("live", "static"),
        "tag.x": ("1", None),
        "tag.z": (None, "2"),
    }
    assert warnings(found) == ["framework", "device", "static", "status", "incomplete", "sampled"]
    text = each_amp("diff", "a.json", "b.json").stdout
    parts = (
        "in what was seen",
        "a region was compiled",
        f"commit: {'a' * 12} → {'b' * 12}\n",
        "aten::mm  ",
    )
    assert [text.index(part) for part in parts] == sorted(text.index(part) for part in parts)
    assert "different devices" in each_amp("diff", "a.json", "b.json", "--format", "csv").stderr
    same = diff(each_amp, a, a)
    assert (same["environment"], same["warnings"], same["delta"]) == ([], [], 0)


def test_gpu_time_goes_by_the_kernels_dtypes(each_amp):
    ops = op("mm", "fp32", 1, 10), op("bmm", "fp32", 1, 10)
    others = (
        kernel(None, "fp32", 200, kind="other"),
        kernel("all_reduce", "bf16", 9000, kind="comm"),
    )
    a = gpu(kernel("mm", "bf16", 600, "yes"), kernel("bmm", "fp32", 200), *others)
    b = gpu(
        kernel("mm", "fp32", 700),
        kernel("bmm", "tf32", 100, "yes"),
        *others,
        traced_share=0.25,
        estimated=True,
    )
    found = diff(each_amp, document(*ops, gpu=a), document(*ops, gpu=b), "--basis", "gpu_time")
    assert (found["delta"], warnings(found)) == (-0.6, ["sampled"])
    assert by_op(found, "change") == {
        "mm": "widened", "bmm": "narrowed", "(outside any op)": "same", "all_reduce": "same",
    }  # fmt: skip
    assert sum(by_op(found, "contribution").values()) == pytest.approx(-0.6)
    assert found["gpu"]["tensor_core_delta"] == pytest.approx(-0.5)
    text = each_amp("diff", "a.json", "b.json").stdout
    assert "Tensor Cores: from 60.0% to 10.0% of GPU time (-50.0 points)" in text
    assert "100% of a and 25.0% of b" in text
    assert diff(each_amp, document(*ops), document(*ops, gpu=b))["gpu"] is None


def test_names_stay_text_in_every_format(each_amp):
    a = document(op(HOSTILE, "bf16", 1, 1), model=HOSTILE, name="# a\n- b", tags={HOSTILE: "1"})
    b = document(op(HOSTILE, "fp32", 1, 1), version=HOSTILE, command=HOSTILE, status="failed")
    assert by_op(diff(each_amp, a, b), "change") == {HOSTILE: "widened"}
    for command in (
        ["diff", "a.json", "b.json"],
        ["check", "b.json", "--baseline", "a.json", "--allow-incomplete"],
    ):
        table, markdown = (
            each_amp(*command, "--format", name, status=int(command[0] == "check")).stdout
            for name in ("table", "markdown")
        )
        assert "\x1b" not in table + markdown
        assert HOSTILE.replace("\x1b", "\\x1b") in table
        assert HOSTILE.replace("\x1b", "\\x1b") in re.sub(r"\\(.)|&#8203;", r"\1", markdown)
        assert "@all" not in markdown and "made@=" in markdown
        markdown = markdown.replace("&#8203;", "")
        headline, *lines = re.sub(r"\\.", "", markdown).splitlines()
        assert not re.search(r"[<>`*_\[\]#]", headline[2:-2] + "".join(lines).replace("tag.", ""))
        assert [line.count("|") for line in lines if "|" in line][-3:] == [9] * 3
    (row,) = csv.DictReader(
        io.StringIO(each_amp("diff", "a.json", "b.json", "--format", "csv").stdout)
    )
    assert (row["op"], row["contribution"], row["b_dtypes"]) == ("'" + HOSTILE, "-1", "fp32")


def test_long_lists_fit_a_pull_request(amp):
    a, b = (
        document(*(op(f"op{i}", dtype, 1, i + 1) for i in range(8000)))
        for dtype in ("bf16", "fp32")
    )
    markdown = amp("diff", *files(amp, a, b), "--format", "markdown").stdout
    assert re.findall(r"^\| op(\d+)", markdown, re.M) == [str(7999 - i) for i in range(40)]
    assert "7960 more ops" in markdown
    assert (
        amp("diff", "a.json", "b.json", "--format", "markdown", "--all").stdout.count("| widened")
        == 8000
    )


def test_bad_usage(amp):
    assert "give two runs" in amp("diff", "latest", status=2).stderr
    assert "'c'" in amp("diff", "a", "b", "c", status=2).stderr
    assert "'fp12'" in amp("diff", "a", "b", "--dtype", "fp12", status=2).stderr


def test_the_matrix_has_each_versions_newest_run(each_amp):
    softmax = op("softmax", "fp32")
    history = [
        ("v1", [op("mm", "fp32", 1, 10)]),
        ("v2", [op("mm", "fp16", 1, 10), softmax]),
        (HOSTILE, [op("mm", "bf16", 1, 10), op("bmm", "fp32", 1, 30), softmax]),
        ("v2", [op("mm", "bf16", 1, 10), softmax]),
    ]
    for i, (version, ops) in enumerate(history):
        made = document(
            *ops,
            id=f"run{i}",
            model="a/b@c",
            version=version,
            started=f"2026-01-0{i + 1}T00:00:00.000Z",
        )
        each_amp("import", save(each_amp, "run.json", made))
    url = each_amp.daemon()["url"].rstrip("/") + "/api/v1/matrix?"

    matrix = fetch_json(url + urlencode({"model": "a/b@c"}))
    assert [(column["run"]["id"], column["delta"]) for column in matrix["runs"]] == [
        ("run0", None), ("run3", 1), ("run2", -0.75),
    ]  # fmt: skip
    assert [(row["op"], row["changes"]) for row in matrix["ops"]] == [
        ("mm", [None, "narrowed", "same"]),
        ("bmm", [None, None, "added"]),
        ("softmax", [None, "added", "same"]),
    ]
    assert [cell and cell["share"] for cell in by_op(matrix, "cells")["bmm"]] == [None, None, 0.75]

    newest = fetch_json(url + urlencode({"model": "a/b@c", "limit": 2}))
    for key in ("changed", "notable"):
        assert by_op(newest, key) == {"bmm": True, "mm": False, "softmax": False}
    named = fetch_json(
        url + urlencode({"run": [f"a/b@c@{HOSTILE}", "run1"], "dtype": "fp16"}, True)
    )
    assert [column["coverage"]["low_precision"] for column in named["runs"]] == [0, 1]
    assert by_op(named, "changes")["mm"] == [None, "switched"]


def test_the_routes_name_what_is_wrong(each_amp):
    each_amp("import", save(each_amp, "run.json", covered(1, 1)))
    url = each_amp.daemon()["url"].rstrip("/") + "/api/v1/"
    for query, expected, named in [
        ("compare?a=latest", 400, "'b'"),
        ("compare?a=&b=latest", 400, "'a'"),
        ("compare?a=latest&b=run.json", 404, "run.json"),
        ("compare?a=latest&b=latest&basis=speed", 400, "'speed'"),
        ("matrix", 400, "model="),
        ("matrix?model=made&run=latest", 400, "model="),
        ("matrix?model=mode", 404, "made"),
        ("matrix?model=made&limit=25", 400, "'25'"),
        ("matrix?run=latest&limit=2", 400, "'limit'"),
        ("matrix?run=latest&run=made@v9", 404, "v9"),
        ("matrix?" + "&".join(["run=latest"] * 25), 400, "24"),
    ]:
        status, _, body = fetch(url + query)
        assert (status, named in json.loads(body)["error"]) == (expected, True), (query, body)
    assert len(fetch_json(url + "matrix?" + "&".join(["run=latest"] * 24))["runs"]) == 24
