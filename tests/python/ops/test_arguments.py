"""Arguments: what is refused and how, what is accepted, and the rules for `out`."""

import inspect
import re

import numpy as np
import pytest
import torch

import tilery as ty

from .support import FLOATS, INTEGERS

X = np.ones((2, 3), np.float32)
BYTES = np.ones(3, np.uint8)

REFUSALS = [
    ("add(X, X.T)", ValueError, "add: shapes must broadcast together, got (2, 3) and (3, 2)"),
    ("add(X, 'a')", TypeError, "add: y must be an array or a number, got str"),
    ("add(X, 1 << 70)", ValueError, "add: y must fit int64"),
    ("add(1, 2)", TypeError, "add: at least one argument must be an array"),
    ("add(X, None)", TypeError, "add: y must be given"),
    ("add(X, X, out=X.T)", ValueError, "add: out must have the result's shape (2, 3), got (3, 2)"),
    ("lt(X, X, out=X)", TypeError, "lt: out must have the result's dtype bool, got float32"),
    ("sum(X, 2)", ValueError, "sum: axis must be in [-2, 1] for rank 2, got 2"),
    ("sum(X, (1, -1))", ValueError, "sum: an axis may appear only once, got (1, -1)"),
    ("sum(X, 1.0)", TypeError, "sum: axis must be an integer, got float"),
    ("sum(X, 0, dim=1)", TypeError, "sum: give axis or dim, got both"),
    ("max(X[:0], 0)", ValueError, "max: a reduction with no identity needs at least one element"),
    ("cumsum(X)", TypeError, "cumsum: axis must be given"),
    ("softmax(BYTES)", TypeError, "softmax: the dtype must be a float, got uint8"),
    (
        "bitwise_or(X, 1)",
        TypeError,
        "bitwise_or: the dtype must be bool or an integer, got float32",
    ),
    ("neg(X > 0)", TypeError, "neg: the dtype must be an integer or a float, got bool"),
    ("pow(BYTES, -1)", ValueError, "pow: an integer's power must not be negative, got -1"),
    ("clamp(X)", ValueError, "clamp: min or max must be given"),
    (
        "clamp(BYTES, -20, 700)",
        ValueError,
        "clamp: min must lie in uint8's range [0, 255], got -20",
    ),
    ("clamp(X.astype('f2'), max=7e4)", ValueError, "float16's range [-65504, 65504], got 70000"),
    ("where(X, X, X)", TypeError, "where: condition must be a bool array, got an array of float32"),
    ("gelu(X, approximate='x')", ValueError, 'approximate must be one of "none", "tanh", got "x"'),
    ("astype(X, 'complex64')", TypeError, "complex64"),
    ("layer_norm(X, X[0, :2])", ValueError, "weight must have the shape (3,) that x (2, 3) ends"),
    ("cross_entropy(X, BYTES)", ValueError, "cross_entropy: target must have the shape (2,)"),
    ("take(X, X)", TypeError, "take: indices must be an integer array"),
    ("concat([], 0)", ValueError, "concat: arrays must not be empty"),
    ("concat([X, X.T], 0)", ValueError, "may differ only on axis 0, got (2, 3) and (3, 2)"),
    ("copy(X, out=BYTES)", ValueError, "copy: shape (2, 3) must broadcast to (3,)"),
    ("take(X.reshape((1,) * 15 + (6,)), X.astype(int))", ValueError, "16"),
]


@pytest.mark.parametrize(("call", "error", "words"), REFUSALS, ids=[row[0] for row in REFUSALS])
def test_refusals_name_the_rule_and_write_nothing(call, error, words):
    with pytest.raises(error, match=re.escape(words)):
        eval(f"ty.{call}")
    assert (X == 1).all()
    assert (BYTES == 1).all()


def test_a_bound_is_checked_on_every_call():
    assert ty.clamp(BYTES, 2, 9).tolist() == [2, 2, 2]
    with pytest.raises(ValueError, match=r"max must lie in .* got 700"):
        ty.clamp(BYTES, 2, 700)


@pytest.mark.gpu
def test_mixed_devices_are_both_named():
    with pytest.raises(ValueError, match=r"add: .* x on cuda:0 and y on cpu"):
        ty.add(torch.ones(3, device="cuda"), torch.ones(3))


def test_promotion_is_pytorchs():
    dtypes = [torch.bool, *INTEGERS, *FLOATS]
    arrays = [torch.ones(shape, dtype=dtype) for dtype in dtypes for shape in [(), (2,)]]
    for x in arrays:
        for y in [*arrays, True, 3, 0.5]:
            assert ty.add(x, y).dtype == ty.add(y, x).dtype == torch.result_type(x, y), (x, y)


def test_results_are_of_the_arguments_library():
    assert type(ty.relu(X)) is np.ndarray
    assert type(ty.mul(np.float64(2), torch.ones(2))) is torch.Tensor
    assert ty.mul(X, np.float64(2)).dtype == np.float32


@pytest.mark.parametrize("dtype", ["int16", torch.int16, np.int16, np.dtype("int16")], ids=repr)
def test_dtypes_by_any_name(dtype):
    assert ty.astype(X, dtype).dtype == np.int16


def test_negative_strides():
    x = np.arange(600.0).reshape(20, 30)[::-1, ::-2]
    np.testing.assert_array_equal(ty.cumsum(x, 1), x.cumsum(1))
    np.testing.assert_array_equal(ty.argmax(x), 0)
    np.testing.assert_array_equal(ty.add(x, 1, out=np.empty((20, 15))[::-1]), x + 1)


def test_signatures():
    assert ty.sum(X, dim=1, keepdim=True).shape == (2, 1)
    parameters = inspect.signature(ty.var).parameters
    assert parameters["correction"].default == 0
    assert parameters["keepdims"].kind == inspect.Parameter.KEYWORD_ONLY


def test_bias_relu(device):
    x, bias = torch.randn(37, 130, device=device), torch.randn(130, device=device)
    assert torch.equal(ty.bias_relu(x, bias), (x + bias).relu())


def test_out_may_be_an_input(device):
    x = torch.full((1000,), 3.0, device=device)
    assert ty.mul(x, 2, out=x) is x
    assert (x == 6).all()


@pytest.mark.parametrize("kind", ["transposed", "shifted", "softmax", "row"])
def test_other_overlap_gives_the_out_of_place_answer(device, kind):
    ramp = torch.arange(90_000.0, device=device).reshape(300, 300)
    function, arguments, out = {
        "transposed": (ty.add, (ramp, ramp.T), ramp),
        "shifted": (ty.neg, (ramp[:-1],), ramp[1:]),
        "softmax": (ty.softmax, (ramp,), ramp),
        "row": (ty.add, (ramp, ramp[0]), ramp),
    }[kind]
    expected = function(*arguments)
    assert torch.equal(function(*arguments, out=out), expected)


def test_out_may_be_empty(device):
    x, out = torch.empty(0, 3, device=device), torch.empty(0, 3, device=device)
    assert ty.softmax(x, out=out) is out
    assert ty.sum(x, 0, out=torch.full((3,), torch.nan, device=device)).tolist() == [0, 0, 0]


def test_out_may_not_be_broadcast(device):
    x = torch.ones(4, 3, device=device)
    with pytest.raises(ValueError, match="relu: out must not hold one element twice"):
        ty.relu(x, out=torch.empty(3, device=device).expand(4, 3))


def test_autograd_notices_a_write_to_what_it_saved(device):
    saved = torch.ones(3, device=device)
    loss = (torch.ones(3, device=device, requires_grad=True) * saved).sum()
    ty.add(saved, 1, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
