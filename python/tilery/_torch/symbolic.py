"""Tracing with torch.compile's symbolic sizes.

The compiled library checks each step and finds its dtype on the sizes of the example. Shapes are
worked out again here, as expressions, so that one compiled graph serves other sizes too.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from tilery._fuse.program import Program, Step
from tilery._fuse.trace import PARAMETERS, ROWS, Trace
from tilery._fuse.tracer import Tracer
from tilery._torch import matrix_shapes

Shape = tuple[Any, ...]


class ArrayType(NamedTuple):
    shape: Shape
    dtype: torch.dtype


def is_symbolic(value: object) -> bool:
    return type(value) in (torch.SymInt, torch.SymFloat, torch.SymBool)


def example_of(value: Any) -> Any:
    """With an example for each symbol. Unlike int(), this does not fix the symbol's value."""
    if isinstance(value, tuple | list):
        return tuple(map(example_of, value))
    if not is_symbolic(value):
        return value
    if getattr(value.node, "hint", None) is None:
        raise TypeError(f"a size that depends on a tensor's values is not supported, got {value}")
    return value.node.hint


def operands_of(step: Step) -> list[int]:
    """The values that a step reads."""
    name, *fields = step
    if name not in ROWS:
        return [] if name in ("array", "number") else [x for x in fields if type(x) is int]
    if name == "concat":
        return fields[:-1]
    pairs = zip(PARAMETERS[name], fields, strict=True)
    return [field for parameter, field in pairs if parameter.is_traced and field is not None]


def reduced_axes(step: Step, rank: int) -> set[int]:
    """Of a reduction. An empty list means every axis, except to `all` and `any`."""
    listed = step[2] or (() if step[2] == () and step[0] in ("all", "any") else range(rank))
    return {axis % rank for axis in listed} if rank else set()


def is_reduction(name: str) -> bool:
    return name in ROWS and any(parameter.role == "axes" for parameter in PARAMETERS[name])


def _slice_extent(extent: Any, start: Any, stop: Any, step: Any) -> Any:
    back = int(step < 0)
    first, last = (
        min(max(i + extent if i < 0 else i, -back), extent - back) for i in (start, stop)
    )
    distance = first - last if back else last - first
    return (distance + abs(step) - 1) // abs(step) if distance > 0 else 0


def _replaced(shape: Shape, axis: int, *extents: Any) -> Shape:
    axis %= max(len(shape), 1)
    return (*shape[:axis], *extents, *shape[axis + 1 :])


def shape_of(step: Step, shapes: Sequence[Shape]) -> Shape:
    name = step[0]
    operands = [shapes[value] for value in operands_of(step)]
    x = operands[0]
    if is_reduction(name):
        axes = reduced_axes(step, len(x))
        return tuple(1 if a in axes else n for a, n in enumerate(x) if step[3] or a not in axes)
    if name in ROWS and ROWS[name].family == "matrix":
        return matrix_shapes.shape_of(step, operands)
    match name:
        case "reshape":
            known = math.prod(n for n in step[2] if n != -1)
            return tuple(math.prod(x) // known if n == -1 else n for n in step[2])
        case "permute":
            return tuple(x[axis] for axis in step[2])
        case "broadcast_to":
            return tuple(step[2])
        case "slice":
            axis, *bounds = step[2]
            return _replaced(x, axis, _slice_extent(x[axis], *bounds))
        case "concat":
            return _replaced(x, step[-1], sum(part[step[-1]] for part in operands))
        case "take":
            return _replaced(x, step[3], *operands[1])
        case "cross_entropy":
            return x[:-1] if step[4] == "none" else ()
        case _:
            return tuple(torch.broadcast_shapes(*operands))  # type: ignore[no-untyped-call]


class SymbolicTrace(Trace):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._shapes: list[Shape] = []

    def shape(self, value: int) -> Shape:
        return self._shapes[value]

    def is_number(self, value: object) -> bool:
        return is_symbolic(value) or super().is_number(value)

    def replay(self, program: Program) -> list[tuple[Shape, torch.dtype]]:
        """The shape and dtype of each value, if the pool is the program's."""
        for step in program.steps:
            if step[0] == "array":
                self.array(step[1], "")
            elif step[0] == "number":
                self._add_leaf("number", step[1], "", self.pool[step[1]])
            else:
                self.step(*step)
        return [(shape, getattr(torch, self.dtype(n))) for n, shape in enumerate(self._shapes)]

    def _make_program(self, *fields: Any) -> Program:
        return Program(*fields)

    def _check(self, step: Step) -> None:
        super()._check(example_of(step))
        self._shapes.append(shape_of(step, self._shapes))

    def _declare(self, description: Any, slot: int) -> None:
        is_array = isinstance(description, tuple)
        # Only a number's kind matters, and it may have no example.
        kinds = {torch.SymFloat: 0.0, torch.SymInt: 0, torch.SymBool: False}
        example = example_of(description) if is_array else kinds.get(type(description), description)
        super()._declare(example, slot)
        self._shapes.append(tuple(description[0]) if is_array else ())


def value_types(program: Program, pool: Sequence[object]) -> list[tuple[Shape, torch.dtype]]:
    return SymbolicTrace(Tracer, pool).replay(program)
