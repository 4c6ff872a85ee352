"""A Kernel's launch as an operator of PyTorch's, which dispatch modes see and `make_fx` records.

All of the launch but its tensors travels as text, so a graph that holds one needs nothing else.
"""

import functools
import json
import operator
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from tilery._core import kernel as native
from tilery._partition import _Partition

_entry = functools.lru_cache(maxsize=256)(native.Entry)


@torch.library.custom_op("tilery::launch", mutates_args=["written"])
def _launch(text: str, read: Sequence[torch.Tensor], written: Sequence[torch.Tensor]) -> None:
    source, entry, options, described = json.loads(text)
    tensors = {"read": iter(read), "written": iter(written)}
    arguments = tuple(_rebuild(each, tensors) for each in described)
    native.run(arguments, [(_entry(source, entry), tuple(options))], True)


def _describe(argument: Any, entry: str, role: str, tensors: dict[str, list[Any]]) -> object:
    if isinstance(argument, torch.Tensor):
        tensors[role].append(argument)
        return role
    if isinstance(argument, _Partition):
        array = _describe(argument._array, entry, role, tensors)
        return [array, argument._tile_for(entry), argument._pipeline]
    if isinstance(argument, int | float):
        return argument
    if "numpy" in sys.modules and isinstance(argument, sys.modules["numpy"].generic):
        return {"dtype": argument.dtype.name, "value": argument.item()}
    raise TypeError(
        f"{entry}: under a dispatch mode every array must be a tensor, since the mode would not "
        f"see a {type(argument).__name__}"
    )


def _rebuild(described: Any, tensors: dict[str, Iterator[Any]]) -> object:
    if isinstance(described, str):
        return next(tensors[described])
    if isinstance(described, list):
        array, tile, pipeline = described
        return _Partition(_rebuild(array, tensors), tile, pipeline)
    if isinstance(described, dict):
        return sys.modules["numpy"].dtype(described["dtype"]).type(described["value"])
    return described


def through_dispatcher(
    source: str,
    entry: str,
    options: Sequence[object],
    arguments: Sequence[object],
    written: Sequence[int],
) -> None:
    """`written` has the positions of the arguments that the kernel writes."""
    if torch._C._get_tracing_state() is not None:
        raise RuntimeError(f"{entry}: torch.jit.trace is not offered")
    tensors: dict[str, list[Any]] = {"read": [], "written": []}
    described = [
        _describe(argument, entry, "written" if position in written else "read", tensors)
        for position, argument in enumerate(arguments)
    ]
    *counts, checked = options
    text = json.dumps([source, entry, [*counts, bool(checked)], described], default=operator.index)
    _launch(text, tensors["read"], tensors["written"])
