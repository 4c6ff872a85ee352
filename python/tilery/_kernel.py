"""A user's own tile kernel, compiled for the device of the arrays that it is called on."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tilery._core import kernel as _native

_Extents = int | Sequence[int]


def _for_entry(value: object, entry: str, what: str) -> object:
    if not isinstance(value, dict):
        return value
    if entry not in value:
        raise ValueError(f"{what} has no value for {entry!r}, only for {list(value)}")
    return value[entry]


@dataclass(frozen=True)
class _Partition:
    _array: object
    _tile: _Extents | dict[str, _Extents]
    _pipeline: str = ""

    def _tile_for(self, entry: str) -> object:
        return _for_entry(self._tile, entry, "the partition")


def partition(array: object, tile: _Extents | dict[str, _Extents]) -> _Partition:
    """An argument for a Kernel: `array` cut into tiles of one shape, or of one for each entry."""
    return _Partition(array, tile)


def _in_pipeline(tiles: _Partition, way: str) -> _Partition:
    if not isinstance(tiles, _Partition):
        raise TypeError(f"{way}: the argument must be a partition, but got {type(tiles)}")
    return replace(tiles, _pipeline=way)


def pipelined(tiles: _Partition) -> _Partition:
    """A partition that a GPU streams through shared memory, ahead of the kernel's loads of it."""
    return _in_pipeline(tiles, "pipelined")


def pipelined_output(tiles: _Partition) -> _Partition:
    """A partition that a GPU may write in the background. The kernel writes each element once."""
    return _in_pipeline(tiles, "pipelined_output")


def multicast(tiles: _Partition) -> _Partition:
    """As `pipelined`, where blocks 2i and 2i + 1 along x load the same tiles in the same order."""
    return _in_pipeline(tiles, "multicast")


class Kernel:
    """A kernel in the C++ tile language.

    `source` is its text, or a `pathlib.Path` to a UTF-8 file, and already has <tilery/tile.hpp> and
    the namespace `ty`. `entry` names the kernel's type, such as "Softmax<4096>". Given several,
    a call times them on copies of its arguments, once for each size class, and runs the fastest.
    """

    _source: str
    _names: list[str]

    def __init__(self, source: str | os.PathLike[str], entry: str | Sequence[str]) -> None:
        if not isinstance(source, str | os.PathLike):
            raise TypeError(f"Kernel: source must be text or a path, got {type(source).__name__}")
        text = source if isinstance(source, str) else _read(Path(source))
        entries = [entry] if isinstance(entry, str) or not isinstance(entry, Iterable) else [*entry]
        if not all(isinstance(name, str) for name in entries):
            raise TypeError(f"Kernel: entry must be a name or a list of names, got {entry!r}")
        if not entries:
            raise ValueError("Kernel: there must be at least one entry")
        self.__setstate__({"_source": text, "_names": list(dict.fromkeys(entries))})

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_entries"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._entries = {name: _native.Entry(self._source, name) for name in self._names}

    def __call__(
        self,
        *arguments: object,
        grid: _Extents | dict[str, _Extents],
        threads: int | dict[str, int] = 0,
        cluster: int | dict[str, int] = 0,
        stages: int | dict[str, int] = 0,
        checked: bool = False,
    ) -> str:
        """Launches the kernel on the arrays' current stream, and returns the entry that ran.

        Arrays arrive as views; bool, int and float as bool, int64 and double. The grid and each
        option may be a dict with a value for each entry. `threads`, `cluster` and `stages` shape a
        GPU launch, with 0 for the default. `checked` makes a CPU report races and bad indices.
        """
        ways = self._ways(grid, threads, cluster, stages, checked)
        chosen = _native.run(arguments, ways, False)
        if isinstance(chosen, int):
            return self._names[chosen]
        from tilery._torch import launch

        index, written = chosen
        launch.through_dispatcher(
            self._source, self._names[index], ways[index][1], arguments, written
        )
        return self._names[index]

    def _ways(
        self,
        grid: object,
        threads: object = 0,
        cluster: object = 0,
        stages: object = 0,
        checked: object = False,
    ) -> list[tuple[_native.Entry, tuple[object, ...]]]:
        options = (grid, threads, cluster, stages, checked)
        if len(self._names) == 1 and dict not in map(type, options):
            return [(self._entries[self._names[0]], options)]
        named = list(zip(options, ("grid", "threads", "cluster", "stages", "checked"), strict=True))
        return [
            (native, tuple(_for_entry(value, entry, name) for value, name in named))
            for entry, native in self._entries.items()
        ]

    def __repr__(self) -> str:
        return f"<tilery.Kernel {', '.join(self._names)}>"


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8")
    except UnicodeDecodeError as error:
        raise ValueError(f"Kernel: {path} must be UTF-8 text: {error}") from None
