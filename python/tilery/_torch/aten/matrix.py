"""Products, convolution and attention, with torch's meanings and its TF32 settings."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from tilery._graph import ops, views
from tilery._graph.builder import UnsupportedError, Value
from tilery._torch.aten.table import TABLE, WHOLE, Output, lowering


def _matmul_tf32() -> bool:
    return bool(torch.backends.cuda.matmul.fp32_precision == "tf32")


def _conv_tf32() -> bool:
    return bool(torch.backends.cudnn.conv.fp32_precision == "tf32")  # type: ignore[attr-defined]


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
    output_padding: Any,
    groups: int,
) -> Value:
    if transposed or groups != 1 or x.ndim > 4:
        raise UnsupportedError("a grouped, transposed or three-dimensional convolution")
    if x.ndim == 3:
        x, weight = views.expand_dims(x, 2), views.expand_dims(weight, 2)
        stride, padding, dilation = (1, *stride), (0, *padding), (1, *dilation)
    tf32 = out.setting(_conv_tf32)
    y = ops.conv2d(x, weight, bias, stride=stride, padding=padding, dilation=dilation, tf32=tf32)
    return y if len(out.shape) == 4 else views.reshape(y, out.shape)


def _causal_from_the_start(q: Value, k: Value, v: Value, scale: Any) -> Value:
    """torch lines the first query up with the first key, where tilery lines up the last ones."""
    queries, keys = q.shape[2], k.shape[2]
    if queries < keys:
        k, v = views.cut(k, 2, 0, queries), views.cut(v, 2, 0, queries)
    if queries <= keys:
        return ops.attention(q, k, v, causal=True, scale=scale)
    early, late = views.split_at(q, [keys], 2)
    parts = [
        ops.attention(early, k, v, causal=True, scale=scale),
        ops.attention(late, k, v, scale=scale),
    ]
    return ops.concat(parts, 2)


@lowering("scaled_dot_product_attention")
def _attention(
    out: Output,
    q: Value,
    k: Value,
    v: Value,
    mask: Any,
    dropout: Any,
    causal: bool,
    scale: Any,
    grouped: bool = True,
) -> Value:
    if mask is not None or dropout != 0:
        raise UnsupportedError("attention with a mask or dropout")
    # Grouped heads are not broadcast; any others are one more batch axis.
    own = 3 if grouped else 2
    whole = (views.broadcast_to(x, (*out.shape[:-own], *x.shape[-own:])) for x in (q, k, v))
    q, k, v = (
        views.reshape(x, math.prod(x.shape[:-3]), math.prod(x.shape[-3:-2]), *x.shape[-2:])
        for x in whole
    )
    y = _causal_from_the_start(q, k, v, scale) if causal else ops.attention(q, k, v, scale=scale)
    return views.reshape(y, out.shape)


# PyTorch's own kernels for attention also give statistics that only their backward passes read.
_KERNELS = {
    "flash_attention_for_cpu": lambda dropout, causal, mask, scale: (mask, dropout, causal, scale),
    "flash_attention": lambda dropout, causal, _, scale: (None, dropout, causal, scale),
    "efficient_attention": lambda mask, _, dropout, causal, scale: (mask, dropout, causal, scale),
    "cudnn_attention": lambda mask, _, dropout, causal, __, scale: (mask, dropout, causal, scale),
}
for _name, _options in _KERNELS.items():
    TABLE[f"_scaled_dot_product_{_name}"] = lambda out, q, k, v, *rest, options=_options: [
        _attention(out, q, k, v, *options(*rest))
    ]
    WHOLE.add(f"_scaled_dot_product_{_name}")
