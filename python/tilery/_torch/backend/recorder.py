"""Runs a graph of ATen operators on tracers, and notes each call that reaches real tensors."""

import dataclasses
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._ops import HigherOrderOperator, OpOverload
from torch.utils.weak import WeakIdKeyDictionary

from tilery._graph.builder import MOST_NODES, SEED
from tilery._graph.graph import Graph, ValueType
from tilery._torch import kernel_operator, modes
from tilery._torch.backend.cuts import cuts_in
from tilery._torch.backend.schedule import Launch, Register, Schedule, TorchCall, add_place
from tilery._torch.fragments import Result
from tilery._torch.trace import TorchTrace
from tilery._trace import trees
from tilery._trace.launch import NewArray
from tilery._trace.trace import real
from tilery._trace.tracer import Tracer

aten = torch.ops.aten

_SIZES: dict[object, Callable[..., Any]] = {
    aten.sym_size.int: lambda x, dim: x.shape[dim],
    aten.sym_stride.int: lambda x, dim: x.stride(dim),
    aten.sym_numel.default: lambda x: x.numel(),
}
# An operator may be ten primitives, and a launch has a limit on those.
_MOST_NODES = MOST_NODES // 16
_COLLECTIVES = ("_c10d_functional", "c10d_functional", "c10d", "_dtensor")


@dataclasses.dataclass(frozen=True)
class Fallback:
    """A call that is left to PyTorch."""

    operator: str
    reason: str
    place: str


