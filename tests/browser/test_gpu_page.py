"""A run's GPU figures on the pages."""

from playwright.sync_api import expect
from reading import (
    PHONE,
    column,
    download,
    field,
    link,
    percent,
    rows,
    scrolls_sideways,
    table,
    visit,
)

from documents import store
from support import DRIVE_RECORDER


def kernel(op, op_class, name, dtype, tensor_core, milliseconds):
    return {
        **{"op": op, "class": op_class, "dtype": "bf16" if op else "other", "phase": "forward"},
        **{"kernel": name, "family": "other", "kernel_dtype": dtype, "tensor_core": tensor_core},
        **{"kernels": 2, "time_ns": milliseconds * 1_000_000},
    }


def store_changed_run(amp, gpu, gpu_note):
    """A recorded run, stored again with GPU members that are made up for the test."""
    amp("run", "--model", "net", "--", DRIVE_RECORDER, input="count mm 2 9\ncount bmm 2 9\n")
    document = {**amp.show(), "gpu": gpu}
    for op in [*document["ops"], *document["by_rank"][0]["ops"]]:
        op["device"] = "cuda"
    document["run"].update(id="0123456789abcdef", gpu_note=gpu_note)
    store(amp, document)
    return amp.daemon()["url"] + "/runs/0123456789abcdef"


def test_estimates_missed_tensor_cores_and_each_ops_kernels(amp, page):
    kernels = [
        kernel(None, "comm", "all_reduce", "unknown", "unknown", 100),
        kernel("mm", "matmul", "fast<T>" * 99, "tf32", "yes", 50),
        kernel("bmm", "matmul", "slow", "bf16", "no", 20),
        kernel("mm", "matmul", "tail_gemm", "bf16", "no", 12),
        kernel("bmm", "matmul", "slower", "int8", "no", 10),
        kernel(None, "other", "stray", "fp32", "no", 5),
        kernel("mm", "matmul", "gemm_split_k_kernel", "bf16", "no", 3),
    ]
    totals = {"kernels": 14, "time_ns": 200_000_000, "tensor_core": 0.5, "attributed": 10}
    tracing = {"traced_share": 0.02, "estimated": True, "dropped": 3, "untimed": 0}
    page.set_viewport_size(PHONE)
    visit(page, store_changed_run(amp, {**totals, **tracing, "rows": kernels}, None))
    expect(page.locator(".titles")).to_contain_text("estimated")
    expect(page.locator("#gpu .figure strong")).to_have_text(["50.0%", "200.0 ms", "2.0%"])
    expect(page.locator("#gpu")).to_contain_text("4 outside any op, 3 more dropped")
    missed = "Missed the Tensor Cores"
    assert [(row["Op"], row["Time"]) for row in rows(page, missed)] == [
        ("bmm", "30.0 ms"),
        ("mm", "12.0 ms"),
    ]
    assert [line["kernel"] for line in download(page, "Kernels")] == [k["kernel"] for k in kernels]
    colours = (
        table(page, "Kernels")
        .locator(".dtype")
        .evaluate_all(
            "labels => labels.map(label => getComputedStyle(label, '::before').backgroundColor)"
        )
    )
    assert len(set(colours)) == 5
    assert not scrolls_sideways(page)

    link(page, "By GPU time").click()
    shares = {row["Op"]: row["Share of GPU time"] for row in rows(page, "Ops")}
    assert shares == {"mm": "65.0%", "bmm": "30.0%"}
    link(table(page, "Ops"), "30.0 ms").click()
    assert column(page, "Kernels", "Kernel") == ["slow", "slower"]
    expect(field(page, "Op")).to_be_in_viewport()
    link(page, "Runs").click()
    assert "01234567 estimated" in column(page, "Runs", "Run")


def test_a_run_without_gpu_data_says_why(amp, page):
    visit(page, store_changed_run(amp, None, "no CUDA driver was found"))
    expect(page.locator("#facts")).to_contain_text("no CUDA driver was found")
    expect(page.get_by_text("Tensor Cores")).to_have_count(0)


def test_real_traces_agree_with_the_command_line(amp, page, shared_data):
    traces = sorted((shared_data / "traces").glob("*.json.gz"))
    assert traces
    for trace in traces:
        amp("import", trace, "--model", trace.name)
        (run,) = amp.runs("--model", trace.name)
        document = amp.show(run["id"])
        visit(page, f"{amp.daemon()['url']}/runs/{run['id']}")
        expect(page.locator(".titles .badge").first).to_have_text("trace")
        expect(page.locator("#gpu strong").first).to_have_text(
            percent(document["gpu"]["tensor_core"])
        )
        kernels = download(page, "Kernels")
        assert sum(int(line["time_ns"]) for line in kernels) == document["gpu"]["time_ns"]
        misses = ", ".join(
            f"{row['Op']} ({row['Dtype']}, {row['Phase']}) {row['Share']}"
            for row in rows(page, "Missed the Tensor Cores")[:3]
        )
        assert f"by GPU time: {misses}\n" in amp("show", run["id"]).stdout
