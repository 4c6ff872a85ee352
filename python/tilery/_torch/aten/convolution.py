"""Convolution and its backward pass, with torch's TF32 setting."""

from collections.abc import Sequence
from typing import Any

import torch

from tilery._graph import copies, ops
from tilery._graph.builder import UnsupportedError, Value
from tilery._torch.aten.table import Output, lowering


def _conv_tf32() -> bool:
    return bool(torch.backends.cudnn.conv.fp32_precision == "tf32")  # type: ignore[attr-defined]


@lowering("convolution")
def _convolution(
    out: Output,
    x: Value,
    weight: Value,
    bias: Any,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Value:
    if not x.is_float:
        raise UnsupportedError(f"a convolution of {x.dtype}")
    operator = getattr(ops, f"conv{'_transpose' * transposed}{x.ndim - 2}d")
    options = stride, padding, dilation, out.setting(_conv_tf32), groups
    result: Value = operator(x, weight, bias, *options, *[output_padding] * transposed)
    return result


@lowering("convolution_backward")
def _convolution_backward(
    out: Output, gradient: Value, x: Value, weight: Value, _: Any, *options: Any
) -> Any:
    *geometry, (of_x, of_weight, of_bias) = options
    return (
        copies.gradient(lambda x: _convolution(out, x, weight, None, *geometry), x, gradient)
        if of_x
        else None,
        copies.gradient(lambda w: _convolution(out, x, w, None, *geometry), weight, gradient)
        if of_weight
        else None,
        ops.sum(gradient, (0, *range(2, gradient.ndim))) if of_bias else None,
    )
