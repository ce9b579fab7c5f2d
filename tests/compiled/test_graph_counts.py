"""The FLOPs of compiled graphs equal values worked out from the shapes, in the right modules."""

import pytest

from compiled.prelude import environment, flops_by_module, profile, trained
from support import untimed

pytestmark = pytest.mark.matrix

BLOCK = """
        class Block(nn.Module):
            def __init__(self):
                super().__init__()
                self.up, self.down = nn.Linear(16, 24), nn.Linear(24, 16, bias=False)
            def forward(self, x):
                return self.down(self.up(x).relu())
"""
PRODUCT = 2 * 16 * 24  # of either layer of a block, for one row


def graphs(document):
    return [(each["graph"], each["phase"], each["calls"]) for each in document["compiled"]]


def test_every_class_of_product_with_changing_shapes_cold_and_warm(scripts):
    source = """
        class Mixer(nn.Module):
            def __init__(self):
                super().__init__()
                self.q, self.k, self.v = (nn.Linear(16, 16, bias=False) for _ in range(3))
                self.k.requires_grad_(False)
            def forward(self, x):
                q, k, v = (layer(x)[:, None] for layer in (self.q, self.k, self.v))
                return F.scaled_dot_product_attention(q, k, v)[:, 0]
        net = nn.Sequential(nn.Conv1d(4, 16, 3, padding=1), Mixer(), Mixer())
        net[0].register_forward_hook(lambda module, inputs, y: y.mT)
        loop(torch.compile(net), [torch.randn(n, 4, length) for n, length in SHAPES])
    """
    shapes = [(2, 8), (3, 12), (5, 9), (3, 12)]
    source = source.replace("SHAPES", str(shapes))
    rows, pairs = (sum(n * length**power for n, length in shapes) for power in (1, 2))
    linear, attention = 2 * rows * 16 * 16, 4 * pairs * 16
    expected = trained({"0": 2 * rows * 4 * 3 * 16}, first=["0"])
    for layer in "12":
        expected |= trained({f"{layer}.{part}": linear for part in "qkv"}, first=[f"{layer}.k"])
        expected |= {(layer, "forward", "bf16"): attention}
        expected |= {(layer, "backward", "bf16"): attention * 5 // 2}
    cold, printed = profile(scripts, source, steps=4)
    assert "cache hits 0" in printed
    # The lines in the cache are now stale.
    warm, printed = profile(scripts, "\n\n\n" + source, steps=4)
    assert "cache hits 4" in printed
    assert flops_by_module(cold) == expected
    assert graphs(cold) == [
        *(("0/0", phase, 1) for phase in ("forward", "backward")),
        *(("0/1", phase, 3) for phase in ("forward", "backward")),
    ]
    assert sum(graph["flops"] for graph in cold["compiled"]) == sum(expected.values())
    in_bf16 = [row["flops"] or 0 for row in cold["ops"] if row["dtype"] == "bf16"]
    assert sum(in_bf16) == sum(expected.values())
    for member in "by_module", "compiled", "reasons", "coverage":
        assert untimed(warm[member]) == untimed(cold[member])
    [early], [late] = cold["findings"], warm["findings"]
    assert (early["reason"], early["module"]) == ("recast", "*.k")
    assert untimed(late) == untimed(early | {"file": late["file"], "line": early["line"] + 3})


def test_layers_that_share_a_graph_and_break_it(scripts):
    source = f"""{BLOCK}
        class Layer(Block):
            def forward(self, x):
                x = self.up(x)
                torch._dynamo.graph_break()
                return self.down(x)
        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.stem, self.layers = nn.Linear(16, 16), nn.ModuleList(Layer() for _ in range(3))
            def forward(self, x):
                x = self.stem(x)
                for layer in self.layers[: len(x)]:
                    x = layer(x[:2])
                return x
        net = Model()
        for layer in net.layers:
            layer.compile()
        loop(net, [torch.randn(n, 16) for n in [3, 2] * 20])
    """
    document, _ = profile(scripts, source, steps=40)
    calls = {"layers.0": 40, "layers.1": 40, "layers.2": 20}
    forward = {
        f"{at}.{part}": n * 2 * PRODUCT for at, n in calls.items() for part in ("up", "down")
    }
    stem = {"stem": 100 * 2 * 16 * 16}
    assert flops_by_module(document) == trained(forward | stem, first=["stem"])
    assert {calls for _, _, calls in graphs(document)} == {100}


@pytest.mark.long
def test_a_function_that_is_given_each_layer(scripts):
    source = f"""{BLOCK}
        apply = torch.compile(lambda block, x: block(x))
        class Model(nn.ModuleList):
            def forward(self, x):
                for block in self:
                    x = apply(block, x)
                return x
        batch = torch.randn(2, 16, dtype=torch.bfloat16, requires_grad=True)
        loop(Model([Block(), Block()]), [batch] * 3)
    """
    document, _ = profile(scripts, source, steps=3)
    parts = ["0.up", "0.down", "1.up", "1.down"]
    assert flops_by_module(document) == trained(dict.fromkeys(parts, 6 * PRODUCT))


@pytest.mark.parametrize("compiled", ["net", pytest.param("net.blocks[1]", marks=pytest.mark.long)])
def test_checkpointing_inside_and_around_a_graph(scripts, compiled):
    source = f"""{BLOCK}
        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.blocks = nn.ModuleList([Block(), Block()])
                self.blocks[1].register_forward_hook(lambda module, inputs, y: y.tanh())
            def forward(self, x):
                x = self.blocks[0](x)
                return torch.utils.checkpoint.checkpoint(self.blocks[1], x, use_reentrant=False)
        net = Model()
        {compiled}.compile()
        loop(net, [torch.randn(2, 16)] * 3)
    """
    document, _ = profile(scripts, source, steps=3)
    parts = [f"blocks.{i}.{part}" for i in (0, 1) for part in ("up", "down")]
    expected = trained(dict.fromkeys(parts, 6 * PRODUCT), first=["blocks.0.up"])
    for part in parts[2:]:
        expected[part, "backward", "bf16"] += 6 * PRODUCT
    assert flops_by_module(document) == expected


def test_a_compiled_optimizer_makes_the_steps(scripts):
    source = """
        def update(optimizer):
            adam = torch.optim.Adam(optimizer.param_groups[0]["params"], foreach=True)
            return torch.compile(lambda: adam.step())
        loop(nn.Linear(4, 4), [torch.randn(2, 4)] * 5, update=update)
    """
    document, _ = profile(scripts, source, steps=5)
    assert [graph[1:] for graph in graphs(document)] == [("optimizer", 5)]
    [root] = [row for row in document["ops"] if row["op"] == "aten::_foreach_sqrt"]
    assert (root["phase"], root["calls"], root["bytes"]) == ("optimizer", 5, 5 * 80)
    assert document["findings"] == []


@pytest.mark.long
def test_generated_products_count_and_their_timing_does_not(scripts):
    source = """
        options = {"max_autotune": True, "max_autotune_gemm_backends": "CPP"}
        multiply = torch.compile(lambda a, b: torch.bmm(a, b).relu(), options=options)
        for _ in range(3):
            multiply(torch.randn(2, 8, 16), torch.randn(2, 16, 32))
        from pathlib import Path
        assert any("micro_gemm" in file.read_text() for file in Path("cache").glob("*/*.cpp"))
    """
    document, _ = profile(scripts, source, steps=None)
    assert flops_by_module(document) == {(None, "forward", "fp32"): 3 * 2 * 2 * 8 * 16 * 32}


def test_the_graphs_that_ddp_splits_off(scripts):
    source = """
        store = torch.distributed.HashStore()
        torch.distributed.init_process_group("gloo", rank=0, world_size=1, store=store)
        class Model(nn.Sequential):
            def forward(self, x):
                return self[2](self[1](self[0](x)))
        net = Model(*(nn.Linear(512, 512) for _ in range(3)))
        model = nn.parallel.DistributedDataParallel(net, bucket_cap_mb=1)
        loop(torch.compile(model), [torch.randn(2, 512)] * 3)
    """
    document, _ = profile(scripts, source, steps=3)
    assert len({graph[0] for graph in graphs(document)}) > 1
    forward = dict.fromkeys("012", 3 * 2 * 2 * 512 * 512)
    assert flops_by_module(document) == trained(forward, first="0")


def test_what_a_custom_op_multiplies_in_a_graph_counts_once(scripts):
    source = """
        library = torch.library.Library("shop", "DEF")
        library.define("square(Tensor x) -> Tensor")
        library.impl("square", lambda x: x @ x, "CPU")
        library.impl("square", torch.empty_like, "Meta")
        both = torch.compile(lambda x, w: torch.ops.shop.square(x @ w))
        for _ in range(3):
            both(torch.randn(8, 16), torch.randn(16, 8))
    """
    document, _ = profile(scripts, source, steps=None)
    assert flops_by_module(document) == {(None, "forward", "fp32"): 3 * 2 * 8 * 8 * (16 + 8)}


@pytest.mark.long
def test_sizes_that_depend_on_values_are_unweighed(scripts):
    source = """
        torch._dynamo.config.capture_dynamic_output_shape_ops = True
        pick = torch.compile(lambda x, w: (x @ w)[x[:, 0].nonzero()[:, 0]] @ w, fullgraph=True)
        pick(torch.ones(4, 8), torch.ones(8, 8))
    """
    document, _ = profile(scripts, source, steps=None)
    assert document["coverage"]["unweighed"] == 0.5
    assert flops_by_module(document) == {(None, "forward", "fp32"): 2 * 4 * 8 * 8}


@pytest.mark.long
def test_a_budget_leaves_no_graph_out(scripts):
    source = """if True:
        import torch
        from torch import nn
        class Late(nn.Linear):
            def forward(self, x):
                return x @ self.weight
        net, x = Late(8, 8), torch.ones(2, 8)
        optimizer = torch.optim.SGD(net.parameters())
        for step in range(3000):
            if step == 2000:
                net.compile()
            net(x).sum().backward()
            optimizer.step()
    """
    amp, env = scripts.amp, environment(scripts.amp.folder, scripts.amp.python)
    amp("run", "--budget", "1%", "--run-id", "budget", "--", amp.python, "-c", source, env=env)
    document = amp.show("budget")
    assert document["run"]["sampled"] and document["blind_spots"] == []
    assert graphs(document) == [("0/0", "forward", 1000), ("0/0", "backward", 1000)]
    assert flops_by_module(document) == pytest.approx(
        trained({"net": 3000 * 2 * 2 * 8 * 8}, "fp32", first=["net"]), rel=0.02
    )


def test_a_model_that_was_made_in_inference_mode(scripts):
    source = """
        with torch.inference_mode():
            net = nn.Linear(16, 24, bias=False).requires_grad_(False)
            torch.compile(net)(torch.randn(2, 16))
    """
    document, _ = profile(scripts, source, steps=None)
    assert [graph["flops"] for graph in document["compiled"]] == [2 * PRODUCT]


@pytest.mark.long
def test_a_product_with_a_vector_counts_only_if_it_runs(scripts):
    source = """
        def decode(q, k, v, w):
            unused = w @ w[0]
            attended = (q @ k.transpose(-2, -1)).div(4.0).softmax(dim=-1) @ v
            outer = torch.addr(w[:3, :4], w[0, :3], w[1, :4])
            return attended, w[:5] @ w[1], w[:1] @ w[:, :1], outer
        q, k, v = (torch.randn(2, 2, length, 16) for length in (1, 8, 8))
        torch.compile(decode)(q, k, v, torch.randn(24, 24))
    """
    document, _ = profile(scripts, source, steps=None)
    flops = 4 * (2 * 2 * 8 * 16) + 2 * (5 * 24 + 24 + 3 * 4)
    assert flops_by_module(document) == {(None, "forward", "fp32"): flops}


def test_a_graph_inside_a_custom_op_counts_once(scripts):
    source = """
        multiply = torch.compile(lambda x, w: x @ w.T)
        libraries = [torch.library.Library(name, "DEF") for name in ("shop", "bitsandbytes")]
        for library in libraries:  # the second one's op has a formula
            library.define("int8_linear_matmul(Tensor x, Tensor w) -> Tensor")
            library.impl("int8_linear_matmul", lambda x, w: multiply(x, w), "CPU")
            library.impl("int8_linear_matmul", lambda x, w: x.new_empty(2, 24), "Meta")
            op = getattr(torch.ops, library.ns).int8_linear_matmul
            for call in op, torch.compile(lambda x, w: op(x, w)):
                call(torch.randn(2, 16), torch.randn(24, 16))
    """
    document, _ = profile(scripts, source, steps=None)
    assert flops_by_module(document) == {(None, "forward", "fp32"): 4 * 2 * PRODUCT}


@pytest.mark.long
def test_the_ops_of_a_dtensor_count_at_the_size_of_its_shard(scripts):
    source = """
        from torch.distributed.tensor import DTensor, Shard
        from torch.testing._internal.distributed.fake_pg import FakeStore
        torch.distributed.init_process_group("fake", rank=0, world_size=2, store=FakeStore())
        mesh = torch.distributed.device_mesh.init_device_mesh("cpu", (2,))
        torch.compile(lambda x: x.tanh())(DTensor.from_local(torch.ones(8, 16), mesh, [Shard(0)]))
    """
    document, _ = profile(scripts, source, steps=None)
    [row] = [row for row in document["ops"] if row["op"] == "aten::tanh"]
    assert (row["calls"], row["bytes"]) == (1, 8 * 16 * 4)


def test_a_graphs_ops_have_a_time_and_its_change_of_precision_a_step(scripts):
    source = """
        steps = iter(range(30))
        region = lambda: torch.autocast("cpu", torch.bfloat16, enabled=next(steps) < 20)
        loop(torch.compile(Block()), [torch.randn(4, 16)] * 30, region=region)
    """
    document, _ = profile(scripts, BLOCK + source, steps=30)
    products = [row for row in document["ops"] if row["class"] == "matmul"]
    assert {row["dtype"] for row in products} == {"bf16", "fp32"}
    assert all(row["time_ns"] > 0 for row in products)
    assert [point["coverage"] for point in document["timeline"]] == [1] * 20 + [0] * 10
    changes = [(each["step"], each["from"], each["to"]) for each in document["precision_changes"]]
    assert changes == [(21, "bf16", "fp32")]
