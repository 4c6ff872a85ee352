"""Indexing and rearranging, as the array libraries agree on them, from a few kinds of step."""

import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tilery._fuse.tracer import Tracer

_FAR = 2**62


def whole(value: Any) -> int:
    """An integer. One of torch.compile's symbolic ones stays symbolic."""
    return value if type(value).__name__ == "SymInt" else operator.index(value)


def listed(*values: Any) -> list[int]:
    """From integers, or from one sequence of them."""
    if len(values) == 1 and isinstance(values[0], list | tuple | range):
        values = tuple(values[0])
    return [whole(value) for value in values]


def checked_axis(axis: int, rank: int) -> int:
    count = max(rank, 1)
    if not -count <= operator.index(axis) < count:
        raise ValueError(f"axis must be in [{-count}, {count - 1}] for rank {rank}, got {axis}")
    return operator.index(axis) % count


def reshape(x: "Tracer", *shape: Any) -> "Tracer":
    return x._view("reshape", listed(*shape))


def permute(x: "Tracer", *axes: Any) -> "Tracer":
    return x._view("permute", [checked_axis(axis, x.ndim) for axis in listed(*axes)])


def broadcast_to(x: "Tracer", shape: Any) -> "Tracer":
    return x._view("broadcast_to", listed(shape))


def cut(x: "Tracer", axis: int, start: int, stop: int, step: int = 1) -> "Tracer":
    return x._view("slice", (checked_axis(axis, x.ndim), start, stop, step))


def swap_axes(x: "Tracer", first: int, second: int) -> "Tracer":
    first, second = checked_axis(first, x.ndim), checked_axis(second, x.ndim)
    return permute(x, [{first: second, second: first}.get(axis, axis) for axis in range(x.ndim)])


def move_axes(x: "Tracer", source: Any, destination: Any) -> "Tracer":
    old, new = ([checked_axis(a, x.ndim) for a in listed(axes)] for axes in (source, destination))
    order = [axis for axis in range(x.ndim) if axis not in old]
    for place, axis in sorted(zip(new, old, strict=True)):
        order.insert(place, axis)
    return permute(x, order)


def expand_dims(x: "Tracer", axis: Any) -> "Tracer":
    shape, axes = list(x.shape), listed(axis)
    for place in sorted(checked_axis(each, x.ndim + len(axes)) for each in axes):
        shape.insert(place, 1)
    return reshape(x, shape)


def without_axes(x: "Tracer", axes: Iterable[int]) -> "Tracer":
    dropped = {checked_axis(axis, x.ndim) for axis in axes}
    return reshape(x, [extent for axis, extent in enumerate(x.shape) if axis not in dropped])


def merge_axes(x: "Tracer", first: int, last: int) -> "Tracer":
    first, last = checked_axis(first, x.ndim), checked_axis(last, x.ndim)
    if first > last:
        raise ValueError(f"the first axis must not follow the last, got {first} and {last}")
    shape = x.shape
    return reshape(x, *shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :])


def flip(x: "Tracer", axes: Iterable[int]) -> "Tracer":
    for axis in axes:
        x = cut(x, axis, -1, -_FAR, -1) if x.ndim > 0 else without_axes(x, [axis])
    return x


def split_at(x: "Tracer", positions: Sequence[int], axis: int) -> list["Tracer"]:
    return [cut(x, axis, *ends) for ends in itertools.pairwise([0, *positions, _FAR])]


def concat(arrays: Sequence["Tracer"], axis: int) -> "Tracer":
    return arrays[0]._trace.apply("concat", list(arrays), axis)


def stack(arrays: Sequence["Tracer"], axis: int) -> "Tracer":
    return concat([expand_dims(array, axis) for array in arrays], axis)


def is_integer(item: object) -> bool:
    if isinstance(item, bool) or hasattr(type(item), "__len__"):
        return False
    return hasattr(type(item), "__index__")


def _keeps_axes(item: object) -> bool:
    return item is None or item is ... or isinstance(item, slice)


def _take(x: "Tracer", items: list[Any], place: int, indices: "Tracer") -> "Tracer":
    table = index(x, (*items[:place], slice(None), *items[place + 1 :]))
    from_end = any(item is ... for item in items[:place])
    return x._trace.apply("take", table, indices, place - len(items) if from_end else place)


def contiguous(x: "Tracer") -> "Tracer":
    """Each result that is computed from this one is row-major."""
    return x._view("contiguous", ())


def index(x: "Tracer", key: object) -> "Tracer":
    items: list[Any] = list(key) if isinstance(key, tuple) else [key]
    picks = [n for n, item in enumerate(items) if not _keeps_axes(item)]
    if len(picks) == 1 and not is_integer(items[picks[0]]):
        indices = x._trace.lift(items[picks[0]])
        if getattr(indices, "_dtype", None) in ("int32", "int64"):
            return _take(x, items, picks[0], indices)
    if not all(is_integer(items[n]) for n in picks):
        raise TypeError(
            "only integers, slices, None and ... can index in a fused function, or one int32 or "
            f"int64 array with no integer beside it; got {key!r}"
        )
    spare = x.ndim - sum(item is not None and item is not ... for item in items)
    if spare < 0 or items.count(...) > 1:
        raise IndexError(f"{key!r} is no index for shape {tuple(x.shape)}")
    gap = items.index(...) if ... in items else len(items)
    items[gap : gap + 1] = [slice(None)] * spare

    shape, axes = [], itertools.count()
    for item in items:
        if item is None:
            shape.append(1)
        elif isinstance(item, slice):
            axis, step = next(axes), 1 if item.step is None else whole(item.step)
            start, stop = (0, _FAR) if step > 0 else (-1, -_FAR)
            if (item.start, item.stop, step) != (None, None, 1):
                start = start if item.start is None else whole(item.start)
                x = cut(x, axis, start, stop if item.stop is None else whole(item.stop), step)
            shape.append(x.shape[axis])
        else:
            extent = x.shape[axis := next(axes)]
            if not -extent <= (item := whole(item)) < extent:
                raise IndexError(f"index {item} is outside axis {axis}, of extent {extent}")
            x = cut(x, axis, item, _FAR if item == -1 else item + 1)
    return reshape(x, shape)
