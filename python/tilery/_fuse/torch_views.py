"""torch's functions that rearrange, join, convert and fill."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch

from tilery import _operators as ty
from tilery._fuse import views
from tilery._fuse.calls import Function, Table
from tilery._fuse.trace import dtype_name
from tilery._fuse.tracer import Tracer, unsupported

VIEWS = Table(
    reshape=lambda x, *sizes, shape=(): views.reshape(x, *(sizes or [shape])),
    reshape_as=lambda x, other: views.reshape(x, other.shape),
    view_as=lambda x, other: views.reshape(x, other.shape),
    flatten=lambda x, start_dim=0, end_dim=-1: views.merge_axes(x, start_dim, end_dim),
    ravel=lambda x: views.reshape(x, -1),
    permute=lambda x, *axes, dims=(): views.permute(x, *(axes or [dims])),
    transpose=lambda x, dim0, dim1: views.swap_axes(x, dim0, dim1),
    swapaxes=lambda x, axis0, axis1: views.swap_axes(x, axis0, axis1),
    movedim=views.move_axes,
    moveaxis=views.move_axes,
    unsqueeze=lambda x, dim: views.expand_dims(x, dim),
    expand_as=lambda x, other: views.broadcast_to(x, other.shape),
    flip=lambda x, *axes, dims=(): ty.copy(views.flip(x, views.listed(*(axes or [dims])))),
    stack=lambda tensors, dim=0: views.stack(tensors, dim),
    select=lambda x, dim, index: x[(slice(None),) * views.checked_axis(dim, x.ndim) + (index,)],
    unbind=lambda x, dim=0: tuple(views.move_axes(x, dim, 0)),
    clone=lambda x: ty.copy(x),
    detach=lambda x: x._alias(x._trace.step("detach", x._trace.value_of(x))),
    full_like=lambda x, fill_value, **options: _filled(x, x.shape, fill_value, **options),
    zeros_like=lambda x, **options: _filled(x, x.shape, 0, **options),
    ones_like=lambda x, **options: _filled(x, x.shape, 1, **options),
    new_full=lambda x, size, fill_value, **options: _filled(x, size, fill_value, **options),
    new_zeros=lambda x, *size, **options: _filled(x, views.listed(*size), 0, **options),
    new_ones=lambda x, *size, **options: _filled(x, views.listed(*size), 1, **options),
    is_floating_point=lambda x: "float" in x._dtype,
    numel=lambda x: x.shape.numel(),
)


def _filled(
    x: Tracer, shape: Sequence[int], value: object, dtype: object = None, device: object = None
) -> Tracer:
    _require_device(x, device)
    return x._trace.full(shape, value, dtype_name(dtype or x._dtype))


def _require_device(x: Tracer, device: Any) -> None:
    if device is not None:
        wanted, own = torch.device(device), x.device
        if wanted.type != own.type or wanted.index not in (None, own.index):
            unsupported(f"moving a tensor from {own} to {wanted}")


@VIEWS.add()
def _view(x: Tracer, *shape: Any) -> Tracer:
    if shape and isinstance(shape[0], torch.dtype):
        unsupported("viewing the bits as another dtype")
    return views.reshape(x, *shape)


@VIEWS.add()
def _contiguous(x: Tracer) -> Tracer:
    if x._trace.detaches() and "float" in x._dtype and not x._trace.is_detached(x):
        # torch would keep the gradient or not, as the strides fell.
        unsupported("contiguous() with gradients turned off (detach the tensor first)")
    return views.contiguous(x)


@VIEWS.add()
def _t(x: Tracer) -> Tracer:
    if x.ndim > 2:
        raise ValueError(f"t: the rank must be at most 2, got {x.ndim}")
    return x.T


@VIEWS.add()
def _unflatten(x: Tracer, dim: int, sizes: Sequence[int]) -> Tracer:
    axis = views.checked_axis(dim, x.ndim)
    return views.reshape(x, *x.shape[:axis], *sizes, *x.shape[axis + 1 :])


@VIEWS.add()
def _squeeze(x: Tracer, dim: Any = None) -> Tracer:
    axes = range(x.ndim) if dim is None else views.listed(dim)
    return views.without_axes(x, [axis for axis in axes if x.ndim > 0 and x.shape[axis] == 1])


@VIEWS.add("broadcast_to")
def _expand(x: Tracer, *sizes: Any) -> Tracer:
    shape = views.listed(*sizes)
    for axis in range(-min(x.ndim, len(shape)), 0):
        shape[axis] = x.shape[axis] if shape[axis] == -1 else shape[axis]
    return views.broadcast_to(x, shape)


@VIEWS.add("concat concatenate")
def _cat(tensors: Sequence[Tracer], dim: int = 0) -> Tracer:
    return views.concat(tensors, dim)


@VIEWS.add()
def _narrow(x: Tracer, dim: int, start: int, length: int) -> Tracer:
    extent = x.shape[dim]
    first = start + extent if start < 0 else start
    if not 0 <= first <= first + length <= extent:
        raise IndexError(f"narrow: {length} from {start} do not lie within the extent {extent}")
    return views.cut(x, dim, first, first + length)


@VIEWS.add("split_with_sizes")
def _split(x: Tracer, split_size: Any, dim: int = 0) -> tuple[Tracer, ...]:
    extent = x.shape[dim]
    if not isinstance(split_size, Sequence):
        count = -(-extent // split_size) if extent > 0 else 1
        return tuple(views.split_at(x, [split_size * n for n in range(1, count)], dim))
    if sum(split_size) != extent or any(size < 0 for size in split_size):
        raise ValueError(f"split: the sizes must add up to {extent}, got {split_size}")
    return tuple(views.split_at(x, list(itertools.accumulate(split_size))[:-1], dim))


@VIEWS.add()
def _chunk(x: Tracer, chunks: int, dim: int = 0) -> tuple[Tracer, ...]:
    if chunks <= 0:
        raise ValueError(f"chunk: chunks must be positive, got {chunks}")
    size = (x.shape[dim] + chunks - 1) // chunks
    parts: tuple[Tracer, ...] = _split(x, size if size > 0 else [0] * chunks, dim)
    return parts


@VIEWS.add()
def _type(x: Tracer, dtype: Any = None) -> Tracer:
    if not isinstance(dtype, torch.dtype):
        unsupported("Tensor.type without a dtype")
    converted: Tracer = _to(x, dtype)
    return converted


@VIEWS.add("type_as")
def _to(
    x: Tracer,
    *targets: Any,
    dtype: Any = None,
    device: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
) -> Tracer:
    for target in targets:
        if isinstance(target, torch.dtype | Tracer):
            dtype = getattr(target, "dtype", target)
        elif isinstance(target, bool):
            unsupported("Tensor.to with a positional non_blocking or copy")
        else:
            device = target
    _require_device(x, device)
    if dtype is None:
        return ty.copy(x) if copy else x
    # Even to its own dtype, this rounds; but then it is still the same tensor.
    name = dtype_name(dtype)
    is_same = name == x._dtype and not copy
    result = x._trace.step("astype", x._trace.value_of(x), name, is_same_array=is_same)
    return x._alias(result) if is_same else result


def _conversion(dtype: torch.dtype) -> Function:
    return lambda x: _to(x, dtype)


for _name in ("float", "double", "half", "bfloat16", "long", "int", "short", "bool"):
    VIEWS[_name] = _conversion(getattr(torch, _name))
