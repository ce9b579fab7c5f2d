"""Paddle's stock models on the toy device: healthy, and with a fault planted."""

import pytest

from remedy_proofs import STEPS, Remedy, serve_scripts

pytestmark = pytest.mark.paddle_matrix

PRELUDE = """
import numpy as np, paddle
from paddle import nn

class Translator(nn.Layer):
    def __init__(self):
        super().__init__()
        self.embedding, self.head = nn.Embedding(32, 16), nn.Linear(16, 32)
        self.transformer = nn.Transformer(16, 2, 2, 2, 32)

    def forward(self, tokens):
        mask = self.transformer.generate_square_subsequent_mask(tokens.shape[1])
        return self.head(self.transformer(*[self.embedding(tokens)] * 2, tgt_mask=mask))

def mobilenet():
    model = paddle.vision.models.mobilenet_v2(scale=0.25, num_classes=8)
    images, labels = paddle.randn([4, 3, 64, 64]), paddle.randint(8, shape=[4])
    return model, images, labels, model.features[3].conv[2]

def resnet():
    model = paddle.vision.models.resnet18(num_classes=8)
    return model, paddle.randn([4, 3, 64, 64]), paddle.randint(8, shape=[4]), model.layer2[1].conv1

def transformer():
    model, tokens = Translator(), paddle.randint(32, shape=[2, 8])
    return model, tokens, tokens, model.transformer.encoder.layers[1].linear1
"""
TRAINING = """
paddle.set_device("toy_npu")
paddle.seed(0)
model, inputs, labels, victim = {model}()
optimizer = paddle.optimizer.Momentum(1e-3, parameters=model.parameters())
model, optimizer = paddle.amp.decorate(model, optimizer, level="{level}")
scaler = paddle.amp.GradScaler(init_loss_scaling=2.0)
{plant}
for _ in range({steps}):
    with paddle.amp.auto_cast(level="{level}"{lists}):
        loss = nn.functional.cross_entropy(model(inputs).astype("float32"), labels)
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.clear_grad(set_to_zero=False)
assert np.isfinite(float(loss))
"""
PLANT = """
def forward(x, inner=victim.to(dtype="float32").forward):
    with paddle.amp.auto_cast(enable=False):
        return inner(x.astype("float32")).astype(x.dtype)  # here
victim.forward = forward
"""
VICTIMS = {
    "resnet": "layer2.1.conv1",
    "mobilenet": "features.3.conv.2",
    "transformer": "transformer.encoder.layers.1.linear1",
}


@pytest.fixture(scope="module")
def scripts(tmp_path_factory, paddle_python, toy_device):
    with serve_scripts(tmp_path_factory.mktemp("m"), paddle_python, PRELUDE, toy_device) as served:
        yield served


def train(scripts, model, level, plant=""):
    lists = ', custom_white_list={"depthwise_conv2d"}' * ((model, level) == ("mobilenet", "O1"))
    return scripts.profile(
        TRAINING.format(model=model, level=level, lists=lists, plant=plant, steps=STEPS)
    )


def test_o1_leaves_depthwise_convolutions_in_fp32_and_the_remedy_lowers_them(scripts):
    source = TRAINING.format(model="mobilenet", level="O1", lists="", plant="", steps=STEPS)
    [found] = scripts.profile(source)[1]["findings"]
    assert (found["reason"], found["op"]) == ("promotion", "depthwise_conv2d")
    remedy = Remedy("Add `<>` to", 'auto_cast(level="O1"', 'auto_cast(level="O1", {0}')
    assert scripts.profile(remedy.apply(source, found["advice"]))[1]["findings"] == []


@pytest.mark.parametrize("level", ["O1", "O2"])
@pytest.mark.parametrize(
    "model", [pytest.param("resnet", marks=pytest.mark.long), "mobilenet", "transformer"]
)
def test_a_stock_model_is_working_and_a_planted_fault_is_named(scripts, model, level):
    _, healthy = train(scripts, model, level)
    assert (healthy["verdict"]["state"], healthy["findings"]) == ("working", [])
    assert (healthy["coverage"]["low_precision"], healthy["blind_spots"]) == (1, [])
    assert healthy["health"]["skipped_steps"] == 0

    script, faulty = train(scripts, model, level, PLANT)
    [found] = faulty["findings"]
    assert (found["reason"], found["module"]) == ("autocast-disabled", VICTIMS[model])
    assert script.read_text().splitlines()[found["line"] - 1].endswith("# here")
