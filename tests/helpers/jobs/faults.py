"""Usage: faults.py CASE faulty|mended [cuda]. Trains a model that has one fault of mixed precision,
or its twin that does not. A comment `blame: CASE` marks the line that the finding must name."""

import contextlib
import sys
import threading

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

STEPS, WIDTH = 12, 64
FAULTY = sys.argv[2] == "faulty"
DEVICE, OTHER_DEVICE = ("cuda", "cpu") if sys.argv[3:] == ["cuda"] else ("cpu", "cuda")


def autocast(device=DEVICE, **options):
    return torch.autocast(device, dtype=torch.bfloat16, **options)


class Part(nn.Module):
    """Each case gives the forward pass of `net.parts.1`, between two healthy layers."""

    def __init__(self):
        super().__init__()
        self.proj = nn.Linear(WIDTH, WIDTH)

    def forward(self, x):
        return self.proj(x)


class Net(nn.Module):
    region = staticmethod(autocast)
    dtype = torch.float32

    def __init__(self, part):
        super().__init__()
        self.parts = nn.ModuleList([Part(), part, Part()])
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, x):
        with self.region():
            for part in self.parts:
                x = x + part(self.norm(x)).to(x.dtype)
        return x


def train(net, call=None):
    net.to(getattr(net, "dtype", torch.float32))
    optimizer = torch.optim.AdamW(
        [p for p in net.parameters() if p.requires_grad], fused=DEVICE == "cuda"
    )
    batch = torch.randn(32, WIDTH).to(getattr(net, "dtype", torch.float32))
    for _ in range(STEPS):
        loss = functional.mse_loss((call or net)(batch).float(), batch.float())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


class PureBf16(Net):
    region = contextlib.nullcontext
    dtype = torch.bfloat16


class TwoHalves(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Linear(WIDTH, WIDTH)
        self.head = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))

    def forward(self, x):
        with autocast():
            x = self.body(x)
        with contextlib.nullcontext() if FAULTY else autocast():
            return self.head(x.float())  # blame: no_autocast


def no_autocast():
    train(TwoHalves())


def parts_called_directly():
    def call(x):
        with contextlib.nullcontext() if FAULTY else autocast():
            x = net.body(x)  # blame: parts_called_directly
        with autocast():
            return net.head(x)

    net = TwoHalves()
    train(net, call)


def evaluation():
    """Training has an fp32 matmul of the same kind, which must not take the blame."""

    class WithAFixedPart(Part):
        def forward(self, x):
            with autocast(enabled=False):
                self.proj(x[:1].float())
            return self.proj(x)

    net = Net(WithAFixedPart() if FAULTY else Part())
    train(net)
    with torch.no_grad(), contextlib.nullcontext() if FAULTY else autocast():
        for _ in range(3000):
            net.parts[2].proj(torch.ones(32, WIDTH))  # blame: evaluation


def wrong_device():
    def call(x):
        with autocast(OTHER_DEVICE if FAULTY else DEVICE):
            return net[1](net[0](x))  # blame: wrong_device

    net = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU())
    train(net, call)


def other_thread():
    class Threaded(Part):
        def forward(self, x):
            results = []
            thread = threading.Thread(target=lambda: results.append(self.work(x)))
            thread.start()
            thread.join()
            return results[0]

        def work(self, x):
            with contextlib.nullcontext() if FAULTY else autocast():
                return self.proj(x)  # blame: other_thread

    train(Net(Threaded()))


def autocast_disabled():
    class Careful(Part):
        def forward(self, x):
            with autocast(enabled=not FAULTY):  # blame: autocast_disabled
                x = x.float()
                return self.proj(x)

    train(Net(Careful()))


def in_place():
    class InPlace(Part):
        def forward(self, x):
            if not FAULTY:
                return torch.addmm(x, x, self.proj.weight)
            return x.clone().addmm_(x, self.proj.weight)  # blame: in_place

    train(Net(InPlace()))


def out_argument():
    class Out(Part):
        def forward(self, x):
            gate = self.proj(x)  # first, or some releases would cache a cast that has no gradient
            with torch.no_grad():
                out = torch.empty(32, WIDTH) if FAULTY else None
                out = torch.mm(x, self.proj.weight, out=out)  # blame: out_argument
            return gate * self.proj(out)

    train(Net(Out()))


