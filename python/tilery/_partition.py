"""What `partition` returns: an argument of a Kernel, with the shape of its tiles."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

_Extents = int | Sequence[int]


def _for_entry(value: object, entry: str, what: str) -> object:
    if not isinstance(value, dict):
        return value
    if entry not in value:
        raise ValueError(f"{what} has no value for {entry!r}, only for {list(value)}")
    return value[entry]


@dataclass(frozen=True)
class _Partition:
    _array: Any
    _tile: _Extents | dict[str, _Extents]
    _pipeline: tuple[str, int] = ("", 0)

    def count(self, axis: int) -> int:
        """The number of tiles along an axis of the array, a ragged last one included."""
        if isinstance(self._tile, dict):
            raise ValueError("count: the tile depends on the entry, so ask in a grid's function")
        shape = self._array.shape
        tile = self._tile if isinstance(self._tile, Sequence) else [self._tile]
        extents = [1] * (len(shape) - len(tile)) + [*tile]
        return int(-(-shape[axis] // extents[axis]))

    def _tile_for(self, entry: str) -> Any:
        return _for_entry(self._tile, entry, "the partition")
