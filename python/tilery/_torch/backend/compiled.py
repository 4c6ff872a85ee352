"""The backend's entry point, and what each graph that AOTAutograd makes is compiled to."""

import contextlib
import functools
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol

import torch
from torch._dynamo.backends.common import aot_autograd

from tilery._core.trace import guards_hold
from tilery._graph.graph import Graph
from tilery._torch import library, symbolic  # noqa: F401  tilery's own operators are inlined.
from tilery._torch.backend import (
    attention,
    collectives,
    joint,
    mending,
    replay,
    segments,
    unused_results,
)
from tilery._torch.backend.recorder import Fallback, Recorder
from tilery._torch.backend.schedule import Schedule

_MODES = (None, "default", "reduce-overhead")
_MOST_SCHEDULES = 256
_QUIET_SECONDS = 2


class Observer(Protocol):
    def begin_graph(self, name: str) -> None: ...
    def add_launch(self, graph: Graph, arguments: list[Any]) -> None: ...
    def add_fallback(self, fallback: Fallback) -> None: ...


OBSERVERS: list[Observer] = []
"""While there is one, each call is recorded anew for it. A backward pass may be on any thread."""


class CompiledGraph:
    def __init__(
        self,
        name: str,
        module: torch.fx.GraphModule,
        allows_fallback: bool = True,
        returned: int | None = None,
    ) -> None:
        """With `returned`, which counts the results that reach the user, it uses CUDA graphs."""
        self._name, self._allows_fallback, self._module = name, allows_fallback, module
        collectives.postpone_waits(module.graph)
        # AOTAutograd then passes one list of the inputs, and keeps no other reference to them.
        self._boxed_call = True
        self._schedules: dict[tuple[object, ...], Schedule] = {}
        examples = [node.meta.get("val") for node in module.graph.find_nodes(op="placeholder")]
        self._numbers = [n for n, x in enumerate(examples) if not isinstance(x, torch.Tensor)]
        self._cotangents = [n for n, x in enumerate(module.graph.nodes) if joint.is_cotangent(x)]
        self._sized = [
            n
            for n, x in enumerate(examples)
            if isinstance(x, torch.Tensor) and x._has_symbolic_sizes_strides
        ]
        # Where sizes or numbers come out of tensors, no two calls need take the same steps.
        self._repeats = not any(
            node.meta.get("unbacked_bindings")
            or node.target is torch.ops.aten._local_scalar_dense.default
            for node in module.graph.nodes
        )
        self._run: Callable[[Schedule, list[Any]], list[Any]] = Schedule.run
        if returned is not None and replay.can_record(module):
            self._run = replay.Replayer(module, returned).run

    def __call__(self, inputs: list[Any]) -> list[Any]:
        key = (
            *[inputs[position] for position in self._numbers],
            *[(inputs[position].shape, inputs[position].stride()) for position in self._sized],
            *[inputs[position] is None for position in self._cotangents],
        )
        schedule = self._schedules.get(key)
        with torch._C._DisableAutocast(), torch.no_grad():
            if schedule is not None and not OBSERVERS and guards_hold(schedule.guards):
                return self._run(schedule, inputs)
            recorder = Recorder(self._name, inputs, self._on_fallback)
            for observer in OBSERVERS[-1:]:
                observer.begin_graph(self._name)
                recorder.on_launch = observer.add_launch
            with _progress(self._name):
                results = recorder.interpret(self._module, inputs, self._name == "backward")
        if self._repeats:
            if len(self._schedules) >= _MOST_SCHEDULES:
                self._schedules.clear()
            self._schedules[key] = recorder.schedule
        return results

    def _on_fallback(self, fallback: Fallback) -> None:
        if not self._allows_fallback:
            raise RuntimeError(
                f"tilery cannot run {fallback.operator}, and fallback is off: it has no graph for "
                f"{fallback.reason}{fallback.place}"
            )
        for observer in OBSERVERS[-1:]:
            observer.add_fallback(fallback)


@contextlib.contextmanager
def _progress(name: str) -> Iterator[None]:
    """On a terminal, counts the seconds of a first call that takes long."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    start, done = time.monotonic(), threading.Event()

    def show() -> None:
        if done.wait(_QUIET_SECONDS):
            return
        while True:
            seconds = time.monotonic() - start
            print(
                f"\rtilery: compiling a {name} graph, {seconds:.0f} s",
                end="",
                file=sys.stderr,
                flush=True,
            )
            if done.wait(1):
                print("\r\x1b[K", end="", file=sys.stderr, flush=True)
                return

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def compile_graph(
    module: torch.fx.GraphModule,
    inputs: list[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, object] | None = None,
) -> Callable[..., Any]:
    """torch.compile finds this by the name "tilery", in the package's entry points."""
    if mode not in _MODES:
        raise ValueError(f'tilery: mode must be "default" or "reduce-overhead", got {mode!r}')
    allows_fallback = (options := options or {}).get("fallback", True)
    if options.keys() - {"fallback"} or not isinstance(allows_fallback, bool):
        raise ValueError(f'tilery: the only option is "fallback", True or False, got {options}')
    attention.substitute(module)
    replays = mode == "reduce-overhead"
    metadata: Any = None
    cotangents: list[Any] = []

    def compile_forward(graph: torch.fx.GraphModule, _: object) -> Callable[..., Any]:
        nonlocal metadata
        metadata = torch._guards.TracingContext.get().fw_metadata
        cotangents[:] = graph.meta.get("cotangents", ())
        # Only a graph that has a backward pass has results beyond these, which it saves.
        returned = graph.meta.get("returned", sys.maxsize)
        if replays:
            return CompiledGraph("forward", graph, allows_fallback, returned)
        whole = functools.partial(CompiledGraph, "forward", allows_fallback=allows_fallback)
        return segments.split(graph, whole) or whole(graph)

    def compile_backward(graph: torch.fx.GraphModule, _: object) -> CompiledGraph:
        return CompiledGraph("backward", graph, allows_fallback, 0 if replays else None)

    resampled = (x for x in module.graph.nodes if re.search("interpolate|upsample", str(x.target)))
    with mending.whole_resampling(x.meta.get("example_value") for x in resampled):
        compiled: Callable[..., Any] = aot_autograd(
            fw_compiler=compile_forward,
            bw_compiler=compile_backward,
            partition_fn=joint.partition,
            keep_inference_input_mutations=True,
        )(module, inputs)
    if metadata is None:
        return compiled
    if unused_results.can_spare(module, cotangents):
        compiled = unused_results.without_zeros(compiled, metadata)
    written = mending.written_inputs(metadata, len(inputs))
    return mending.guard_aliasing(module, compiled, inputs, written) if written else compiled
