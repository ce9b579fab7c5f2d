"""Paddle's loss on the CPU, and its scaler on the toy device."""

import pytest

from health.scripts import Broken
from health.test_findings import numerics
from remedy_proofs import Remedy, serve_scripts

pytestmark = pytest.mark.paddle_matrix

OVERFLOW = Broken(
    ["non-finite"],
    """
paddle.seed(0)
layer = paddle.nn.Linear(8, 8)
optimizer = paddle.optimizer.SGD(1e-9, parameters=layer.parameters())
for step in range(1, 6):
    h = layer(paddle.full([4, 8], 1000.0)).astype("float16")
    h = paddle.scale(paddle.scale(h, 10.0), 100.0 if step >= 2 else 0.1)  # here
    h.astype("float32").abs().mean().backward()
    optimizer.step()
    optimizer.clear_grad()
""",
    [Remedy("with `<>` on its operands", "paddle.scale(h,", "paddle.scale(h{0},")],
)

SCALED = """
paddle.set_device("toy_npu")
layer = paddle.nn.Linear(8, 8, bias_attr=False)
optimizer = paddle.optimizer.SGD(parameters=layer.parameters())
scaler = paddle.amp.GradScaler(init_loss_scaling=4.0, decr_every_n_nan_or_inf=100)
for step in range(1, 21):
    x = paddle.to_tensor(np.full((4, 8), np.inf if step in {bad} else 1, "float32"))
    with paddle.amp.auto_cast():
        h = layer(x)
    scaler.scale(h.astype("float32").mean()).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.clear_grad(set_to_zero=False)
"""


@pytest.fixture(scope="module")
def scripts(tmp_path_factory, paddle_python, toy_device):
    prelude = "import numpy as np, paddle; paddle.set_device('cpu')"
    with serve_scripts(tmp_path_factory.mktemp("p"), paddle_python, prelude, toy_device) as served:
        yield served


def test_an_overflow_is_found_on_its_line_and_its_remedy_works(scripts):
    path, document = scripts.run(OVERFLOW.source)
    [found] = numerics(document)
    assert (found["reason"], found["op"], found["first_step"]) == ("non-finite", "scale", 2)
    assert path.read_text().splitlines()[found["line"] - 1].endswith("# here")
    twin, mended = scripts.run(OVERFLOW.remedies[0].apply(OVERFLOW.source, found["advice"]))
    assert numerics(mended) == []
    scripts.amp("check", twin.stem, "--healthy", "--baseline", path.stem)


@pytest.mark.parametrize(("bad", "stall"), [([], []), ([1, 2, 9], []), (range(6, 21), [6])])
def test_the_steps_that_the_scaler_skips_are_counted(scripts, bad, stall):
    _, document = scripts.run(SCALED.format(bad=list(bad)))
    assert (document["run"]["steps"], document["health"]["skipped_steps"]) == (20, len(bad))
    assert [f["first_step"] for f in numerics(document)] == stall


def test_a_change_of_precision_has_its_step_and_only_the_cpus_ops_a_time(scripts):
    source = SCALED.format(bad=set()).replace("auto_cast()", "auto_cast(step < 12)")
    _, document = scripts.run(source)
    assert [point["coverage"] for point in document["timeline"]] == [1] * 11 + [0] * 9
    changes = [(each["step"], each["from"], each["to"]) for each in document["precision_changes"]]
    assert changes == [(12, "fp16", "fp32")]
    assert {row["time_ns"] for row in document["ops"] if row["device"] != "cpu"} == {None}

    _, on_cpu = scripts.run(OVERFLOW.source)
    assert all(row["time_ns"] > 0 for row in on_cpu["ops"] if row["class"] == "matmul")
    assert on_cpu["coverage"]["time"]["fp32"] > 0
