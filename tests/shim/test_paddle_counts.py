"""Live counts of real PaddlePaddle jobs."""

import json
import socket

import pytest

from load import query
from support import BUILD, JOBS, Ampprof, blind_spots, rows

pytestmark = pytest.mark.paddle_matrix

STEPS = 3
COLUMNS = ("fp16", "bf16", "fp32", "other")
CONV_FLOPS = 2 * (2 * 4 * 4 * 4) * (3 * 3 * 3)
HEAD_FLOPS = 2 * 2 * 64 * 10


def train(amp, *case, env=None):
    """Returns what the job printed and the run's document."""
    job = amp.job("paddle_train.py", *case)
    output = amp("run", "--", *job, env=env).stdout
    return json.loads(output.splitlines()[-1]), amp.show()


def native_table(document):
    table = {}
    for row in document["native_ops"]:
        column = COLUMNS.index(row["dtype"]) if row["dtype"] in COLUMNS else -1
        table.setdefault(row["op"], [0] * 4)[column] += row["calls"]
    return {op: ",".join(map(str, calls)) for op, calls in table.items()}


def calls(document, op, dtype):
    return sum(r["calls"] for r in document["ops"] if (r["op"], r["dtype"]) == (op, dtype))


def casts(document):
    return {(c["from"], c["to"]): (c["calls"], c["bytes"]) for c in document["casts"]}


@pytest.mark.parametrize("mode", ["eager", "static", "to_static", "to_static_with_breaks"])
def test_counts_equal_paddles_own(paddle_amp, mode):
    # Paddle's own table has no lock, so it gets one thread.
    env = {"FLAGS_low_precision_op_list": 1, "FLAGS_new_executor_serial_run": 1}
    printed, document = train(paddle_amp, mode, env=env)
    is_legacy = document["run"]["framework_version"].startswith("2.") and mode != "eager"
    if is_legacy:  # Paddle's table leaves the program's ops out
        assert native_table(document).keys() > printed["counts"].keys()
        printed["counts"] = native_table(document)
    assert native_table(document) == printed["counts"]

    # The op rows hold the same calls, under one spelling.
    for op, spellings in {
        "scale": ("scale", "pd_op.scale", "pd_op.scale_"),
        "cast": ("cast", "transfer_dtype", "pd_op.cast", "pd_op.cast_"),
        "add": ("elementwise_add", "pd_op.add", "pd_op.add_"),
        "matmul": ("matmul_v2", "pd_op.matmul"),
        "adam": ("adam", "adam_", "pd_op.adam_"),
    }.items():
        theirs = [printed["counts"].get(name, "0,0,0,0").split(",") for name in spellings]
        for column, dtype in enumerate(COLUMNS[:3]):
            assert calls(document, op, dtype) == sum(int(row[column]) for row in theirs)
    assert calls(document, "scale", "fp16") == calls(document, "scale", "bf16") == 2 * STEPS

    assert rows(document) == {
        ("conv2d", "fp32", "forward"): (STEPS, STEPS * CONV_FLOPS),
        ("conv2d_grad", "fp32", "backward"): (STEPS, STEPS * CONV_FLOPS),  # the weight's alone
        ("matmul", "fp32", "forward"): (STEPS, STEPS * HEAD_FLOPS),
        ("matmul_grad", "fp32", "backward"): (STEPS, STEPS * 2 * HEAD_FLOPS),
    }
    matmul = next(row for row in document["ops"] if row["op"] == "matmul")
    assert (matmul["bytes"], matmul["device"]) == (STEPS * 4 * (2 * 64 + 64 * 10), "cpu")
    assert rows(document, "adam") == {("adam", "fp32", "optimizer"): (4 * STEPS, None)}
    assert casts(document) == {
        **{("fp32", low): (2 * STEPS, 2 * STEPS * 128 * 4) for low in ("fp16", "bf16")},
        **{(low, "fp32"): (2 * STEPS, 2 * STEPS * 128 * 2) for low in ("fp16", "bf16")},
    }
    if mode != "static":  # where only an op's name tells its phase
        assert rows(document, "scale")["scale", "fp16", "backward"][0] == STEPS

    run = document["run"]
    assert (run["framework"], run["steps"], run["complete"]) == ("paddle", STEPS, True)
    assert run["framework_version"].startswith(("2.6", "3."))
    assert run["amp"] == {"dtype": None, "level": "O0"}
    assert document["coverage"]["basis"] == "flops"


