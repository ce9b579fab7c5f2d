"""Static programs under both of Paddle's executors, against its own tables and `analyze`."""

import json
from collections import Counter
from itertools import product

import pytest

from remedy_proofs import Fault, Remedy, serve_scripts
from shim.test_paddle_counts import COLUMNS, native_table
from shim.test_paddle_reasons import modules
from support import JOBS, rows

pytestmark = pytest.mark.paddle_matrix

JOB = JOBS / "paddle_programs.py"
STEPS, TRIPS = 3, 4
CONV_FLOPS, HEAD_FLOPS = 2 * (2 * 6 * 4 * 4) * 9, 2 * 2 * 96 * 4
API_NAMES = {
    "elementwise_add": "add",
    "elementwise_mul": "multiply",
    "fill_constant": "full",
    "flatten_contiguous_range": "flatten",
    "gaussian_random": "gaussian",
    "matmul_v2": "matmul",
    "reduce_mean": "mean",
    "reshape2": "reshape",
    "uniform_random": "uniform",
}
# The executor adds these itself, and the last runs no kernel.
UNMATCHED = {"feed", "fetch", "memcpy_d2h", "memcpy_h2d", "share_buffer", "while"}
PRELUDE = "import numpy as np, paddle; from paddle import nn, static"


def environment(toy_device, executor, place):
    device = {**toy_device, "TOY_DEVICE_NAME": "npu"} if place == "npu" else {}
    # Paddle's own table has no lock, so it gets one thread.
    own = {"FLAGS_low_precision_op_list": 1, "FLAGS_new_executor_serial_run": 1}
    return {**device, **(own if executor == "pir" else {"FLAGS_enable_pir_api": 0})}


def server(executor, place):
    @pytest.fixture(scope="module")
    def serve(tmp_path_factory, paddle_python, toy_device, request):
        if executor == "pir":
            request.getfixturevalue("paddle_3")
        folder, env = tmp_path_factory.mktemp(executor), environment(toy_device, executor, place)
        with serve_scripts(folder, paddle_python, PRELUDE, env) as scripts:
            yield scripts

    return serve


legacy_on_cpu, legacy, pir = server("legacy", "cpu"), server("legacy", "npu"), server("pir", "npu")


def train(scripts, folder, *case):
    document = scripts.profile_job(JOB.name, *case, str(folder))
    assert (document["run"]["steps"], document["run"]["complete"]) == (STEPS, True)
    return document, json.loads((folder / "result.json").read_text())


def forward_calls(document):
    calls = Counter()
    for row in document["ops"]:
        if row["phase"] == "forward" and row["op"] not in UNMATCHED:
            calls[row["op"], row["dtype"] if row["dtype"] in COLUMNS else "other"] += row["calls"]
    return calls


def calls_in(*tables):
    """Each is a table of Paddle's, and how often it ran."""
    calls = Counter()
    for table, times in tables:
        for name, counts in table.items():
            for column, count in zip(COLUMNS, counts, strict=True):
                calls[API_NAMES.get(name, name), column] += count * times
    return +Counter({key: count for key, count in calls.items() if key[0] not in UNMATCHED})


def products(model, dtype):
    convolutions = STEPS * (2 + TRIPS if model == "Loop" else 1)
    return {
        ("conv2d", dtype, "forward"): (convolutions, convolutions * CONV_FLOPS),
        ("conv2d_grad", dtype, "backward"): (STEPS, STEPS * CONV_FLOPS),
        ("matmul", dtype, "forward"): (STEPS, STEPS * HEAD_FLOPS),
        ("matmul_grad", dtype, "backward"): (STEPS, STEPS * 2 * HEAD_FLOPS),
    }


def check_against_tables(scripts, folder, document, result):
    main, *loops = result["blocks"]
    expected = calls_in((result["startup"], 1), (main, STEPS), *((b, STEPS * TRIPS) for b in loops))
    if document["run"]["amp"] == {"dtype": "bf16", "level": "O2"}:
        # `amp_init` casts the weights with eager ops, or with NumPy.
        assert forward_calls(document)["cast", "fp32"] - expected["cast", "fp32"] in (0, 4, 6)
        expected["cast", "fp32"] = forward_calls(document)["cast", "fp32"]
    assert forward_calls(document) == expected
    saved = scripts.amp.json("analyze", folder / "program.pdmodel")
    assert forward_calls(saved) == calls_in(*((block, 1) for block in result["blocks"]))


DECORATIONS = [
    "old-O1",
    "old-O2",
    "new-OD",
    "new-O1",
    "new-O2",
    "new-O1-bfloat16",
    "new-O2-bfloat16",
]


