"""Work around a product: what joins its kernel, what is rounded, and its gradients."""

import operator
import random

import pytest
import torch
import torch.nn.functional as F
from torch.utils._pytree import tree_leaves

import tilery as ty
from bench.rounding import rounding_between_operators

from ..fusion.support import assert_near, check_gradients
from .products import randn, widened
from .support import FULL, name_of, plans_by_schedule, to_device


def check_fused(device, function, *arguments, kernels):
    dtype = arguments[0].dtype
    if dtype.itemsize == 2:
        # float32 sums products of eighths exactly, so their order cannot decide how they round.
        arguments = [(x * 8).round() / 8 for x in arguments]
    given = to_device(arguments, device)
    expected = tree_leaves(rounding_between_operators(function, dtype)(*widened(arguments)))
    for plan in plans_by_schedule(ty.fuse(function), *given):
        assert len(plan._planned.chosen) == kernels, plan
        for got, exact in zip(tree_leaves(plan(*given)), expected, strict=True):
            assert_near(got, exact, str(plan.kernels))


def heads(x, size):
    return x.unflatten(-1, (-1, size)).transpose(1, 2)


# Of a product p (2, 72, 256), a bias b (256) and a residual r like p; then the number of kernels.
AFTER = {
    "gelu": (lambda p, b, r: F.gelu(p + b), 1),
    "residual": (lambda p, b, r: (p * 0.125 + r).clamp(-1, 2), 1),
    "by row": (lambda p, b, r: p * r[..., :1] + r[0], 1),
    "several outputs": (lambda p, b, r: (p.relu(), (p + b).float(), p > 0.125), 1),
    "transposed": (lambda p, b, r: p.mT + r.reshape(2, 256, 72), 1),
    "flipped": (lambda p, b, r: p.flip(1, 2) + r, 1),
    "flattened": (lambda p, b, r: (p + b).flatten().sin(), 1),
    "wide heads": (lambda p, b, r: heads(p + b, 64) * r[0, :, :64], 1),
    "narrow heads": (lambda p, b, r: heads(p + b, 8) * r[0, :, :8], 2),
    "softmax": (lambda p, b, r: (p * 0.125).softmax(-1), 2),
    "halves": (lambda p, b, r: F.silu(p[..., :128]) * p[..., 128:], 2),
}


@pytest.mark.parametrize("name", AFTER)
def test_after_a_matmul(device, name):
    after, kernels = AFTER[name]
    shapes = [(2, 72, 80), (256, 80), (256,), (2, 72, 256)]
    given = [randn(*shape, dtype=torch.bfloat16) for shape in shapes]
    check_fused(device, lambda x, w, b, r: after(x @ w.T, b, r), *given, kernels=kernels)


@pytest.mark.parametrize("sizes", [(131, 77, 203), (3, 8192, 75)], ids=str)
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=name_of)
def test_an_epilogue_on_ragged_tiles(device, dtype, sizes):
    m, k, n = sizes
    given = [randn(*shape, dtype=dtype) for shape in [(m, k), (n, k), (n,), (m, n)]]
    check_fused(device, lambda x, w, b, r: F.linear(x, w, b).relu() + r, *given, kernels=1)


def test_after_a_convolution(device):
    def block(x, w, b):
        return (F.conv2d(x, w, b, padding="same") + x).relu()

    x, w = (randn(*s, dtype=torch.bfloat16) for s in [(2, 64, 9, 10), (64, 64, 3, 3)])
    x, w = (each.contiguous(memory_format=torch.channels_last) for each in (x, w))
    check_fused(device, block, x, w, randn(64, dtype=torch.bfloat16), kernels=1)


def test_attention_is_rounded_before_it_is_read(device):
    q, v = torch.zeros(1, 1, 2, 8), torch.tensor([256.0, 1]).reshape(2, 1).expand(1, 1, 2, 8)
    q, v = (x.to(device, torch.bfloat16) for x in (q, v))
    assert (ty.fuse(lambda q, v: ty.attention(q, q, v) - 128)(q, v) == 0).all()


def test_a_product_is_rounded_after_its_bias(device):
    one = torch.ones(8, 8, dtype=torch.bfloat16, device=device)
    weight, bias = one * 32 + one.diag().diag(), one[0] * -256
    assert (ty.fuse(lambda x: ((x + 2**-10) @ x) - 8)(one) == 0).all()
    assert (ty.fuse(lambda x, w, b: x @ w + b)(one, weight, bias) == 0).all()
    assert (ty.fuse(lambda x, w, b: F.linear(x, w, b))(one, weight, bias) == 1).all()


def test_out_may_be_the_residual(device):
    x, y = (torch.randint(-3, 4, (136, 136), device=device).float() for _ in "xy")
    expected = y.double() + x.double() @ x.double()
    assert torch.equal(ty.fuse(lambda x, y: y + x @ x)(x, y, out=y).double(), expected)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((40, 24), (24, 56)),
        ((3, 40, 24), (24, 56)),
        ((40, 24), (3, 24, 56)),
        ((2, 1, 40, 24), (3, 24, 56)),
        ((24,), (3, 24, 56)),
        ((24,), (24,)),
        ((5, 0), (0, 3)),
        ((0, 5, 4), (4, 3)),
    ],
    ids=str,
)
def test_the_gradients_of_matmul(device, a, b):
    check_gradients(ty.matmul, torch.matmul, randn(*a), randn(*b), device=device)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64], ids=name_of)
