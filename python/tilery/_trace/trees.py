"""Values nested in tuples, lists and dicts, and what a call's key must say of each."""

import collections
from collections.abc import Callable
from typing import Any

from tilery._core import trace as _native
from tilery._trace.libraries import overrides_library

_BARE_NAMED_TUPLE = {*vars(collections.namedtuple("Bare", "")), "__annotations__", "__orig_bases__"}


def is_numpy_scalar(value: object) -> bool:
    return _native.is_array(value) and not hasattr(type(value), "__len__")


def is_array(value: object) -> bool:
    return _native.is_array(value) and hasattr(type(value), "__len__")


def is_dtype(value: object) -> bool:
    if issubclass(type(value), type):
        return value in (float, int, bool) or value.__module__ in ("numpy", "ml_dtypes")
    module = type(value).__module__
    return module == "numpy.dtypes" or (
        type(value).__name__ == "dtype" and module in ("torch", "numpy")
    )


def is_constant(value: Any) -> bool:
    """Whether it can never change, and holds nothing that can."""
    kind = type(value)
    if kind is tuple or (kind.__module__, kind.__name__) == ("torch", "Size"):
        return all(map(is_constant, value))
    is_device = (kind.__module__, kind.__name__) == ("torch", "device")
    return kind in (int, float, bool, str, type(None), type(...)) or is_device or is_dtype(value)


def is_sequence(value: object) -> bool:
    """Named tuples and torch.fx's lists count. Other subclasses may hold more than their items."""
    kind = type(value)
    if kind is tuple or kind is list:
        return True
    if issubclass(kind, tuple):
        return hasattr(kind, "_fields") or hasattr(kind, "n_fields")
    return kind.__name__ == "immutable_list"


def _describe(value: Any) -> object:
    """All that a function can learn of the value, if that is known. It keeps the type alive."""
    kind = type(value)
    if is_constant(value):
        # 2 equals 2.0, and 0.0 equals -0.0, but their texts differ.
        return kind, repr(value)
    if is_numpy_scalar(value):
        return kind
    if _native.is_array(value) and not overrides_library(kind):
        shape = tuple(value.shape)
        strides = value.stride() if hasattr(value, "stride") and _is_strided(value) else ()
        is_fixed = all(type(size) is int for size in (*shape, *strides))
        return (
            (kind, shape, strides, value.dtype, getattr(value, "device", None).__repr__())
            if is_fixed
            else None
        )
    if hasattr(kind, "_fields"):
        extra = vars(kind).keys() - _BARE_NAMED_TUPLE - {*kind._fields}
        return kind if kind.__bases__ == (tuple,) and not extra else None
    return kind if is_sequence(value) else None


def _is_strided(tensor: Any) -> bool:
    return str(tensor.layout) == "torch.strided"


_native.set_scan_hooks(is_sequence, _describe)


def rebuilt(sequence: Any, items: list[Any]) -> Any:
    kind = type(sequence)
    is_named = kind is not tuple and hasattr(kind, "_fields")
    return tuple.__new__(kind, items) if is_named else kind(items)


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """Meets the leaves in the order in which the compiled `scan` does."""
    kind = type(value)
    if kind is dict:
        return {name: map_leaves(function, item) for name, item in value.items()} if value else {}
    if kind is tuple or (issubclass(kind, (tuple, list)) and is_sequence(value)):
        return rebuilt(value, [map_leaves(function, item) for item in value])
    return function(value)


def leaves_of(value: Any) -> list[Any]:
    leaves: list[Any] = []
    _collect([value], leaves)
    return leaves


def _collect(items: Any, leaves: list[Any]) -> None:
    for item in items:
        kind = type(item)
        if kind is tuple or (issubclass(kind, (tuple, list)) and is_sequence(item)):
            _collect(item, leaves)
        elif kind is dict:
            _collect(item.values(), leaves)
        else:
            leaves.append(item)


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
    elif is_sequence(out):
        parts = [part for part in results if has_results(part)] if is_sequence(results) else []
        pairs = list(zip(parts if len(parts) == len(out) else [None] * len(out), out, strict=True))
    else:
        return [out]
    return [leaf for part, given in pairs for leaf in outs_for(part, given, is_result)]


class Copies:
    """The lists and dicts among a call's arguments, of which the function gets copies."""

    def __init__(self) -> None:
        self._copies: dict[int, Any] = {}
        self._originals: dict[int, tuple[Any, Any, list[Any]]] = {}
        self.has_repeats = False

    def make(self, function: Callable[[Any], Any], value: Any) -> Any:
        """As `map_leaves`."""
        if type(value) is dict:
            copy: Any = {name: self.make(function, item) for name, item in value.items()}
        elif is_sequence(value):
            copy = rebuilt(value, [self.make(function, item) for item in value])
        else:
            return function(value)
        if type(value) not in (dict, list):
            return copy
        if id(value) in self._copies:
            self.has_repeats = True
            return self._copies[id(value)]
        self._copies[id(value)], self._originals[id(copy)] = copy, (value, copy, _contents(copy))
        return copy

    def changed(self) -> list[tuple[Any, Any]]:
        """Each original whose copy the function has changed, with that copy."""
        return [
            (original, copy)
            for original, copy, before in self._originals.values()
            if list(map(id, before)) != list(map(id, _contents(copy)))
        ]

    def restore(self, function: Callable[[Any], Any], value: Any) -> Any:
        """As `map_leaves`, but each copy becomes its original again."""
        if id(value) in self._originals:
            return self._originals[id(value)][0]
        if type(value) is dict:
            return {name: self.restore(function, item) for name, item in value.items()}
        if not is_sequence(value):
            return function(value)
        return rebuilt(value, [self.restore(function, item) for item in value])

    def write_back(self, function: Callable[[Any], Any]) -> None:
        for original, copy in self.changed():
            contents = self.restore(function, copy.copy())
            original.clear()
            (original.update if type(original) is dict else original.extend)(contents)


def _contents(container: Any) -> list[Any]:
    return [*container, *container.values()] if type(container) is dict else list(container)
