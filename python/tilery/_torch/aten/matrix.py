"""Products, with torch's meanings and its TF32 setting."""

from typing import Any

import torch

from tilery._graph import copies, ops, views
from tilery._graph.builder import UnsupportedError, Value
from tilery._torch.aten.table import TABLE, Output, lowering


def _matmul_tf32() -> bool:
    return bool(torch.backends.cuda.matmul.fp32_precision == "tf32")


@lowering("matmul mm.default bmm.default mv dot")
def _matmul(out: Output, a: Value, b: Value) -> Value:
    return ops.matmul(a, b, tf32=out.setting(_matmul_tf32))


@lowering("linear")
def _linear(out: Output, x: Value, weight: Value, bias: Any) -> Value:
    if bias is not None and bias.shape != weight.shape[:-1]:
        raise UnsupportedError("a bias that is not one for each output")
    return ops.linear(x, weight, bias, tf32=out.setting(_matmul_tf32))


@lowering("addmm.default baddbmm.default addmv")
def _addmm(out: Output, x: Value, a: Value, b: Value, beta: Any, alpha: Any) -> Any:
    if x.dtype != a.dtype:
        raise TypeError(f"the dtypes must be the same, got {x.dtype} and {a.dtype}")
    is_plain = type(beta) is int and type(alpha) is int and beta == alpha == 1
    if is_plain and b.ndim == 2 and x.shape == b.shape[1:]:
        return ops.linear(a, views.transpose(b), x, tf32=out.setting(_matmul_tf32))
    product: Value = _matmul(out, a, b).widened()
    if is_plain:
        return product + x.widened()
    # A beta of 0 hides any NaN in x.
    is_hidden = ops.eq(out.builder.full((), beta, product.dtype), 0)
    return product * alpha + ops.where(is_hidden, 0, x.widened() * beta)


@lowering("_scaled_mm.default")
def _scaled_mm(
    out: Output,
    a: Value,
    b: Value,
    a_scales: Value,
    b_scales: Value,
    bias: Any,
    result_scale: Any,
    dtype: Any,
    fast: bool,
) -> Value:
    if result_scale is not None:
        raise UnsupportedError("a scale for the result")
    return ops.scaled_matmul(a, b, a_scales, b_scales, bias, out.dtype, fast=fast)


@lowering("_int_mm.default")
def _int_mm(out: Output, a: Value, b: Value) -> Value:
    return ops.scaled_matmul(a, b)


@lowering("_weight_int8pack_mm")
def _int8_weights(out: Output, x: Value, values: Value, scales: Value) -> Value:
    return ops.quantized_linear(x, values, views.expand_dims(scales, 1))


@lowering("_grouped_mm")
def _grouped_mm(out: Output, a: Value, b: Value, ends: Any, bias: Any, dtype: Any) -> Value:
    if bias is not None or out.dtype != a.dtype or (a.ndim, b.ndim) == (3, 2):
        raise UnsupportedError("a grouped product with a bias, a wider result or groups of columns")
    return _matmul(out, a, b) if a.ndim == 3 else ops.grouped_matmul(a, b, ends)


# While it is compiled, transformers has operators of its own for experts that are not bfloat16.
TABLE["transformers::grouped_mm_fallback"] = lambda out, *given: ops.grouped_matmul(*given)
TABLE["transformers::grouped_mm_fallback_backward"] = lambda out, x, weights, ends, gradient: (
    copies.gradient(lambda x: ops.grouped_matmul(x, weights, ends), x, gradient),
    copies.gradient(lambda w: ops.grouped_matmul(x, w, ends), weights, gradient),
)
