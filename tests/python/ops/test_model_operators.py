"""Pooling, the channel norms, accumulation and sorting on PyTorch's OpInfo samples: values and
gradients, through the ATen table, which reaches each by its own operator.
"""

import functools
import random

import pytest
import torch
import torch.nn.functional as F
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

import tilery as ty

from .support import FULL, summary, to_device

pytestmark = pytest.mark.filterwarnings("ignore")

POOLS = [
    f"{a}{kind}_pool{n}d" for a in ("", "adaptive_") for kind in ("max", "avg") for n in (1, 2, 3)
]
MODES = ["nearest", "nearest-exact", "linear", "bilinear", "trilinear"]
JOINS = ["prod", "mean", "amax", "amin"]
NAMES = [
    *(f"nn.functional.{name}" for name in [*POOLS, "batch_norm", "group_norm", "instance_norm"]),
    *(f"nn.functional.interpolate.{mode}" for mode in MODES),
    *(f"{name}.{join}" for name in ("scatter_reduce", "index_reduce") for join in JOINS),
    *("scatter_reduce.sum", "scatter_add", "index_add", "index_put"),
    "max_pool2d_with_indices_backward",
    *("sort", "argsort", "topk", "searchsorted", "bucketize", "cummax", "cummin", "histc"),
]


@functools.cache
def opinfos():
    from torch.testing._internal.common_methods_invocations import op_db

    return {op.full_name: op for op in op_db}


def with_gradients(function, tensors):
    given = [x.detach().clone().requires_grad_(x.requires_grad) for x in tensors]
    results = tree_leaves(function(*given))
    inputs = [x for x in given if x.requires_grad]
    if not inputs or not results[0].requires_grad:
        return results, given
    cotangent = torch.arange(results[0].numel()).cos().view(results[0].shape).to(results[0])
    return (
        results,
        given,
        torch.autograd.grad(results[0], inputs, cotangent, materialize_grads=True),
    )


def compare(ours, theirs, tensors, device, label="", **tolerances):
    moved = [to_device(x.detach(), device).requires_grad_(x.requires_grad) for x in tensors]
    torch.testing.assert_close(
        with_gradients(ours, moved),
        with_gradients(theirs, tensors),
        equal_nan=True,
        check_device=False,
        msg=lambda text: f"{label}: {text}",
        **tolerances,
    )


def is_offered(name, sample):
    """A mask's size depends on its values, and PyTorch's order of equal elements is open."""
    if name == "histc":
        return sample.kwargs["min"] < sample.kwargs["max"]
    if name == "index_put":
        return all(x.dtype != torch.bool for x in sample.args[0])
    return name not in ("sort", "argsort") or sample.input.unique().numel() == sample.input.numel()


def check_samples(name, device):
    op = opinfos()[name]
    trains = op.supports_autograd and "backward" not in name
    samples = [x for x in op.sample_inputs("cpu", torch.float64, trains) if is_offered(name, x)]
    count = len(samples) if FULL else min(len(samples), 8 if device == "cpu" else 1)
    assert count > 0
    for sample in random.Random(0).sample(samples, count):
        leaves, structure = tree_flatten((sample.input, sample.args, sample.kwargs))

        def function(*given, leaves=leaves, structure=structure):
            rest = iter(given)
            filled = [next(rest) if torch.is_tensor(x) else x for x in leaves]
            first, others, options = tree_unflatten(filled, structure)
            return op(first, *others, **options)

        tensors = list(filter(torch.is_tensor, leaves))
        compare(ty.fuse(function), function, tensors, device, summary(leaves))


@pytest.mark.parametrize("name", NAMES)
def test_matches_pytorch(name, device):
    check_samples(name, device)


def randn(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def image(*shape):
    return randn(*shape).detach().contiguous(memory_format=torch.channels_last).requires_grad_()


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        ("max_pool2d", (3, 2, 1), {"return_indices": True}),
        ("max_pool2d", ((2, 3),), {"dilation": 2, "ceil_mode": True}),
        ("avg_pool2d", (3, 2, 1), {"count_include_pad": False}),
        ("adaptive_avg_pool2d", ((5, 7),), {}),
        ("adaptive_max_pool2d", (3,), {"return_indices": True}),
        ("interpolate", ((28, 9),), {"mode": "bilinear"}),
        ("group_norm", (4,), {"eps": 0.1}),
        ("instance_norm", (), {}),
    ],
)
def test_direct_calls_on_channels_last(name, arguments, options, device):
    ours, theirs = (
        lambda x, module=module: getattr(module, name)(x, *arguments, **options)
        for module in (ty, F)
    )
    compare(ours, theirs, [image(3, 16, 14, 12)], device)


