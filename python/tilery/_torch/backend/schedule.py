"""Schedule: the calls that one graph of ATen operators comes to, for inputs of given sizes."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from tilery._graph.graph import Graph
from tilery._trace import trees
from tilery._trace.guards import Guard


@dataclasses.dataclass(slots=True)
class Register:
    """Among a step's arguments, stands for what an input or an earlier step put at that place."""

    position: int


@dataclasses.dataclass(slots=True)
class Launch:
    """A graph of tilery's, which runs with no Python between its kernels."""

    graph: Graph
    reads: list[int]
    outs: list[Any]
    """For each result, the Register of the tensor that it updates, or the tensor to make."""
    places: dict[str, str]
    """The user's line behind the first use of each operator."""

    def run(self, values: Any) -> Sequence[Any]:
        outs = [values[x.position] if type(x) is Register else x for x in self.outs]
        try:
            return self.graph.function.call(outs, *[values[position] for position in self.reads])
        except (ValueError, TypeError, RuntimeError) as error:
            # An error that names no operator, such as the compiler's, gets the first and the last.
            named = [place for name, place in self.places.items() if f"{name}: " in str(error)]
            places = list(self.places.values())
            add_place(
                error, named[0] if named else "".join(dict.fromkeys(places[:1] + places[-1:]))
            )
            raise


@dataclasses.dataclass(slots=True)
class TorchCall:
    """A view, or an operator that is left to PyTorch."""

    function: Callable[..., Any]
    arguments: Any
    options: Any
    reads: list[int]
    place: str

    def run(self, values: list[Any]) -> Sequence[Any]:
        # Most of these calls are views, whose arguments need no search.
        if (
            not self.options
            and self.arguments
            and len(self.reads) == 1
            and type(self.arguments[0]) is Register
        ):
            result = self.run_on((values[self.reads[0]], *self.arguments[1:]), self.options)
            return trees.leaves_of(result)

        def fetch(x: Any) -> Any:
            return values[x.position] if type(x) is Register else x

        return trees.leaves_of(
            self.run_on(*trees.map_leaves(fetch, (self.arguments, self.options)))
        )

    def run_on(self, arguments: Any, options: Any) -> Any:
        try:
            return self.function(*arguments, **options)
        except (ValueError, TypeError, RuntimeError, IndexError) as error:
            add_place(error, f"\n  in {self.function}{self.place}")
            raise


@dataclasses.dataclass(slots=True)
class GraphCall:
    """A segment of the graph, which has schedules of its own."""

    function: Callable[[list[Any]], list[Any]]
    reads: list[int]

    def run(self, values: list[Any]) -> Sequence[Any]:
        return self.function([values[position] for position in self.reads])


def add_place(error: Exception, place: str) -> None:
    if len(error.args) == 1 and isinstance(error.args[0], str) and "\n  at " not in error.args[0]:
        error.args = (error.args[0] + place,)


@dataclasses.dataclass(slots=True)
class Step:
    call: Launch | TorchCall | GraphCall
    first: int
    """The register of its first result. The others follow."""
    count: int
    frees: list[int] = dataclasses.field(default_factory=list)
    """The registers that no later step reads."""


class Schedule:
    def __init__(self, input_count: int) -> None:
        self.steps: list[Step] = []
        self.guards: list[Guard] = []
        self.start: list[Any] = [None] * input_count
        """Each register's value before a run. Only constants have one."""
        self._results: list[Any] = []

    def constant(self, value: object) -> int:
        self.start.append(value)
        return len(self.start) - 1

    def add(self, call: Launch | TorchCall | GraphCall, result_count: int) -> int:
        self.steps.append(Step(call, first := len(self.start), result_count))
        self.start += [None] * result_count
        return first

    def finish(self, results: list[Any]) -> None:
        self._results = results
        needed = {x.position for x in results if type(x) is Register}
        steps, self.steps = self.steps, []
        for step in reversed(steps):
            made = range(step.first, step.first + step.count)
            is_view = type(step.call) is TorchCall and getattr(step.call.function, "is_view", False)
            if is_view and needed.isdisjoint(made):
                continue
            self.steps.append(step)
            updated = [x.position for x in getattr(step.call, "outs", ()) if type(x) is Register]
            used = {*step.call.reads, *updated, *made}
            step.frees = sorted(used - needed)
            needed |= used
        self.steps.reverse()

    def run(self, inputs: list[Any]) -> list[Any]:
        """It empties `inputs`, so that each saved tensor is freed after its last reader."""
        values = [*inputs, *self.start[len(inputs) :]]
        inputs.clear()
        for step in self.steps:
            values[step.first : step.first + step.count] = step.call.run(values)
            for position in step.frees:
                values[position] = None
        return [values[x.position] if type(x) is Register else x for x in self._results]
