"""Mends the places where Dynamo and AOTAutograd would give a program another meaning than eager."""

import collections
import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from tilery._core.trace import overlaps
from tilery._trace.fused import Fused


def _rounded(number: Any, ndigits: int | None = None) -> Any:
    """As `round`, with ties to even, in arithmetic that a symbolic integer can follow."""
    if ndigits is None or ndigits >= 0:
        return number
    unit = 10**-ndigits
    return (number + unit // 2 - 1 + number // unit % 2) // unit * unit


# PyTorch's own method takes `round(n, -1)` for n itself, and Dynamo then drops the call before any
# backend can see it. torch.compile loads its backend before it traces, so this comes in time.
torch.SymInt.__round__ = _rounded  # type: ignore[method-assign]


@contextlib.contextmanager
def _without_kernels(op: Any) -> Iterator[None]:
    keys = torch._C.DispatchKey.Autograd, torch._C.DispatchKey.CompositeImplicitAutograd
    kernels = {key: op.py_kernels.pop(key) for key in keys if key in op.py_kernels}
    op._dispatch_cache.clear()
    try:
        yield
    finally:
        op.py_kernels.update(kernels)
        op._dispatch_cache.clear()


@contextlib.contextmanager
def whole_resampling(examples: Iterable[Any]) -> Iterator[None]:
    """AOTAutograd writes interpolation out, and then rounds bytes otherwise than eager does."""
    with contextlib.ExitStack() as stack:
        if any(isinstance(x, torch.Tensor) and x.dtype is torch.uint8 for x in examples):
            for op in (torch.ops.aten.upsample_bilinear2d, torch.ops.aten.upsample_bicubic2d):
                stack.enter_context(_without_kernels(op.default))
                stack.enter_context(_without_kernels(op.vec))
        yield


def written_inputs(metadata: Any, count: int) -> list[int]:
    """The inputs that a graph may write to, by AOTAutograd's metadata."""
    written = [position for position, each in enumerate(metadata.input_info) if each.mutates_data]
    # Where it has merged inputs, their positions are no longer the caller's.
    return list(range(count)) if written and len(metadata.input_info) != count else written


def _has_memory(example: object) -> bool:
    is_strided = isinstance(example, torch.Tensor) and example.layout is torch.strided
    return is_strided and not is_traceable_wrapper_subclass(example)


def guard_aliasing(
    module: torch.fx.GraphModule,
    compiled: Callable[..., Any],
    examples: Sequence[Any],
    written: Sequence[int],
) -> Callable[..., Any]:
    """AOTAutograd moves each write to the end, and never checks that the inputs of a later call
    share no memory. A call whose inputs do is traced anew, as `fuse` would trace it.
    """
    fused = Fused(module.forward, "forward")
    is_stored = list(map(_has_memory, examples))
    is_written = [position in written for position in range(len(examples))]
    is_written = list(itertools.compress(is_written, is_stored))

    def call(*inputs: Any) -> Any:
        tensors = list(itertools.compress(inputs, is_stored))
        storages = list(map(torch._C._storage_address, tensors))  # type: ignore[attr-defined]
        if len(set(storages)) < len(storages):
            sharing = collections.defaultdict(list)
            for x, storage in zip(tensors, storages, strict=True):
                sharing[storage].append(x)
            for x, storage in itertools.compress(zip(tensors, storages, strict=True), is_written):
                if len(sharing[storage]) > 1 and overlaps(x, sharing[storage]):
                    return fused.call((inputs, {}), None)
        return compiled(*inputs)

    return call
