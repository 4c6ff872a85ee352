"""An operator with several results, by each road that leads to one."""

import numpy as np
import pytest
import torch

import tilery as ty


def example(device):
    torch.manual_seed(0)
    return torch.randn(5, 37, device=device)


def test_a_call_gives_a_tuple_and_fills_outs(device):
    x = example(device)
    expected = tuple(x.cummax(1))
    torch.testing.assert_close(ty.cummax(x, 1), expected)
    out = tuple(map(torch.empty_like, expected))
    assert all(a is b for a, b in zip(ty.cummax(x, 1, out=out), out, strict=True))
    torch.testing.assert_close(out, expected)
    torch.testing.assert_close(ty.plan(ty.cummax, x, 1)(x), expected)
    with pytest.raises(ValueError, match="out must hold 2 arrays, got 1"):
        ty.cummax(x, 1, out=out[0])


def test_numpy_arrays_fused_or_not():
    x = np.array([1.0, 3, 2, 3], np.float32)
    for function in (ty.cummax, ty.fuse(lambda x, axis: ty.cummax(x, axis))):
        values, indices = function(x, 0)
        assert (values.tolist(), indices.tolist()) == ([1, 3, 3, 3], [0, 1, 1, 3])
    assert ty.fuse(lambda x: ty.cummax(x, 0)[1] + 1)(x).tolist() == [1, 2, 2, 4]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda f: f,
        ty.fuse,
        ty.plan,
        lambda f: torch.compile(f, backend="aot_eager", fullgraph=True, dynamic=True),
    ],
    ids=["eager", "fused", "planned", "compiled"],
)
def test_gradients(wrap, device):
    def loss(cummin, x):
        values, indices = cummin(x, 1)
        return values * indices

    x = example(device).requires_grad_()
    if wrap is ty.plan:
        actual = loss(ty.plan(ty.cummin, x, 1), x)
    else:
        actual = wrap(lambda x: loss(ty.cummin, x))(x)
    expected = loss(torch.cummin, x)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (actual, expected)))
