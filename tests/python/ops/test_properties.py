"""Seeded random shapes, strides, offsets and dtypes, against float64."""

import math

import pytest
import torch
import torch.nn.functional as F
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import tilery as ty

from .support import (
    DTYPES,
    FLOAT8,
    FLOATS,
    FULL,
    INTEGERS,
    check_everywhere,
    mismatch,
    rounded,
    summary,
    to_device,
)


@pytest.fixture
def holds(device):
    """Runs a property. On a GPU each example compiles kernels, so there are fewer, unshrunk."""

    def run(check):
        few = device == "cuda" and not FULL
        options = settings(
            max_examples=12 if few else 400 if FULL else 120,
            phases=[Phase.generate] if few else [Phase.generate, Phase.shrink],
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
            report_multiple_bugs=False,
        )
        options(given(st.data())(lambda data: check(data.draw)))()

    return run


def shapes(least_extent=0):
    extent = st.sampled_from([3, 17, 2, 64, 5, 130, 8, 1, 1027, 33, 4100, least_extent])
    lists = st.lists(extent, min_size=1, max_size=4)
    return lists.filter(lambda shape: math.prod(filter(None, shape)) <= 1 << 19)


@st.composite
def views(draw, shape, dtype, writable=False):
    """Any order of axes, with gaps, steps, broadcast axes and an offset."""
    strides, reach = [0] * len(shape), draw(st.sampled_from([1, 1, 1, 2]))
    for axis in reversed(draw(st.permutations(range(len(shape))))):
        if writable or draw(st.integers(0, 7)) != 7:
            strides[axis] = reach
            reach *= max(shape[axis], 1)
            reach += draw(st.sampled_from([0, 0, 0, 1, 8 if reach > 16 else 0]))
    offset = draw(st.sampled_from([0, 0, 1, 3, 8]))
    values = torch.randn(reach + offset, generator=torch.Generator().manual_seed(reach)) * 3
    if not dtype.is_floating_point:
        values = (values * 20).long() if dtype != torch.bool else values > 0
    return values.to(dtype).as_strided(shape, strides, offset)


def wide(x):
    return x.double() if x.is_floating_point() else x.long()


def axes_of(shape):
    return st.lists(st.integers(0, len(shape) - 1), min_size=1, unique=True)


@pytest.mark.parametrize("name", ["add", "mul", "maximum", "lt"])
def test_binary_operators(device, holds, name):
    def check(draw):
        shape = draw(shapes())
        other = [draw(st.sampled_from([extent, extent, 1])) for extent in shape]
        dtypes = st.sampled_from([*FLOATS, *INTEGERS])
        x = draw(views(shape, draw(dtypes)))
        y = draw(views(other[draw(st.integers(0, len(shape) - 1)) :], draw(dtypes)))
        native = getattr(torch, name)(x, y)
        expected = getattr(torch, name)(wide(x), wide(y)).to(native.dtype)
        expected = native if name == "lt" else expected
        results = check_everywhere(device, expected, getattr(ty, name), x, y)
        if 0 not in x.stride() and native.numel():
            ours, theirs = next(iter(results.values())).squeeze(), native.squeeze()
            assert ours.stride() == theirs.stride(), summary((x, y))

    holds(check)


