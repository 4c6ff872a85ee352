"""The table itself. The other files of this folder fill it.

A lowering takes an Output, and then every argument of the operator's schema in order, with a Value
for each tensor. Its results are converted to the dtypes that PyTorch gives. An operator that has
no lowering, or whose lowering raises UnsupportedError, goes to PyTorch's own decomposition.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from tilery._graph.builder import Builder, UnsupportedError, Value, fits_integer
from tilery._graph.graph import Shape
from tilery._trace.guards import Guard

Lowering = Callable[..., Any]

TABLE: dict[str, Lowering] = {}
"""By an overload's name, such as "sum.dim_IntList", or by the operator's for all its overloads."""

WHOLE: set[str] = set()
"""The operators whose own kernel is better than their decomposition."""


DECOMPOSITIONS: dict[object, Callable[..., Any]] = {}
"""By overload: functions of tensors that take the place of PyTorch's own decomposition."""

CONDITIONS: dict[str, Callable[..., bool]] = {}
"""For an operator that only some strides or dtypes suit, a test of its fake arguments."""


class Output(NamedTuple):
    """What PyTorch says of the operator's first result."""

    builder: Builder
    shape: Shape
    dtype: str
    is_cuda: bool
    guards: list[Guard]

    def full(self, value: Any) -> Value:
        return self.builder.full(self.shape, self._storable(value), self.dtype)

    def array(self, operand: Any) -> Value:
        """A tensor or a number, as an array of the result's dtype."""
        if type(operand) is Value:
            return operand.to(self.dtype)
        return self.builder.full((), self._storable(operand), self.dtype)

    def _storable(self, number: Any) -> Any:
        """PyTorch raises an error where an integer cannot hold the number, and a cast would not."""
        if type(number) not in (int, float) or "int" not in self.dtype:
            return number
        # It does let a negative number wrap around to an unsigned one.
        size = abs(number) if self.dtype.startswith("u") and type(number) is int else number
        if not fits_integer(size, self.dtype) or number != int(number):
            raise UnsupportedError(f"filling {self.dtype} with {number!r}")
        return number

    def setting(self, read: Callable[[], bool]) -> bool:
        """Reads one of torch's settings. The graph then holds only while that does."""
        self.guards.append((read, None, value := read()))
        return value


def lowering(names: str) -> Callable[[Lowering], Lowering]:
    def register(function: Lowering) -> Lowering:
        TABLE.update(dict.fromkeys(names.split(), function))
        return function

    return register