@pytest.mark.parametrize(
    ("model", "amp"),
    [
        *product(["Convolution", "Loop"], DECORATIONS),
        *product(["Convolution"], ["bf16-O1", "bf16-O2"]),
    ],
)
def test_a_decorated_legacy_program(legacy, tmp_path, model, amp):
    document, result = train(legacy, tmp_path, model, amp, "npu")
    check_against_tables(legacy, tmp_path, document, result)
    dtype = "bf16" if "bf" in amp else "fp16"
    assert document["run"]["amp"] == {"dtype": dtype, "level": amp.split("-")[1]}
    assert rows(document) == products(model, dtype)
    assert {row["device"] for row in document["ops"] if row["flops"]} == {"npu"}
    assert (document["verdict"]["state"], document["findings"]) == ("working", [])
    assert {row["phase"] for row in document["ops"] if row["op"] == "adamw"} == {"optimizer"}
    cast_calls = sum(row["calls"] for row in document["ops"] if row["op"] == "cast")
    assert 0 < sum(cast["calls"] for cast in document["casts"]) <= cast_calls


@pytest.mark.parametrize("model", ["Convolution", "Loop"])
def test_a_plain_legacy_program_on_the_cpu(legacy_on_cpu, tmp_path, model):
    document, result = train(legacy_on_cpu, tmp_path, model, "none", "cpu")
    check_against_tables(legacy_on_cpu, tmp_path, document, result)
    assert rows(document) == products(model, "fp32")
    assert (document["verdict"]["state"], document["findings"]) == ("none", [])
    assert rows(document, "full")["full", "fp32", "backward"][0] == STEPS  # by its role
    assert rows(document, "fetch") == {
        ("fetch", "fp32", "forward"): (STEPS, None)
    }  # an older kernel
    assert all(row["time_ns"] > 0 for row in document["ops"] if row["flops"])
    assert native_table(document)["matmul_v2"] == f"0,0,{STEPS},0"


def test_decorate_lowers_nothing_on_a_cpu_and_the_findings_name_layer_and_line(
    legacy_on_cpu, tmp_path
):
    document, result = train(legacy_on_cpu, tmp_path, "Convolution", "old-O1", "cpu")
    check_against_tables(legacy_on_cpu, tmp_path, document, result)
    [found] = document["findings"]
    assert (found["reason"], found["op"], found["file"]) == ("wrong-device", "conv2d", str(JOB))
    assert JOB.read_text().splitlines()[found["line"] - 1].endswith("# at: conv2d")
    assert modules(document, "conv2d_grad") == {"conv2d_0": STEPS}
    assert modules(document, "matmul") == {"linear_0": STEPS}


def test_decorate_bf16_leaves_a_loop_in_fp32(legacy, tmp_path):
    document, result = train(legacy, tmp_path, "Loop", "bf16-O1", "npu")
    check_against_tables(legacy, tmp_path, document, result)
    assert rows(document)["conv2d", "fp32", "forward"][0] == STEPS * TRIPS
    assert document["verdict"]["state"] == "partial"
    [found] = document["findings"]
    assert "self.inner(images)" in JOB.read_text().splitlines()[found["line"] - 1]


@pytest.mark.parametrize("model", ["Convolution", "Loop"])
@pytest.mark.parametrize("amp", ["none", "new-OD", "new-O1", "new-O2", "new-O2-bfloat16"])
def test_a_pir_program(pir, tmp_path, model, amp):
    document, result = train(pir, tmp_path, model, amp, "npu")
    assert native_table(document) == result["counts"]
    dtype = "fp32" if amp == "none" else "bf16" if "bf" in amp else "fp16"
    assert rows(document) == products(model, dtype)
    saved = forward_calls(pir.amp.json("analyze", tmp_path / "program.json"))
    live = forward_calls(document)
    for op in ("matmul", "relu", "softmax", "square"):
        assert [live[op, c] for c in COLUMNS] == [STEPS * saved[op, c] for c in COLUMNS]
    assert document["findings"] == []
    assert modules(document, "matmul_grad") == {f"{model}.Linear": STEPS}


@pytest.mark.parametrize(("executor", "amp"), [("legacy", "old-O2"), ("pir", "new-O1")])
def test_a_program_computes_what_a_bare_one_does(request, toy_device, tmp_path, executor, amp):
    scripts = request.getfixturevalue(executor)
    _, profiled = train(scripts, tmp_path, "Loop", amp, "npu")
    job = scripts.amp.job(JOB.name, "Loop", amp, "npu", str(tmp_path))
    scripts.amp.bare(*job, env=environment(toy_device, executor, "npu"))
    assert json.loads((tmp_path / "result.json").read_text())["losses"] == profiled["losses"]


PROGRAM = """
paddle.set_device("{place}")
paddle.enable_static()
x = static.data("x", [8, 8])
stem, head = nn.Linear(8, 8, bias_attr=False), nn.Linear(8, 8, bias_attr=False)
optimizer = paddle.optimizer.AdamW(parameters=stem.parameters() + head.parameters())
{body}
executor = static.Executor(paddle.CPUPlace() if "{place}" == "cpu" else None)
executor.run(static.default_startup_program())
{prepare}
for step in range(1, {steps} + 1):
    executor.run(feed={{"x": np.full((8, 8), {value}, "float32")}}, fetch_list=[loss])
"""


def program(body, place="npu", prepare="", steps=4, value="1"):
    return PROGRAM.format(body=body, place=place, prepare=prepare, steps=steps, value=value)


