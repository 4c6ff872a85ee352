"""Where rounding errors could grow or disagree: across the passes of a kernel, and in long sums."""

import pytest
import torch

import tilery as ty

from .support import check_everywhere

SHAPES = [(5, 100), (600, 1024), (600, 16384), (3, 50257), (2, 400_000)]


@ty.fuse
def scaled_softmax(x, scale, *, axis):
    return ty.softmax(x * scale, axis)


@ty.fuse
def shortfall(x, scale):
    y = ty.silu(x) * scale
    return ty.sqrt(ty.max(y, -1, keepdims=True) - y)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_a_scaled_row_that_is_all_masked_has_a_uniform_softmax(device, shape, dtype):
    # A product fused into x - max(x) would leave its rounding error, of about 1e29.
    x = torch.full(shape, torch.finfo(dtype).min, dtype=dtype)
    uniform = torch.full(shape, 1 / shape[1], dtype=torch.float64).to(dtype)
    check_everywhere(device, uniform, scaled_softmax, x, 128**-0.5, axis=1)


@pytest.mark.parametrize("shape", SHAPES[1:4], ids=str)
def test_a_value_equals_its_own_maximum_in_every_pass(device, shape):
    x = torch.linspace(1, 9, shape[0])[:, None].repeat(1, shape[1])
    check_everywhere(device, torch.zeros(shape), shortfall, x, 1 / 3, exact=True)


def test_a_product_is_rounded_before_it_is_added(device):
    x, y = torch.randn(2, 300, 70)
    function = ty.fuse(lambda x, y, z: x * y + z)
    check_everywhere(device, torch.zeros(300, 70), function, x, y, -x * y, exact=True)


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(1, 2**29), (600, 2**21)], ids=str)
def test_a_long_cumsum_keeps_its_bound(shape):
    term = torch.tensor(0.1 if shape[0] == 1 else 0.01, device="cuda")
    sums = ty.cumsum(term.expand(shape).contiguous(), 1)[-1, 4095::4096].double()
    exact = term.double() * torch.arange(4096, shape[1] + 1, 4096, device="cuda")
    assert ((sums - exact).abs() / exact).max() <= 1e-5


@pytest.mark.gpu
def test_an_embeddings_gradient_that_is_summed_in_strips():
    table = torch.zeros(300, 2100, device="cuda", requires_grad=True)
    indices = (torch.rand(70_000, device="cuda") ** 4 * 300).long()
    g = torch.randint(-8, 9, (70_000, 2100), device="cuda").float()
    (gradient,) = torch.autograd.grad(ty.take(table, indices), table, g)
    assert torch.equal(gradient, torch.zeros_like(table).index_add_(0, indices, g))


@pytest.mark.gpu
@pytest.mark.parametrize("turned", [False, True])
def test_tf32_rounds_to_nearest_and_keeps_nan(turned):
    x = torch.randn(520, 512, device="cuda")
    x[7, 9] = torch.nan
    identity = torch.eye(512, device="cuda")
    y = ty.matmul(x, identity.T if turned else identity, tf32=True)
    assert y[7].isnan().all()
    assert ((y - x).abs() <= x.abs() * 2**-11)[8:].all()
