"""Graph: a function of arrays, as plain data that can be compared, stored and rewritten."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from tilery._core import graph as _native
from tilery._core import operators as _table

Shape = tuple[int, ...]

Node = tuple[str, tuple[int | None, ...], tuple[Any, ...]]
"""An operator's or a primitive's name, the positions of its operands among the earlier nodes, and
its attributes. python/bindings/graph/nodes.hpp lists the primitives.
"""

ROWS = {row.name: row for row in _table.table(whole=True)}
PARAMETERS = {name: row.parameters for name, row in ROWS.items()}


def _seed_places(parameters: Sequence[_table.Parameter]) -> tuple[int, int | None]:
    place = [each.role for each in parameters].index("seed")
    switch = parameters[place].needed_with
    return place, [each.name for each in parameters].index(switch) if switch else None


SEEDS = {
    name: _seed_places(parameters)
    for name, parameters in PARAMETERS.items()
    if any(each.role == "seed" for each in parameters)
}
"""Where an operator has its seed, and the parameter, if any, with which at 0 it draws nothing."""


class ValueType(NamedTuple):
    shape: Shape
    dtype: str
    is_number: bool = False
    """A number has less say in promotion than an array of rank 0."""


@functools.lru_cache(maxsize=256)
def dtype_name(dtype: Any) -> str:
    """The name of a dtype of any library. It raises an error if tilery has no such dtype."""
    # NumPy's `name` leaves out the byte order.
    return _table.dtype_name(getattr(dtype, "name", dtype))


@dataclasses.dataclass(frozen=True, eq=False)
class Graph:
    """Its first nodes are its inputs, in the order of a call's arguments."""

    name: str
    names: tuple[str, ...]
    """What errors call each input."""
    numbers: tuple[int, ...]
    """The inputs that are numbers, rather than arrays."""
    nodes: tuple[Node, ...]
    results: tuple[int, ...]

    @functools.cached_property
    def function(self) -> _native.Function:
        return _native.Function(self.name, self.names, self.nodes, self.results)

    @functools.cached_property
    def arrays(self) -> tuple[int, ...]:
        return tuple(sorted({*range(len(self.names))} - {*self.numbers}))

    def arguments(self, arrays: Sequence[object], numbers: Sequence[object]) -> list[Any]:
        given = dict(zip((*self.arrays, *self.numbers), (*arrays, *numbers), strict=True))
        return [given[position] for position in range(len(given))]

    def with_results(self, results: Sequence[int]) -> "Graph":
        return shared_graph(self.name, self.names, self.numbers, self.nodes, tuple(results))


shared_graph = functools.lru_cache(maxsize=1024)(Graph)
"""Equal graphs become one object, and so find each other's kernels."""
