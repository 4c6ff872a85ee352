"""One of two processes that check DTensors and DDP. Takes its rank and a file to meet at."""

import copy
import datetime
import sys
from unittest import mock

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.distributed._functional_collectives import all_reduce
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Replicate, Shard, distribute_tensor, init_device_mesh
from torch.distributed.tensor.debug import CommDebugMode
from torch.distributed.tensor.parallel import (
    ColwiseParallel,
    RowwiseParallel,
    loss_parallel,
    parallelize_module,
)

import tilery as ty
from tilery._torch.backend.schedule import Schedule

WHOLE = Replicate()

# A function, the placements of x (4, 6, 8) and w (8), and that of the result.
CASES = [
    (lambda x, w: F.layer_norm(x, [8], w), Shard(1), WHOLE, Shard(1)),
    (lambda x, w: F.layer_norm(x, [8], w), Shard(2), Shard(0), WHOLE),
    (lambda x, w: F.silu(x) * w, Shard(2), Shard(0), Shard(2)),
    (lambda x, w: (x * w).softmax(1).sum(0) / x.shape[2], Shard(2), Shard(0), Shard(1)),
    (lambda x, w: (x + w).mean(0), Shard(0), WHOLE, WHOLE),
    (lambda x, w: (x.reshape(24, 8) * w).T[1:], Shard(0), WHOLE, Shard(1)),
    (lambda x, w: x[1:] * w, Shard(0), WHOLE, WHOLE),
    (lambda x, w: x[:, :4] * x[:, :4].transpose(0, 1) + w, Shard(0), WHOLE, WHOLE),
    (lambda x, w: w.expand(4, 6, 8).exp() * x, Shard(0), WHOLE, Shard(0)),
]


def check_dtensors():
    mesh = init_device_mesh("cpu", (2,))
    for number, (function, *placements, expected) in enumerate(CASES):
        whole = [torch.randn(shape, requires_grad=True) for shape in [(4, 6, 8), (8,)]]
        pairs = zip(whole, placements, strict=True)
        spread = [distribute_tensor(x.detach(), mesh, [p]).requires_grad_() for x, p in pairs]
        with CommDebugMode() as traffic:
            result = ty.fuse(function)(*spread)
        assert result.placements == (expected,), f"case {number}: {result.placements}"
        assert (traffic.get_total_counts() == 0) == (expected != WHOLE), f"case {number}"
        results = [result.full_tensor(), function(*whole)]
        torch.testing.assert_close(*results)
        sum(y.sin().sum() for y in results).backward()
        for got, exact in zip(spread, whole, strict=True):
            torch.testing.assert_close(got.grad.full_tensor(), exact.grad, atol=1e-4, rtol=1e-5)

    x = torch.randn(5, 8)
    uneven = distribute_tensor(x, mesh, [Shard(0)])
    torch.testing.assert_close(ty.softmax(uneven).full_tensor(), x.softmax(-1))
    pair = ty.fuse(lambda x: (x.argmax(1), x.view(-1, 2, 4) * 2))
    for call in (pair, torch.compile(pair, fullgraph=True, backend="aot_eager")):
        rows = distribute_tensor(x[:4], mesh, [Shard(0)]).requires_grad_()
        best, doubled = call(rows)
        doubled.sum().backward()
        assert (best.placements, rows.grad.placements) == ((Shard(0),), (Shard(0),))
        assert best.full_tensor().equal(x[:4].argmax(1))
        assert rows.grad.full_tensor().eq(2).all()
    partial = uneven.sum(0)
    torch.testing.assert_close(ty.tanh(partial).full_tensor(), x.sum(0).tanh())


