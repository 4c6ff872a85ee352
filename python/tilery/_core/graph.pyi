"""Graphs that Python builds, their plans and derivatives."""

from collections.abc import Sequence
from typing import Any

from tilery._core.operators import Plannable, PlannedCall

max_nodes: int

class Function(Plannable):
    def __init__(
        self, name: str, names: Sequence[str], nodes: Sequence[object], results: Sequence[int], /
    ) -> None: ...
    def call(self, out: Sequence[object] | None, *arguments: object) -> list[Any]: ...
    def call_planned(
        self, plan: PlannedCall, out: Sequence[object] | None, *arguments: object
    ) -> list[Any]: ...
    def differentiate(
        self, types: tuple[object, ...], wanted: Sequence[int], arguments_only: bool, /
    ) -> tuple[Function, Function, list[int], list[int], list[bool]]: ...

def infer(node: object, types: tuple[object, ...], /) -> list[tuple[tuple[int, ...], str]]: ...
