"""The gradient of a lookup, which scatters rows and adds them."""

import pytest
import torch
import torch.nn.functional as F

import tilery as ty
from bench.rounding import rounding_between_operators

from .support import assert_near, check_gradients


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("shape", [(), (0,), (40,), (3, 1, 7)], ids=str)
def test_any_axis_and_any_indices(axis, shape, device):
    table, indices = torch.randn(5, 4, 6).permute(1, 0, 2), torch.randint(-4, 4, shape)
    check_gradients(
        lambda table, indices: ty.take(table, indices, axis),
        lambda table, indices: table[(slice(None),) * axis + (indices,)],
        *(table, indices),
        device=device,
    )


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_in_the_midst_of_other_work(dtype, device):
    def function(table, tokens):
        rows = F.embedding(tokens, table * 2) + F.embedding(tokens[:1] // 2, table)
        return rows.tanh(), table.sum(0)

    inputs = torch.randn(50, 24).to(dtype), torch.randint(50, (4, 30), dtype=torch.int32)
    reference = rounding_between_operators(function, dtype)
    check_gradients(ty.fuse(function), reference, *inputs, device=device)


@pytest.mark.parametrize("tokens", ["spread", "equal"])
def test_a_language_models_embedding(tokens, device):
    columns = 768 if device == "cuda" else 48
    table = torch.zeros(50257, columns, device=device, requires_grad=True)
    indices = torch.randint(50257 if tokens == "spread" else 1, (8, 1024), device=device)
    g = torch.rand(8, 1024, columns, device=device)
    first, second = (torch.autograd.grad(ty.take(table, indices), table, g)[0] for _ in range(2))
    assert torch.equal(first, second)
    exact = torch.zeros_like(table, dtype=torch.float64)
    assert_near(first, exact.index_add_(0, indices.flatten(), g.flatten(0, 1).double()), "gradient")


def test_a_long_sum_stays_accurate_and_nan_stays_in_its_entry(device):
    table, count = torch.zeros(3, device=device, requires_grad=True), 1_000_003
    indices, g = torch.ones(count, dtype=torch.long), torch.full((count,), 0.1)
    indices[77], g[77] = 2, torch.nan
    ty.take(table, indices.to(device)).backward(g.to(device))
    assert_near(table.grad, torch.tensor([0, 0.1 * (count - 1), torch.nan]), "gradient")