def check_loss_parallel():
    from tilery.nn._transformers import causal_lm_loss

    mesh, module = init_device_mesh("cpu", (2,)), nn.CrossEntropyLoss()
    ty.nn.patch(module)
    logits, target = torch.randn(6, 8, requires_grad=True), torch.randint(8, (6,))
    expected = F.cross_entropy(logits, target)
    expected.backward()
    for loss in (module, lambda x, labels: causal_lm_loss(x, None, 8, shift_labels=labels)):
        sharded = distribute_tensor(logits.detach(), mesh, [Shard(1)]).requires_grad_()
        with loss_parallel():
            got = loss(sharded, target)
            got.backward()
        torch.testing.assert_close(got.full_tensor(), expected)
        torch.testing.assert_close(sharded.grad.full_tensor(), logits.grad)


def check_ddp(rank):
    plain = nn.Sequential(nn.Linear(8, 8), nn.LayerNorm(8), nn.GELU(), nn.Linear(8, 3))
    patched = copy.deepcopy(plain)
    ty.nn.patch(patched)
    parallel = nn.parallel.DistributedDataParallel(patched)
    for _ in range(2):
        x, target = torch.randn(2, 6, 8), torch.randint(3, (2, 6))
        ty.cross_entropy(parallel(x[rank]), target[rank]).backward()
        F.cross_entropy(plain(x.flatten(0, 1)), target.flatten()).backward()
    for got, exact in zip(patched.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(got.grad, exact.grad)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down, self.norm = nn.Linear(8, 16), nn.Linear(16, 8), nn.LayerNorm(8)

    def forward(self, x):
        return self.norm(x + self.down(F.gelu(self.up(x))))


def check_backend(rank):
    """Each wrapper's gradients equal those of one process that has the whole batch."""
    mesh = init_device_mesh("cpu", (2,))
    plain = nn.Sequential(Block(), Block())
    x = torch.randn(2, 6, 8)
    plain(x).sin().mean().backward()

    def sharded(model):
        for part in (*model, model):
            fully_shard(part, mesh=mesh)
        return model

    def split(model):
        return parallelize_module(
            model, mesh, {"*.up": ColwiseParallel(), "*.down": RowwiseParallel()}
        )

    for wrap, batch in [
        (nn.parallel.DistributedDataParallel, x[rank]),
        (sharded, x[rank]),
        (split, x),
    ]:
        model = wrap(copy.deepcopy(plain))
        torch.compiler.reset()
        compiled = torch.compile(model, backend="tilery", options={"fallback": False})
        for _ in range(2):
            model.zero_grad()
            compiled(batch).sin().mean().backward()
            for got, exact in zip(model.parameters(), plain.parameters(), strict=True):
                whole = got.grad.full_tensor() if hasattr(got.grad, "full_tensor") else got.grad
                torch.testing.assert_close(whole, exact.grad)
        assert torch._dynamo.utils.counters["aot_autograd"].pop("ok") > 0


def check_overlap(rank):
    def function(x, w):
        total = all_reduce(x * 2, "sum", dist.group.WORLD)
        return total.flatten() + (w @ w).tanh().flatten()

    x, w = torch.full((4, 4), rank + 1.0), torch.randn(4, 4)
    compiled = torch.compile(function, backend="tilery", options={"fallback": False})
    torch.testing.assert_close(compiled(x, w), 6 + (w @ w).tanh().flatten())
    steps, run = [], Schedule.run
    with mock.patch.object(Schedule, "run", lambda *x: steps.extend(x[0].steps) or run(*x)):
        torch.compiler.reset()
        for _ in range(2):
            compiled(x, w)
    names = [str(getattr(step.call, "function", "a.launch")).split(".")[1] for step in steps]
    names = [name for name in names if name != "view"]
    assert names == ["launch", "all_reduce", "launch", "wait_tensor", "launch"], names


if __name__ == "__main__":
    rank, timeout = int(sys.argv[1]), datetime.timedelta(seconds=120)
    dist.init_process_group("gloo", f"file://{sys.argv[2]}", timeout, world_size=2, rank=rank)
    torch.manual_seed(0)
    check_dtensors()
    check_loss_parallel()
    check_ddp(rank)
    check_backend(rank)
    check_overlap(rank)
    dist.destroy_process_group()
