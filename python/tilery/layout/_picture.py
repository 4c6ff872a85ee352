"""Draws a grid of labelled cells, as text and as SVG."""

from abc import ABC, abstractmethod
from html import escape
from typing import NamedTuple

MAX_CELLS = 65536
_MAX_NOTEBOOK_CELLS = 4096
_COLOURS = ("#b9d7f5", "#bfe6c3", "#fbe9a6", "#f8bdb8", "#d5c6f0", "#b2e6e3", "#fbd0a5", "#dcdcdc")
_CHARACTER = 7.3  # The advance of a 12-pixel monospace glyph.


class Cell(NamedTuple):
    label: str
    colour: int


class Picture(ABC):
    """Something that can be drawn as rows and columns."""

    @abstractmethod
    def _cell_count(self) -> int: ...

    @abstractmethod
    def _cells(self) -> list[list[Cell]]: ...

    def _rows(self) -> list[list[Cell]]:
        if self._cell_count() > MAX_CELLS:
            raise ValueError(f"a picture has at most {MAX_CELLS} cells, not {self._cell_count()}")
        return self._cells()

    def grid(self) -> str:
        """The cells as aligned text, with rows and columns numbered."""
        rows = [[cell.label for cell in row] for row in self._rows()]
        numbers = [str(column) for column in range(len(rows[0]))]
        width = max(len(label) for row in [numbers, *rows] for label in row) + 1
        margin = len(str(len(rows) - 1))

        def line(start: str, labels: list[str]) -> str:
            return start.rjust(margin + 2) + "".join(label.rjust(width) for label in labels)

        lines = [str(self), line("", numbers), line("+", ["-" * width] * len(numbers))]
        return "\n".join(lines + [line(f"{i} |", row) for i, row in enumerate(rows)])

    def svg(self, title: str | None = None) -> str:
        """The cells as a coloured SVG document, under `title` or else `str(self)`."""
        title = "".join(c if c.isprintable() else " " for c in title or str(self))
        rows = self._rows()
        columns = len(rows[0])
        longest = max(len(str(columns)), *(len(cell.label) for row in rows for cell in row))
        step, rise, left, top = max(26, round(longest * _CHARACTER) + 10), 26, 44, 48
        width = max(left + columns * step, round(len(title) * _CHARACTER) + 10) + 10
        height = top + len(rows) * rise + 10

        def text(x: float, y: float, label: object, style: str = "") -> str:
            return f'<text x="{x:g}" y="{y:g}"{style}>{escape(str(label))}</text>'

        faint = ' fill="#777"'
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="DejaVu Sans Mono, monospace" '
            'font-size="12" text-anchor="middle">',
            f'<rect width="{width}" height="{height}" fill="white"/>',
            text(10, 18, title, ' text-anchor="start"'),
            "".join(text(left + (j + 0.5) * step, top - 7, j, faint) for j in range(columns)),
        ]
        for i, row in enumerate(rows):
            y = top + i * rise
            cells = (
                f'<rect x="{left + j * step}" y="{y}" width="{step}" height="{rise}" '
                f'fill="{_COLOURS[colour % len(_COLOURS)]}" stroke="white"/>'
                + text(left + (j + 0.5) * step, y + 17, label)
                for j, (label, colour) in enumerate(row)
            )
            parts.append(text(left / 2, y + 17, i, faint) + "".join(cells))
        return "\n".join([*parts, "</svg>\n"])

    def _repr_svg_(self) -> str | None:
        return self.svg() if self._cell_count() <= _MAX_NOTEBOOK_CELLS else None
