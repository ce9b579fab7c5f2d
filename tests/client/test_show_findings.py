"""The summary's findings and `show --by`, on documents made by hand."""

import csv

import pytest

import wire
from documents import HOSTILE, covered, dated, finding, gpu, kernel, located, mm, op, save, store

pytestmark = pytest.mark.quick

NORM = [op("aten::native_layer_norm", "fp32")]
HEALTHY = {"body": mm("bf16"), "norm": NORM}


def show(amp, made, *options, **how):
    return amp("show", save(amp, "run.json", made), *options, **how).stdout


def summary(amp, made):
    return show(amp, made, "--all").split("\n\n")[1].splitlines()


def tree(amp, made, *options):
    """Each row as its indented name and then its other cells."""
    rows = show(amp, made, "--by", "module", *options).split("\n\n")[-1].splitlines()[1:]
    return [row[: len(row) - len(row.lstrip())] + " ".join(row.split()) for row in rows]


def test_a_healthy_run_takes_three_lines(amp):
    verdict, _, last = summary(amp, located(HEALTHY))
    assert verdict.startswith("mixed precision is working: 100% of FLOPs")
    assert last == "no findings: what stays in fp32 is expected there, or is small"


def test_work_of_unknown_reason_is_not_called_expected(amp):
    made = located({"body": mm("bf16", 95), "head": mm("fp32", 5)}, reason="unknown")
    assert summary(amp, made)[-1].startswith("no findings, but 5.0% of FLOPs ran in fp32")


def test_show_fits_one_screen_however_large_the_run(each_amp):
    rows = [op(f"aten::mm{n}", "bf16", flops=n) for n in range(1, 300)]
    rows += [op("aten::t", "bf16", 10**6, kind="view"), op("aten::add", "fp32", 10**6)]
    made = located({"body": rows}, *(finding("fp64", f"part{n}") for n in range(40)))
    made["blind_spots"] = [{"kind": "custom-op", "detail": f"spot {n}"} for n in range(20)]
    made["gpu"] = gpu(*(kernel(f"aten::mm{n}", "bf16", 1000 * n, "yes") for n in range(1, 300)))

    short, whole = show(each_amp, made), show(each_amp, made, "--all")
    assert len(short.splitlines()) <= 32 and len(whole.splitlines()) > 700
    _, top, table, rest = short.split("\n\n")
    assert "--all lists 37 more findings" in top and "--all lists 17 more blind spots" in top
    assert [row.split()[0] for row in table.splitlines()[1:]] == [
        f"aten::mm{n}" for n in range(299, 291, -1)
    ]
    assert rest == "8 of 301 rows; add --all for every table, or --by module\n"
    assert "finding 40," in whole and "spot 19" in whole and "aten::t " in whole

    by_time = show(each_amp, made, "--basis", "gpu_time").split("\n\n")[2].splitlines()
    assert by_time[1].split() == ["kernel_bf16", "bf16", "yes", "299.0", "us", "0.7%"]
    for form in ("csv", "json"):
        options = "--format", form
        assert show(each_amp, made, *options) == show(each_amp, made, *options, "--all")


def test_a_suggested_command_tells_chosen_ids_apart(amp):
    first, second = (
        dated("slurm-4711001", 1, version="a"),
        dated("slurm-4711002", 2, mm("fp32"), version="b"),
    )
    store(amp, first, second)
    assert "see 'ampprof diff slurm-4711001 slurm-4711002'" in amp("show").stdout


def test_show_lists_every_finding(each_amp):
    packaged = f"{each_amp.folder}/venv/lib/python3.12/site-packages/lib/gpt.py"
    elsewhere = f"{each_amp.folder}-other/net.py"
    made = located(
        HEALTHY,
        finding("in-place", "h.0", "h.1", share=0.08, file=f"{each_amp.folder}/src/net.py"),
        finding("recast", "head", share=0.04, basis="bytes", bytes_per_step=2e6, file=packaged),
        finding("fp64", share=0.02, op=None, file=None, line=None),
        finding("promotion", "rope", share=0.01, file=elsewhere),
    )
    lines = summary(each_amp, made)
    assert lines[0].startswith("mixed precision is working, but with 1 large finding: 100%")
    assert lines[2:] == [
        "finding 1, 8.0% of FLOPs: in-place, aten::mm in h.* \u00d72 at src/net.py:7",
        *("  cause: Cause of in-place.", "  remedy: Remedy for in-place."),
        "finding 2, 4.0% of bytes (2.0 MB a step): recast, aten::mm in head at lib/gpt.py:7",
        *("  cause: Cause of recast.", "  remedy: Remedy for recast."),
        "finding 3, 2.0% of FLOPs: fp64",
        *("  cause: Cause of fp64.", "  remedy: Remedy for fp64."),
        f"finding 4, 1.0% of FLOPs: promotion, aten::mm in rope at {elsewhere}:7",
        *("  cause: Cause of promotion.", "  remedy: Remedy for promotion."),
    ]


