"""linear_cross_entropy and its gradients, against float64."""

import pytest
import torch
import torch.nn.functional as F

import tilery as ty

from .products import randn
from .support import mismatch, name_of


def twin(x, weight, target, softcap=None, **options):
    """The logits are rounded to the operands' dtype, which their gradient does not see."""
    x, weight = wide = [each.detach().cpu().double().requires_grad_() for each in (x, weight)]
    dtype = options.pop("dtype")
    logits = F.linear(x, weight)
    logits = logits + (logits.to(dtype) - logits).detach()
    logits = logits if softcap is None else softcap * torch.tanh(logits / softcap)
    return F.cross_entropy(logits.flatten(0, -2), target.cpu().flatten(), **options), wide


def check(device, dtype, tokens, inner, classes, **options):
    x, weight = randn(*tokens, inner, dtype=dtype), (randn(classes, inner) / inner**0.5).to(dtype)
    target = torch.randint(classes, tokens)
    target.view(-1)[1::3] = options.get("ignore_index", -100)
    expected, wide = twin(x, weight, target, dtype=dtype, **options)
    leaves = [each.to(device).requires_grad_() for each in (x, weight)]
    loss = ty.linear_cross_entropy(*leaves, target.to(device), **options)
    # A logit whose sum falls near a tie may round the other way.
    step = torch.finfo(dtype).eps
    assert not mismatch(loss.flatten(), expected.flatten().to(dtype), 4 * step)
    g = torch.rand(loss.shape).to(dtype) + 1
    gradients = torch.autograd.grad(loss, leaves, g.to(device))
    exact = torch.autograd.grad(expected, wide, g.double().view(expected.shape))
    for ours, theirs in zip(gradients, exact, strict=True):
        assert ours.dtype == dtype
        assert (ours.cpu() - theirs).norm() <= max(step, 1e-6) * theirs.norm()


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        (torch.float32, {}),
        (torch.bfloat16, {"reduction": "none", "label_smoothing": 0.2}),
        (torch.float16, {"reduction": "sum", "softcap": 1.5, "ignore_index": 3}),
        (torch.float64, {"label_smoothing": 1.0, "softcap": 30}),
    ],
    ids=name_of,
)
def test_each_option(device, dtype, options):
    check(device, dtype, (3, 47), 72, 1001, **options)


@pytest.mark.parametrize(("tokens", "inner", "classes"), [((), 8, 5), ((4,), 1, 2)], ids=str)
def test_the_least_sizes(tokens, inner, classes):
    x, weight, target = randn(*tokens, inner), randn(classes, inner), torch.ones(tokens).long()
    expected = F.cross_entropy(F.linear(x, weight), target)
    assert not mismatch(ty.linear_cross_entropy(x, weight, target), expected)


def test_strips_add_up_and_the_logits_are_never_whole(device):
    tokens, classes = (700, 30001) if device == "cpu" else (4400, 70001)
    x, weight = (randn(n, 16, dtype=torch.bfloat16).to(device) / 2 for n in (tokens, classes))
    target = torch.randint(classes, (tokens,), device=device)
    assert ty.plan(ty.linear_cross_entropy, x, weight, target).workspace_bytes < tokens * classes
    leaves = [x.requires_grad_(), weight.requires_grad_()]
    losses = [
        ty.linear_cross_entropy(x, weight, target),
        F.cross_entropy(F.linear(x.float(), weight.float()), target).bfloat16(),
    ]
    assert not mismatch(losses[0], losses[1].cpu())
    for ours, theirs in zip(*(torch.autograd.grad(loss, leaves) for loss in losses), strict=True):
        assert (ours - theirs).float().norm() < 2**-7 * theirs.float().norm()


def written_out(x, weight, target):
    return F.cross_entropy(F.linear(x, weight).float().flatten(0, 1), target.flatten())


def test_a_fused_function_never_holds_logits_that_only_its_loss_reads(device):
    x, weight = randn(3, 700, 8).to(device) / 2, randn(32003, 8).to(device)
    target = torch.randint(len(weight), x.shape[:2], device=device)
    target[1, ::2] = -100

    def schedules(function, x=x, dtype=torch.float32):
        arguments = (x.to(dtype), weight.to(dtype), target.repeat(1, 3)[:, : x.shape[1]])
        return ty.plan(ty.fuse(function), *arguments).kernels

    def also_the_logits(x, weight, target):
        logits = F.linear(x, weight)
        return F.cross_entropy(logits.flatten(0, 1), target.flatten()), logits

    def products(kernels):
        return sum(kernel.schedule.startswith("matmul") for kernel in kernels)

    assert products(schedules(written_out)) > 1
    assert products(schedules(written_out, x.repeat(1, 3, 1), torch.bfloat16)) > 1
    assert products(schedules(written_out, x[:, :100])) == 1
    assert products(schedules(also_the_logits)) == 1

    leaves = [x.requires_grad_(), weight.requires_grad_()]
    losses = [ty.fuse(written_out)(x, weight, target), ty.linear_cross_entropy(x, weight, target)]
    assert torch.equal(*losses)
    for found, named in zip(*(torch.autograd.grad(loss, leaves) for loss in losses), strict=True):
        assert torch.equal(found, named)


def test_the_weights_gradient_is_summed_in_float32(device):
    x = torch.ones(2**20, 1, dtype=torch.bfloat16, device=device)
    weight = x.new_zeros(2, 1).requires_grad_()
    target = torch.zeros(2**20, dtype=torch.int64, device=device)
    ty.linear_cross_entropy(x, weight, target, reduction="sum").backward()
    assert weight.grad.flatten().tolist() == [-(2**19), 2**19]

    weight.grad = None
    loss = ty.linear_cross_entropy(x, weight, target - 100)
    loss.backward()
    assert loss.isnan()
    assert weight.grad.flatten().tolist() == [0, 0]


@pytest.mark.parametrize("bad", [-1, 7])
def test_a_bad_target_is_reported(device, bad):
    x, weight = torch.ones(3, 4, device=device), torch.ones(7, 4, device=device)
    target = torch.tensor([0, bad, 6], device=device)
    with pytest.raises(ValueError, match=f"linear_cross_entropy: target .*{bad}"):
        ty.synchronize(ty.linear_cross_entropy(x, weight, target))


def test_mistakes_are_named():
    x, weight, target = torch.ones(3, 4), torch.ones(7, 4), torch.zeros(3, dtype=torch.int64)
    for arguments, options, text in [
        ((x, weight.T, target), {}, r"weight \(classes, in\)"),
        ((x, weight, target[:2]), {}, "one element for each row"),
        ((x, weight, target), {"label_smoothing": 1.5}, r"\[0, 1\], got 1.5"),
        ((x, weight, target), {"softcap": 0}, "positive and finite"),
        ((x, weight, target), {"reduction": "max"}, '"mean"'),
    ]:
        with pytest.raises(ValueError, match=text):
            ty.linear_cross_entropy(*arguments, **options)
    assert ty.linear_cross_entropy(x[:0], weight, target[:0], reduction="sum") == 0
