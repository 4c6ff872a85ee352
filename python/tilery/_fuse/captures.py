"""A kernel reads its arrays after the function has run, and the function may have written to one.

A tensor counts its writes, so those are noticed and refused. Other arrays are copied when used.
"""

from typing import Any

from tilery import _foreign


def _counts_writes(array: Any) -> bool:
    return hasattr(array, "is_inference") and not array.is_inference()


class Captures:
    def __init__(self) -> None:
        self._versions: list[tuple[Any, int]] = []
        self._copies: dict[int, Any] = {}

    def watch(self, array: Any) -> None:
        if _counts_writes(array):
            self._versions.append((array, array._version))

    def as_it_is_now(self, array: Any) -> Any:
        if _counts_writes(array) or _foreign.is_immutable(array):
            return array
        if type(array).__module__ != "numpy" or array.dtype.hasobject:
            copy = getattr(array, "clone", None) or getattr(array, "copy", None)
            return copy() if copy else array
        # One copy serves each use that finds the same values.
        new, old = _foreign.native_copy(array), self._copies.get(id(array))
        if old is None or not _same(old, new):
            old = self._copies[id(array)] = new
        return old

    def require_unchanged(self) -> None:
        for tensor, version in self._versions:
            if tensor._version != version:
                raise ValueError(
                    f"a tensor of shape {tuple(tensor.shape)} was changed in place after the fused "
                    "arithmetic had used it; use a clone of it"
                )


def _same(a: Any, b: Any) -> bool:
    return bool((a.shape, a.dtype) == (b.shape, b.dtype) and a.tobytes() == b.tobytes())
