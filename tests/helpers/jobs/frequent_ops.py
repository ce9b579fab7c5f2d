"""Calls the ops of the direct path in every way that it must read, for many steps."""

import contextlib
import threading

import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)
LAYER = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.1, activation="gelu", batch_first=True)
MODEL = nn.Sequential(nn.Embedding(9, 8), LAYER, nn.SiLU(), nn.Linear(8, 4, bias=False))
CONV = nn.Sequential(nn.Conv1d(5, 5, 1), nn.BatchNorm1d(5), nn.ReLU(inplace=True))
OPTIMIZER = torch.optim.AdamW([*MODEL.parameters(), *CONV.parameters()])
X = torch.rand(4, 4)


class Subclass(torch.Tensor):
    pass


def plain_arguments():
    X.to(torch.float16).to("cpu", torch.float64).sum()
    torch.empty(3), torch.zeros(3), torch.empty_like(X), X.sum(0), X.mean(1)
    functional.layer_norm(X, (4,), X[0], X[1])
    scores, labels = X.clone().requires_grad_(), torch.arange(4)
    heads = scores[None, None]
    attended = functional.scaled_dot_product_attention(heads, heads, heads, is_causal=step % 2 == 0)
    loss = functional.mse_loss(attended[0, 0], X) + functional.cross_entropy(scores, labels)
    if threading.current_thread() is threading.main_thread():
        loss.backward()


def rare_arguments():
    """These come only once their ops have earned the path, so no first check has seen them."""
    torch.empty(3, dtype=torch.int8), torch.zeros(3, dtype=torch.float64, device="cpu")
    torch.empty(3, device="meta"), X.to("meta") @ X.to(device="meta", dtype=torch.float32)
    X.sum(dtype=torch.float64), X.half().sum((0, 1), True, dtype=torch.float32)
    X.mean(0, dtype=torch.float64), torch.linalg.vector_norm(X, 1, dtype=torch.float64)
    torch.zeros_like(X, dtype=torch.bfloat16), X.new_zeros(2, dtype=torch.int64)
    functional.layer_norm(X.double(), (4,)), X.bfloat16().softmax(0, dtype=torch.float32)
    functional.cross_entropy(X, torch.arange(4), X[0]), X.half().log_softmax(0, torch.float32)
    X.long() / 2, X.long() * 0.5, 1 - X, X.half() + X.bfloat16(), X.to(torch.complex64).neg()
    X.to_sparse() * 2, X.to_sparse().t(), torch.rand(2, 1, 2, 1, 2, 1, 3).tanh()
    torch.where(X > 0.5, X, 0.0).masked_fill(X > 0.7, 1).chunk(2)[0].unbind()
    torch.vmap(torch.matmul)(X, X), X.as_subclass(Subclass).mm(X)
    with torch.inference_mode(), torch.autocast("cpu"):
        torch.baddbmm(X, X[None], X[None]).exp()
    for fails in (lambda: X.mm(X[:3]), lambda: functional.linear(X, X[:, :3]), lambda: X.view(5)):
        with contextlib.suppress(RuntimeError):
            fails()


for step in range(40):
    with torch.autocast("cpu"):
        hidden = MODEL(torch.randint(9, (2, 5)))
        loss = checkpoint(CONV, hidden, use_reentrant=False).float().sigmoid().mean()
    plain_arguments()
    if step >= 8:
        rare_arguments()
        thread = threading.Thread(target=plain_arguments)
        thread.start()
        thread.join()
    loss.backward()
    OPTIMIZER.step()
    OPTIMIZER.zero_grad()
print(loss.item().hex())
