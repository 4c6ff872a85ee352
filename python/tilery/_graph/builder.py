"""Builder: a graph under construction, and Value, one of its nodes."""

import functools
import numbers
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tilery._core import graph as _native
from tilery._graph.graph import (
    PARAMETERS,
    SEEDS,
    Graph,
    Node,
    Shape,
    ValueType,
    dtype_name,
    shared_graph,
)
from tilery._graph.rewrites import pruned, relocated

MOST_NODES = _native.max_nodes
"""The builder checks this limit too, so that a loop that runs away is stopped."""

SEED, OFFSET = "the seed", "an offset"
"""The names of the inputs that say which random numbers a graph draws."""
COUNTERS_PER_DRAW = 1 << 40

_NUMBER_DTYPES = {bool: "bool", int: "int64", float: "float64"}
_SYMBOL_KINDS = {"SymBool": bool, "SymInt": int, "SymFloat": float}


class UnsupportedError(TypeError):
    """A graph cannot express the call that the message names."""


class TooLargeError(ValueError):
    """The graph has reached `MOST_NODES`."""


@functools.lru_cache(maxsize=64)
def kind_of_number(cls: type) -> type | None:
    """bool, int or float for a class of Python's, NumPy's or torch.compile's numbers."""
    if cls.__name__ in ("bool", "bool_", *_SYMBOL_KINDS):
        return _SYMBOL_KINDS.get(cls.__name__, bool)
    if issubclass(cls, numbers.Integral):
        return int
    is_float = issubclass(cls, float) or cls.__module__ == "ml_dtypes"
    return (
        float if is_float or (cls.__module__ == "numpy" and issubclass(cls, numbers.Real)) else None
    )


def number_type(number: object) -> ValueType:
    kind = kind_of_number(number.__class__)  # type: ignore[arg-type]
    if kind is None:
        raise TypeError(f"must be an array or a number, got {type(number).__name__}")
    return ValueType((), _NUMBER_DTYPES[kind], True)


def fits_integer(number: Any, dtype: str) -> bool:
    bits = int(dtype.partition("int")[2])
    least = 0 if dtype.startswith("u") else -(2 ** (bits - 1))
    return bool(least <= number < least + 2**bits)


def _arithmetic(name: str, reflected: bool = False) -> Callable[["Value", Any], "Value"]:
    if reflected:
        return lambda self, other: self.builder.apply(name, other, self)
    return lambda self, other: self.builder.apply(name, self, other)


class Value:
    """It never changes. Its arithmetic is that of tilery's operators."""

    __slots__ = ("builder", "dtype", "index", "shape")
    __array_ufunc__ = None

    def __init__(self, builder: "Builder", index: int) -> None:
        self.builder = builder
        self.index = index
        self.shape, self.dtype, _ = builder.types[index]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype

    @property
    def node(self) -> Node:
        return self.builder.nodes[self.index]

    def operand(self, position: int = 0) -> "Value":
        index = self.node[1][position]
        assert index is not None
        return Value(self.builder, index)

    def results(self) -> tuple["Value", ...]:
        """All that the operator gave, of which this value is the first."""
        later = range(1, len(self.builder.infer_all(self.node)))
        return self, *(self.builder.add("result", [self], [position]) for position in later)

    def to(self, dtype: str) -> "Value":
        return self if self.dtype == dtype else self.builder.apply("astype", self, dtype)

    def widened(self) -> "Value":
        """In float32 if it is a narrower float, so that several steps can round as one."""
        return self.to("float32") if self.is_float and self.dtype != "float64" else self

    def __neg__(self) -> "Value":
        return self.builder.apply("neg", self)

    __add__, __radd__ = _arithmetic("add"), _arithmetic("add", True)
    __sub__, __rsub__ = _arithmetic("sub"), _arithmetic("sub", True)
    __mul__, __rmul__ = _arithmetic("mul"), _arithmetic("mul", True)
    __truediv__, __rtruediv__ = _arithmetic("div"), _arithmetic("div", True)
    __and__, __or__ = _arithmetic("logical_and"), _arithmetic("logical_or")
    __lt__, __le__, __gt__, __ge__ = map(_arithmetic, ("lt", "le", "gt", "ge"))


