"""Indexing and assigning, as NumPy does them."""

from typing import Any

from tilery._graph import copies, views
from tilery._graph.builder import UnsupportedError, Value, fits_integer


def _items(key: Any) -> list[Any]:
    return list(key) if isinstance(key, tuple) else [key]


def is_basic(key: Any) -> bool:
    """Whether indexing by it makes a view."""
    kept = (x for x in _items(key) if x is not None and x is not ... and not isinstance(x, slice))
    return all(map(views.is_integer, kept))


def index(x: Value, key: Any) -> Value:
    items = _items(key)
    if is_basic(key):
        return views.index(x, items)
    picks = [place for place, item in enumerate(items) if not is_basic(item)]
    if any(type(items[place]) is not Value for place in picks) or any(map(views.is_integer, items)):
        raise UnsupportedError("indexing by a list, or by both arrays and integers,")
    if any(item is ... for item in items[picks[0] : picks[-1]]):
        raise UnsupportedError("indexing by arrays with ... between them")
    table = views.index(
        x, [slice(None) if place in picks else item for place, item in enumerate(items)]
    )
    from_end = any(item is ... for item in items[: picks[0]])
    shift = table.ndim - len(items) if from_end else 0
    return copies.take_at(table, {place + shift: items[place] for place in picks})


def assigned(target: Value, value: Any) -> Value:
    """What `target[...] = value` stores."""
    if type(value) is not Value:
        # NumPy raises an error where an integer cannot hold the number, and a cast would not.
        if not target.is_float and target.dtype != "bool" and not fits_integer(value, target.dtype):
            raise UnsupportedError(f"assigning {value!r} to {target.dtype}")
        return target.builder.full(target.shape, value, target.dtype)
    while value.ndim > target.ndim and value.shape[0] == 1:
        value = views.without_axes(value, [0])
    return views.broadcast_to(value.to(target.dtype), target.shape)
