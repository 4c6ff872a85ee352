"""Sorts and searches, by every schedule and at the lengths where their steps change."""

import numpy as np
import pytest
import torch

import tilery as ty

from .support import mismatch, plans_by_schedule


def rows_with_ties(shape, dtype):
    x = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * 40
    if not dtype.is_floating_point:
        return x.long().to(dtype)
    x = (x * 8).round() / 8
    x.view(-1)[::97] = torch.tensor([torch.nan, -0.0, torch.inf, 0.0, -torch.inf]).repeat(
        x.numel()
    )[: len(x.view(-1)[::97])]
    return x.to(dtype)


def check(device, function, x, count, descending, /, *arguments, **options):
    values, indices = (y[..., :count] for y in x.sort(stable=True, dim=-1, descending=descending))
    x = x.to(device)
    for plan in plans_by_schedule(function, x, *arguments, **options):
        made = plan(x)
        assert not mismatch(made[1], indices), plan.kernels
        assert not mismatch(made[0], values, exact=True), plan.kernels
        assert torch.equal(
            made[0].cpu().double().signbit() & (values == 0),
            values.double().signbit() & (values == 0),
        )


@pytest.mark.parametrize(
    ("shape", "dtype", "descending"),
    [
        ((37, 5), torch.int8, False),
        ((130, 100), torch.bfloat16, True),
        ((9, 1024), torch.float32, False),
        ((5, 5001), torch.float32, True),
        ((1, 1100), torch.float64, False),
        ((3, 40), torch.bool, True),
    ],
)
def test_sort(shape, dtype, descending, device):
    x = rows_with_ties(shape, dtype)
    check(device, ty.sort, x, shape[1], descending, descending=descending)


@pytest.mark.parametrize(
    ("shape", "dtype", "k", "largest"),
    [
        ((300, 128), torch.float32, 8, True),
        ((7, 61), torch.int32, 3, False),
        ((5, 40001), torch.float32, 50, True),
        ((2, 9000), torch.int64, 2, False),
    ],
)
def test_topk(shape, dtype, k, largest, device):
    check(device, ty.topk, rows_with_ties(shape, dtype), k, largest, k, largest=largest)


def test_nan_of_either_sign_is_greatest(device):
    x = torch.tensor([2, -torch.nan, torch.inf, -torch.inf, torch.nan], device=device)
    assert ty.argsort(x).tolist() == [3, 0, 2, 1, 4]
    values, indices = ty.topk(x, 3)
    assert indices.tolist() == [1, 4, 2]
    assert torch.equal(values.view(torch.int32), x[indices].view(torch.int32))


def test_searches_among_nan(device):
    x, values = np.array([1, 2, 2, np.nan], np.float32), np.array([2, np.nan, 9, 0], np.float32)
    for side in ("left", "right"):
        given = (torch.from_numpy(each).to(device) for each in (x, values))
        found = ty.searchsorted(*given, right=side == "right")
        assert found.tolist() == np.searchsorted(x, values, side).tolist()


def test_scatters_by_sorted_positions(device):
    def scatters(x):
        values, places = x.sort()
        return [torch.zeros_like(x).scatter(axis, places, values) for axis in (1, 0)]

    # Down the columns the positions repeat, and the last row must prevail.
    x = torch.randn(300, 300)
    along, down = ty.fuse(scatters)(x.to(device))
    assert torch.equal(along.cpu(), x)
    assert torch.equal(down.cpu(), scatters(x)[1])


def test_numpy_calls_are_fused():
    def function(x):
        ordered = np.sort(x, axis=None)
        return (
            np.argsort(x, 0, "stable"),
            np.searchsorted(ordered, x, "right"),
            np.searchsorted(ordered, 0.1),
        )

    x = rows_with_ties((6, 50), torch.float32).numpy()
    for actual, expected in zip(ty.fuse(function)(x), function(x), strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


def test_k_must_fit():
    with pytest.raises(ValueError, match="topk: k must be from 0 to 3, got 4"):
        ty.topk(np.ones(3), 4)
