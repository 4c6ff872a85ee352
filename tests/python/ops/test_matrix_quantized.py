"""Quantised weights, and products of float8 and int8, against float64."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import tilery as ty

from .products import laid_out, product_and_slack, randn
from .support import check_everywhere, map_tensors, mismatch, name_of, to_device

BF16, E4M3, E5M2 = torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2


def decoded(values, scales, zeros=None):
    """The documented format, read with torch alone."""
    if values.dtype == torch.uint8:
        values = torch.stack([values & 15, values >> 4], -1).flatten(1)
        zeros = torch.full(scales.shape, 8) if zeros is None else zeros
    values = values.double().unflatten(1, (scales.shape[1], -1))
    if zeros is not None:
        values = values - zeros[..., None]
    return (values * scales.double()[..., None]).flatten(1).to(scales.dtype)


@pytest.mark.parametrize(
    ("form", "options", "steps"),
    [
        ("int4", {"group": 32}, 7),
        ("int4", {"group": 64, "zero_points": True}, 7.5),
        ("int8", {}, 127),
        ("fp8", {"group": 96}, 14),
    ],
    ids=str,
)
def test_quantize_errs_by_half_a_step(device, form, options, steps):
    weight = randn(37, 192) * torch.logspace(-20, 20, 37)[:, None]
    weight[3], weight[4] = 0, weight[4].abs()
    packed = ty.quantize(weight.to(device), form, **options)
    assert type(packed) is ty.Quantized
    assert (packed.zeros is not None) == ("zero_points" in options)
    restored = ty.dequantize(*packed).cpu()
    assert torch.equal(restored, decoded(*map_tensors(torch.Tensor.cpu, tuple(packed))))
    groups = weight.unflatten(1, (packed.scales.shape[1], -1))
    half_step = groups.abs().amax(-1, keepdim=True) / steps / 2
    assert ((restored.view(groups.shape) - groups).abs() <= half_step * 1.0001).all()


def test_a_nan_spoils_only_its_group():
    weight = np.ones((2, 8), np.float32)
    weight[1, 5] = np.nan
    restored = ty.dequantize(*ty.quantize(weight, "int4", group=4))
    np.testing.assert_array_equal(restored, [[1] * 8, [1] * 4 + [np.nan] * 4])


@pytest.mark.parametrize(
    ("form", "options", "dtype", "sizes"),
    [
        ("int4", {"group": 128}, BF16, (1, 1024, 300)),
        ("int4", {"group": 64, "zero_points": True}, torch.float16, (19, 448, 131)),
        ("int4", {"group": 256, "zero_points": True}, BF16, (300, 512, 264)),
        ("int4", {}, BF16, (5, 202, 1)),
        ("int4", {"group": 6}, torch.float32, (3, 90, 70)),
        ("int8", {}, BF16, (16, 1000, 200)),
        ("int8", {"group": 32}, torch.float16, (70, 160, 65)),
        ("fp8", {"group": 128}, BF16, (8, 384, 129)),
        ("fp8", {}, torch.float64, (8, 40, 9)),
    ],
    ids=str,
)
def test_linear_is_that_of_the_dequantized_weight(device, form, options, dtype, sizes):
    m, k, n = sizes
    x, weight, bias = (randn(*shape, dtype=dtype) for shape in [(m, k), (n, k), (n,)])
    packed = ty.quantize(weight, form, **options)
    expected, slack = product_and_slack(F.linear, (x, decoded(*packed), bias), {})
    check_everywhere(device, expected, ty.quantized_linear, x, *packed, bias, slack=slack)
    x, packed, bias = to_device((x, tuple(packed), bias), device)
    assert not mismatch(ty.linear(x[None], ty.Quantized(*packed), bias)[0], expected, slack)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, E4M3, E5M2], ids=name_of)
def test_every_code_in_any_layout(device, dtype):
    values = torch.arange(256).to(torch.uint8).view(dtype)[:, None].expand(256, 128).contiguous()
    values, scales = values.T.contiguous().T, torch.full((256, 1), 0.75, dtype=BF16)
    weight = decoded(values, scales)
    x = laid_out(torch.ones(2, weight.shape[1], dtype=BF16), "offset")
    expected = F.linear(x.double(), weight.double()).to(BF16)
    check_everywhere(device, expected, ty.quantized_linear, x, values, scales, exact=True)


def test_the_input_has_a_gradient_and_an_epilogue_fuses(device):
    x = randn(2, 9, 256, dtype=BF16).to(device).requires_grad_()
    packed = ty.quantize(randn(72, 256, dtype=BF16).to(device), "int4", group=128)
    g = randn(2, 9, 72, dtype=BF16)
    ty.linear(x, packed).backward(g.to(device))
    weight = ty.dequantize(*packed).cpu()
    assert not mismatch(x.grad, *product_and_slack(torch.matmul, (g, weight), {}))

    for layer in (ty.linear, lambda x, packed: ty.linear(x, ty.dequantize(*packed))):
        fused = ty.fuse(lambda x, packed, layer=layer: ty.relu(layer(x, packed)))
        plan = ty.plan(fused, x.detach(), packed)
        assert plan.kernels[0].schedule.startswith("quantized matmul")
        assert len(plan.kernels) == 1 + plan.kernels[0].schedule.endswith("matmul split")
        assert not mismatch(fused(x.detach(), packed), ty.linear(x.detach(), packed).relu().cpu())


def spread(scales, shape):
    for axis, length in enumerate(shape):
        if scales.shape[axis] not in (1, length):
            scales = scales.repeat_interleave(128, axis).narrow(axis, 0, length)
    return scales.double()


@pytest.mark.parametrize(
    ("dtypes", "down", "across", "layout"),
    [
        ((E4M3, E4M3), (1, 1), (1, 1), "transposed"),
        ((E5M2, E5M2), (200, 1), (1, 264), "rows"),
        ((E5M2, E4M3), (200, 1), (1, 1), "transposed"),
        ((E4M3, E4M3), (200, 3), (3, 3), "transposed"),
        ((E4M3, E4M3), (2, 3), (3, 264), "rows"),
        ((E4M3, E4M3), (200, 3), (1, 264), "transposed"),
        ((torch.int8, torch.int8), (200, 1), (1, 264), "transposed"),
    ],
    ids=str,
)
def test_scaled_matmul(device, dtypes, down, across, layout):
    # Small whole numbers have exact sums even in wgmma's few bits.
    a, b = torch.randint(-3, 4, (200, 336)), torch.randint(-3, 4, (336, 264))
    a_scales, b_scales, bias = torch.rand(down), torch.rand(across), randn(264, dtype=BF16)
    wide = (a * spread(a_scales, a.shape), b * spread(b_scales, b.shape))
    expected = (wide[0] @ wide[1] + bias).to(BF16)
    b = b.T.contiguous().T if layout == "transposed" else b
    arguments = (a.to(dtypes[0]), b.to(dtypes[1]), a_scales, b_scales, bias, BF16)
    slack = 1e-6 * wide[0].abs() @ wide[1].abs()
    check_everywhere(device, expected, ty.scaled_matmul, *arguments, slack=slack)


@pytest.mark.parametrize(("fast", "share"), [(False, 2**-10), (True, 2**-5)])
def test_float8_sums_of_one_sign_keep_to_their_bound(device, fast, share):
    a, b = torch.rand(72, 4096).to(E4M3), torch.rand(136, 4096).to(E4M3).T
    expected = a.double() @ b.double()
    slack = share * expected
    check_everywhere(device, expected.float(), ty.scaled_matmul, a, b, slack=slack, fast=fast)


@pytest.mark.parametrize("sizes", [(131, 4099, 77), (256, 2048, 264), (1, 3000, 50)], ids=str)
@pytest.mark.parametrize("turned", [False, True])
def test_int8_sums_are_exact(device, sizes, turned):
    m, k, n = sizes
    a, b = torch.randint(100, 128, (m, k)), torch.randint(-128, -100, (k, n))
    b = b.T.contiguous().T if turned else b
    expected = (a.double() @ b.double()).int()
    check_everywhere(device, expected, ty.scaled_matmul, a.to(torch.int8), b.to(torch.int8))


CODES, SCALES, X = torch.zeros(3, 4, dtype=torch.uint8), torch.ones(3, 2), torch.ones(5, 8)
FP8 = torch.ones(4, 4).to(E4M3)


@pytest.mark.parametrize(
    ("call", "kind", "text"),
    [
        (lambda: ty.quantize(X, "int3"), ValueError, '"int4"'),
        (lambda: ty.quantize(X[0], "int8"), ValueError, r"\(out, in\)"),
        (lambda: ty.quantize(X, "int8", group=3), ValueError, "divide the 8 inputs, got 3"),
        (lambda: ty.quantize(X, "int4", group=1), ValueError, "be even"),
        (lambda: ty.quantize(X, "int8", group=0), ValueError, "got 0"),
        (lambda: ty.quantize(X, "fp8", zero_points=True), ValueError, "only int4"),
        (lambda: ty.dequantize(SCALES, SCALES), TypeError, "values must be uint8"),
        (lambda: ty.dequantize(CODES, torch.ones(3, 3)), ValueError, "divides the columns"),
        (lambda: ty.dequantize(CODES, SCALES, SCALES), TypeError, "must be uint8"),
        (lambda: ty.dequantize(CODES, SCALES, CODES), ValueError, "shape of scales"),
        (lambda: ty.linear(X[:, :4], ty.Quantized(CODES, SCALES)), ValueError, "8 inputs"),
        (lambda: ty.linear(X.half(), ty.Quantized(CODES, SCALES)), TypeError, "the same"),
        (lambda: ty.linear(X, ty.Quantized(CODES, SCALES), X[0]), ValueError, "bias"),
        (lambda: ty.scaled_matmul(X, X.T), TypeError, "float8, or both int8"),
        (lambda: ty.scaled_matmul(FP8, FP8[:3]), ValueError, r"\(K, N\)"),
        (lambda: ty.scaled_matmul(FP8, FP8, torch.ones(1, 4)), ValueError, "each row"),
        (lambda: ty.scaled_matmul(FP8, FP8, None, torch.ones(()).half()), TypeError, "float32"),
        (lambda: ty.scaled_matmul(FP8, FP8, dtype="int32"), TypeError, "must be a float"),
    ],
)
def test_mistakes_are_named(call, kind, text):
    with pytest.raises(kind, match=text):
        call()
