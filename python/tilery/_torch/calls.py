"""Turns a call of torch's on tracers into nodes of the graph, and tracers for its results."""

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

import torch

from tilery._graph import views
from tilery._graph.builder import UnsupportedError, Value
from tilery._graph.memory import View
from tilery._torch import fake_runs
from tilery._torch.fragments import Call, Fragment, Operand, Result
from tilery._torch.tracer import layout_of
from tilery._trace import trees
from tilery._trace.number import concrete
from tilery._trace.tracer import Origin, Tracer

if TYPE_CHECKING:
    from tilery._torch.trace import TorchTrace

OWN_MODULES = {
    None,
    "_operator",
    "torch",
    "torch._tensor",
    "torch.functional",
    "torch.nn.functional",
}
OWN_MODULES |= {f"torch._C.{name}" for name in ("_nn", "_linalg", "_special")}
OWN_MODULES |= {f"torch._ops.{name}" for name in ("aten", "prims", "tilery", "transformers")}


class _Foreign(Operand):
    """A value of another library's array, as one of torch's functions sees it."""

    def __init__(self, value: Value) -> None:
        self.value, self._layout = value, layout_of(value)


def fragment_for(
    function: Any, arguments: Any, options: Any, varies: bool = True
) -> tuple[Call, Fragment]:
    # Any other function may do more than its operators show.
    if (
        getattr(function, "__module__", None) not in OWN_MODULES
        or function is torch.Tensor.__deepcopy__
    ):
        raise UnsupportedError(getattr(function, "__name__", "a call"))
    call = Call(function, arguments, options, varies)
    return call, fake_runs.fragment_for(call)


def call(function: Any, arguments: Any, options: Mapping[str, Any]) -> Any:
    """What `__torch_function__` does for any traced value."""
    given = (tuple(arguments), dict(options))
    trace = next((x._trace for x in trees.leaves_of(given) if isinstance(x, Tracer)), None)
    if trace is None:
        arguments, options = trees.map_leaves(concrete, given)
        return function(*arguments, **options)
    if trace.library == "torch":
        return cast("TorchTrace", trace).record(function, arguments, options)

    def translation(*values: Any, **named: Any) -> Any:
        foreign = trees.map_leaves(
            lambda x: _Foreign(x) if type(x) is Value else x, (values, named)
        )
        found, fragment = fragment_for(function, *foreign)
        if fragment.writes or any(result.position is None for result in fragment.results):
            raise UnsupportedError(f"{function.__name__} of another library's array")
        made = fragment.add_to(trace.builder, [x.value.index for x in found.tensors], found.floats)
        return trees.map_leaves(
            lambda x: Value(trace.builder, made[x.position or 0]) if type(x) is Result else x,
            fragment.returned,
        )

    return trace.translate(function, translation, arguments, options)


def splice(trace: "TorchTrace", found: Call, fragment: Fragment) -> Any:
    """Adds a call's fragment to the graph, and gives what the call returns."""
    trace.enter(fragment.device)
    for guard in fragment.guards:
        trace.guards[guard[0]] = guard
    tensors, returned, builder = found.tensors, fragment.returned, trace.builder
    if fragment.is_simple:
        inputs = list(map(trace.index_of, tensors, fragment.types))
        return _tracer_for(
            trace, found, returned, 0, fragment.add_to(builder, inputs, found.floats)
        )

    if any(x.position is None and trace.needs(x, returned) for x in fragment.results):
        raise UnsupportedError("a result that only PyTorch's own kernel gives")
    targets = {position: trace.lift(tensors[position]) for position in fragment.writes}
    if len(targets) > 1 and (trace.is_planned or any(x._origin for x in targets.values())):
        # One write might be refused after another has been made.
        raise UnsupportedError("writing to several views at once")
    inputs = [
        builder.number(trace.as_number(x))
        if n in fragment.scalars
        else trace.index_of(x, fragment.types[n])
        for n, x in enumerate(tensors)
    ]
    made = fragment.add_to(builder, inputs, found.floats)
    roots = [trace.write(targets[n], Value(builder, made[at])) for n, at in fragment.writes.items()]
    positions = itertools.count()

    def replace(leaf: Any) -> Any:
        position = next(positions)
        return _tracer_for(trace, found, leaf, position, made) if type(leaf) is Result else leaf

    returned = trees.map_leaves(replace, returned)
    for root in roots:
        trace.settle(root)
    return returned


def _tracer_for(
    trace: "TorchTrace", found: Call, result: Result, position: int, made: list[int]
) -> Any:
    if result.position is None:
        return None
    parent = None if result.operand is None else found.tensors[result.operand]
    if result.is_operand:
        return parent
    value, function, steps = (
        Value(trace.builder, made[result.position]),
        found.function,
        result.steps,
    )
    if trace.trains and not torch.is_grad_enabled():
        value, function, steps = (
            views.detach(value),
            torch.no_grad()(function),
            (*steps, ("detach", ())),
        )
    if parent is None:
        return trace.wrap(View(value), (), result.layout)
    whole = trace.view_of(parent := trace.lift(parent))
    tracer = trace.wrap(View(value, whole.memory, whole.steps + steps), (), result.layout)
    tracer._origin = Origin(function, found.arguments, found.options, parent, position)
    return tracer
