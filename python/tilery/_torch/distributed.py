"""How a program shards: one rule for them all, found by following an axis through the steps.

An input's sharded axis stays sharded if no step mixes elements along it. Each process then runs the
program on its own shard.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from tilery._fuse.program import Program, Step
from tilery._fuse.trace import ROWS
from tilery._torch import symbolic
from tilery._torch.symbolic import ArrayType, Shape

SHAPED_STEPS = ("reshape", "broadcast_to")
"""Those that hold their result's shape."""


def _carried(step: Step, operand: int, x: Shape, y: Shape, parts: int) -> dict[int, int]:
    """The axes of an operand `x` along which nothing is mixed, and where each goes in `y`."""
    name, rank = step[0], len(x)
    aligned = {a: a + len(y) - rank for a in range(rank) if rank <= len(y)}
    aligned = {a: b for a, b in aligned.items() if x[a] == y[b]}
    if symbolic.is_reduction(name):
        kept = [a for a in range(rank) if a not in symbolic.reduced_axes(step, rank)]
        return {a: a if step[3] else place for place, a in enumerate(kept)}
    match name:
        case "permute":
            return {a: place for place, a in enumerate(step[2])}
        case "reshape":
            # An axis survives as the leading part of another, if the shards stay whole.
            ends = [
                {math.prod(s[:a]): a for a in range(len(s)) if s[a] % parts == 0} for s in (x, y)
            ]
            return {a: ends[1][before] for before, a in ends[0].items() if before in ends[1]}
        case "cross_entropy":
            return {a: a for a in range(len(y))}
        case "take":
            return {}
        case "layer_norm" | "rms_norm":
            return {} if operand > 0 else aligned
        case "slice" | "positions":
            along = step[2][0]
        case "concat" | "softmax" | "log_softmax" | "cumsum" | "cumprod":
            along = step[-1]
        case _ if name not in ROWS or name == "copy" or ROWS[name].family == "pointwise":
            return aligned
        case _:
            return {}
    return {a: b for a, b in aligned.items() if a != along % rank}


def _sharded_axes(
    program: Program, shapes: Sequence[Shape], start: tuple[int, int], parts: int
) -> dict[int, int] | None:
    """The axis that each value is sharded on, given one value's, if all steps allow it."""
    links: dict[tuple[int, int], list[tuple[int, int]]] = {}
    mixed: set[tuple[int, int]] = set()
    for value, step in enumerate(program.steps):
        operands, y = symbolic.operands_of(step), shapes[value]
        normalized = 0
        if step[0] in ("layer_norm", "rms_norm"):
            normalized = max(1, *(len(shapes[operand]) for operand in operands[1:]))
        made = set(range(len(y)))
        for position, operand in enumerate(operands):
            carried = _carried(step, position, shapes[operand], y, parts)
            for axis in range(len(shapes[operand])):
                if axis not in carried or axis >= len(shapes[operand]) - normalized:
                    mixed.add((operand, axis))
                    continue
                links.setdefault((operand, axis), []).append((value, carried[axis]))
                links.setdefault((value, carried[axis]), []).append((operand, axis))
                made.discard(carried[axis])
        if operands and step[0] != "broadcast_to":
            mixed.update((value, axis) for axis in made)

    axes: dict[int, int] = {}
    pending = [start]
    while pending:
        value, axis = place = pending.pop()
        if place in mixed or axes.get(value, axis) != axis or shapes[value][axis] % parts != 0:
            return None
        if value not in axes:
            axes[value] = axis
            pending += links.get(place, [])
    # A whole result would have its gradient counted once by each process.
    return axes if all(result in axes for result in program.results) else None


def inputs_of(program: Program) -> list[int]:
    return [value for value, step in enumerate(program.steps) if step[0] == "array"]


def shard(
    program: Program, shapes: list[Shape], start: tuple[int, int], parts: int
) -> dict[int, int] | None:
    """As `_sharded_axes`. If there are any, `shapes` become those of one shard."""
    axes = _sharded_axes(program, shapes, start, parts)
    for value, axis in (axes or {}).items():
        shapes[value] = tuple(n // parts if a == axis else n for a, n in enumerate(shapes[value]))
    return axes


def for_shards(
    program: Program, whole: Sequence[Shape], arrays: Sequence[Any], numbers: Sequence[Any]
) -> Program:
    """What to run on `arrays`, which may be shards of those that the program was recorded on."""
    if all(shape == tuple(x.shape) for shape, x in zip(whole, arrays, strict=False)):
        return program
    types = [ArrayType(shape, x.dtype) for shape, x in zip(whole, arrays, strict=True)]
    shapes = [shape for shape, _ in symbolic.value_types(program, program.pool(types, numbers))]
    for value, x in zip(inputs_of(program), arrays, strict=True):
        for axis, extent in enumerate(x.shape[: len(shapes[value])]):
            if 0 < extent < shapes[value][axis]:
                shard(program, shapes, (value, axis), shapes[value][axis] // extent)
        if shapes[value] != tuple(x.shape):
            return program
    steps = tuple(
        (*step[:2], shapes[value]) if step[0] in SHAPED_STEPS else step
        for value, step in enumerate(program.steps)
    )
    return dataclasses.replace(program, steps=steps)
