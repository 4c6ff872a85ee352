"""Program: a recorded function, as plain data that can be compared, stored and rewritten."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

from tilery._core import fuse as _core

Step = tuple[Any, ...]
"""A name, and then fields. See python/bindings/fuse/recording.hpp."""


@dataclasses.dataclass(frozen=True, eq=False)
class Program:
    """It is called on a pool: a flat list of values, in which each has its slot."""

    name: str
    names: tuple[str, ...]
    """Of each slot, for errors. Empty for a slot that is not read."""
    steps: tuple[Step, ...]
    results: tuple[int, ...]

    @functools.cached_property
    def function(self) -> _core.Function:
        return _core.Function(self.name, self.names, self.steps, self.results)

    @functools.cached_property
    def arrays(self) -> list[int]:
        return [step[1] for step in self.steps if step[0] == "array"]

    @functools.cached_property
    def numbers(self) -> list[int]:
        return [step[1] for step in self.steps if step[0] == "number"]

    def pool(self, arrays: Sequence[object], numbers: Sequence[object]) -> list[Any]:
        given = dict(zip([*self.arrays, *self.numbers], [*arrays, *numbers], strict=True))
        return [given.get(slot) for slot in range(len(self.names))]


shared_program = functools.lru_cache(maxsize=1024)(Program)
"""Equal recordings become one object, and so find each other's kernels."""
