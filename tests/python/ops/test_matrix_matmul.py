"""matmul and linear against float64, through every schedule."""

import itertools
import re

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import tilery as ty

from .products import check_product, laid_out, product_and_slack, randn
from .support import FLOAT8, FLOATS, check_everywhere, mismatch, name_of, to_device


@pytest.mark.parametrize("dtype", FLOATS + FLOAT8, ids=name_of)
@pytest.mark.parametrize("sizes", [(256, 192, 384), (131, 77, 203)], ids=str)
def test_each_dtype(device, dtype, sizes):
    m, k, n = sizes
    check_product(device, ty.linear, F.linear, randn(m, k, dtype=dtype), randn(n, k, dtype=dtype))


LAYOUTS = [*itertools.product(["rows", "transposed"], repeat=2)]
LAYOUTS += [("padded", "padded"), ("offset", "rows"), ("transposed", "offset"), ("stepped",) * 2]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=name_of)
@pytest.mark.parametrize(("left", "right"), LAYOUTS)
def test_each_layout(device, dtype, left, right):
    a, b = randn(136, 200, dtype=dtype), randn(200, 264, dtype=dtype)
    check_product(device, ty.matmul, torch.matmul, laid_out(a, left), laid_out(b, right))


@pytest.mark.parametrize(
    "sizes",
    [
        (1, 1024, 520),
        (16, 4096, 328),
        (63, 512, 1001),
        (1001, 256, 3),
        (3, 20000, 5),
        (200, 1, 300),
    ],
    ids=str,
)
def test_skinny_shapes(device, sizes):
    m, k, n = sizes
    x, weight, bias = (randn(*shape, dtype=torch.float16) for shape in [(m, k), (n, k), (n,)])
    check_product(device, ty.linear, F.linear, x, weight, bias)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((72,), (72,)),
        ((72,), (72, 40)),
        ((40, 72), (72,)),
        ((72,), (3, 72, 40)),
        ((3, 40, 72), (72,)),
        ((40, 72), (70, 72, 1)),
        ((5, 1, 72), (72, 40)),
        ((3, 80, 72), (3, 72, 40)),
        ((80, 72), (3, 72, 40)),
        ((2, 1, 80, 72), (3, 72, 40)),
        ((2, 1, 3, 1, 8, 72), (2, 1, 2, 72, 40)),
    ],
    ids=str,
)
def test_batches_and_vectors(device, a, b):
    a, b = randn(*a, dtype=torch.bfloat16), randn(*b, dtype=torch.bfloat16)
    check_product(device, ty.matmul, torch.matmul, a, b)


@pytest.mark.parametrize("axes", [(0,), (1,), (2,), (0, 1, 2)], ids=str)
def test_an_expanded_operand_is_not_copied(device, axes):
    shape = (3, 72, 72)
    a = randn(*(1 if axis in axes else n for axis, n in enumerate(shape))).expand(shape)
    check_product(device, ty.matmul, torch.matmul, a, a.mT)
    plan = ty.plan(ty.matmul, *to_device((a, a.mT), device))
    assert [kernel.bytes for kernel in plan.kernels] == [
        2 * a.untyped_storage().nbytes() + a.numel() * 4
    ]


def test_negative_strides():
    a, b = (np.random.default_rng(0).integers(-9, 9, (2, 37, 37)).astype(np.float32) for _ in "ab")
    a, b = a[::-1, ::-1], b[:, ::-1, ::-1]
    np.testing.assert_array_equal(ty.matmul(a, b), a @ b)


@pytest.mark.parametrize("layout", ["transposed", "padded", "offset", "stepped"])
def test_out_may_be_any_view(device, layout):
    a, b = randn(2, 136, 72, dtype=torch.bfloat16), randn(72, 200, dtype=torch.bfloat16)
    expected, slack = product_and_slack(torch.matmul, (a, b), {})
    out = to_device(laid_out(torch.zeros_like(expected), layout), device)
    memory = out.new_empty(0).set_(out.untyped_storage())
    around = int(memory.isnan().sum())
    assert ty.matmul(a.to(device), b.to(device), out=out) is out
    assert not mismatch(out, expected, slack)
    assert int(memory.isnan().sum()) == around


