"""`plan` beside the programs that Paddle's own static auto_cast builds."""

import csv
import json
from collections import Counter

import pytest

from saved_programs import block, legacy_op, pir, pir_op, variable
from support import BUILD, Ampprof, compile_c

MODELS = ("Perceptron", "Convolutional", "Transformer")
LONG = {"fp16": "float16", "bf16": "bfloat16"}


def case(model, level, dtype, *options, **settings):
    """The options of `plan`, and the same thing as pir_programs.py takes it."""
    built = {"model": model, "level": level, "dtype": LONG[dtype], "decorate": level == "O2"}
    return ["--level", level, "--dtype", dtype, *options], {**built, **settings}


CASES = {
    **{
        f"{model}-{level}-{dtype}": case(model, level, dtype)
        for model in MODELS
        for level, dtype in [("OD", "fp16"), ("O1", "bf16"), ("O2", "fp16"), ("O2", "bf16")]
    },
    "oddities-O1": case("Oddities", "O1", "fp16"),
    "oddities-O2": case("Oddities", "O2", "bf16"),
    "masked-O1": case("Masked", "O1", "fp16"),
    "masked-OD": case("Masked", "OD", "bf16"),
    "no-promote": case("Transformer", "O2", "fp16", "--no-promote", use_promote=False),
    "no-decorate": case("Convolutional", "O2", "bf16", "--no-decorate", decorate=False),
    "lists": case(
        *("Transformer", "O1", "fp16", "--allow", "add,softmax", "--allow", "layer_norm"),
        *("--allow", "reduce_sum", "--block", "pd_op.transpose"),
        custom_white_list=["elementwise_add", "softmax", "layer_norm", "reduce_sum"],
        custom_black_list=["transpose2"],
    ),
}


def build(amp, cases, **options):
    amp.bare(*amp.job("pir_programs.py", amp.folder, json.dumps(cases)), **options)


@pytest.fixture(scope="module")
def built(tmp_path_factory, paddle_python):
    amp = Ampprof(BUILD, tmp_path_factory.mktemp("plans"), paddle_python)
    library = compile_c("any_kernel.c", amp.folder / "any_kernel.so", "-shared", "-fPIC")
    cases = {model: {"model": model} for model in (*MODELS, "Oddities", "Masked", "AnyBatch")}
    cases["trained"] = {"model": "Perceptron", "train": True}
    cases.update({name: settings for name, (_, settings) in CASES.items()})
    build(amp, cases, env={"LD_PRELOAD": library})
    return amp.folder


@pytest.fixture
def plan(amp, paddle_python):
    return lambda *arguments, **options: amp.json(
        "plan", *arguments, "--python", paddle_python, **options
    )


def planned_ops(document):
    """The program that the plan describes, as (op, dtype), with each cast before its op."""
    for op in document["ops"]:
        yield from (("pd_op.cast", cast["from"]) for cast in op["casts"])
        if op["native_op"].startswith("pd_op.") and op["dtype"] in ("fp32", "fp16", "bf16"):
            yield op["native_op"], op["dtype"]


def real_ops(path):
    for op in json.loads(path.read_text()):
        name, has_blocks = op["op"], op["op"] in ("pd_op.if", "pd_op.while")
        by_output = name in ("pd_op.data", "pd_op.full", "pd_op.full_like")
        # An integer op has no floating result, whatever its scalar operand is.
        is_integer = name == "pd_op.scale" and not op["out"]
        dtypes = op["out"] if by_output else op["in"]
        if name.startswith("pd_op.") and dtypes and not has_blocks and not is_integer:
            yield name, dtypes[0]


def without_constants(ops):
    """Paddle makes an op's constants before or after its casts, depending on their kind."""
    ops = list(ops)
    return [op for op in ops if op[0] != "pd_op.full"], [op for op in ops if op[0] == "pd_op.full"]


def assert_agrees(document, ops_path):
    assert without_constants(planned_ops(document)) == without_constants(real_ops(ops_path))


# Between them, the others have each model and each setting.
VARIATIONS = (
    "Perceptron-O2",
    "Convolutional-OD",
    "Convolutional-O1",
    "Transformer-OD",
    "Transformer-O1",
    "Transformer-O2-fp16",
    "Convolutional-O2-bf16",
)


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.long] * name.startswith(VARIATIONS)) for name in CASES],
)
def test_the_plan_is_what_paddle_builds(amp, plan, built, name):
    options, settings = CASES[name]
    document = plan(built / f"{settings['model']}.json", *options)
    assert_agrees(document, built / f"{name}.ops")
    real = amp.json("analyze", built / f"{name}.json")
    assert document["coverage"] == real["coverage"]
    assert document["coverage"]["low_precision"] > 0
    assert document["casts"] == [cast for cast in real["casts"] if "fp64" not in cast.values()]


def reasons(document):
    return {op["op"]: (op["dtype"], op["reason"]) for op in document["ops"]}


def test_a_plan_for_the_cpu_is_one_that_paddle_accepts(paddle_amp, plan, built):
    document = plan(
        built / "Transformer.json", "--level", "O2", "--dtype", "fp16", "--device", "CPU"
    )
    assert reasons(document)["matmul"] == ("fp32", "no kernel")
    assert reasons(document)["embedding"] == ("fp32", "block list")
    assert reasons(document)["builtin.parameter"][1] in ("decorate", "not cast")
    assert any("put those ops on its block list" in note for note in document["notes"])
    # Here Paddle's check of kernels is on.
    _, settings = case("Transformer", "O2", "fp16", custom_black_list=["matmul_v2"])
    build(paddle_amp, {"cpu": settings})
    assert_agrees(document, paddle_amp.folder / "cpu.ops")


