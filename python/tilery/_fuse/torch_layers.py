"""torch's normalizations and other layers, in tilery's operators and with its defaults."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from tilery import _operators as ty
from tilery._fuse import views
from tilery._fuse.calls import Function, Table
from tilery._fuse.torch_math import as_dtype
from tilery._fuse.tracer import unsupported

LAYERS = Table()


@LAYERS.add()
def _normalize(x: Any, p: Any = 2.0, dim: Any = 1, eps: Any = 1e-12) -> Any:
    norm = ty.vector_norm(x, dim, keepdims=True, ord=p)
    return x / ty.clamp_min(norm, eps)


def _along_axis(operator: Function) -> Function:
    def call(x: Any, dim: Any, dtype: Any = None, _stacklevel: int = 3) -> Any:
        if dim is None:
            unsupported(f"{operator.__name__} without dim")
        return operator(as_dtype(x, dtype), dim)

    return call


LAYERS.update(softmax=_along_axis(ty.softmax), log_softmax=_along_axis(ty.log_softmax))


def _normalized(operator: Function, x: Any, shape: Sequence[int], *affine: Any, eps: Any) -> Any:
    """torch names the axes by a shape, and tilery by the weight's."""
    shape = tuple(shape)
    for tensor in (x, *affine):
        ending = shape if tensor is None else tensor.shape[-len(shape) if tensor is x else 0 :]
        if not shape or tuple(ending) != shape:
            raise ValueError(
                f"{operator.__name__}: shape {tuple(tensor.shape)} does not fit {shape}"
            )
    if any(tensor is not None for tensor in affine):
        return operator(x, *affine, eps=eps)
    return views.reshape(operator(views.merge_axes(x, -len(shape), -1), eps=eps), x.shape)


@LAYERS.add()
def _layer_norm(
    x: Any,
    normalized_shape: Any,
    weight: Any = None,
    bias: Any = None,
    eps: Any = 1e-5,
    cudnn_enable: bool = True,
) -> Any:
    return _normalized(ty.layer_norm, x, normalized_shape, weight, bias, eps=eps)


@LAYERS.add()
def _rms_norm(x: Any, normalized_shape: Any, weight: Any = None, eps: Any = None) -> Any:
    if eps is None:
        eps = torch.finfo(torch.float64 if x._dtype == "float64" else torch.float32).eps
    return _normalized(ty.rms_norm, x, normalized_shape, weight, eps=eps)


@LAYERS.add()
def _group_norm(
    x: Any, num_groups: int, weight: Any = None, bias: Any = None, eps: Any = 1e-5
) -> Any:
    x, weight, bias = x._trace.widened("group_norm", (x, weight, bias))
    shapes = [tuple(each.shape) for each in (x, weight, bias) if each is not None]
    divides = x.ndim >= 2 and num_groups > 0 and x.shape[1] % num_groups == 0
    if not divides or any(s != shapes[0][1:2] for s in shapes[1:]):
        raise ValueError(f"group_norm: the shapes {shapes} do not fit {num_groups} groups")
    groups = views.reshape(x, x.shape[0], num_groups, math.prod(x.shape[1:]) // num_groups)
    y = views.reshape(ty.layer_norm(groups, eps=eps), x.shape)
    for operator, operand in ((ty.mul, weight), (ty.add, bias)):
        if operand is not None:
            y = operator(y, views.reshape(operand, x.shape[1], *[1] * (x.ndim - 2)))
    return as_dtype(y, x._dtype)


@LAYERS.add()
def _glu(x: Any, dim: int = -1) -> Any:
    half = x.shape[dim] // 2
    if 2 * half != x.shape[dim]:
        raise ValueError(f"glu: axis {dim} must have an even extent, got shape {tuple(x.shape)}")
    value, gate = views.split_at(x, [half], dim)
    return ty.mul(value, ty.sigmoid(gate))


@LAYERS.add()
def _dropout(x: Any, p: float = 0.5, training: bool = True) -> Any:
    if training and p != 0:
        unsupported("dropout during training")
    return x