def test_out_may_be_an_operand(device):
    a = torch.randint(-3, 4, (136, 136), device=device).float()
    expected = a.double() @ a.double()
    assert torch.equal(ty.matmul(a, a, out=a).double(), expected)


def test_float32_is_not_rounded_unless_asked(device):
    a = torch.full((64, 64), 2049.25)
    check_everywhere(device, a, ty.matmul, a, torch.eye(64), exact=True)


def test_tf32_rounds_each_factor_at_most_to_10_bits(device):
    a, b = randn(136, 200), randn(264, 200)
    expected, slack = product_and_slack(F.linear, (a, b), {}, share=2**-9)
    check_everywhere(device, expected, ty.linear, a, b, slack=slack, tf32=True)


@pytest.mark.parametrize("dtype", FLOAT8, ids=name_of)
def test_float8_accumulates_in_float32(device, dtype):
    a, b = torch.ones(72, 4096), torch.ones(72, 4096)
    a[:, 0], b[:, 0] = 256, 256
    wide = ty.fuse(lambda a, b: ty.astype(ty.linear(a, b), "float32"))
    check_everywhere(device, a @ b.T, wide, a.to(dtype), b.to(dtype), exact=True)


def test_a_sum_of_nothing_is_zero(device):
    out = torch.full((2, 5, 7), torch.nan, device=device)
    ty.matmul(out.new_ones(2, 5, 0), out.new_ones(2, 0, 7), out=out)
    assert not out.any()
    bias = torch.arange(7.0, device=device)
    assert torch.equal(ty.linear(out.new_ones(5, 0), out.new_ones(7, 0), bias), bias.expand(5, 7))
    assert ty.matmul(out.new_ones(0, 3), out.new_ones(3, 4)).shape == (0, 4)


def test_nan_and_infinity_reach_only_their_rows(device):
    a, b = randn(131, 77, dtype=torch.bfloat16), randn(203, 77, dtype=torch.bfloat16).abs() + 1
    a[5, 76], a[6, 0] = torch.nan, torch.inf
    check_product(device, ty.linear, F.linear, a, b)


def test_tuning_checks_its_candidates(device, capfd):
    a, b = randn(131, 77), randn(203, 77)
    expected, slack = product_and_slack(F.linear, (a, b), {})
    a, b = to_device((a, b), device)
    assert not mismatch(ty.plan(ty.linear, a, b, tune=True)(a, b), expected, slack)
    assert "wrong result" not in capfd.readouterr().err


@pytest.mark.parametrize(
    ("name", "shapes", "text"),
    [
        ("matmul", [(2, 3), (4, 5)], "b has rows, got a float32 (2, 3) and b float32 (4, 5)"),
        ("matmul", [(), (3,)], "1 or more, got a float32 () and b float32 (3,)"),
        ("matmul", [(2, 1, 3), (4, 3, 1)], "got a float32 (2, 1, 3) and b float32 (4, 3, 1)"),
        ("linear", [(2, 3), (3, 4)], "got x float32 (2, 3) and weight float32 (3, 4)"),
        ("linear", [(2, 3), (4, 3), (3,)], "got weight float32 (4, 3) and bias float32 (3,)"),
    ],
)
def test_mismatched_shapes_are_both_shown(name, shapes, text):
    with pytest.raises(ValueError, match=f"^{name}: .*{re.escape(text)}"):
        getattr(ty, name)(*map(torch.ones, shapes))


def test_mismatched_dtypes_are_both_shown():
    x = torch.ones(2, 2)
    with pytest.raises(TypeError, match=r"got a float32 \(2, 2\) and b float16 \(2, 2\)"):
        ty.matmul(x, x.half())
    with pytest.raises(TypeError, match=r"got x float32 \(2, 2\) and bias float64 \(2,\)"):
        ty.linear(x, x, x[0].double())
    with pytest.raises(TypeError, match="matmul: the dtype must be a float, got int64"):
        ty.matmul(x.long(), x.long())
