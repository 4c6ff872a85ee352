"""`mode="reduce-overhead"`: runs a whole schedule as one CUDA graph.

A CUDA graph has fixed addresses. Inputs that move from call to call are copied to its own, and the
results that the user gets are copied out. Saved tensors and gradients are only lent: a graph is not
replayed while anything else refers to their memory.
"""

import threading
from collections.abc import Sequence
from typing import Any

import torch

from tilery._core.runtime import report_bad_index
from tilery._torch import modes
from tilery._torch.backend.schedule import Schedule

_MOST_RECORDINGS = 8
"""For each graph of operators, since each recording keeps its own memory."""

_LENT: set[int] = set()
"""The storages of every recording. A backward pass finds its inputs in these."""


def can_record(module: torch.fx.GraphModule) -> bool:
    """Whether all of the graph's work is on one GPU, and none of it waits for that GPU."""
    devices = set()
    for node in module.graph.nodes:
        if isinstance(value := node.meta.get("val"), torch.Tensor):
            devices.add(value.device if modes.is_plain(value) else None)
        if _waits(node):
            return False
    return len(devices) == 1 and getattr(devices.pop(), "type", "") == "cuda"


def _waits(node: torch.fx.Node) -> bool:
    op = node.target
    if not isinstance(op, torch._ops.OpOverload):
        return isinstance(op, torch._ops.HigherOrderOperator)
    # A factorisation reads its status, and assignment through a mask counts the mask.
    masks = "index_put" in op.name() and any(
        getattr(x.meta["val"], "dtype", None) is torch.bool for x in node.all_input_nodes
    )
    factorises = any(word in op.name() for word in ("linalg", "cholesky", "lu_", "qr", "solve"))
    is_tagged = {torch.Tag.cudagraph_unsafe, torch.Tag.dynamic_output_shape} & {*op.tags}
    is_foreign = op.namespace not in ("aten", "prims", "tilery")
    return bool(is_foreign or masks or is_tagged or (factorises and "norm" not in op.name()))


def _span(x: torch.Tensor) -> torch.Tensor:
    """The memory from its first element to its last, which has no element twice."""
    length = 1 + sum((n - 1) * step for n, step in zip(x.shape, x.stride(), strict=True))
    return x.as_strided((length if x.numel() else 0,), (1,))


class _Recording:
    def __init__(
        self, schedule: Schedule, inputs: list[Any], copied: Sequence[int], returned: int
    ) -> None:
        tensors = [n for n, x in enumerate(inputs) if isinstance(x, torch.Tensor)]
        self.schedule, self.copied = schedule, copied
        self.fixed = [n for n in tensors if n not in copied]
        self._addresses = [inputs[n].data_ptr() for n in self.fixed]
        self._device = inputs[tensors[0]].device
        self._stream = torch.cuda.current_stream(self._device).cuda_stream
        self._graph, self._lent = torch.cuda.CUDAGraph(), list[int]()
        self._spans = [torch.empty_like(_span(inputs[n])) for n in copied]
        own = list(inputs)
        for n, span in zip(copied, self._spans, strict=True):
            own[n] = span.as_strided(inputs[n].shape, inputs[n].stride())
        side = torch.cuda.Stream(self._device)
        with torch.cuda.graph(self._graph, stream=side, capture_error_mode="thread_local"):
            results = schedule.run(list(own))

        # A result that is an input is the caller's own tensor at each call.
        positions = {id(own[n]): n for n in tensors}
        self._passed = [(n, positions[id(x)]) for n, x in enumerate(results) if id(x) in positions]
        self._results: list[Any] = [None if id(x) in positions else x for x in results]
        made = [n for n, x in enumerate(self._results) if isinstance(x, torch.Tensor)]
        self._given = [n for n in made if n < returned]
        self._kept = [n for n in made if n >= returned]
        self._lent = [modes.storage_of(results[n]) for n in self._kept]
        self._idle_counts = self._counts()
        _LENT.update(self._lent)

    def __del__(self) -> None:
        if _LENT:
            _LENT.difference_update(self._lent)

    def _counts(self) -> list[int]:
        return list(map(torch._C._storage_Use_Count, self._lent))

    def serves(self, schedule: Schedule, inputs: list[Any]) -> bool:
        return (
            schedule is self.schedule
            and [inputs[n].data_ptr() for n in self.fixed] == self._addresses
            and torch._C._cuda_getCurrentRawStream(self._device.index) == self._stream
            and self._counts() == self._idle_counts
        )

    def run(self, inputs: list[Any]) -> list[Any]:
        report_bad_index(self._device.index, self._stream)
        for n, span in zip(self.copied, self._spans, strict=True):
            span.copy_(_span(inputs[n]))
        self._graph.replay()
        results = list(self._results)
        copies: dict[int, torch.UntypedStorage] = {}
        for n in self._given:
            x = results[n]
            if (storage := modes.storage_of(x)) not in copies:
                copies[storage] = x.untyped_storage().clone()
            results[n] = x.new_empty(0).set_(
                copies[storage], x.storage_offset(), x.shape, x.stride()
            )
        for n in self._kept:
            results[n] = results[n].detach()
        for n, position in self._passed:
            results[n] = inputs[position]
        inputs.clear()
        return results