@pytest.mark.parametrize("mode", ["eager", "static"])
def test_the_job_computes_and_sees_what_a_bare_one_does(paddle_amp, mode):
    printed, document = train(paddle_amp, mode)
    bare = paddle_amp.bare(*paddle_amp.job("paddle_train.py", mode))
    assert printed == json.loads(bare.stdout)
    assert printed["counts"] == {}
    assert document["run"]["steps"] == STEPS
    assert rows(document)["matmul", "fp32", "forward"] == (STEPS, STEPS * HEAD_FLOPS)


@pytest.mark.parametrize("level", ["OD", "O1", "O2"])
def test_static_auto_cast(paddle_amp, paddle_3, level):
    _, document = train(paddle_amp, "static_amp", level)
    assert document["run"]["amp"] == {"dtype": "bf16", "level": level}
    assert calls(document, "scale", "bf16") == STEPS
    assert casts(document)["fp32", "bf16"][0] >= STEPS


LAYER_FLOPS = (2 * 5 * 8 * 16, 2 * 5 * 16 * 4)
TOY_MATMULS = {
    ("matmul", "fp16", "forward"): (2 * STEPS, STEPS * sum(LAYER_FLOPS)),
    ("matmul_grad", "fp16", "backward"): (2 * STEPS, STEPS * (LAYER_FLOPS[0] + 2 * LAYER_FLOPS[1])),
}


def test_auto_cast_o1_on_a_custom_device(paddle_amp, toy_device):
    env = {**toy_device, "FLAGS_low_precision_op_list": 1}
    printed, document = train(paddle_amp, "on_toy_device", "O1", env=env)
    assert native_table(document) == printed["counts"]
    assert document["run"]["amp"] == {"dtype": "fp16", "level": "O1"}
    assert rows(document) == TOY_MATMULS
    assert {row["device"] for row in document["ops"] if row["class"] == "matmul"} == {"toy_npu"}
    # The fp32 bias promotes each sum.
    assert rows(document, "add", "relu") == {
        ("add", "fp32", "forward"): (2 * STEPS, None),
        ("relu", "fp32", "forward"): (STEPS, None),
    }
    # Down go both factors of both layers, and up both results. Each cast but the batch's is undone
    # on the way back.
    down, up = 5 * 8 + 8 * 16 + 5 * 16 + 16 * 4, 5 * 16 + 5 * 4
    assert casts(document) == {
        ("fp32", "fp16"): (STEPS * (4 + 2), STEPS * 4 * (down + up)),
        ("fp16", "fp32"): (STEPS * (2 + 3), STEPS * 2 * (up + down - 5 * 8)),
    }
    # The scaler skipped every update, and each still ended a step.
    assert not rows(document, "sgd")
    assert document["run"]["steps"] == STEPS
    assert document["coverage"]["low_precision"] == 1


def test_auto_cast_o2_on_a_custom_device(paddle_amp, toy_device):
    _, document = train(paddle_amp, "on_toy_device", "O2", env=toy_device)
    assert document["run"]["amp"] == {"dtype": "fp16", "level": "O2"}
    assert rows(document) == TOY_MATMULS
    assert rows(document, "add", "relu") == {
        ("add", "fp16", "forward"): (2 * STEPS, None),
        ("relu", "fp16", "forward"): (STEPS, None),
    }
    # The four parameters go down once. Then only the batch and the scores are cast.
    assert {pair: cast[0] for pair, cast in casts(document).items()} == {
        ("fp32", "fp16"): 4 + 2 * STEPS,
        ("fp16", "fp32"): STEPS,
    }


