"""A job compiles and computes as it does bare, and what cannot be read is a blind spot."""

import json

import pytest

from compiled.prelude import environment, flops_by_module, release_of, trained
from support import blind_spots

pytestmark = pytest.mark.matrix

COND = "torch.cond(x.sum() > 0, torch.sin, torch.cos, [x])"
KEPT_LAYER = """
    class Model(Net):
        def forward(self, x):
            with amp(enabled=False):
                x = self.head(x.float())
            return self.choose(x)
        def choose(self, x):
            return x
    net = Model(head=nn.Linear(64, 64))
"""


@pytest.mark.long
def test_losses_code_keys_and_graphs_equal_a_bare_runs(amp):
    if release_of(amp) < (2, 6):
        pytest.skip("compiled graphs are read from PyTorch 2.6 on")
    job, env = amp.job("observed.py", "compiled"), environment(amp.folder, amp.python)
    bare = json.loads(amp.bare(*job, env=env).stdout)
    assert bare["stats"]["unique_graphs"] == 2 and len(bare["keys"]) == len(bare["code"]) == 4
    assert bare["warm"]["hits"] == 4

    profiled = json.loads(amp("run", "--", *job, env=env).stdout)
    assert profiled == bare
    document, samples = amp.show(), 2 * (2 + 2 + 2 + 5 + 5)
    forward = {"0": samples * 2 * 8 * 16, "2": samples * 2 * 16 * 4}
    assert flops_by_module(document) == trained(forward, first="0")
    assert (document["run"]["steps"], document["run"]["complete"]) == (10, True)
    amp("check", "--min-coverage", "99")


@pytest.mark.parametrize(
    ("why", "change"),
    [
        ("backend is not inductor", "net.compile(backend='aot_eager')"),
        pytest.param("cond", f"Model.choose = lambda _, x: {COND}", marks=pytest.mark.long),
        ("could not read it", "sys.modules['ampprof_hooks'].private['dtype_names'] = {}"),
    ],
)
def test_a_graph_that_is_not_read_is_a_blind_spot_with_no_finding(scripts, why, change):
    if why == "cond" and scripts.release < (2, 8):
        pytest.skip("this PyTorch cannot train through cond")
    call = "train_eagerly" if "compile" in change else "train"
    source = f"if True:{KEPT_LAYER}    {change}\n    {call}(net, net)"
    _, document = scripts.profile(source)
    assert list(blind_spots(document)) == ["compiled"]
    assert why in blind_spots(document)["compiled"]
    assert (document["findings"], document["verdict"]["state"]) == ([], "unknown")


@pytest.mark.parametrize(
    "change",
    [
        "del place.record_nn_module_stack",
        pytest.param(
            "place.record_nn_module_stack = lambda a, b, c, d, e: 0", marks=pytest.mark.long
        ),
    ],
)
def test_a_private_name_that_is_gone_or_changed_leaves_the_job_alone(amp, change):
    source = f"""if True:
        import sys, torch, torch._dynamo.variables.nn_module as place
        assert not [name for name in sys.modules if "ampprof" in name]
        {change}
        print(torch.compile(lambda x: x @ x, backend="eager")(torch.ones(2, 2)).sum().item())
        assert torch._dynamo.utils.run_node.__code__.co_filename.endswith("utils.py")
    """
    assert amp("run", "--", amp.python, "-c", source).stdout == "8.0\n"
    assert "lacks what ampprof reads it with" in blind_spots(amp.show())["compiled"]


@pytest.mark.long
def test_products_that_freezing_has_fused_are_a_blind_spot(scripts):
    source = """if True:
        torch._inductor.config.freezing = True
        with torch.no_grad():
            torch.compile(nn.Conv2d(4, 8, 3).eval())(torch.ones(2, 4, 8, 8))
    """
    _, document = scripts.profile(source, steps=None)
    assert any("replaced some of its products" in s["detail"] for s in document["blind_spots"])


@pytest.mark.long
def test_compiled_autograd_is_a_blind_spot(scripts):
    source = """if True:
        torch._dynamo.config.compiled_autograd = True
        net = nn.Linear(64, 64)
        torch.compile(lambda x: net(x).sum().backward())(torch.ones(4, 64))
    """
    _, document = scripts.profile(source, steps=None)
    assert "compiled autograd" in blind_spots(document)["compiled"]
    assert sum(flops_by_module(document).values()) == 2 * 2 * 4 * 64 * 64


@pytest.mark.long
def test_a_signal_that_comes_as_the_helper_starts_still_ends_the_job(amp):
    source = """if True:
        import signal, sys, torch
        def terminate(event, arguments):
            if event == "compile" and "ampprof_ops" in str(arguments[1]):
                signal.raise_signal(signal.SIGTERM)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
        sys.addaudithook(terminate)
        torch.compile(lambda x: x @ x, backend="eager")(torch.ones(2, 2))
    """
    amp("run", "--", amp.python, "-c", source, status=7)