class Replayer:
    """Runs the schedules of one graph, whose first `returned` results go to the user."""

    def __init__(self, module: torch.fx.GraphModule, returned: int) -> None:
        self._returned = returned
        inputs = module.graph.find_nodes(op="placeholder")
        self._written = {
            n
            for n, x in enumerate(inputs)
            for user in x.users
            if user.target is torch.ops.aten.copy_.default and user.args[0] is x
        }
        self._recordings: list[_Recording] = []
        self._addresses: dict[int, int] = {}
        self._moving: set[int] = set()
        self._returns_views: bool | None = None
        self._lock = threading.Lock()

    def run(self, schedule: Schedule, inputs: list[Any]) -> list[Any]:
        if not torch.cuda.is_current_stream_capturing():
            with self._lock:
                for recording in self._recordings:
                    if recording.serves(schedule, inputs):
                        return recording.run(inputs)
                if self._returns_views is None:
                    return self._first_run(schedule, inputs)
                if not self._returns_views and (made := self._record(schedule, inputs)):
                    return made.run(inputs)
        return schedule.run(inputs)

    def _first_run(self, schedule: Schedule, inputs: list[Any]) -> list[Any]:
        self._note_moves(inputs)
        results = schedule.run(list(inputs))
        tensors = {id(x): modes.storage_of(x) for x in inputs if isinstance(x, torch.Tensor)}
        made = [x for x in results if isinstance(x, torch.Tensor) and id(x) not in tensors]
        # A view of an input would have to follow that input, and a graph of no input has no device.
        self._returns_views = not tensors or bool(
            {*map(modes.storage_of, made)} & {*tensors.values()}
        )
        return results

    def _note_moves(self, inputs: list[Any]) -> list[int]:
        """Gives the positions of the inputs that are to be copied."""
        loose = [
            n
            for n, x in enumerate(inputs)
            if isinstance(x, torch.Tensor)
            and not isinstance(x, torch.nn.Parameter)
            and n not in self._written
            and modes.storage_of(x) not in _LENT
        ]
        for n in loose:
            if self._addresses.setdefault(n, inputs[n].data_ptr()) != inputs[n].data_ptr():
                self._moving.add(n)
        return [n for n in loose if n in self._moving]

    def _record(self, schedule: Schedule, inputs: list[Any]) -> _Recording | None:
        known = set(self._moving)
        copied = self._note_moves(inputs)
        moved = self._moving - known
        self._recordings = [x for x in self._recordings if moved.isdisjoint(x.fixed)]
        if len(self._recordings) >= _MOST_RECORDINGS:
            return None
        self._recordings.append(_Recording(schedule, inputs, copied, self._returned))
        return self._recordings[-1]