class Recorder(TorchTrace):
    floats_vary = False
    sets_strides = True

    def __init__(
        self, name: str, inputs: list[Any], on_fallback: Callable[[Fallback], None]
    ) -> None:
        super().__init__(name, ())
        self.schedule = Schedule(len(inputs))
        self.on_launch: Callable[[Graph, list[Any]], None] | None = None
        self._on_fallback = on_fallback
        self._registers = WeakIdKeyDictionary()
        self._numbers: dict[int, tuple[object, int]] = {}
        self._places: dict[str, str] = {}
        self._node: Any = None
        # A tensor that is given twice may be two tensors in the next call.
        seen: set[int] = set()
        for position, x in enumerate(inputs):
            if isinstance(x, torch.Tensor) and id(x) in seen:
                inputs[position] = x = x.detach()
            seen.add(id(x))
        self._note(inputs, 0)

    def interpret(
        self, module: torch.fx.GraphModule, inputs: list[Any], is_backward: bool
    ) -> list[Any]:
        """It empties `inputs`."""
        nodes = list(module.graph.nodes)
        last_reader = {x: node for node in nodes for x in node.all_input_nodes}
        cuts = cuts_in(nodes, inputs) if is_backward else ()
        values = {
            node: self._input(node, x) for node, x in zip(nodes, inputs, strict=False) if node.users
        }
        count = len(inputs)
        inputs.clear()
        for node in nodes[count:-1]:
            if node in cuts or len(self.builder.nodes) > _MOST_NODES:
                self.flush()
            self._node, builder, known = node, self.builder, len(self.builder.nodes)
            try:
                values[node] = self._evaluate(module, node, values)
            except Exception as error:
                add_place(error, f"\n  in {node.target}{place_of(node)}")
                raise
            for name, _, _ in self.builder.nodes[known if builder is self.builder else 0 :]:
                if name not in self._places:
                    self._places[name] = f"\n  in {node.target}{place_of(node)}"
            for done in [
                x for x in (*node.all_input_nodes, node) if last_reader.get(x, node) is node
            ]:
                del values[done]
        results = [values[x] if isinstance(x, torch.fx.Node) else x for x in nodes[-1].args[0]]
        values.clear()
        self.flush()
        results = list(map(real, results))
        self.schedule.guards = list(self.guards.values())
        self.schedule.finish(list(map(self._symbol, results)))
        return results

    def _input(self, node: torch.fx.Node, value: Any) -> Any:
        if value is not None or not isinstance(example := node.meta.get("val"), torch.Tensor):
            return self.lift(value)
        # This is the cotangent of a result that nothing used. In a graph, zeros take no memory.
        self._node = node
        options = {"dtype": example.dtype, "device": example.device}
        empty = self.record(aten.empty_strided.default, (example.shape, example.stride()), options)
        return self.record(aten.zero.default, (empty,), {})

    def _evaluate(
        self, module: torch.fx.GraphModule, node: torch.fx.Node, values: dict[Any, Any]
    ) -> Any:
        target: Any = node.target
        if node.op == "get_attr":
            return self.lift(operator.attrgetter(target)(module))
        arguments, options = torch.fx.node.map_arg((node.args, node.kwargs), values.__getitem__)
        if target in _SIZES:
            return _SIZES[target](*arguments)
        if isinstance(target, OpOverload | HigherOrderOperator):
            return self.record(target, arguments, dict(options))
        if target is not operator.getitem and any(
            isinstance(x, torch.Tensor) for x in trees.leaves_of(arguments)
        ):
            return self.fall_back(target, arguments, options)
        return target(*arguments, **options)

    # The trace calls the rest.

    def needs(self, result: Result, returned: Any) -> bool:
        if type(returned) is Result:
            return True
        position = [x is result for x in returned].index(True)
        return any(user.users and user.args[1] == position for user in self._node.users)

    def enter(self, device: torch.device) -> None:
        super().enter(device)
        if not self.builder.sources:
            # A graph of new tensors alone still needs an array to tell it the device.
            self.builder.input(torch.empty(0, device=device), ValueType((0,), "float32"), "")

    def can_defer(self, root: Tracer) -> bool:
        """AOTAutograd has moved each write to an input to the end."""
        return True

    def new_array(self, root: Any) -> NewArray:
        shape, dense, dtype = super().new_array(root)
        strides = root._layout.strides
        return shape, strides if modes.have_same_order(shape, strides, dense) else dense, dtype

    def as_number(self, tensor: Any) -> Any:
        # The change of device has flushed whatever computed it.
        self._make_view(tensor)
        number = self.call_real(torch.Tensor.item, (real(tensor),), {})
        # Equal integers may be one object, and a graph knows its numbers by identity.
        number = type("Scalar", (type(number + 0),), {})(number)
        self._numbers[id(number)] = number, self.schedule.steps[-1].first
        return number

    def finish_graph(self, results: Any) -> tuple[Graph, list[Any]]:
        values = [*results, *(root._view.memory.value for root in self.updated if root._view)]
        graph, sources, _ = self.builder.finish(self.name, [value.index for value in values])
        if SEED in graph.names:
            with self.paused():
                sources[graph.names.index(SEED)] = self.call_real(self.seed_maker(), (), {})
        return graph, sources

    def run(self, graph: Graph, outs: Any, arguments: list[Any], roots: Sequence[Any]) -> Any:
        reads = list(map(self._register, arguments))
        arguments = [x + 0 if id(x) in self._numbers else x for x in arguments]
        if self.on_launch:
            self.on_launch(graph, arguments)
        launch = Launch(graph, reads, list(map(self._symbol, outs)), self._places)
        self._places = {}
        values = dict(zip(reads, arguments, strict=True))
        values |= {
            x.position: out for x, out in zip(launch.outs, outs, strict=True) if type(x) is Register
        }
        made = launch.run(values)
        self._note(made, self.schedule.add(launch, len(made)))
        return made

    def make_real(self, tracers: Sequence[Tracer], reason: object) -> None:
        target = self._node.target
        namespace = getattr(target, "namespace", "")
        if namespace not in ("tilery", *_COLLECTIVES) and not _is_no_fallback(target):
            self._on_fallback(Fallback(str(target), str(reason), place_of(self._node)))
        # A collective overlaps the kernels before its wait only if those have been launched.
        is_pure = (
            isinstance(target, OpOverload)
            and not target._schema.is_mutable
            and namespace not in _COLLECTIVES
        )
        if not is_pure or self.updated or not all(map(_has_memory, tracers)):
            self.flush()
        for each in tracers:
            self._make_view(each)

    def _make_view(self, view: Tracer) -> None:
        if view._origin is not None:
            self._make_view(view._origin.parent)
            view._adopt(self.remake(view._origin))

    def call_real(self, function: Any, arguments: Any, options: Any) -> Any:
        given = trees.map_leaves(self._symbol, (tuple(arguments), dict(options)))
        reads = [x.position for x in trees.leaves_of(given) if type(x) is Register]
        call = TorchCall(function, given[0], given[1], reads, place_of(self._node))
        result = call.run_on(arguments, options)
        made = trees.leaves_of(result)
        self._note(made, self.schedule.add(call, len(made)))
        return result

    def _note(self, values: Sequence[Any], first: int) -> None:
        for position, value in enumerate(values, first):
            if isinstance(value, torch.Tensor):
                self._registers[value] = position

    def _register(self, value: Any) -> int:
        if id(value) in self._numbers:
            return self._numbers[id(value)][1]
        if isinstance(value, torch.Tensor) and value in self._registers:
            return int(self._registers[value])
        return self.schedule.constant(value)

    def _symbol(self, value: Any) -> Any:
        return Register(self._register(value)) if isinstance(value, torch.Tensor) else value


def _is_no_fallback(target: Any) -> bool:
    """A view or an assertion moves no data, and a user's Kernel is not PyTorch's."""
    return isinstance(target, OpOverload) and (
        target.is_view or "assert" in target.name() or target.name() in kernel_operator.NAMES
    )


def _has_memory(view: Tracer) -> bool:
    while view._origin is not None:
        view = view._origin.parent
    return view._source is not None


def place_of(node: torch.fx.Node) -> str:
    """The innermost line of the user's that the node came from, as it is added to a message."""
    frames = re.findall(r'File "(.*)", line (\d+).*\n\s*(.*)', node.meta.get("stack_trace") or "")
    own = [
        frame for frame in frames if not re.search(r"/(torch|tilery)/\w.*\.py$", frame[0])
    ] or frames
    return "\n  at {}:{}: {}".format(*own[-1]) if own else ""