def test_a_cpu_wheel_plans_for_a_gpu_and_says_what_it_assumes(plan, built):
    options = ("--level", "O1", "--dtype", "bfloat16", "--device", "gpu")
    document = plan(built / "Convolutional.json", *options)
    assert_agrees(document, built / "Convolutional-O1-bf16.ops")
    assert (document["settings"]["device"], document["settings"]["kernels_checked"]) == (
        "gpu",
        False,
    )
    assert any("was not built for that device" in note for note in document["notes"])


def test_a_plan_says_why_it_has_no_flops(plan, built):
    document = plan(built / "AnyBatch.json", "--level", "O1", "--dtype", "fp16")
    assert document["coverage"]["basis"] == "calls"
    assert any("fixed input sizes" in note for note in document["notes"])


def test_a_custom_devices_own_kernels_decide(plan, built, toy_device):
    options = ("--level", "O2", "--dtype", "fp16", "--device", "TOY_npu")
    env = {**toy_device, "TOY_DEVICE_LACKS": "softmax"}
    document = plan(built / "Perceptron.json", *options, env=env)
    assert document["settings"]["device"] == "toy_npu"
    found = reasons(document)
    assert [found[op] for op in ("matmul", "add", "relu", "softmax", "mean")] == [
        *(("fp16", "allow list"), ("fp16", "promotion"), ("fp16", "promotion")),
        *(("fp32", "no kernel"), ("fp32", "promotion")),
    ]


def test_a_training_program_is_planned_as_its_forward_pass(each_amp, paddle_python, built):
    options = ("--level", "O1", "--dtype", "bf16", "--python", paddle_python)
    document = each_amp.json("plan", built / "trained.json", *options)
    assert_agrees(document, built / "Perceptron-O1-bf16.ops")
    assert any("backward and optimizer ops are left out" in note for note in document["notes"])


def test_a_legacy_program_with_a_loop(each_amp, paddle_python):
    main = block(
        *map(variable, ("x", "w", "a", "b", "c", "d", "mean", "scale")),
        legacy_op("matmul_v2", {"X": "x", "Y": "w"}, {"Out": "a"}),
        legacy_op("while", {"X": "a"}, sub_block=1),
        legacy_op("batch_norm", {"X": "b", "Scale": "scale"}, {"Y": "c", "MeanOut": "mean"}),
        legacy_op("reduce_sum", {"X": "c"}, {"Out": "d"}),
        legacy_op("tanh", {"X": "mean"}, {"Out": "d"}),
    )
    body = block(legacy_op("relu", {"X": "a"}, {"Out": "b"}), index=1, parent=0)
    (each_amp.folder / "model").write_bytes(main + body)
    options = ("--level", "o1", "--dtype", "float16", "--python", paddle_python, "--format", "csv")
    lines = each_amp("plan", "model", *options).stdout.splitlines()
    assert [
        (row["op"], row["dtype"], row["reason"], row["casts"]) for row in csv.DictReader(lines)
    ] == [
        ("matmul", "fp16", "allow list", "input X to fp16, input Y to fp16"),
        ("while", "other", "not cast", ""),
        ("relu", "fp16", "promotion", ""),
        ("batch_norm", "fp16", "promotion", ""),
        ("sum", "fp32", "block list", "input X to fp32"),
        ("tanh", "fp32", "promotion", ""),
    ]


def test_the_report_gives_the_call_in_paddles_spelling(amp, paddle_python, built):
    options = ("--level", "OD", "--dtype", "bf16", "--block", "matmul", "--allow", "add")
    report = amp("plan", built / "Perceptron.json", *options, "--python", paddle_python).stdout
    assert report.splitlines()[0].endswith(": 0% of FLOPs would run in bf16")
    assert (
        "custom_white_list={'elementwise_add'}, custom_black_list={'matmul', 'matmul_v2'})"
        in report
    )
    words = Counter(tuple(line.split()[2:5]) for line in report.splitlines())
    assert words["add", "bf16", "allow"] == 2 and words["relu", "fp32", "level"] == 1


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        (("--level", "O1", "--allow", "sofmax"), 1, "no op 'sofmax'; did you mean softmax"),
        (("--level", "O1", "--allow", "add", "--block", "elementwise_add"), 1, "both name"),
        (("--level", "01"), 2, "with the letter O"),
        (("--level", "O1", "--dtype", "fp32"), 2, "fp16 bf16"),
        ((), 2, "--level is needed"),
    ],
)
def test_bad_options(amp, paddle_python, built, options, status, cause):
    arguments = (built / "Perceptron.json", "--dtype", "bf16", *options, "--python", paddle_python)
    assert cause in amp("plan", *arguments, status=status).stderr


def test_a_program_that_is_not_fp32_is_refused(each_amp):
    (each_amp.folder / "model").write_bytes(pir(pir_op("1.data", result=1, dtype="bf16")))
    result = each_amp("plan", "model", "--level", "O1", "--dtype", "bf16", status=1)
    assert "not an fp32 program: op 0, data, has a tensor in bf16" in result.stderr
