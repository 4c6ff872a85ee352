"""Call, a call to torch taken apart, and Fragment, its graph for tensors of those layouts."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch

from tilery._graph.builder import OFFSET, SEED, SIMPLE_POWERS, Builder, UnsupportedError
from tilery._graph.graph import Graph, ValueType, dtype_name
from tilery._torch import modes, symbolic
from tilery._trace import trees
from tilery._trace.guards import Guard
from tilery._trace.number import Number, concrete

_CONSTANTS = {
    int,
    bool,
    str,
    type(None),
    type(...),
    torch.dtype,
    torch.device,
    torch.layout,
    torch.memory_format,
}
_SPECIAL_FLOATS = {0.0, 1.0, math.inf, -math.inf, *SIMPLE_POWERS}
"""A call may mean something simpler for these values, so they are part of its form."""

# These read a tensor's layout, and nothing else.
_QUERIES = """size dim numel nelement ndimension stride element_size is_contiguous is_floating_point
    is_complex is_signed is_conj is_neg result_type is_same_size get_device __len__ shape dtype
    device ndim layout is_cuda is_cpu is_meta is_sparse is_sparse_csr is_nested is_quantized
    is_mkldnn is_mps is_xpu is_xla itemsize nbytes"""
QUERIES = frozenset(_QUERIES.split())


class Layout(NamedTuple):
    shape: torch.Size
    strides: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device

    @staticmethod
    def of(tensor: torch.Tensor) -> "Layout":
        return Layout(tensor.shape, tensor.stride(), tensor.dtype, tensor.device)

    @property
    def value_type(self) -> ValueType:
        return ValueType(tuple(self.shape), dtype_name(self.dtype))


class Operand:
    """Stands for a tensor among a call's arguments."""

    _layout: Layout


@dataclasses.dataclass(slots=True)
class Result:
    """One of the tensors that a call returns."""

    layout: Layout
    position: int | None
    """Among the graph's results. It is None if the graph cannot give this tensor."""
    operand: int | None = None
    """The tensor whose memory it shares, if any."""
    is_operand: bool = False
    steps: tuple[Any, ...] = ()
    """Those that make a view of that tensor."""


@dataclasses.dataclass(slots=True)
class Variable:
    position: int


@dataclasses.dataclass(slots=True)
class Fragment:
    graph: Graph
    """Its inputs are the call's tensors, and then `extras`."""
    types: tuple[ValueType, ...]
    extras: list[Any]
    """Each is a constant, or says which of the call's floats it is."""
    scalars: list[int]
    """The tensors that count as numbers: those of rank 0 on the CPU, in a call on a GPU."""
    results: list[Result]
    returned: Any
    """What the call returns, with a Result in place of each tensor."""
    writes: dict[int, int]
    """For each tensor that the call changes, where its new value is among the graph's results."""
    device: torch.device
    guards: list[Guard]
    is_simple: bool = False
    """Whether it only reads its tensors, as arrays, and returns one that the graph gives."""

    def __post_init__(self) -> None:
        is_single = type(self.returned) is Result and self.returned.position is not None
        self.is_simple = is_single and not self.writes and not self.scalars

    def add_to(self, builder: Builder, tensors: list[int], floats: Sequence[object]) -> list[int]:
        """Takes the positions of the tensors' values in the builder, and gives the results'."""
        for extra, name in zip(self.extras, self.graph.names[len(tensors) :], strict=True):
            if name in (SEED, OFFSET):
                tensors.append(builder.seed() if name == SEED else builder.next_offset())
            elif isinstance(extra, torch.Tensor):
                tensors.append(builder.input(extra, Layout.of(extra).value_type, "a constant"))
            else:
                tensors.append(
                    builder.number(floats[extra.position] if type(extra) is Variable else extra)
                )
        return builder.inline(self.graph, self.types, tensors)


class Call:
    """A call to torch, taken apart into its form, its tensors and its floats."""

    __slots__ = ("_varies", "arguments", "floats", "form", "function", "options", "tensors")

    def __init__(
        self,
        function: Any,
        arguments: Sequence[Any],
        options: Mapping[str, Any],
        varies: bool = True,
    ):
        """With `varies`, floats are expected to change from call to call."""
        self.function, self.arguments, self.options, self._varies = (
            function,
            arguments,
            options,
            varies,
        )
        self.tensors: list[Any] = []
        self.floats: list[Any] = []
        self.form: list[Any] = [function, torch.get_default_dtype()]
        if torch._C._is_any_autocast_enabled():
            self.form.append(modes.autocasting())
        self._scan(arguments)
        if options:
            self.form += options
            self._scan(options.values())

    def _scan(self, values: Any) -> None:
        form = self.form
        for value in values:
            kind = type(value)
            if kind in _CONSTANTS:
                form += kind, value
            elif issubclass(kind, Operand):
                form.append(value._layout)
                self.tensors.append(value)
            elif issubclass(kind, torch.Tensor):
                if not modes.is_plain(value):
                    raise UnsupportedError(f"a call on a {kind.__name__} of that kind")
                form.append((value.shape, value.stride(), value.dtype, value.device))
                self.tensors.append(value)
            elif kind is torch.Size or kind is slice or trees.is_sequence(value):
                items = (value.start, value.stop, value.step) if kind is slice else value
                form += kind, len(items)
                self._scan(items)
            elif self._is_variable(value):
                form.append(float)
                self.floats.append(value)
            elif symbolic.is_symbolic(value):
                # No list can be hashed, so a call with a symbol is never looked up.
                form.append([])
            elif isinstance(number := _plain(value), int | float):
                form += type(number), repr(number)
            else:
                raise UnsupportedError(f"a call with an argument of the type {kind.__name__}")

    def _is_variable(self, value: Any) -> bool:
        if not self._varies or not isinstance(value, float):
            return False
        kind: type = type(value)
        return kind is Number or (value not in _SPECIAL_FLOATS and not math.isnan(value))

    def with_values(self, tensors: Sequence[Any], floats: Sequence[float]) -> Any:
        """The arguments and options, with those in place of their own tensors and floats."""
        next_tensor, next_float = iter(tensors).__next__, iter(floats).__next__

        def replace(value: Any) -> Any:
            if type(value) is slice:
                return slice(*map(replace_leaf, (value.start, value.stop, value.step)))
            return replace_leaf(value)

        def replace_leaf(value: Any) -> Any:
            if isinstance(value, Operand | torch.Tensor):
                return next_tensor()
            return next_float() if self._is_variable(value) else _plain(value)

        return trees.map_leaves(replace, (tuple(self.arguments), dict(self.options)))


def _plain(value: Any) -> Any:
    value = concrete(value)
    return value.item() if trees.is_numpy_scalar(value) else value