@pytest.mark.parametrize("mode", ["eager", "static"])
def test_flops_of_each_kind_of_product(paddle_amp, mode):
    multiply_adds = {
        "matmul": [6 * 5 * 7 * 11, 5 * 7 * 5, 7 * 5 * 7, 3 * 7 * 2, 3 * 7],
        "bmm": [2 * 3 * 5 * 7],
        "mv": [3 * 5],
        "dot": [9],
        "addmm": [3 * 5 * 7],
        "conv2d": [2 * 6 * 4 * 4 * 2 * 9, 2 * 6 * 9 * 9 * 2 * 9],
        "conv3d": [3 * 27 * 2 * 8],
        "bilinear": [2 * 5 * 3 * 4],
        "deformable_conv": [4 * 3 * 3 * 2 * 9],
        "conv2d_transpose": [2 * 4 * 5 * 5 * 3 * 4],
    }
    expected = {}
    for op, each in multiply_adds.items():
        expected[op, "fp32", "forward"] = (len(each), 2 * sum(each))
        expected[f"{op}_grad", "fp32", "backward"] = (len(each), 4 * sum(each))
    assert rows(paddle_amp.profile("paddle_cases.py", "products", mode)) == expected


@pytest.mark.parametrize("mode", ["eager", "static"])
def test_flops_of_einsum_and_multi_dot(paddle_amp, mode):
    # A chain takes its cheapest order.
    einsum = 2 * (2 * 3 * 5 * 7 + 6 * 6 + 2 * 3 * 4 * 5 * 7)
    chain = 2 * ((2 * 10 * 3 + 10 * 2 * 3) + (5 * 6 + 4 * 5 + 4))
    assert rows(paddle_amp.profile("paddle_cases.py", "contractions", mode)) == {
        ("einsum", "fp32", "forward"): (4, einsum),
        ("einsum_grad", "fp32", "backward"): (4, 2 * einsum),
        ("multi_dot", "fp32", "forward"): (2, chain),
        ("multi_dot_grad", "fp32", "backward"): (2, 2 * chain),
    }


def test_an_op_of_the_legacy_tracer_has_its_flops(paddle_amp):
    document = paddle_amp.profile("paddle_cases.py", "through_the_legacy_tracer")
    assert rows(document) == {("matmul", "fp32", "forward"): (1, 2 * 3 * 5 * 7)}


@pytest.fixture(scope="module")
def corners(tmp_path_factory, paddle_python):
    """One run of the cases that have no op in common, since starting Paddle takes seconds."""
    cases = "recurrent_and_double_gradients,hand_written_ops,profiled,programs_come_and_go"
    with Ampprof(BUILD, tmp_path_factory.mktemp("corners"), paddle_python) as amp:
        return amp.profile("paddle_cases.py", cases)


def test_an_op_without_a_formula_is_unweighed(paddle_amp):
    document = paddle_amp.profile("paddle_cases.py", "without_formula")
    assert rows(document) == {
        ("matmul", "fp32", "forward"): (1, 16),
        ("sparse_matmul", "fp32", "forward"): (1, None),
    }
    assert (document["coverage"]["basis"], document["coverage"]["unweighed"]) == ("flops", 0.5)


def test_flops_of_recurrent_layers_and_double_gradients(corners):
    lstm = 2 * (2 * 5) * 2 * 4 * 4 * ((3 + 4) + (8 + 4))  # positions, directions, gates, widths
    conv = 2 * (3 * 2 * 2) * (2 * 3 * 3)
    flops = {op: work[1] for (op, _, _), work in rows(corners).items()}
    assert (flops["rnn"], flops["rnn_grad"]) == (lstm, 2 * lstm)
    assert flops["conv2d_grad_grad"] == 2 * conv  # the weight's, and the result's
    assert corners["coverage"]["basis"] == "flops"


def test_ops_on_distributed_tensors_are_counted_without_flops(paddle_amp):
    document = paddle_amp.profile("paddle_cases.py", "distributed_tensors")
    assert rows(document) == {
        ("matmul", "fp32", "forward"): (3, None),
        ("matmul_grad", "fp32", "backward"): (3, None),
        ("matmul", "fp64", "forward"): (1, 16),
    }
    assert (calls(document, "sgd", "fp32"), document["run"]["steps"]) == (3, 3)


def test_programs_that_come_and_go(corners):
    assert [calls(corners, op, "fp32") for op in ("sin", "cos", "tan")] == [12, 12, 12]


