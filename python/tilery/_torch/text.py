"""A call as text, so that compiled graphs can be cached on disk and exported.

Its symbolic sizes travel beside it. Steps are no stable format, so the text names its release.
"""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from tilery import __version__
from tilery._fuse.program import Program, shared_program
from tilery._torch import distributed, symbolic


class Call(NamedTuple):
    program: Program
    shapes: Sequence[symbolic.Shape]
    """Of the arrays that it was recorded on, if a step holds a shape. A shard's differ."""
    kinds: Sequence[str]
    """Of the numbers. DTensor's cache would take 1 and 1.0 for the same call."""
    handle: str
    """Of a plan's settings, or empty."""


def encode(program: Program, pool: Sequence[Any], handle: str) -> tuple[str, list[Any]]:
    sizes: list[Any] = []

    def place(size: object) -> object:
        sizes.append(size)
        return {"size": len(sizes) - 1}

    holds_shapes = any(step[0] in distributed.SHAPED_STEPS for step in program.steps)
    shapes = [tuple(pool[slot].shape) for slot in program.arrays if holds_shapes]
    kinds = [type(pool[slot]).__name__ for slot in program.numbers]
    fields = [[program.name, program.names, program.steps, program.results], shapes, kinds, handle]
    return json.dumps([__version__, *fields], default=place, separators=(",", ":")), sizes


def decode(text: str, sizes: Sequence[Any]) -> Call:
    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    release, fields, *rest = frozen(json.loads(text, object_hook=lambda at: sizes[at["size"]]))
    if release != __version__:
        raise RuntimeError(
            f"this graph was made with tilery {release}, and this is {__version__}; make it again"
        )
    make = Program if any(map(symbolic.is_symbolic, sizes)) else shared_program
    return Call(make(*fields), *rest)
