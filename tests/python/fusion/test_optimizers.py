"""Optimisers' steps, and the batches that their many small updates run in on a GPU."""

import copy

import pytest
import torch

import tilery as ty

SIZES = [4, 8, 640, 4096, 20000, 70000, 36, 1024]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [torch.optim.AdamW, torch.optim.SGD])
def test_a_compiled_step_with_clipping(kind, device):
    ours = [torch.nn.Parameter(torch.randn(size, device=device)) for size in SIZES[:5]]
    theirs = copy.deepcopy(ours)
    optimizers = [kind(each, lr=0.1, weight_decay=0.1, foreach=True) for each in (ours, theirs)]

    def step(optimizer, parameters):
        torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        optimizer.step()

    compiled = torch.compile(step, backend="tilery", options={"fallback": False})
    for _ in range(3):
        for a, b in zip(ours, theirs, strict=True):
            a.grad = torch.randn_like(a)
            b.grad = a.grad.clone()
        compiled(optimizers[0], ours)
        step(optimizers[1], theirs)
    torch.testing.assert_close(ours, theirs)


def update(weights, momenta, gradients, rate):
    for n, (weight, momentum, gradient) in enumerate(zip(weights, momenta, gradients, strict=True)):
        momentum *= 0.9
        momentum += gradient
        weight -= rate * (n + 1) * momentum


@pytest.mark.gpu
def test_many_updates_share_a_few_launches():
    sizes = [size + 4 * n for n in range(8) for size in SIZES]
    ours = [[torch.randn(size, device="cuda") for size in sizes] for _ in range(3)]
    theirs = copy.deepcopy(ours)
    plan = ty.plan(ty.fuse(update), *ours, 0.5)
    assert len(plan.kernels) <= 6
    for rate in (0.5, 0.25):
        plan(*ours, rate)
        update(*theirs, rate)
    torch.testing.assert_close(ours, theirs)


@pytest.mark.gpu
@pytest.mark.parametrize("step", [1, -1])
def test_a_batch_reads_before_another_member_writes(step):
    memory = [torch.randn(1 << 21, device="cuda") for _ in range(7)][::step]
    given, outs = (
        [x[: len(x) - 4 * n] for n, x in enumerate(part)] for part in (memory[:-1], memory[1:])
    )
    expected = [x * 2 for x in given]
    double = ty.fuse(lambda arrays: [x * 2 for x in arrays[::step]])
    double(given, out=outs[::step])
    torch.testing.assert_close(outs, expected)