def test_ops_that_skip_paddles_counter(corners):
    assert rows(corners, "add_n", "embedding", "embedding_grad") == {
        ("add_n", "fp32", "forward"): (1, None),
        ("embedding", "fp32", "forward"): (1, None),
        ("embedding_grad", "fp32", "backward"): (1, None),
    }


def test_the_scripts_own_collector_is_undisturbed_and_stops_nothing(paddle_amp):
    job = paddle_amp.job("paddle_cases.py", "own_collector")
    output = paddle_amp("run", "--", *job).stdout
    assert output == paddle_amp.bare(*job).stdout
    assert output.count("matmul_v2") == 3
    assert calls(paddle_amp.show(), "matmul", "fp32") == 5


def test_show_prints_paddles_table(paddle_amp, paddle_3):
    output = paddle_amp("run", "--", *paddle_amp.job("paddle_cases.py", "whole_table")).stdout
    assert "matmul_v2" in output and "pd_op.tanh" in output
    assert paddle_amp("show", "--format", "paddle").stdout == output


def test_exceptions_leave_no_state_behind(paddle_amp):
    document = paddle_amp.profile("paddle_cases.py", "errors")
    assert rows(document) == {("matmul", "fp32", "forward"): (1, 2 * 2 * 3 * 4)}
    assert document["coverage"]["unweighed"] == 0
    assert native_table(document)["bmm"] == "0,0,1,0"  # Paddle counts it, though it never ran


def test_accumulation_and_two_optimizers_make_one_step_with_their_clipping(paddle_amp):
    document = paddle_amp.profile("paddle_cases.py", "accumulation")
    assert document["run"]["steps"] == 4
    assert rows(document, "squared_l2_norm", "tanh") == {
        ("squared_l2_norm", "fp32", "optimizer"): (4 * 2, None),
        ("tanh", "fp32", "forward"): (4 * 3, None),
    }


def test_threads_and_a_forked_child(paddle_amp):
    document = paddle_amp.profile("paddle_cases.py", "threads_and_forks")
    assert rows(document) == {("matmul", "fp32", "forward"): (2500, 2500 * 16)}


def test_first_calls_beside_a_busy_thread(paddle_amp):
    names = "abs acos asin atan ceil cos cosh erf exp floor log sign sin sinh sqrt square tan tanh"
    job = paddle_amp.job("paddle_cases.py", "first_calls_beside_a_busy_thread", *names.split())
    calls = int(paddle_amp("run", "--", *job).stdout)
    assert rows(paddle_amp.show(), "matmul", *names.split()) == {
        ("matmul", "fp32", "forward"): (calls, calls * 16),
        **{(name, "fp32", "forward"): (3, None) for name in names.split()},
    }


def all_counts(document):
    keys = ("op", "from", "to", "dtype", "phase", "device")
    return {
        (table, *map(row.get, keys), figure): row[figure]
        for table in ("ops", "casts", "native_ops")
        for row in document[table]
        for figure in ("calls", "flops", "bytes")
        if row.get(figure) is not None
    }


@pytest.mark.parametrize(
    "case", [pytest.param("eager", marks=pytest.mark.long), "to_static", "on_toy_device O1"]
)
def test_later_steps_count_as_the_second_does(paddle_amp, toy_device, case):
    """The first two steps are sampled. In most others, ops take shortcuts to their rows."""
    env = toy_device if "toy" in case else {}
    one, two, forty = (
        all_counts(train(paddle_amp, *case.split(), env={**env, "STEPS": steps})[1])
        for steps in (1, 2, 40)
    )
    assert forty == {key: one[key] + 39 * (two[key] - one[key]) for key in two}
    assert {key[0] for key in two if two[key] > one[key]} == {"ops", "casts", "native_ops"}