def test_a_layer_outside_the_guard_is_named_and_its_remedy_works(legacy):
    body = """
paddle.any = lambda flags: flags[:1]
with static.amp.fp16_guard():
    hidden = stem(x)
scores = head(hidden)  # here
loss = scores.mean()
optimizer = static.amp.decorate(optimizer, init_loss_scaling=1.0, use_pure_fp16=True)
optimizer.minimize(loss)"""
    source = program(body, prepare="optimizer.amp_init(executor.place)")
    remedy = Remedy("linear_1 inside `<>`", "scores =", "{0}\n    scores =")
    Fault("no-autocast", "linear_1", source, [remedy]).prove(legacy)


def test_a_layer_outside_auto_cast_in_pir_is_named_and_its_remedy_works(pir):
    body = """
with paddle.amp.auto_cast():
    hidden = stem(x)
scores = head(hidden.astype("float32"))  # here
loss = scores.astype("float32").mean()
optimizer.minimize(loss)"""
    remedy = Remedy("inside `<>`", "scores =", "{0}\n    scores =")
    Fault("no-autocast", "Linear_1", program(body), [remedy]).prove(pir)


@pytest.mark.parametrize("executor", ["legacy", "pir"])
def test_a_programs_loss_is_watched_on_the_cpu(request, executor):
    scripts = request.getfixturevalue("pir" if executor == "pir" else "legacy_on_cpu")
    body = "loss = head(stem(x)).mean()\noptimizer.minimize(loss)"
    _, document = scripts.run(program(body, "cpu", value="np.inf if step >= 3 else 1"))
    assert document["health"]["first_non_finite_step"] == 3
    assert document["verdict"]["state"] == "unhealthy"


def test_a_legacy_scalers_skips_and_scale_are_read_on_the_cpu(legacy_on_cpu):
    body = """
loss = head(stem(x)).mean()
static.amp.decorate(optimizer, init_loss_scaling=64.0, decr_every_n_nan_or_inf=1, decr_ratio=0.5
    ).minimize(loss)"""
    source = program(body, "cpu", steps=6, value="3e38 if step in (2, 3) else 1")
    _, document = legacy_on_cpu.run(source)
    assert (document["health"]["skipped_steps"], document["health"]["loss_scale"]) == (2, 16)


def test_a_predictor_of_a_legacy_program_is_counted_with_its_flops(legacy_on_cpu, tmp_path):
    source = f"""
paddle.enable_static()
x = static.data("x", [2, 1, 6, 6])
y = nn.Conv2D(1, 6, 3, bias_attr=False)(x)
executor = static.Executor()
executor.run(static.default_startup_program())
static.save_inference_model("{tmp_path}/m", [x], [y], executor)
config = paddle.inference.Config("{tmp_path}/m.pdmodel", "{tmp_path}/m.pdiparams")
predictor = paddle.inference.create_predictor(config)
for _ in range(5):
    predictor.get_input_handle("x").copy_from_cpu(np.ones((2, 1, 6, 6), "float32"))
    predictor.run()
"""
    _, document = legacy_on_cpu.run(source)
    assert list(rows(document).values()) == [(5, 5 * CONV_FLOPS)]


def test_flops_of_fused_transformer_blocks(pir):
    _, document = pir.run("""
paddle.set_device("npu")
paddle.enable_static()
layer = paddle.incubate.nn.FusedTransformerEncoderLayer(12, 3, 20)
loss = layer(paddle.ones([2, 5, 12])).mean()
gradients = static.gradients(loss, layer.parameters()[:1])
executor = static.Executor()
executor.run(static.default_startup_program())
executor.run(fetch_list=[loss, *gradients])
""")
    attention, feedforward = 2 * 10 * (4 * 12 * 12 + 2 * 5 * 12), 2 * 10 * 2 * 12 * 20
    assert rows(document) == {
        ("fused_attention", "fp32", "forward"): (1, attention),
        ("fused_attention_grad", "fp32", "backward"): (1, 2 * attention),
        ("fused_feedforward", "fp32", "forward"): (1, feedforward),
        ("fused_feedforward_grad", "fp32", "backward"): (1, 2 * feedforward),
    }


@pytest.mark.parametrize("server", ["legacy_on_cpu", "pir"])
def test_a_program_that_raises_and_is_run_again_keeps_its_rows_right(request, server):
    """Every version checks these shapes before it starts the kernel, as not all do for matmul."""
    _, document = request.getfixturevalue(server).run("""
paddle.enable_static()
product = paddle.mv(static.data("x", [-1, -1]), static.data("y", [-1]))
executor, y = static.Executor(paddle.CPUPlace()), np.ones(8, "float32")
for width in (8, 8, 5, 8):
    try:
        executor.run(feed={"x": np.ones((8, width), "float32"), "y": y}, fetch_list=[product])
    except ValueError:
        assert width == 5
""")
    assert rows(document) == {("mv", "fp32", "forward"): (3, 3 * 2 * 8**2)}