def closing_summary(amp, version, *records):
    """Of a job that only waits, while the test reports its work."""
    script = "echo $AMPPROF_RUN_ID; cat"
    job = amp.start("run", "--model", "m", "--model-version", version, "--", "sh", "-c", script)
    with wire.connect(amp) as socket:
        source = wire.source(job.stdout.readline().strip(), version)
        assert socket.report(source, *records) == wire.STORED
    return [line.removeprefix("ampprof: ") for line in job.communicate()[1].splitlines()]


def test_a_run_closes_with_its_top_findings_and_the_change(amp):
    healthy = wire.row("aten::mm", 1, 900, 8), wire.site("aten::mm", "body", typical=(1, 900, 8))
    faults = []
    for n in range(1, 5):
        name, cause = f"op{n}", (f"op{n}", f"part{n}", "/src/net.py", n)
        faults.append(wire.row(name, 1, 10 * n, 8, "fp32"))
        faults.append(
            wire.site(name, cause[1], "in-place", typical=(1, 10 * n, 8), dtype="fp32", cause=cause)
        )
    assert not any("since" in line for line in closing_summary(amp, "v1", *healthy))
    lines = closing_summary(amp, "v2", *healthy, *faults)
    ids = [run["id"][:8] for run in amp.runs()]
    assert lines[2] == (
        f"since version v1: coverage by FLOPs fell by 10.0 points; "
        f"see 'ampprof diff {ids[1]} {ids[0]}'"
    )
    assert lines[3:12:3] == [
        f"finding {5 - n}, {n}.0% of FLOPs: in-place, op{n} in part{n} at /src/net.py:{n}"
        for n in (4, 3, 2)
    ]
    assert lines[12] == f"'ampprof show {ids[0]} --all' lists 1 more finding"


@pytest.mark.parametrize("findings", [[], [finding("wrong-device", share=1)]])
def test_no_mixed_precision_is_one_verdict(amp, findings):
    verdict, *rest = summary(amp, located({"body": mm("fp32")}, *findings, reason="no-autocast"))
    assert verdict.startswith("no mixed precision: 0% of FLOPs")
    assert len(rest) == 3 * len(findings)


def test_a_run_without_reasons_names_its_largest_fp32_work(amp):
    assert summary(amp, covered(9, 1, kind="trace"))[-1].startswith("largest fp32 work, by FLOPs")


def test_wide_rows_give_their_reasons(each_amp):
    made = located({**HEALTHY, "head": [op("aten::mm", "fp32", 4, 100)]})
    product = made["reasons"].pop()
    made["reasons"] += [{**product, "calls": 1}, {**product, "calls": 3, "reason": "in-place"}]
    rows = csv.DictReader(show(each_amp, made, "--format", "csv").splitlines())
    assert [row["reasons"] for row in rows] == ["", "policy", "policy 0.25, in-place 0.75"]


def model():
    modules = {None: NORM, "(Net)": mm("bf16", 400)}
    for n in reversed(range(12)):
        modules[f"layers.{n}.attn"] = mm("fp32" if n == 3 else "bf16", 50)
        modules[f"layers.{n}.norm"] = NORM
    return located(modules, finding("in-place", "layers.3.attn"))