class Finished(NamedTuple):
    graph: Graph
    sources: list[Any]
    """What the builder was given for each of the graph's inputs."""
    origins: tuple[int, ...]
    """The builder's position of each of the graph's nodes."""


class Builder:
    seed_type = ValueType((), "int64")

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.types: list[ValueType] = []
        self.sources: list[Any] = []
        """For each input, the number, or whatever its maker wants to know it by."""
        self._inputs: list[tuple[int, str, bool]] = []
        self._numbers: dict[int, int] = {}
        self._seed: int | None = None
        self._draws = 0

    def input(self, source: object, kind: ValueType, name: str) -> int:
        self._inputs.append((index := len(self.nodes), name, kind.is_number))
        self.sources.append(source)
        self.nodes.append(("input", (), ()))
        self.types.append(kind)
        return index

    def number(self, number: object) -> int:
        # Numbers go by identity, so that the graph does not depend on which happen to be equal.
        if (index := self._numbers.get(id(number))) is None:
            if type(number) is int and not -(2**63) <= number < 2**63:
                raise UnsupportedError(f"an integer must fit int64, got {number}")
            index = self._numbers[id(number)] = self.input(number, number_type(number), "a number")
        return index

    def seed(self) -> int:
        """All of a graph's random numbers share one seed, which whoever runs the graph draws."""
        if self._seed is None:
            self._seed = self.input(SEED, self.seed_type, SEED)
        return self._seed

    def next_offset(self) -> int:
        """The start of a range of the seed's counters that nothing else in the graph uses."""
        self._draws += 1
        return self.input((self._draws - 1) * COUNTERS_PER_DRAW, number_type(0), OFFSET)

    def add(self, name: str, operands: Sequence[Any], attributes: Sequence[Any] = ()) -> Value:
        """Each operand is a Value, a number or None."""
        indices = tuple(
            x.index if type(x) is Value else None if x is None else self.number(x) for x in operands
        )
        node = (name, indices, tuple(attributes))
        self.types.append(self.infer(node))
        self.nodes.append(node)
        if len(self.nodes) > MOST_NODES:
            self._refuse_more()
        return Value(self, len(self.nodes) - 1)

    def apply(self, name: str, *arguments: Any) -> Value:
        """Adds an operator. There is one argument for each of its parameters."""
        if name == "pow" and (cheaper := _simple_power(*arguments)) is not None:
            return cheaper
        if name in SEEDS:
            arguments = self._with_seed(name, arguments)
        operands: list[Any] = []
        attributes: list[Any] = []
        for parameter, argument in zip(PARAMETERS[name], arguments, strict=True):
            try:
                if parameter.is_traced:
                    operands += _operands(parameter.role, argument)
                else:
                    attributes.append(_attribute(parameter.role, argument))
            except TypeError as error:
                raise TypeError(f"{name}: {parameter.name} {error}") from None
        return self.add(name, operands, attributes)

    def _with_seed(self, name: str, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        place, switch = SEEDS[name]
        if arguments[place] is not None or (switch is not None and not arguments[switch]):
            return arguments
        drawn = Value(self, self.seed()), Value(self, self.next_offset())
        return *arguments[:place], *drawn, *arguments[place + 2 :]

    def full(self, shape: Sequence[int], value: object, dtype: str) -> Value:
        element = self.apply("astype", self.add("reshape", [value]), dtype)
        return self.add("broadcast_to", [element], shape) if len(shape) else element

    def inline(self, graph: Graph, types: Sequence[ValueType], inputs: list[int]) -> list[int]:
        """Adds a graph whose nodes are known to have those types, and returns its results."""
        nodes, results = self._relocate(graph, len(self.nodes), *inputs)
        self.nodes += nodes
        self.types += types[len(inputs) :]
        if len(self.nodes) > MOST_NODES:
            self._refuse_more()
        return results

    def replay(self, graph: Graph, arguments: Sequence[Any]) -> list[Any]:
        """Adds a graph, on Values and numbers of any type, and returns all its nodes' values."""
        values = list(arguments)
        for name, operands, attributes in graph.nodes[len(values) :]:
            values.append(
                self.add(name, [x if x is None else values[x] for x in operands], attributes)
            )
        return values

    def infer(self, node: Node) -> ValueType:
        name, operands, attributes = node
        if name == "result":
            return self.infer_all(self.nodes[operands[0] or 0])[int(attributes[0])]
        return self.infer_all(node)[0]

    def infer_all(self, node: Node) -> tuple[ValueType, ...]:
        name, operands, attributes = node
        return infer(name, tuple([x if x is None else self.types[x] for x in operands]), attributes)

    def finish(self, name: str, results: Sequence[int], kept: Sequence[int] = (0,)) -> Finished:
        """The graph of what the results need, and of the inputs at the positions `kept`. By default
        that is the first, since a call needs an array to tell it the device.
        """
        fields = (name, tuple(self._inputs), tuple(self.nodes), tuple(results), tuple(kept))
        graph, inputs, origins = self._prune(*fields)
        return Finished(graph, [self.sources[position] for position in inputs], origins)

    # A function that is traced at each call asks the same of these each time.
    _prune = staticmethod(functools.lru_cache(512)(functools.partial(pruned, shared_graph)))
    _relocate = staticmethod(functools.lru_cache(1 << 14)(relocated))

    def _refuse_more(self) -> None:
        raise TooLargeError(f"a function may have at most {MOST_NODES} nodes")


@functools.lru_cache(maxsize=1024)
def infer(
    name: str, types: tuple[ValueType | None, ...], attributes: tuple[Any, ...]
) -> tuple[ValueType, ...]:
    """The types of a node's results, given its operands'. It raises whatever a call would."""
    present = iter(range(len(types)))
    operands = [kind and next(present) for kind in types]
    found = _native.infer((name, operands, attributes), tuple(filter(None, types)))
    return tuple(ValueType(*each) for each in found)


# A general power costs some forty instructions.
SIMPLE_POWERS = {
    1: ["copy"],
    2: ["square"],
    3: ["square", "mul"],
    4: ["square", "square"],
    0.5: ["sqrt"],
    -0.5: ["rsqrt"],
    -1: ["reciprocal"],
    -2: ["square", "reciprocal"],
}


def _simple_power(base: object, exponent: Any) -> Value | None:
    if type(base) is not Value or not base.is_float or type(exponent) not in (int, float):
        return None
    if (names := SIMPLE_POWERS.get(exponent)) is None:
        return None
    x = result = base.widened() if len(names) > 1 else base
    for name in names:
        result = result * x if name == "mul" else base.builder.apply(name, result)
    return result.to(base.dtype)


def _operands(role: str, argument: Any) -> Sequence[Any]:
    if role == "arrays" and not isinstance(argument, list | tuple):
        raise TypeError(f"must be a list or tuple of arrays, got {type(argument).__name__}")
    operands = argument if role == "arrays" else [argument]
    for operand in operands:
        if operand is not None and type(operand) is not Value:
            number_type(operand)
    return operands


def _attribute(role: str, argument: Any) -> object:
    """An argument that decides which graph an operator is."""
    if argument is None:
        return None
    try:
        match role:
            case "axes" | "pair":
                return integers(argument)
            case "axis":
                return integer(argument)
            case "flag":
                if isinstance(argument, str):
                    raise TypeError(f"expected True or False, got {argument!r}")
                return bool(argument)
            case "choice":
                return str.__str__(argument)
            case "dtype":
                return dtype_name(argument)
            case _:
                return float(argument)
    except TypeError as error:
        raise TypeError(f"is not valid: {error}") from None


def integer(value: Any) -> int:
    """One of torch.compile's symbolic integers stays symbolic."""
    return value if type(value).__name__ == "SymInt" else operator.index(value)


def integers(*values: Any) -> Shape:
    """From integers, or from one sequence of them."""
    if len(values) == 1 and isinstance(values[0], list | tuple | range):
        values = tuple(values[0])
    return tuple(map(integer, values))
