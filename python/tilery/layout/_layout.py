"""Layout, Swizzle and SwizzledLayout."""

import operator
from ast import literal_eval
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from tilery._core import layout as core
from tilery.layout._picture import Cell, Picture

IntTuple: TypeAlias = "int | tuple[IntTuple, ...]"
Coordinate: TypeAlias = "int | tuple[Coordinate, ...] | None"


def int64(value: Any) -> int:
    number = operator.index(value)
    if abs(number) >= 2**63:
        raise ValueError(f"an integer must fit in 64 bits, not {number}")
    return number


def _text(part: Any, depth: int = 0) -> str:
    if not isinstance(part, tuple | list):
        return str(operator.index(part))
    if depth == core.max_depth:
        raise ValueError(f"Layout: nested more than {core.max_depth} deep")
    return "(" + ",".join(_text(mode, depth + 1) for mode in part) + ")"


def _nested(text: str) -> IntTuple:
    value: IntTuple = literal_eval(text.replace(")", ",)").replace("(,)", "()"))
    return value


def _compact(shape: IntTuple, unit: int = 1) -> tuple[IntTuple, int]:
    """The first-fastest strides of a shape, and the stride that would come next."""
    if isinstance(shape, int):
        return (0 if shape == 1 else unit), unit * shape
    strides = []
    for mode in shape:
        stride, unit = _compact(mode, unit)
        strides.append(stride)
    return tuple(strides), unit


def _coloured(layout: "Layout | SwizzledLayout", rows: int, size: int) -> list[list[Cell]]:
    offsets = [layout(i) for i in range(size)]
    return [[Cell(str(offset), offset) for offset in offsets[row::rows]] for row in range(rows)]


class Layout(Picture):
    """A function from coordinates to offsets: `Layout("(6,2):(8,2)")` or `Layout((6, 2), (8, 2))`.

    A shape alone is compact, first mode fastest. In pictures, mode 0 runs down and the rest across.
    """

    def __init__(self, shape: "str | IntTuple", stride: "IntTuple | None" = None) -> None:
        if isinstance(shape, str) and stride is None:
            text = shape.encode(errors="replace").decode()
        else:
            extents = _text(shape)
            text = f"{extents}:{_text(_compact(_nested(extents))[0] if stride is None else stride)}"
        self._tree = core.parse(text)

    @property
    def shape(self) -> IntTuple:
        """The extents: an integer, or nested tuples of them."""
        return _nested(str(self).partition(":")[0])

    @property
    def stride(self) -> IntTuple:
        """The step of each extent, nested as the shape is."""
        return _nested(str(self).partition(":")[2])

    def _modes(self) -> list["Layout"]:
        shape, stride = self.shape, self.stride
        if isinstance(shape, int) or isinstance(stride, int):
            return [self]
        return [Layout(*mode) for mode in zip(shape, stride, strict=True)]

    def _match(self, coordinate: Coordinate) -> Iterator[tuple[int | None, "Layout"]]:
        """Each entry of a coordinate, with the mode that it indexes."""
        if not isinstance(coordinate, tuple):
            yield (None if coordinate is None else int64(coordinate)), self
            return
        modes = self._modes()
        if isinstance(self.shape, int) or len(modes) != len(coordinate):
            raise ValueError(
                "a coordinate must be one integer, or have one entry for each mode: "
                f"got {coordinate} for {self}"
            )
        for entry, mode in zip(coordinate, modes, strict=True):
            yield from mode._match(entry)

    def _locate(self, entries: tuple[Coordinate, ...]) -> tuple["Layout | None", int]:
        """The slice, if an entry is None, and the offset."""
        coordinate = entries[0] if len(entries) == 1 else entries
        if coordinate is None:
            return self, 0
        matched = list(self._match(coordinate))
        kept = [mode for index, mode in matched if index is None]
        offset = sum(mode._tree.at(index) for index, mode in matched if index is not None)
        return (make_layout(*kept) if kept else None), offset

    def __call__(self, *coordinate: Coordinate) -> Any:
        """The offset of a coordinate or, if it holds `None`, the layout of those modes."""
        part, offset = self._locate(coordinate)
        return offset if part is None else part

    def __getitem__(self, mode: int) -> "Layout":
        return self._modes()[operator.index(mode)]

    def __str__(self) -> str:
        return self._tree.text()

    def __repr__(self) -> str:
        return f'Layout("{self}")'

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Layout) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __reduce__(self) -> tuple[type["Layout"], tuple[str]]:
        return Layout, (str(self),)

    def _cell_count(self) -> int:
        return self._tree.size()

    def _row_count(self) -> int:
        return self[0]._tree.size() if len(self._modes()) > 1 else 1

    def _cells(self) -> list[list[Cell]]:
        return _coloured(self, self._row_count(), self._cell_count())


def checked_layout(value: object) -> Layout:
    if not isinstance(value, Layout):
        raise TypeError(f"expected a Layout, not {type(value).__name__}")
    return value


def make_layout(*modes: Layout) -> Layout:
    """The layout whose modes are these layouts."""
    modes = tuple(map(checked_layout, modes))
    return Layout(tuple(mode.shape for mode in modes), tuple(mode.stride for mode in modes))


@dataclass(frozen=True)
class Swizzle:
    """XORs the `bits` bits that lie `shift` places above bit `base` into those at `base`."""

    bits: int
    base: int
    shift: int

    def __post_init__(self) -> None:
        self(0)

    def __call__(self, offset: int, /) -> int:
        return core.swizzle(int64(self.bits), int64(self.base), int64(self.shift), int64(offset))

    def __str__(self) -> str:
        return f"Swizzle({self.bits},{self.base},{self.shift})"


@dataclass(frozen=True)
class SwizzledLayout(Picture):
    """`c -> swizzle(start + layout(c))`, as `composition(swizzle, layout)` makes it."""

    swizzle: Swizzle
    start: int
    layout: Layout

    def __call__(self, *coordinate: Coordinate) -> Any:
        part, offset = self.layout._locate(coordinate)
        if part is None:
            return self.swizzle(self.start + offset)
        return SwizzledLayout(self.swizzle, self.start + offset, part)

    def __str__(self) -> str:
        return f"{self.swizzle} o {self.start} o {self.layout}"

    def _cell_count(self) -> int:
        return self.layout._cell_count()

    def _cells(self) -> list[list[Cell]]:
        return _coloured(self, self.layout._row_count(), self._cell_count())
