"""Trace: the record that one run of a function is making."""

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tilery._core import fuse as _core
from tilery._core import operators as _table
from tilery._fuse.captures import Captures
from tilery._fuse.number import Number, Traced, concrete
from tilery._fuse.program import Program, Step, shared_program

if TYPE_CHECKING:
    from tilery._fuse.tracer import Tracer

Formula = tuple[int, Callable[..., Any], tuple[int, ...]]
"""A slot, and the function of other slots that fills it."""

ROWS = {row.name: row for row in _table.table()}
PARAMETERS = {name: row.parameters for name, row in ROWS.items()}
CAPTURED = "a captured array"
OUTLIVED = "a value from inside a fused function is valid only during that call"
MOST_STEPS = _core.max_graph_nodes
"""Checked here too, so that a loop that runs away is stopped."""
_PLAIN_NUMBERS = (float, int, bool)


def is_numpy_scalar(value: object) -> bool:
    return _core.is_array(value) and not hasattr(type(value), "__len__")


def dtype_name(dtype: object) -> str:
    # NumPy's `name` leaves out the byte order.
    return _table.dtype_name(getattr(dtype, "name", dtype))


class Trace:
    def __init__(
        self, dialect: type["Tracer"], leaves: Sequence[object], follows_autocast: bool = True
    ) -> None:
        self.dialect = dialect
        self.pool: list[Any] = list(leaves)
        self.formulas: list[Formula] = []
        self.reusable = True
        """Whether other values of the same types and shapes would leave the same record."""
        self.watches: list[Any] = []
        """The library's settings that this recording depends on."""
        self.finished = False
        self.device: object = None
        self.array_type: type | None = None
        self.captures = Captures()
        self.state = dialect._state(follows_autocast)
        self._names: dict[int, str] = {}
        self._steps: list[Step] = []
        self._tape = _core.Tape()
        self._slots: dict[int, int] = {}
        self._leaves: dict[int, int] = {}

    def shape(self, value: int) -> tuple[int, ...]:
        return self._tape.shape(value)

    def dtype(self, value: int) -> str:
        return self._tape.dtype(value)

    def program(self, name: str, results: Sequence[int]) -> Program:
        names = tuple(self._names.get(slot, "") for slot in range(len(self.pool)))
        return self._make_program(name, names, tuple(self._steps), tuple(results))

    def array(self, slot: int, name: str) -> "Tracer":
        """The stand-in for the array in that slot."""
        if slot not in self._leaves:
            array = self.pool[slot]
            self.captures.watch(array)
            self.array_type = self.array_type or type(array)
            self.device = self.device or getattr(array, "device", None)
            self._add_leaf("array", slot, name, (array.shape, dtype_name(array.dtype)))
        return self.dialect(self, self._leaves[slot], self.pool[slot])

    def lift(self, value: Any) -> Any:
        """A stand-in for an array that the function found for itself. Anything else is kept."""
        if isinstance(value, Traced) or not _core.is_array(value) or is_numpy_scalar(value):
            return value
        self.reusable = False
        return self.array(self._slot_of(self.captures.as_it_is_now(value)), CAPTURED)

    def formula(self, function: Callable[..., Any], operands: Sequence[object]) -> Number:
        slots = tuple(self._slot_of(operand) for operand in operands)
        self.pool.append(function(*(self.pool[slot] for slot in slots)))
        self.formulas.append((len(self.pool) - 1, function, slots))
        return Number(self, len(self.pool) - 1)

    def value_of(self, operand: Any, name: str = "an operand") -> int:
        operand = self.lift(operand)
        if isinstance(operand, Traced) and type(operand) is not Number:
            self._require_own(operand)
            return int(operand._current())  # type: ignore[attr-defined]
        slot = self._slot_of(operand)
        if not self.is_number(number := self.pool[slot]):
            if is_numpy_scalar(number):
                return self.value_of(self.formula(operator.methodcaller("item"), [operand]), name)
            if not isinstance(number, int | float):
                raise TypeError(f"{name} must be an array or a number, got {type(number).__name__}")
            return self.value_of(+number, name)
        if slot not in self._leaves:
            self._add_leaf("number", slot, "a number", number)
        return self._leaves[slot]

    def step(self, *step: object, is_same_array: bool = False) -> "Tracer":
        """`is_same_array` says that the library would return the operand, with its gradient."""
        if len(self._steps) >= MOST_STEPS:
            raise ValueError(f"a function may have at most {MOST_STEPS} nodes")
        self._check(step)
        self._steps.append(step)
        if step[0] != "detach" and not is_same_array and self.detaches():
            return self.step("detach", len(self._steps) - 1)
        return self.dialect(self, len(self._steps) - 1)

    def detaches(self) -> bool:
        """Whether the function has turned gradients off."""
        return bool(self.state and self.state.detaches())

    def is_detached(self, x: "Tracer") -> bool:
        return bool(self._steps[self.value_of(x)][0] == "detach")

    def apply(self, name: str, *arguments: Any) -> "Tracer":
        """Records an operator. There is one argument for each of its parameters."""
        arguments = self.widened(name, arguments)
        if ROWS[name].family == "matrix":
            arguments = self.narrowed(arguments)
        if name == "pow" and (cheaper := self._simple_power(*arguments)) is not None:
            return cheaper
        fields: list[object] = []
        for parameter, argument in zip(PARAMETERS[name], arguments, strict=True):
            label = f"{name}: {parameter.name}"
            if argument is None:
                fields.append(None)
            elif parameter.role == "arrays":
                if not isinstance(argument, list | tuple):
                    raise TypeError(f"{label} must be a list or tuple of arrays, got {argument!r}")
                fields += [self.value_of(array, label) for array in argument]
            elif parameter.is_traced:
                fields.append(self.value_of(argument, label))
            else:
                fields.append(_fixed(label, parameter.role, concrete(argument)))
        return self.step(name, *fields)

    def full(self, shape: Sequence[int], value: object, dtype: str) -> "Tracer":
        element = self.apply("astype", self.step("reshape", self.value_of(value), ()), dtype)
        return self.step("broadcast_to", self.value_of(element), tuple(shape))

    def widened(self, name: str, arguments: Sequence[Any]) -> tuple[Any, ...]:
        """As autocast hands them to the function of that name."""
        widens = self.state and self.state.widens(name, self.device)
        return tuple(map(self._widen, arguments) if widens else arguments)

    def narrowed(self, arguments: Sequence[Any]) -> tuple[Any, ...]:
        """As autocast hands them to a matmul."""
        lifted = tuple(map(self.lift, arguments))
        dtype = self.state and self.state.narrow_dtype(self.device)
        floats = ("float16", "bfloat16", "float32") if dtype else ()
        return tuple(
            x._converted(dtype_name(dtype)) if getattr(x, "_dtype", None) in floats else x
            for x in lifted
        )

    def is_number(self, value: object) -> bool:
        return type(value) in _PLAIN_NUMBERS

    def _make_program(self, *fields: Any) -> Program:
        return shared_program(*fields)

    def _check(self, step: Step) -> None:
        self._tape.step(step)

    def _declare(self, description: Any, slot: int) -> None:
        self._tape.leaf(description, slot)

    def _add_leaf(self, kind: str, slot: int, name: str, description: object) -> None:
        self._declare(description, slot)
        self._names[slot] = name
        self._leaves[slot] = len(self._steps)
        self._steps.append((kind, slot))

    def _slot_of(self, value: Any) -> int:
        if type(value) is Number:
            self._require_own(value)
            return value.slot
        # By identity, so that the program does not depend on which numbers happen to be equal.
        if id(value) not in self._slots:
            self._slots[id(value)] = len(self.pool)
            self.pool.append(value)
        return self._slots[id(value)]

    def _require_own(self, value: Traced) -> None:
        if value._trace is not self or self.finished:
            raise ValueError(OUTLIVED)

    def _widen(self, argument: Any) -> Any:
        x = self.lift(argument)
        narrow = isinstance(x, self.dialect) and x._dtype in ("float16", "bfloat16")
        return self.apply("astype", x, "float32") if narrow else x

    def _simple_power(self, base: Any, exponent: object) -> "Tracer | None":
        x = self.lift(base)
        if type(exponent) not in (int, float) or not isinstance(x, self.dialect):
            return None
        if "float" not in x._dtype or exponent not in _SIMPLE_POWERS:
            return None
        result = x
        for name in _SIMPLE_POWERS[exponent]:
            result = self.apply(name, result, x) if name == "mul" else self.apply(name, result)
        return result


_SIMPLE_POWERS = {
    2: ["square"],
    3: ["square", "mul"],
    4: ["square", "square"],
    0.5: ["sqrt"],
    -0.5: ["rsqrt"],
    -1: ["reciprocal"],
    -2: ["square", "reciprocal"],
}
"""A general power costs some forty instructions."""


def _fixed(label: str, role: str, argument: Any) -> object:
    """An argument that decides which graph an operator is."""
    try:
        match role:
            case "axes" | "pair":
                listed = argument if isinstance(argument, list | tuple) else [argument]
                return tuple(operator.index(axis) for axis in listed)
            case "axis":
                return operator.index(argument)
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
        raise TypeError(f"{label} is not valid: {error}") from None