def test_a_window_of_nothing_but_minus_infinity_names_a_real_element(device):
    x = torch.full((1, 5, 5), -torch.inf, requires_grad=True)
    pools = (
        functools.partial(m.max_pool2d, kernel_size=3, padding=1, return_indices=True)
        for m in (ty, F)
    )
    compare(*pools, [x], device)


def test_batch_norm_gives_its_running_statistics(device):
    def theirs(x, weight, mean, var):
        mean, var = mean.clone(), var.clone()
        return F.batch_norm(x, mean, var, weight, training=True, momentum=0.3), mean, var

    def ours(x, weight, mean, var):
        return ty.batch_norm(x, mean, var, weight, training=True, momentum=0.3)

    compare(ours, theirs, [image(4, 8, 5, 6), randn(8), *torch.rand(2, 8).double()], device)


def test_one_pass_statistics_survive_a_large_mean_and_an_unlike_start(device):
    x = torch.randn(64, 2, 300, 256) + 1000
    x[:2] += 300
    expected = F.batch_norm(x.double(), None, None, training=True).float()
    actual = ty.batch_norm(x.to(device), training=True).cpu()
    torch.testing.assert_close(actual, expected, rtol=2e-5, atol=1e-5)


def test_ties_share_the_gradient_of_scatter_reduce(device):
    x = torch.tensor([1.0, 7], device=device, requires_grad=True)
    source = torch.tensor([3.0, 3, 2], device=device, requires_grad=True)
    indices = torch.zeros(3, dtype=torch.int64, device=device)
    y = ty.scatter_reduce(x, indices, source, reduce="amax", include_self=False)
    assert y.tolist() == [3, 7]
    assert [g.tolist() for g in torch.autograd.grad(y.sum(), (x, source))] == [
        [0, 1],
        [0.5, 0.5, 0],
    ]


@pytest.mark.parametrize("reduce", ["sum", "amin"])
def test_long_runs_of_large_integers_are_exact(reduce, device):
    indices, source = torch.randint(3, (5000,)), torch.randint(2**50, (5000,)) + 2**49
    x = torch.full((4,), 2**62 // 3)
    actual = ty.index_reduce(x.to(device), indices.to(device), source.to(device), reduce=reduce)
    assert torch.equal(actual.cpu(), x.scatter_reduce(0, indices, source, reduce))


def test_bincount(device):
    x, weights = torch.randint(9, (300,)), randn(300)
    assert torch.equal(ty.bincount(x.to(device), 12).cpu(), torch.bincount(x, minlength=12))
    compare(
        lambda x, w: ty.bincount(x, 12, w),
        lambda x, w: w.new_zeros(12).index_add(0, x, w),
        [x, weights],
        device,
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda x, i: ty.index_add(x, i, 1.0),
        lambda x, i: ty.scatter_reduce(x, i, 1.0, reduce="amax"),
        lambda x, i: ty.index_put(x, i[None], 1.0, accumulate=True),
        lambda x, i: ty.bincount(i, 4),
    ],
)
def test_a_bad_index_is_reported(call, device):
    def run():
        call(torch.ones(4, device=device), torch.tensor([0, 9], device=device))
        if device == "cuda":
            ty.synchronize(torch.empty(1, device=device))

    with pytest.raises((IndexError, ValueError), match="got 9"):
        run()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ty.max_pool2d(x, 2, padding=2), "padding must be at most half"),
        (lambda x: ty.avg_pool2d(x, (1, 2, 3)), "kernel_size must be 1 or 2 integers"),
        (lambda x: ty.max_pool1d(x, 9), "a window must fit"),
        (lambda x: ty.group_norm(x, 3), "num_groups must divide"),
        (lambda x: ty.batch_norm(x), "only training can do without"),
        (lambda x: ty.batch_norm(x[:1, :, 0], training=True), "more than one value"),
        (lambda x: ty.instance_norm(x, x), "one element for each channel"),
        (lambda x: ty.interpolate(x, 3, align_corners=True), "needs a linear mode"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(torch.ones(2, 4, 5))
