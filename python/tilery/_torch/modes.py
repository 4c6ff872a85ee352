"""What torch's modes and kinds of tensor mean for tilery's own operators."""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from tilery._graph.builder import Value
from tilery._graph.graph import ROWS, dtype_name
from tilery._trace.libraries import overrides_library

_ANYWHERE = "prod cross_entropy"
_ON_A_GPU = """reciprocal rsqrt exp expm1 log log2 log10 log1p pow square softplus sum cumsum
    cumprod logsumexp vector_norm softmax log_softmax layer_norm"""
_WIDENED = {"cpu": {*_ANYWHERE.split()}, "cuda": {*_ANYWHERE.split(), *_ON_A_GPU.split()}}
"""The operators whose counterparts torch's autocast runs in float32, on each kind of device."""


def autocasting() -> tuple[tuple[str, torch.dtype], ...]:
    devices = filter(torch.is_autocast_enabled, _WIDENED)
    return tuple([(device, torch.get_autocast_dtype(device)) for device in devices])


def autocast(name: str, arguments: Sequence[Any], device: str) -> Sequence[Any]:
    """An operator's arguments, as autocast hands them to its counterpart."""
    if device not in _WIDENED or not torch.is_autocast_enabled(device):
        return arguments
    if ROWS[name].family == "matrix":
        dtype = dtype_name(torch.get_autocast_dtype(device))
    elif name in _WIDENED[device]:
        dtype = "float32"
    else:
        return arguments
    floats = ("float16", "bfloat16", "float32")
    return [x.to(dtype) if type(x) is Value and x.dtype in floats else x for x in arguments]


def is_opaque(tensor: torch.Tensor) -> bool:
    """Whether its class must see each operator, since it has no plain memory of its own."""
    return type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


@functools.lru_cache(maxsize=256)
def _has_own_methods(kind: Any) -> bool:
    return kind.__torch_dispatch__ is torch.Tensor.__torch_dispatch__ and overrides_library(kind)


def is_plain(tensor: torch.Tensor) -> bool:
    """Whether torch's functions do to it what they do to a strided tensor in memory."""
    if _has_own_methods(type(tensor)):
        return False
    return tensor.layout is torch.strided and not (tensor.is_nested or tensor.is_meta)


def storage_of(tensor: torch.Tensor) -> int:
    """A number that its views share, or 0 if it has no memory of its own."""
    has_storage = not is_opaque(tensor) and torch._C._has_storage(tensor)
    return int(tensor.untyped_storage()._cdata) if has_storage else 0


def dense_strides(shape: Sequence[int], order: Sequence[int]) -> tuple[int, ...]:
    """`order` lists the axes from the outermost to the innermost."""
    strides, size = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis], size = size, size * shape[axis]
    return tuple(strides)


def have_same_order(shape: Sequence[int], strides: Sequence[int], others: Sequence[int]) -> bool:
    triples = zip(shape, strides, others, strict=True)
    return all(a == b or extent == 1 for extent, a, b in triples) or 0 in shape


def is_row_major(shape: Sequence[int], strides: Sequence[int]) -> bool:
    return have_same_order(shape, strides, dense_strides(shape, range(len(shape))))