def test_the_gradients_of_linear(device, dtype):
    given = [randn(*shape, dtype=dtype) for shape in [(3, 72, 80), (136, 80), (136,)]]
    check_gradients(ty.linear, F.linear, *given, device=device)


def mlp(x, up, bias, down):
    return x + F.linear(F.gelu(F.linear(x, up, bias)), down)


MLP_SHAPES = [(3, 20, 16), (48, 16), (48,), (16, 48)]


def test_the_gradients_of_an_mlp(device):
    check_gradients(ty.fuse(mlp), mlp, *(randn(*shape) for shape in MLP_SHAPES), device=device)


def saved_by(function, *shapes):
    """What the backward pass reads of the forward one, and then the kernels that it runs."""
    inputs = [randn(*shape).requires_grad_() for shape in shapes]
    y = function(*inputs)
    saved = [x.detach() for x in y.grad_fn.saved_tensors]
    backward = y.grad_fn.derivative.backward.plan({}, *saved, torch.ones_like(y))
    return [tuple(x.shape) for x in saved], backward


def test_a_product_is_saved_and_not_computed_again():
    saved, backward = saved_by(ty.fuse(mlp), *MLP_SHAPES)
    assert sorted(saved) == sorted([*MLP_SHAPES, (3, 20, 48)])
    assert sum("matmul" in kernel.schedule for kernel in backward.kernels) == 4


def test_a_narrow_product_is_saved_narrow():
    inputs = [randn(*shape, dtype=torch.bfloat16).requires_grad_() for shape in MLP_SHAPES]
    y = ty.fuse(mlp)(*inputs)
    saved = y.grad_fn.saved_tensors
    assert {x.dtype for x in saved} == {torch.bfloat16}
    assert (3, 20, 48) in [x.shape for x in saved]


@pytest.mark.parametrize("spread", [lambda w: w, lambda w: w.expand(6, -1, -1)])
def test_a_shared_weights_gradient_is_one_matmul_in_its_own_layout(spread):
    _, backward = saved_by(ty.fuse(lambda x, w: x @ spread(w).mT), (6, 20, 16), (48, 16))
    assert len(backward.kernels) == 2
    x, w = randn(6, 20, 16), randn(48, 16).requires_grad_()
    assert torch.autograd.grad(ty.linear(x, w).sum(), w)[0].is_contiguous()


def test_the_gradient_of_float8_is_computed_in_bfloat16():
    a = torch.ones(4, 4).to(torch.float8_e4m3fn).requires_grad_()
    ty.fuse(lambda a: ty.astype(ty.matmul(a, a.detach()), "float32") * 2**-11)(a).sum().backward()
    assert (a.grad.float() == 2**-9).all()


def random_epilogue(seed):
    """Views of a product of whole numbers, each followed by work with an array of its own."""
    choose = random.Random(seed)
    batch = choose.choice([(), (1,), (3,), (2, 2)])
    m, k, n = choose.choice([1, 6, 128]), choose.choice([1, 5]), choose.choice([1, 4, 128, 192])
    shapes = [(*(choose.choice([e, e, 1]) for e in batch), *last) for last in [(m, k), (k, n)]]
    views, y = [], torch.empty(shapes[0]) @ torch.empty(shapes[1])
    for _ in range(choose.randint(1, 3)):
        axis = choose.randrange(y.ndim)
        inner = choose.choice([size for size in (1, 2, 64) if y.shape[axis] % size == 0])
        options = [
            ("unflatten", axis, (-1, inner)),
            ("unflatten", axis, (-1, inner)),
            ("transpose", axis, -1),
            ("flip", axis),
            ("flatten", axis),
        ]
        views.append(operator.methodcaller(*choose.choice(options)))
        y = views[-1](y)
        shapes.append([choose.choice([extent, extent, 1]) for extent in y.shape])

    def function(a, b, *others):
        values = [a @ b]
        for view, other in zip(views, others, strict=True):
            values.append(view(values[-1]) + other)
        return values[-1], values[seed % len(values)]

    def array(shape):
        order = choose.sample(range(len(shape)), len(shape))
        x = torch.empty_permuted(shape, order).random_(-9, 9)
        return choose.choice([x, x.contiguous()])

    return function, [array(shape) for shape in shapes]


def test_random_views_in_an_epilogue(device):
    for seed in range({"cpu": 150, "cuda": 3}[device] * (10 if FULL else 1)):
        function, given = random_epilogue(seed)
        actual = ty.fuse(function)(*to_device(given, device))
        for got, exact in zip(actual, function(*given), strict=True):
            assert torch.equal(got.cpu(), exact), f"seed {seed}"
