"""torch's matrix products, convolution and attention, with its meanings and its TF32 settings."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from tilery import _operators as ty
from tilery._fuse import views
from tilery._fuse.calls import Function, Table
from tilery._fuse.tracer import Tracer, unsupported

MATRIX = Table()


def _matmul_tf32() -> bool:
    return bool(torch.backends.cuda.matmul.fp32_precision == "tf32")


def _conv_tf32() -> bool:
    return bool(torch.backends.cudnn.conv.fp32_precision == "tf32")  # type: ignore[attr-defined]


def _setting(read: Callable[[], bool], x: Tracer) -> bool:
    """The recording then holds only while the setting does."""
    x._trace.watches.append((read, (), value := read()))
    return value


@MATRIX.add()
def _matmul(x: Any, other: Any) -> Any:
    return ty.matmul(x, other, tf32=_setting(_matmul_tf32, x if isinstance(x, Tracer) else other))


def _of_rank(rank: int) -> Function:
    def product(x: Any, mat2: Any) -> Any:
        if (x.ndim, mat2.ndim) != (rank, rank) or x.shape[:-2] != mat2.shape[:-2]:
            shapes = f"{tuple(x.shape)} and {tuple(mat2.shape)}"
            raise ValueError(f"the operands must have rank {rank} and one batch, got {shapes}")
        return _matmul(x, mat2)

    return product


def _added(x: Any, product: Any, beta: Any, alpha: Any) -> Any:
    (x,) = x._trace.narrowed([x])
    if x.dtype != product.dtype:
        raise TypeError(f"the dtypes must be the same, got {x.dtype} and {product.dtype}")
    x = views.broadcast_to(x, product.shape)
    product = product if type(alpha) is int and alpha == 1 else product * alpha
    # A beta of 0 hides any NaN in x.
    return product if beta == 0 else product + (x if beta == 1 else x * beta)


MATRIX.update(mm=_of_rank(2), bmm=_of_rank(3))


@MATRIX.add()
def _addmm(x: Any, mat1: Any, mat2: Any, *, beta: Any = 1, alpha: Any = 1) -> Any:
    return _added(x, MATRIX["mm"](mat1, mat2), beta, alpha)


@MATRIX.add()
def _baddbmm(x: Any, batch1: Any, batch2: Any, *, beta: Any = 1, alpha: Any = 1) -> Any:
    return _added(x, MATRIX["bmm"](batch1, batch2), beta, alpha)


@MATRIX.add()
def _linear(x: Any, weight: Any, bias: Any = None) -> Any:
    tf32 = _setting(_matmul_tf32, x)
    if bias is None or bias.shape == weight.shape[:-1]:
        return ty.linear(x, weight, bias, tf32=tf32)
    return _added(bias, ty.linear(x, weight, tf32=tf32), 1, 1)


def _same_padding(taps: Sequence[int], stride: Any, dilation: Any) -> list[int]:
    spacings = (views.listed(dilation) * 2)[:2]
    reaches = [spacing * (count - 1) for spacing, count in zip(spacings, taps, strict=False)]
    if any(reach % 2 for reach in reaches) or set(views.listed(stride)) != {1}:
        unsupported('padding="same" with a stride, or with a filter that has no centre,')
    return [reach // 2 for reach in reaches]


@MATRIX.add()
def _conv2d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Any:
    if groups != 1:
        unsupported(f"conv2d with groups={groups}")
    if padding in ("same", "valid"):
        padding = _same_padding(weight.shape[2:], stride, dilation) if padding == "same" else 0
    tf32 = _setting(_conv_tf32, x)
    return ty.conv2d(x, weight, bias, stride=stride, padding=padding, dilation=dilation, tf32=tf32)


def _causal_from_the_start(q: Any, k: Any, v: Any, scale: Any) -> Any:
    """torch lines the first query up with the first key, where tilery lines up the last ones."""
    queries, keys = q.shape[2], k.shape[2]
    if queries < keys == v.shape[2]:
        k, v = k[:, :, :queries], v[:, :, :queries]
    if queries <= keys:
        return ty.attention(q, k, v, causal=True, scale=scale)
    early = ty.attention(q[:, :, :keys], k, v, causal=True, scale=scale)
    return ty.concat([early, ty.attention(q[:, :, keys:], k, v, scale=scale)], 2)


@MATRIX.add()
def _scaled_dot_product_attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: Any = 0.0,
    is_causal: bool = False,
    *,
    scale: Any = None,
    enable_gqa: bool = False,
) -> Any:
    if attn_mask is not None or dropout_p != 0:
        unsupported("scaled_dot_product_attention with a mask or dropout")
    operands = [query, key, value]
    if min(x.ndim for x in operands) < 2 + enable_gqa:
        shapes = ", ".join(str(tuple(x.shape)) for x in operands)
        raise ValueError(f"the ranks must be {2 + enable_gqa} or more, got {shapes}")
    # Grouped heads are not broadcast; any others are one more batch axis.
    own = 3 if enable_gqa else 2
    outer = torch.broadcast_shapes(*(x.shape[:-own] for x in operands))  # type: ignore[no-untyped-call]
    whole = [views.broadcast_to(x, (*outer, *x.shape[-own:])) for x in operands]
    q, k, v = (
        views.reshape(x, math.prod(x.shape[:-3]), math.prod(x.shape[-3:-2]), *x.shape[-2:])
        for x in whole
    )
    result = (
        _causal_from_the_start(q, k, v, scale) if is_causal else ty.attention(q, k, v, scale=scale)
    )
    return views.reshape(result, *whole[0].shape[:-1], value.shape[-1])
