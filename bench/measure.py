"""Checks one row, then times it beside its peers."""

import functools
import math
from collections.abc import Collection
from dataclasses import dataclass, field

import torch

from bench import accuracy, peers, timing
from bench.rounding import rounding_between_operators
from bench.rows import Row
from bench.works import Function

Tensors = tuple[torch.Tensor, ...]

_ROTATED_BYTES = 200 * 2**20
_MOST_SETS = 64


@dataclass
class Result:
    label: str
    microseconds: dict[str, float] = field(default_factory=dict)
    bytes: int | None = None
    flops: int | None = None
    fault: str | None = None
    peak_bytes: dict[str, int] = field(default_factory=dict)
    """What each contender allocates at once, for both passes on a GPU."""

    @property
    def ratio(self) -> float | None:
        """The best peer's time over tilery's: above 1, tilery leads."""
        others = [time for name, time in self.microseconds.items() if name != "tilery"]
        return min(others) / self.microseconds["tilery"] if others else None


@functools.cache
def streaming_rate() -> float:
    """Bytes a microsecond, of an addition that moves 3 GB."""
    a, b, c = (torch.ones(2**28, device="cuda") for _ in range(3))
    time = timing.on_gpu({"add": lambda: torch.add(a, b, out=c)}, [()])["add"]
    return 3 * a.nbytes / time


def _contenders(row: Row, ours: Function, peer_names: Collection[str]) -> dict[str, Function]:
    functions = {"tilery": ours}
    if "eager" in peer_names:
        functions["eager"] = row.whole(row.work.torch)
    if "compiled" in peer_names and row.has_compiled_peer:
        functions["compiled"] = peers.compiled(row)
    return functions


def _reference(row: Row, inputs: list[torch.Tensor], outputs: Tensors) -> Tensors:
    """In float64. Where a value between operators may round either way, the way that was taken."""
    wide = [x.double() if x.is_floating_point() else x for x in inputs]
    if row.work.reference:
        return accuracy.as_tuple(row.work.reference(outputs, *wide))
    if not row.work.fused:
        return accuracy.as_tuple(row.whole(row.work.torch)(*wide))

    def nudged(by: float) -> Tensors:
        function = rounding_between_operators(row.work.torch, inputs[0].dtype, by)
        return accuracy.as_tuple(row.whole(function)(*wide))

    exact = nudged(0)
    for by in (row.work.slack, -row.work.slack):
        exact = tuple(map(accuracy.nearer, outputs, exact, nudged(by)))
    return exact


def _check(row: Row, ours: Function, inputs: list[torch.Tensor]) -> Result:
    outputs = accuracy.as_tuple(ours(*inputs))
    exact = _reference(row, inputs, outputs)
    # A backward pass reads the inputs again, or a result as large.
    moved = (*inputs, *outputs, *(inputs[:-1] if row.work.trains else ()))
    pairs = zip(outputs, exact, strict=True)
    faults = (accuracy.fault(*pair, getattr(torch, row.dtype), row.work.slack) for pair in pairs)
    return Result(
        row.label,
        bytes=sum(x.nbytes for x in moved),
        flops=row.work.flops(*row.shapes) if row.work.flops else None,
        fault=next(filter(None, faults), None),
    )


def _peak_bytes(function: Function, inputs: list[torch.Tensor]) -> int:
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    function(*inputs)
    return torch.cuda.max_memory_allocated() - before


def measure(row: Row, peer_names: Collection[str]) -> Result:
    torch.manual_seed(0)
    inputs, ours = row.inputs(), row.whole(row.work.ours())
    result = _check(row, ours, inputs)
    if result.fault:
        return result
    functions = _contenders(row, ours, peer_names)
    if row.group.endswith("host"):
        result.bytes = None
        result.microseconds = timing.on_host(functions, inputs)
    elif row.device == "cuda":
        sets = min(math.ceil(_ROTATED_BYTES / sum(x.nbytes for x in inputs)), _MOST_SETS)
        rotated = [inputs, *(row.inputs() for _ in range(sets - 1))]
        result.microseconds = timing.on_gpu(functions, rotated)
        if row.work.trains:
            result.peak_bytes = {name: _peak_bytes(f, inputs) for name, f in functions.items()}
    else:
        calls = {name: functools.partial(call, *inputs) for name, call in functions.items()}
        if "numpy" in peer_names and row.work.numpy and row.dtype != "bfloat16":
            calls["numpy"] = functools.partial(row.work.numpy, *(x.numpy() for x in inputs))
        result.microseconds = timing.on_cpu(calls)
    return result