def test_copy_between_views_writes_nothing_else(device, holds):
    def check(draw):
        shape = draw(shapes())
        source = draw(views(shape, draw(st.sampled_from(DTYPES))))
        target = draw(views(shape, draw(st.sampled_from(FLOATS + FLOAT8)), writable=True))
        written = to_device(target, device) if device != "cpu" else copy_of(target)
        ty.copy(to_device(source, device), out=written)
        target.copy_(rounded(source.double(), target.dtype))
        problem = mismatch(whole(written), whole(target), exact=source.dtype != torch.float64)
        assert not problem, f"{summary((source, target))}: {problem}"

    def whole(x):
        return x.as_strided([x.untyped_storage().nbytes() // x.itemsize], [1], 0)

    def copy_of(x):
        return whole(x).clone().as_strided(x.shape, x.stride(), x.storage_offset())

    holds(check)


@pytest.mark.parametrize("name", ["sum", "mean", "max", "var", "logsumexp", "count_nonzero"])
def test_reductions(device, holds, name):
    def check(draw):
        shape = draw(shapes(0 if name in ("sum", "count_nonzero") else 1))
        any_dtype = name in ("sum", "max", "count_nonzero")
        x = draw(views(shape, draw(st.sampled_from(FLOATS + FLOAT8 + any_dtype * INTEGERS))))
        axes = draw(axes_of(shape))
        options = {"correction": 0} if name == "var" else {}
        expected = getattr(torch, name.replace("max", "amax"))(wide(x), axes, **options)
        if expected.is_floating_point() or name == "max":
            expected = rounded(expected, x.dtype)
        magnitudes = wide(x).abs().sum(axes).double() if name == "sum" else 0
        check_everywhere(device, expected, getattr(ty, name), x, axes, slack=1e-6 * magnitudes)

    holds(check)


@pytest.mark.parametrize("name", ["argmax", "argmin"])
def test_positions(device, holds, name):
    def check(draw):
        shape = draw(shapes(1))
        x = draw(views(shape, draw(st.sampled_from(FLOATS + FLOAT8 + INTEGERS))))
        axis = draw(st.none() | st.integers(0, len(shape) - 1))
        expected = getattr(torch, name)(wide(x).contiguous(), axis)
        check_everywhere(device, expected, getattr(ty, name), x, axis)

    holds(check)


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "cumsum"])
def test_along_one_axis(device, holds, name):
    def check(draw):
        shape = draw(shapes())
        x = draw(views(shape, draw(st.sampled_from(FLOATS + (name == "cumsum") * INTEGERS))))
        axis = draw(st.integers(-len(shape), len(shape) - 1))
        expected = getattr(torch, name)(wide(x), axis)
        expected = expected.to(x.dtype) if x.is_floating_point() else expected
        slack = 1e-5 * wide(x).abs().cumsum(axis) if name == "cumsum" else 0
        check_everywhere(device, expected, getattr(ty, name), x, axis, slack=slack)

    holds(check)


@pytest.mark.parametrize("name", ["layer_norm", "rms_norm"])
def test_norms(device, holds, name):
    def check(draw):
        shape, dtype = draw(shapes(1)), draw(st.sampled_from(FLOATS))
        x, weight = draw(views(shape, dtype)), draw(views(shape[-1:], dtype))
        expected = getattr(F, name)(wide(x), shape[-1:], wide(weight), eps=0.125).to(dtype)
        check_everywhere(device, expected, getattr(ty, name), x, weight, eps=0.125, slack=1e-4)

    holds(check)


def test_cross_entropy(device, holds):
    def check(draw):
        shape = draw(shapes(1))
        logits = draw(views(shape, draw(st.sampled_from(FLOATS))))
        target = torch.arange(math.prod(shape[:-1])).reshape(shape[:-1]) * 7 % shape[-1]
        options = {"ignore_index": 1, "reduction": draw(st.sampled_from(["none", "mean"]))}
        losses = F.cross_entropy(wide(logits).reshape(-1, shape[-1]), target.flatten(), **options)
        expected = losses.reshape(target.shape) if losses.dim() else losses
        expected = expected.to(logits.dtype)
        check_everywhere(device, expected, ty.cross_entropy, logits, target, **options)

    holds(check)


def test_take_and_concat(device, holds):
    def check(draw):
        shape, dtype = draw(shapes(1)), draw(st.sampled_from(FLOATS + INTEGERS))
        x, axis = draw(views(shape, dtype)), draw(st.integers(0, len(shape) - 1))
        places = st.integers(-shape[axis], shape[axis] - 1)
        indices = torch.tensor(draw(st.lists(places, min_size=6, max_size=6))).reshape(2, 3)
        check_everywhere(device, x[(slice(None),) * axis + (indices,)], ty.take, x, indices, axis)
        shape[axis] = draw(st.sampled_from([shape[axis], 1, 0]))
        parts = [x, draw(views(shape, dtype)), x]
        check_everywhere(device, torch.cat(parts, axis), ty.concat, parts, axis)

    holds(check)
