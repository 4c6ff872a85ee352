"""Spread: which thread holds each element of a tile on a GPU."""

import itertools
import math
import operator
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

from tilery._core import layout as core
from tilery.layout._picture import Cell, Picture

_WARP = 32
_MAX_ELEMENTS = 2**24


@dataclass(frozen=True)
class Spread(Picture):
    """The default spread of a row-major tile over a launch shape, or that of `mma`'s accumulator.

    `vector` is the most neighbours that a thread holds in a run. In pictures the last axis runs
    across, and `T5.3` is value 3 of thread 5; in a cluster, `B1T5.3` also names the block.
    """

    shape: tuple[int, ...]
    _: KW_ONLY
    threads: int = 128
    cluster: int = 1
    vector: int = 8
    accumulator: bool = False

    def __post_init__(self) -> None:
        extents = tuple(map(operator.index, self.shape))
        object.__setattr__(self, "shape", extents)
        rules = {
            "a tile has 1 to 4 positive extents": 1 <= len(extents) <= 4 and min(extents) > 0,
            f"a tile has at most {_MAX_ELEMENTS} elements": math.prod(extents) <= _MAX_ELEMENTS,
            "an accumulator has 2 axes": not self.accumulator or len(extents) == 2,
            "threads is a multiple of 32 up to 1024": self.threads in range(_WARP, 1025, _WARP),
            "cluster is 1 to 16": self.cluster in range(1, 17),
            "vector is 1, 2, 4, 8 or 16": self.vector in (1, 2, 4, 8, 16),
        }
        for rule, holds in rules.items():
            if not holds:
                raise ValueError(f"Spread: {rule}; got {self}")

    @cached_property
    def _digits(self) -> list[tuple[int, int, int, int]]:
        return core.spread_digits(
            list(self.shape), self.threads, self.cluster, self.vector, bool(self.accumulator)
        )

    def owner(self, *coordinate: int) -> tuple[int, int, int]:
        """The (block, thread, value) of an element: the first, if several threads hold copies."""
        if len(coordinate) != len(self.shape) or any(
            not 0 <= index < extent for index, extent in zip(coordinate, self.shape, strict=True)
        ):
            raise ValueError(f"Spread: {coordinate} is not inside the shape {self.shape}")
        indices, places = [0] * 4, [1] * 4
        for unit, extent, axis, stride in self._digits:
            if axis >= 0:
                indices[unit] += coordinate[axis] // stride % extent * places[unit]
            places[unit] *= extent
        value, lane, warp, block = indices
        return block, warp * _WARP + lane, value

    def _cell_count(self) -> int:
        return math.prod(self.shape)

    def _cells(self) -> list[list[Cell]]:
        def cell(block: int, thread: int, value: int) -> Cell:
            prefix = f"B{block}" if self.cluster > 1 else ""
            return Cell(f"{prefix}T{thread}.{value}", thread)

        return [
            [cell(*self.owner(*row, column)) for column in range(self.shape[-1])]
            for row in itertools.product(*map(range, self.shape[:-1]))
        ]
