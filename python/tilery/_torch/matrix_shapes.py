"""The shapes that the matrix family gives, from extents that may be symbolic."""

from collections.abc import Sequence
from typing import Any

import torch

from tilery._fuse.program import Step

Shape = tuple[Any, ...]


def _conv2d(x: Shape, weight: Shape, stride: Shape, padding: Shape, dilation: Shape) -> Shape:
    sides = (
        (x[side - 2] + 2 * padding[-side] - dilation[-side] * (weight[side - 2] - 1) - 1)
        // stride[-side]
        + 1
        for side in (0, 1)
    )
    return (*x[:-3], weight[0], *sides)


def shape_of(step: Step, operands: Sequence[Shape]) -> Shape:
    x, other = operands[:2]
    match step[0]:
        case "matmul":
            batch = torch.broadcast_shapes(x[:-2], other[:-2])  # type: ignore[no-untyped-call]
            return (*batch, *x[-2:-1], *(other[-1:] if len(other) > 1 else ()))
        case "linear":
            return (*x[:-1], *other[:-1])
        case "conv2d":
            return _conv2d(x, other, *step[4:7])
        case _:
            return (*x[:-1], operands[2][-1])
