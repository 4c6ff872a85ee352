"""Each limit in docs/settings.md is reached, and going past it is refused by name."""

import itertools

import numpy as np
import pytest

import tilery as ty
from tilery._graph import builder
from tilery.layout import Layout


@pytest.mark.falls_back
def test_axes():
    assert ty.add(np.ones((1,) * 16), 1).ndim == 16
    with pytest.raises(ValueError, match="17 axes; the limit is 16"):
        ty.add(np.ones((1,) * 17), 1)
    with pytest.raises(ValueError, match="at most 16 axes, but got 17"):
        ty.plan(ty.fuse(lambda x: x[None]), np.ones((1,) * 16))


def test_elements():
    column, row = ty.Spec((2**28, 1), "uint8"), ty.Spec((2**28,), "uint8")
    assert ty.plan(ty.add, column, row).outputs == [ty.Spec((2**28, 2**28), "uint8")]
    with pytest.raises(ValueError, match=r"at most 2\^56 elements"):
        ty.plan(ty.add, column, ty.Spec((2**28 + 1,), "uint8"))


def test_nodes():
    def function(x, weight):
        for _ in range(builder.MOST_NODES // 10):
            x = ty.layer_norm(x, weight, weight)
        return x

    with pytest.raises(ValueError, match=f"^function: .* at most {builder.MOST_NODES} nodes$"):
        ty.fuse(function)(np.ones((2, 3)), np.ones(3))


def test_a_function_that_never_ends_is_stopped(monkeypatch):
    def function(x):
        for _ in itertools.count():
            x = x + 1

    monkeypatch.setattr(builder, "MOST_NODES", 100)
    with pytest.raises(ValueError, match=r"at most 100 nodes\n.*x = x \+ 1"):
        ty.fuse(function)(np.ones(2))


def test_layout_modes():
    assert ty.layout.rank(Layout((1,) * 63)) == 63
    with pytest.raises(ValueError, match="more than 64 modes"):
        Layout((1,) * 64)
    deepest = "(" * 16 + "1" + ")" * 16
    assert ty.layout.depth(Layout(f"{deepest}:{deepest}")) == 16
    with pytest.raises(ValueError, match="nested more than 16 deep"):
        Layout(f"({deepest}):({deepest})")


def test_blocks():
    kernel = ty.Kernel(
        "struct Idle { TILERY_KERNEL void operator()(auto, auto) const {} };", "Idle"
    )
    kernel(np.ones(1), grid=(0, 65535, 65535))
    for grid in [(2**31,), (1, 65536), (1, 1, 65536)]:
        with pytest.raises(ValueError, match="from 0 to 2147483647, 65535 and 65535"):
            kernel(np.ones(1), grid=grid)