def test_an_op_that_is_called_in_many_ways_and_then_in_a_child(paddle_amp):
    document = paddle_amp.profile("paddle_cases.py", "many_ways_and_a_fork")
    assert rows(document, "scale", "tanh", "sin", "cos") == {
        ("scale", "fp32", "forward"): (30 * (2 + 1), None),
        ("scale", "fp32", "backward"): (30, None),
        ("scale", "fp64", "forward"): (30 * 3, None),
        ("scale", "fp16", "forward"): (30 * 4, None),
        ("scale", "int", "forward"): (30 * (5 + 6), None),
        ("tanh", "fp32", "forward"): (30 + 7, None),
        ("sin", "fp32", "forward"): (7, None),
        ("cos", "fp32", "forward"): (7, None),
    }
    assert native_table(document)["scale"] == f"{30 * 4},0,{30 * 4},{30 * (3 + 5 + 6)}"


def test_an_op_keeps_its_contexts_apart_in_steps_that_are_not_sampled(paddle_amp, toy_device):
    paddle_amp.profile("paddle_cases.py", "contexts_in_turn", env=toy_device)
    sql = """SELECT context, calls FROM run_counts JOIN series ON series.key = series
             WHERE (kind, op, dtype) = ('op', 'matmul', 'fp32')"""
    by_context = dict(query(paddle_amp.home / "ampprof.db", sql))
    assert by_context == {"no-grad": 30, "": 60, "autocast no-grad": 90, "autocast": 120}


def test_under_paddles_profiler(corners):
    assert rows(corners, "matmul") == {("matmul", "fp32", "forward"): (1, 48)}


def test_a_legacy_program_under_its_guard_is_counted(paddle_amp, paddle_3):
    _, document = train(paddle_amp, "legacy")
    assert rows(document)["mul", "fp32", "forward"] == (STEPS, STEPS * 2 * 2 * 192 * 10)
    assert (document["run"]["steps"], blind_spots(document)) == (STEPS, {})


def test_a_job_with_both_frameworks_belongs_to_the_one_that_multiplies(
    paddle_amp, python, paddle_3
):
    path = paddle_amp.bare(python, "-c", "import json, sys; print(json.dumps(sys.path))").stdout
    versions = {
        paddle_amp.bare(each, "-c", "import sys; print(sys.version_info[:2])").stdout
        for each in (python, paddle_amp.python)
    }
    if len(versions) > 1:
        pytest.skip("PyTorch and Paddle are installed for different versions of Python")
    document = paddle_amp.profile("paddle_cases.py", "beside_torch", path)
    assert document["run"]["framework"] == "torch"
    assert calls(document, "aten::mm", "fp32") == calls(document, "scale", "fp32") == 1


@pytest.mark.parametrize("wrapped", [pytest.param("launcher", marks=pytest.mark.long), "ranks"])
def test_the_ranks_of_a_launch_form_one_run(paddle_amp, wrapped):
    with socket.create_server(("127.0.0.1", 0)) as free:
        master = f"127.0.0.1:{free.getsockname()[1]}"
    launch = [paddle_amp.python, "-m", "paddle.distributed.launch", "--nproc_per_node", "2"]
    launch += ["--master", master, "--host", "127.0.0.1", "--nnodes", "1"]
    script = [str(JOBS / "paddle_cases.py"), "rank"]
    wrapper = [paddle_amp.program, "run", "--"]
    env = {"CUDA_VISIBLE_DEVICES": None, "RANK": 0}  # as a cluster sets it, to the node's number
    if wrapped == "launcher":
        paddle_amp.bare(*wrapper, *launch, *script, env=env)
    else:
        paddle_amp.bare(*launch, *wrapper, paddle_amp.python, *script, env=env)
    [run] = paddle_amp.runs()
    assert (run["model"], run["ranks"], run["complete"]) == ("paddle_cases", 2, True)
    by_rank = {rank["rank"]: calls(rank, "matmul", "fp32") for rank in paddle_amp.show()["by_rank"]}
    assert by_rank == {0: 1, 1: 2}


def test_doctor_approves(paddle_amp):
    report = paddle_amp.json("doctor", env={"PATH": paddle_amp.python.rpartition("/")[0]})
    details = [check["detail"] for check in report["checks"]]
    assert report["ok"]
    assert any(detail.startswith(("PaddlePaddle 2.6", "PaddlePaddle 3.")) for detail in details)
    assert details[-1].endswith("counted, with the right dtype and FLOPs")