def fp64():
    class Scaled(Part):
        def forward(self, x):
            table = torch.from_numpy(np.ones(WIDTH, np.float64 if FAULTY else np.float32)) * 2.5
            x = self.proj(x) * table.to(DEVICE)  # blame: fp64
            x = torch.tanh(x * 0.5)
            return x @ x.T @ x

    train(Net(Scaled()))


def explicit_cast():
    class Vocabulary(Part):
        def __init__(self):
            super().__init__()
            self.proj = nn.Linear(WIDTH, 8000)

        def forward(self, x):
            logits = self.proj(x)
            if FAULTY:
                logits = logits.float()  # blame: explicit_cast
            return logits[:, :WIDTH]

    train(Net(Vocabulary()))


def promotion():
    class Rotary(Part):
        def forward(self, x):
            table = torch.ones(WIDTH, dtype=torch.float32 if FAULTY else x.dtype)
            keys = x.to(table.dtype)
            queries = self.proj(x) * table  # blame: promotion
            queries = torch.relu(queries)[None]
            return torch.bmm(torch.bmm(keys[None], queries.mT), keys[None].detach() + queries)[0]

    train(PureBf16(Rotary()))


def cast_to_multiply():
    class Router(Part):
        def forward(self, x):
            wide = x.float() if FAULTY else x  # blame: cast_to_multiply
            return wide @ self.proj.weight.to(wide.dtype)

    train(PureBf16(Router()))


def attention_fallback():
    class Attention(Part):
        def forward(self, x):
            q = self.proj(x).view(1, 2, 32, WIDTH // 2)
            attend = functional.scaled_dot_product_attention
            out = attend(q, q, q, dropout_p=0.1 if FAULTY else 0)  # blame: attention_fallback
            return out.reshape(32, WIDTH)

    train(Net(Attention()))


def recast():
    class Looped(Part):
        def forward(self, x):
            return sum(self.proj(x) for _ in range(10))  # blame: recast

    train(Net(Looped().requires_grad_(not FAULTY)))


def unaligned():
    class Patches(Part):
        def __init__(self):
            super().__init__()
            self.proj = nn.Linear(588 if FAULTY else 592, WIDTH)

        def forward(self, x):
            x = functional.pad(x, (0, self.proj.in_features - WIDTH))
            return self.proj(x)  # blame: unaligned

    train(Net(Patches()))


def checkpointed():
    """Recomputation enters regions of its own, which are no fault."""

    def call(x):
        return checkpoint(net, x, use_reentrant=False)

    net = TwoHalves()
    train(net, call)


def custom_function():
    class Multiply(torch.autograd.Function):
        @staticmethod
        def forward(context, x, weight):
            context.save_for_backward(x, weight)
            with autocast(enabled=not FAULTY):  # blame: custom_function
                return (x + 0) @ weight

        @staticmethod
        def backward(context, gradient):
            x, weight = (each.to(gradient.dtype) for each in context.saved_tensors)
            return gradient @ weight.T, x.T @ gradient

    class Custom(Part):
        def forward(self, x):
            return Multiply.apply(x, self.proj.weight)

    train(Net(Custom()))


def written_by_hand():
    """A norm, a softmax, a loss and the data's preparation, all wide and all expected."""

    class ByHand(Part):
        def forward(self, x):
            wide = self.proj(x).float()
            x = (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True))).to(torch.bfloat16)
            return functional.softmax(x.float(), -1).type_as(x)

    net = nn.Sequential(ByHand(), nn.Linear(WIDTH, WIDTH))
    for _ in range(2):
        data = torch.from_numpy(np.random.rand(4096, WIDTH))
        batch = ((data - data.mean(0)) / data.std(0)).float().to(DEVICE)
        with autocast():
            loss = ((net(batch) - batch) ** 2).mean()
        loss.backward()


def plain_fp32():
    Net.region = staticmethod(lambda: autocast(enabled=False))
    train(Net(Part()))


torch.manual_seed(0)
if DEVICE == "cuda":
    torch.set_default_device(DEVICE)
globals()[sys.argv[1]]()
