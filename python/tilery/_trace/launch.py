"""How a finished graph is run on real arrays."""

from collections.abc import Sequence
from typing import Any

from tilery._core.trace import needs_slow_path
from tilery._graph.graph import Graph
from tilery._trace.libraries import support_for
from tilery._trace.settings import Launcher

NewArray = tuple[tuple[int, ...], tuple[int, ...], str]
"""In a list of outs, the shape, the strides and the dtype of an array that the call is to make."""


def launch(
    graph: Graph,
    outs: Sequence[Any] | None,
    arguments: list[Any],
    plan: Launcher | None = None,
    updates: bool = False,
) -> Sequence[Any]:
    """With `updates`, the arrays among the outs are arguments that the function changed."""
    if needs_slow_path([outs, *arguments]):
        results: Sequence[Any] = support_for("torch").run(graph, outs, arguments, plan, updates)
        return results
    return plan.launch(graph, outs, arguments) if plan else graph.function.call(outs, *arguments)
