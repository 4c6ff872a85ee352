"""Finds the translation of a torch function or method that is called on a stand-in."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from tilery._fuse import purity, trees, views
from tilery._fuse.calls import Function, translate
from tilery._fuse.number import concrete
from tilery._fuse.torch_copies import COPIES, embedding
from tilery._fuse.torch_layers import LAYERS
from tilery._fuse.torch_losses import LOSSES
from tilery._fuse.torch_math import MATH, linalg_norm
from tilery._fuse.torch_matrix import MATRIX
from tilery._fuse.torch_views import VIEWS
from tilery._fuse.tracer import Tracer, refuse_write, unsupported

TABLE = MATH | LAYERS | LOSSES | MATRIX | VIEWS | COPIES
METHODS = TABLE | {"where": lambda x, condition, other: TABLE["where"](condition, x, other)}

_ALIASES = {"input": "x", "tensor": "x", "axis": "dim", "keepdims": "keepdim"}
_OWNERS = (torch, torch.nn.functional, torch._C._nn, torch.special, torch.linalg, torch.Tensor)
_FUNCTIONS: dict[object, Function] = {
    found: translation
    for owner in _OWNERS
    for name, translation in (METHODS if owner is torch.Tensor else TABLE).items()
    if inspect.isroutine(found := getattr(owner, name, None))
    # Outside `functional`, a loss of the same name takes other arguments.
    and (name not in LOSSES or owner is torch.nn.functional)
}
_FUNCTIONS |= {
    torch.nn.functional.embedding: embedding,
    torch.linalg.norm: linalg_norm,
    torch.Tensor.__getitem__: views.index,
}
purity.COMPUTING.update(map(id, [*_FUNCTIONS, torch.finfo, torch.iinfo]))


def require_default_dtype(label: str, given: object, result: object) -> None:
    """Where torch turns integers into its default dtype, tilery turns them into float32."""
    default = torch.get_default_dtype()
    if default is torch.float32 or getattr(result, "dtype", None) is not torch.float32:
        return
    dtypes = (getattr(x, "dtype", x) for x in trees.leaves_of(given))
    if not any(isinstance(each, torch.dtype) and each.is_floating_point for each in dtypes):
        unsupported(f"{label} of integers with the default dtype {default} (convert them first)")


def call(
    label: str, translation: Function, arguments: Sequence[Any], options: Mapping[str, Any]
) -> Any:
    trace = next(x for x in trees.leaves_of((arguments, options)) if isinstance(x, Tracer))._trace
    renamed = {_ALIASES.get(name, name): value for name, value in options.items()}
    arguments, renamed = trees.map_leaves(trace.lift, (arguments, renamed))
    target = arguments[0] if renamed.pop("inplace", False) else renamed.pop("out", None)
    if isinstance(target, tuple | list):
        unsupported(f"{label} with several outs")
    result = translate(label, translation, arguments, renamed)
    if translation in MATH.values():
        require_default_dtype(label, (arguments, renamed), result)
    return result if target is None or result is target else target._assign(result, label)


def dispatch(function: Any, arguments: Sequence[Any], options: Mapping[str, Any]) -> Any:
    given = (tuple(arguments), dict(options))
    if not any(isinstance(x, Tracer) for x in trees.leaves_of(given)):
        arguments, options = trees.map_leaves(concrete, given)
        return function(*arguments, **options)
    name = getattr(function, "__name__", repr(function))
    label = torch.overrides.resolve_name(function) if function not in _FUNCTIONS else None
    label = (label or f"torch.{name}").removesuffix(".__get__")
    if function in _FUNCTIONS:
        return call(label, _FUNCTIONS[function], *given)
    if not _writes(name):
        unsupported(label)
    if not arguments or not isinstance(arguments[0], Tracer):
        refuse_write(label)
    if name not in vars(type(arguments[0])):
        unsupported(label)
    return getattr(arguments[0], name)(*arguments[1:], **options)


def _writes(name: str) -> bool:
    if name.startswith("__"):
        return name in ("__setitem__", "__iand__", "__ior__", "__ixor__", "__ipow__", "__imod__")
    return name.endswith("_")
