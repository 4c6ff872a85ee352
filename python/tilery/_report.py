"""What compiling a Kernel for a GPU has shown, and how that is read from the notes in its PTX."""

import re
from dataclasses import dataclass, field

_Notes = tuple[tuple[int, str], ...]

# Both are in the order of gpu::Note.
_PRODUCTS = ("wgmma", "mma.sync", "FMA")
_TRIPS = ("a tile moves between threads", "warps exchange partial results", "an operand of mma")

_PLACE = r"(\d+) (\d+) (\d+)"
_LOCATION = re.compile(rf"\.loc\s+{_PLACE}(?:.*inlined_at {_PLACE})?")
_NOTE = re.compile(r"// tilery note (\d+) (\d+) (\d+) (\d+)")


@dataclass(frozen=True, repr=False)
class Report:
    """What one entry of a Kernel takes of a GPU. `products` and `trips` hold (line, text) pairs."""

    entry: str
    gpu: str
    threads: int
    registers: int
    spilled_bytes: int
    shared_bytes: int
    stages: int
    products: _Notes
    trips: _Notes
    ptx: str = field(compare=False)
    log: str = field(compare=False)

    def __repr__(self) -> str:
        heading = (
            f"{self.entry} on {self.gpu}: {self.threads} threads, {self.registers} registers, "
            f"{self.spilled_bytes} bytes spilled, {self.shared_bytes} bytes of shared memory"
        )
        lines = [heading + (f", {self.stages} stages" if self.stages else "")]
        lines += [f"  line {line}: {text}" for line, text in sorted(self.products + self.trips)]
        warnings = (line for line in self.log.splitlines() if re.search("warning|Loss", line))
        return "\n".join([*lines, *(f"  {line}" for line in warnings)])


def read_notes(ptx: str) -> tuple[_Notes, _Notes]:
    """The products and the trips through shared memory, each at its line of the source."""
    own = re.search(r'\.file\s+(\d+) "[^"]*your source"', ptx)
    callers: dict[tuple[str, ...], int] = {}
    products: list[tuple[int, str]] = []
    trips: list[tuple[int, str]] = []
    line = 0
    for text in ptx.splitlines():
        if location := _LOCATION.search(text):
            place, caller = location.groups()[:3], location.groups()[3:]
            line = int(place[1]) if own and place[0] == own[1] else callers.get(caller, 0)
            callers[place] = line
        elif note := _NOTE.search(text):
            kind, *sizes = map(int, note.groups())
            if kind < len(_PRODUCTS):
                products.append((line, f"{_PRODUCTS[kind]} for {'x'.join(map(str, sizes))}"))
            else:
                why = _TRIPS[kind - len(_PRODUCTS)]
                trips.append((line, f"{sizes[0]} bytes through shared memory: {why}"))
    # An unrolled loop repeats its notes.
    return tuple(sorted(set(products))), tuple(sorted(set(trips)))
