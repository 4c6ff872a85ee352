"""Modes, aliases and writes that the recorded steps alone would not show."""

import numpy as np
import pytest
import torch

import tilery as ty

from .support import check_gradients


class Reversed(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x)
    backward = staticmethod(lambda context, g: -g)


class Given(Reversed):
    forward = staticmethod(lambda context, x: torch.ones(2))


def test_a_custom_backward_is_never_lost():
    function, x = ty.fuse(lambda x: Reversed.apply(x) * 2), torch.ones(2, requires_grad=True)
    for each in (function, ty.fuse(lambda x: Given.apply(x) + x)):
        with pytest.raises(TypeError, match=r"torch\.autograd\.Function"):
            each(x)
    with pytest.raises(Exception, match=r"torch\.autograd\.Function"):
        torch.compile(function, fullgraph=True, backend="aot_eager")(x)
    with torch.no_grad():
        assert function(x).tolist() == [2, 2]


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_gradients_turned_off_inside(mode):
    def function(x):
        with mode():
            peak = x.abs().max()
        return x - peak

    check_gradients(ty.fuse(function), function, torch.randn(5))
    if mode is torch.no_grad:
        compiled = torch.compile(ty.fuse(function), fullgraph=True, backend="aot_eager")
        check_gradients(compiled, function, torch.randn(5))


@pytest.mark.falls_back
def test_a_write_with_gradients_turned_off():
    def function(x):
        h = x * 2
        with torch.no_grad():
            h *= 3
        h.detach().add_(1)
        return h * x

    check_gradients(ty.fuse(function), function, torch.randn(5))


def test_a_call_that_returns_its_tensor_keeps_the_gradient():
    def function(x):
        with torch.no_grad():
            same, copied, row = x.to(x.dtype), x.to(x.dtype, copy=True), (x * 2).contiguous()
        alias = +(h := x * 3)
        alias += 1
        return same * x * copied * row, h

    check_gradients(ty.fuse(function), function, torch.randn(5))


def test_gradients_can_be_turned_on_inside():
    function = ty.fuse(torch.enable_grad()(lambda x: x * 2))
    x = torch.ones(2, requires_grad=True)
    assert function(x).requires_grad
    with torch.no_grad():
        y = function(x)
        z = ty.fuse(lambda x: torch.enable_grad()(torch.mul)(x * 5, x))(x)
    assert [torch.autograd.grad(each.sum(), x)[0][0] for each in (y, z)] == [2, 5]


@pytest.mark.parametrize("outer", [False, True])
def test_autocast_switched_inside(outer):
    def function(x):
        with torch.autocast("cpu", enabled=not outer):
            inner = x.prod()
        return inner, x.prod()

    x = torch.ones(2, dtype=torch.bfloat16)
    with torch.autocast("cpu", enabled=outer):
        assert [y.dtype for y in ty.fuse(function)(x)] == [y.dtype for y in function(x)]


def test_another_default_dtype():
    x, functions = torch.arange(3), [ty.fuse(lambda x: x / 3), ty.fuse(lambda x: x.exp())]
    assert [function(x).dtype for function in functions] == [torch.float32] * 2
    torch.set_default_dtype(torch.float64)
    try:
        for function in functions:
            torch.testing.assert_close(function(x), function.__wrapped__(x), rtol=1e-14, atol=0)
            assert function(x.float()).dtype == torch.float32
    finally:
        torch.set_default_dtype(torch.float32)


def test_an_array_that_changes_after_its_use():
    def function(x, make):
        w = make(3)
        y = x * w
        w += 1
        return y + x * w

    assert ty.fuse(function)(np.ones(3), np.ones).tolist() == [3, 3, 3]
    with torch.inference_mode():
        assert ty.fuse(function)(torch.ones(3), torch.ones).tolist() == [3, 3, 3]
    assert ty.fuse(function)(torch.ones(3), torch.ones).tolist() == [3, 3, 3]


def test_numpy_scalars_never_change():
    def function(x):
        total = alias = x.sum()
        alias += 1
        element = x[0]
        element *= 1.5
        h = x * 2
        before = h[1]
        h += 1
        return total, alias, element, before, h[1]

    x = np.arange(1, 4)
    assert ty.fuse(function)(x) == function(x)


def test_identity_and_is_tensor():
    function = ty.fuse(lambda a, b: a * 3 if a is b and torch.is_tensor(a) else a - b)
    same = ty.fuse(lambda a, b: a * 3 if a is b else a - b)
    x, y = torch.ones(1), torch.ones(1)
    for each in (function, same):
        assert [each(x, other).item() for other in (y, x, y, x)] == [0, 3, 0, 3]


def test_a_plan_keeps_the_results_that_it_promised():
    plan = ty.plan(ty.fuse(lambda x: x / 2), ty.Spec((3,), "int32"))
    assert plan(torch.ones(3, dtype=torch.int32)).dtype == torch.float32
    with pytest.raises(TypeError, match=r"planned as .*float32.*float64"):
        plan(np.ones(3, np.int32))


def test_modules_give_contiguous_results():
    x = torch.randn(2, 4, 3).mT
    for module in (ty.nn.LayerNorm(4), ty.nn.RMSNorm(4)):
        assert module(x).is_contiguous()


def test_unsigned_sums_and_flips_of_rank_zero():
    x = np.full(3, 200, np.uint8)
    total = ty.fuse(lambda x: x.sum())(x)
    assert (total, total.dtype) == (600, np.uint64)
    assert ty.fuse(lambda x: x.sum(dtype=np.int64))(x) == 600
    assert ty.fuse(lambda x: x.flip(0))(torch.tensor(2.0)).item() == 2


def test_jax_transforms_are_refused_and_it_loses_no_value(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    with jax.default_device(jax.devices("cpu")[0]):
        for function in (ty.sum, ty.fuse(lambda x: x.sum())):
            for transform in (jax.jit, jax.grad, jax.vmap):
                with pytest.raises(TypeError, match=r"cannot run under jax\.jit"):
                    transform(function)(jax.numpy.ones(3))
        x = jax.numpy.full(3, 2**30, "int32")
        assert (ty.sum(x[:1]).dtype, ty.sum(x[:1])) == (x.dtype, 2**30)
        with pytest.raises(ValueError, match="int64 result 3221225472: turn on jax_enable_x64"):
            ty.sum(x)
        with pytest.raises(TypeError, match="float64 result"):
            ty.astype(x, "float64")
        with jax.enable_x64(True):
            assert ty.sum(x) == 3 * 2**30
        assert ty.fuse(lambda x: (x, isinstance(x + 1, jax.Array)))(x)[1]
