"""View: an array that can be written and can share memory, on top of values that never change.

A write makes a new value for the whole memory. Each other view of that memory repeats its own
steps on the new value when it is next read.
"""

import dataclasses
import math
from typing import Any

from tilery._graph import ops, views
from tilery._graph.builder import UnsupportedError, Value

_Step = tuple[str, tuple[Any, ...]]
VIEW_NODES = ("reshape", "permute", "broadcast_to", "slice", "unfold", "detach")


@dataclasses.dataclass(slots=True, eq=False)
class Memory:
    value: Value
    is_written: bool = False
    refusal: str = ""
    """Why it cannot be written, if it cannot."""


class View:
    __slots__ = ("_value", "_whole", "memory", "steps")

    def __init__(self, value: Value, memory: Memory | None = None, steps: tuple[_Step, ...] = ()):
        """Without `memory`, the view is the whole of a new one."""
        self.memory = memory or Memory(value)
        self.steps = steps
        self._value = value
        self._whole = self.memory.value

    def read(self) -> Value:
        if self._whole is not self.memory.value:
            self._whole, self._value = self.memory.value, self._replay()[-1]
        return self._value

    def derive(self, value: Value) -> "View | None":
        """A view of the same memory, if `value` only rearranges what this one now holds."""
        steps: list[_Step] = []
        nodes, own = value.builder.nodes, self.read().index
        index: Any = value.index
        while index != own:
            name, operands, attributes = nodes[index]
            if name not in VIEW_NODES:
                return None
            steps.append((name, attributes))
            index = operands[0]
        return View(value, self.memory, (*self.steps, *reversed(steps)))

    def write(self, value: Value) -> None:
        """`value` has the view's shape and dtype. If this raises, nothing has changed."""
        if self.memory.refusal:
            raise UnsupportedError(self.memory.refusal)
        # With a node of its own, the value is never taken for a view of what it came from.
        whole = value = ops.copy(value)
        for step, parent in zip(self.steps[::-1], self._replay()[-2::-1], strict=True):
            whole = _put_back(step, whole, parent)
        self.memory.value, self.memory.is_written = whole, True
        self._whole, self._value = whole, value

    def _replay(self) -> list[Value]:
        values = [self.memory.value]
        for name, attributes in self.steps:
            values.append(values[0].builder.add(name, values[-1:], attributes))
        return values


def _put_back(step: _Step, part: Value, parent: Value) -> Value:
    """`parent`, where the view that the step makes of it now holds `part`."""
    name, attributes = step
    if name == "permute":
        return views.move_axes(part, range(part.ndim), attributes)
    if name == "slice":
        return ops.slice_scatter(parent, part, *attributes)
    if name == "detach":
        raise UnsupportedError("writing through a view that has no gradient")
    if name == "unfold" or math.prod(part.shape) != math.prod(parent.shape):
        raise UnsupportedError("writing through a view that may hold an element twice")
    return views.reshape(part, parent.shape)
