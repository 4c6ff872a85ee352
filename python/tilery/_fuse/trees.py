"""Values nested in tuples, lists and dicts."""

from collections.abc import Callable, Iterable
from typing import Any

from tilery._core import fuse as _core
from tilery._fuse.trace import is_numpy_scalar

_ARRAY_TYPES: set[type] = set()
_FIXED_TYPES = (int, bool, str, type(None), type(...))

OPAQUE = object()
"""In a key, for an object that may hold anything, so that no recording can be used again."""


def is_array(value: object) -> bool:
    return _core.is_array(value) and not is_numpy_scalar(value)


def is_dtype(value: object) -> bool:
    if isinstance(value, type):
        return value in (float, int, bool) or value.__module__ in ("numpy", "ml_dtypes")
    return type(value).__module__ == "numpy.dtypes" or type(value).__name__ == "dtype"


def _is_sequence(value: object) -> bool:
    """Named tuples and torch.fx's lists count. Other subclasses may hold more than their items."""
    if isinstance(value, tuple):
        return type(value) is tuple or hasattr(value, "_fields") or hasattr(value, "n_fields")
    return type(value) is list or type(value).__name__ == "immutable_list"


def scan(values: Iterable[Any], leaves: list[Any], key: list[object]) -> None:
    """Appends the leaves, and to `key` all that a function can learn of them without a trace."""
    for value in values:
        kind = type(value)
        if kind in _ARRAY_TYPES:
            key += kind, value.shape, value.dtype
        elif kind is float or is_numpy_scalar(value):
            key.append(kind)
        elif kind in _FIXED_TYPES or is_dtype(value):
            key += kind, value
        elif kind is dict or _is_sequence(value):
            key += kind, tuple(value) if kind is dict else len(value)
            scan(value.values() if kind is dict else value, leaves, key)
            continue
        elif _core.is_array(value):
            _ARRAY_TYPES.add(kind)
            key += kind, value.shape, value.dtype
        elif kind.__name__ == "Size" and all(type(extent) is int for extent in value):
            key += kind, value
        else:
            key.append(OPAQUE)
        leaves.append(value)


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """Meets the leaves in the order of `scan`."""
    kind = type(value)
    if kind is dict:
        return {name: map_leaves(function, item) for name, item in value.items()}
    if not _is_sequence(value):
        return function(value)
    items = [map_leaves(function, item) for item in value]
    return kind(*items) if hasattr(kind, "_fields") else kind(items)


def leaves_of(value: object) -> list[Any]:
    leaves: list[Any] = []
    map_leaves(leaves.append, value)
    return leaves


def outs_for(results: Any, out: Any, is_result: Callable[[object], bool]) -> list[Any]:
    """The leaves of `out`. Those in a dict go by their keys, and others by their positions."""

    def has_results(value: object) -> bool:
        return any(is_result(leaf) for leaf in leaves_of(value))

    if type(out) is dict:
        keys = [k for k in results if has_results(results[k])] if type(results) is dict else []
        if set(keys) != set(out):
            wanted = f"the keys of the results, {keys}" if keys else "one array for each result"
            raise ValueError(f"out must have {wanted}, got {list(out)}")
        pairs = [(results[key], out[key]) for key in keys]
    elif _is_sequence(out):
        parts = [part for part in results if has_results(part)] if _is_sequence(results) else []
        pairs = list(zip(parts if len(parts) == len(out) else [None] * len(out), out, strict=True))
    else:
        return [out]
    return [leaf for part, given in pairs for leaf in outs_for(part, given, is_result)]
