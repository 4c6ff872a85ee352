"""The sharding rule for DTensors: one for every program, found by following an axis through it.

On each dimension of the mesh, an input's sharded axis stays sharded if no step mixes elements along
it. Each process then runs the program on its own shard. Otherwise the inputs are gathered first.
"""

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

from tilery._fuse.program import Program, Step, shared_program
from tilery._fuse.trace import ROWS
from tilery._torch import symbolic
from tilery._torch.symbolic import Shape


def is_distributed(tensor: object) -> bool:
    module = sys.modules.get("torch.distributed.tensor")
    return module is not None and isinstance(tensor, module.DTensor)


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


def run(program: Program, pool: list[Any], run_locally: Callable[..., Sequence[Any]]) -> list[Any]:
    from torch.distributed.tensor import DTensor, Partial, Replicate, Shard

    inputs = {value: step[1] for value, step in enumerate(program.steps) if step[0] == "array"}
    meshes = {getattr(pool[slot], "device_mesh", None) for slot in inputs.values()}
    if len(meshes) != 1:
        raise ValueError(f"{program.name}: all tensors must be DTensors on one mesh, got {meshes}")
    mesh: Any = meshes.pop()

    shapes = [shape for shape, _ in symbolic.value_types(program, pool)]
    splits: list[dict[int, int]] = []
    for dimension, parts in enumerate(mesh.shape):
        placed = [(value, pool[slot].placements[dimension]) for value, slot in inputs.items()]
        starts = [(value, p.dim) for value, p in placed if type(p) is Shard]
        found = (_sharded_axes(program, shapes, start, parts) for start in starts)
        splits.append(next(filter(None, found), {}))
        for value, axis in splits[-1].items():
            shapes[value] = tuple(
                n // parts if a == axis else n for a, n in enumerate(shapes[value])
            )

    def placements(value: int, whole: Callable[[], Any] = Replicate) -> list[Any]:
        return [Shard(s[value]) if value in s else whole() if s else Replicate() for s in splits]

    local = list(pool)
    for value, slot in inputs.items():
        placed_input = pool[slot].redistribute(mesh, placements(value))
        # Each process adds its own shard's part to the gradient of what they all hold.
        local[slot] = placed_input.to_local(grad_placements=placements(value, Partial))
    steps = tuple(
        (*step[:2], shapes[value]) if step[0] in ("reshape", "broadcast_to") else step
        for value, step in enumerate(program.steps)
    )
    is_symbolic = any(symbolic.is_symbolic(extent) for shape in shapes for extent in shape)
    make = Program if is_symbolic else shared_program
    results = run_locally(make(program.name, program.names, steps, program.results), None, local)
    return [
        DTensor.from_local(result, mesh, placements(value), run_check=False)
        for result, value in zip(results, program.results, strict=True)
    ]