def test_the_tree_rolls_up_and_folds_layers_that_are_alike(each_amp):
    assert tree(each_amp, model()) == [
        "(the whole run) 100% 100% 100% - bf16 95.0%, fp32 5.0% -",
        "  (Net) 40.0% 3.8% 3.8% - bf16 100% -",
        "  layers 60.0% 92.3% 92.3% - bf16 91.7%, fp32 8.3% -",
        "    * \u00d711 (0-2, 4-11) 55.0% 84.6% 84.6% - bf16 100% -",
        "      attn 55.0% 42.3% 42.3% - bf16 100% -",
        "      norm 0% 42.3% 42.3% - fp32 100% of bytes -",
        "    3 5.0% 7.7% 7.7% - fp32 100% -",
        "      attn 5.0% 3.8% 3.8% - fp32 100% in-place",
        "      norm 0% 3.8% 3.8% - fp32 100% of bytes -",
        "  (outside any module) 0% 3.8% 3.8% - fp32 100% of bytes -",
    ]
    shallow = tree(each_amp, model(), "--depth", "1")
    assert len(shallow) == 4 and shallow[2].endswith("fp32 8.3% in-place")
    assert len(tree(each_amp, model(), "--low-precision")) == 5


def test_csv_has_whole_paths_in_natural_order(each_amp):
    text = show(each_amp, model(), "--by", "module", "--depth", "2", "--format", "csv")
    rows = list(csv.DictReader(text.splitlines()))[3:-1]
    assert [row["module"] for row in rows] == [f"layers.{n}" for n in range(12)]
    assert [rows[3][key] for key in ("flops_share", "coverage", "findings")] == [
        "0.05",
        "0",
        "in-place",
    ]
    markdown = show(each_amp, model(), "--by", "module", "--format", "markdown")
    assert "| layers.\\*.attn | 55.0% |" in markdown


def test_odd_paths_stay_text(each_amp):
    paths = [HOSTILE, "", "a..b", "a.", "x." * 5000, "h.*", "h.007", "h." + "9" * 40]
    made = located({path: mm("bf16") for path in paths}, finding(HOSTILE, HOSTILE, cause=HOSTILE))
    for form in ("table", "markdown"):
        assert "\x1b" not in show(each_amp, made, "--by", "module", "--format", form)
    rows = csv.DictReader(show(each_amp, made, "--by", "module", "--format", "csv").splitlines())
    assert sum(float(row["flops_share"]) for row in rows if row["depth"] == "1") == 1


def test_by_rank_lists_each_ranks_ops(each_amp):
    made = covered(100, 100)
    made["by_rank"] = [{"rank": 0, "ops": mm("bf16")}, {"rank": 1, "ops": mm("fp32")}]
    rows = csv.DictReader(show(each_amp, made, "--by", "rank", "--format", "csv").splitlines())
    assert [(row["rank"], row["dtype"]) for row in rows] == [("0", "bf16"), ("1", "fp32")]
    assert show(each_amp, made, "--by", "op") == show(each_amp, made, "--all")


def test_what_cannot_be_shown_says_why(each_amp):
    trace = save(each_amp, "trace.json", covered(1, 1, kind="trace"))
    live = save(each_amp, "live.json", model())
    for arguments, status, message in [
        ([trace, "--by", "module"], 1, "has no modules: only a job under 'ampprof run'"),
        ([trace, "--by", "rank"], 1, "has no counts by rank"),
        ([live, "--by", "module", "--basis", "gpu_time"], 1, "not kept by module"),
        ([live, "--by", "layer"], 2, "use op, module, rank or step"),
        ([live, "--depth", "2"], 2, "needs --by module"),
        ([live, "--by", "module", "--depth", "0"], 2, "bad --depth '0'"),
        ([live, "--by", "rank", "--format", "paddle"], 2, "always by op"),
    ]:
        result = each_amp("show", *arguments, status=status)
        assert message in result.stderr and not result.stdout


def test_a_files_time_keeps_its_offset(amp):
    made = covered(1, 1, started="2026-01-05T09:00:00+08:00")
    assert "started 2026-01-05 01:00" in show(amp, made, env={"TZ": "UTC"})


def test_a_products_helper_kernel_is_no_miss_of_the_tensor_cores(amp):
    def misses(name):
        rows = kernel("mm", "bf16", 90, "yes"), {**kernel("mm", "bf16", 10), "kernel": name}
        return [line for line in summary(amp, covered(1, 0, gpu=gpu(*rows))) if "mm (" in line]

    assert misses("sm90_xmma_gemm_bf16_execute_kernel")
    assert not misses("sm90_xmma_gemm_bf16_execute_split_k_kernel")
