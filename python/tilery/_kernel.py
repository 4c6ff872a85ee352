"""A user's own tile kernel, compiled for the device of the arrays that it is called on."""

import itertools
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tilery._core import kernel as _native
from tilery._partition import _Extents, _for_entry, _Partition
from tilery._report import Report, read_notes
from tilery._trace.number import ACTIVE

_Grid = _Extents | Callable[..., _Extents]
_Option = int | list[int]
_FIXED = frozenset({int, tuple, bool})
"""The types of options that are the same for every entry and every call."""


def partition(array: object, tile: _Extents | dict[str, _Extents]) -> _Partition:
    """An argument for a Kernel: `array` cut into tiles of one shape, or of one for each entry."""
    return _Partition(array, tile)


def _in_pipeline(tiles: _Partition, way: str, stages: int = 0) -> _Partition:
    if not isinstance(tiles, _Partition):
        raise TypeError(f"{way}: the argument must be a partition, but got {type(tiles)}")
    return replace(tiles, _pipeline=(way, stages))


def pipelined(tiles: _Partition, *, stages: int = 0) -> _Partition:
    """A partition that a GPU streams through shared memory, ahead of the kernel's loads of it.

    It has `stages` of its own, or with 0 as many as the launch gives.
    """
    return _in_pipeline(tiles, "pipelined", stages)


def pipelined_gather(tiles: _Partition, *, stages: int = 0) -> _Partition:
    """As `pipelined`, for a partition that the kernel passes to `ty::indexed` or `ty::paged`."""
    return _in_pipeline(tiles, "pipelined_gather", stages)


def pipelined_output(tiles: _Partition) -> _Partition:
    """A partition that a GPU may write in the background. The kernel writes each element once."""
    return _in_pipeline(tiles, "pipelined_output")


def multicast(tiles: _Partition, *, stages: int = 0) -> _Partition:
    """As `pipelined`, where blocks 2i and 2i + 1 along x load the same tiles in the same order."""
    return _in_pipeline(tiles, "multicast", stages)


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
        grid: _Grid | dict[str, _Grid],
        threads: _Option | dict[str, _Option] = 0,
        cluster: _Option | dict[str, _Option] = 0,
        stages: _Option | dict[str, _Option] = 0,
        checked: bool = False,
    ) -> str:
        """Launches the kernel on the arrays' current stream, and returns the entry that ran.

        Arrays arrive as views; bool, int and float as bool, int64 and double. The grid may be a
        function of the arguments. `threads`, `cluster` and `stages` shape a GPU launch, with 0 for
        the default, or list values to tune over. Each of these may be a dict with a value for each
        entry. `checked` makes a CPU report races, bad indices and broken rules of pipelines.
        """
        if (trace := ACTIVE.get()) is not None:
            given = {"threads": threads, "cluster": cluster, "stages": stages, "checked": checked}
            return _launch_inside(trace, self, arguments, grid=grid, **given)
        ways = self._ways(grid, threads, cluster, stages, checked, arguments)
        chosen = _native.run(arguments, ways, False)
        if isinstance(chosen, int):
            return ways[chosen][0].name if chosen else self._names[0]
        from tilery._torch import launch

        index, written = chosen
        entry, options = ways[index]
        launch.through_dispatcher(self._source, entry.name, options, arguments, written)
        return entry.name

    def compile(
        self,
        *arguments: object,
        gpu: str,
        entry: str | None = None,
        threads: int = 0,
        cluster: int = 0,
        stages: int = 0,
    ) -> Report:
        """Compiles an entry, by default the first, for a GPU such as "sm_90", and reports on it.

        No GPU is needed, and nothing runs. The arrays may be on any device.
        """
        if not isinstance(gpu, str) or not re.fullmatch(r"sm_\d{2,3}a?", gpu):
            raise ValueError(f"compile: gpu must be a name such as 'sm_90', but got {gpu!r}")
        entry = self._names[0] if entry is None else entry
        if entry not in self._entries:
            raise ValueError(f"compile: there is no entry {entry!r}, only {self._names}")
        gpu = "sm_90a" if gpu == "sm_90" else gpu
        way = (self._entries[entry], (0, threads, cluster, stages, False))
        *figures, ptx, log = _native.report(arguments, [way], gpu)
        threads, registers, spilled, shared, stages = figures
        return Report(
            entry, gpu, threads, registers, spilled, shared, stages, *read_notes(ptx), ptx, log
        )

    def operator(
        self,
        name: str,
        *,
        grid: _Grid | dict[str, _Grid],
        arguments: Callable[..., Sequence[object]] | None = None,
        backward: Callable[..., Any] | None = None,
        **options: object,
    ) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
        """A decorator that makes the PyTorch operator `name`, such as "mine::scale".

        The function that it decorates has annotations, and returns empty results for its inputs.
        The kernel is given the inputs and then the results, or what `arguments` makes of those.
        `backward` takes the results' gradients, the inputs and the results, and returns a gradient
        for each input that is a tensor. `options` are those of a call.
        """
        if unknown := sorted(options.keys() - {"threads", "cluster", "stages", "checked"}):
            raise TypeError(f"operator: there is no option {unknown[0]!r}")
        from tilery._torch import kernel_operator

        def launch(values: Sequence[object], may_write: Callable[[object], bool]) -> None:
            given = tuple(arguments(*values) if arguments else values)
            arrays = (each._array if isinstance(each, _Partition) else each for each in given)
            inputs = [position for position, array in enumerate(arrays) if not may_write(array)]
            _native.run_in_operator(given, self._ways(grid, arguments=given, **options), inputs)

        return lambda allocate: kernel_operator.define(name, allocate, launch, backward)

    def _ways(
        self,
        grid: object,
        threads: object = 0,
        cluster: object = 0,
        stages: object = 0,
        checked: object = False,
        arguments: Sequence[object] | None = None,
    ) -> list[tuple[_native.Entry, tuple[object, ...]]]:
        """Each entry with each combination of its options."""
        options = (grid, threads, cluster, stages, checked)
        if len(self._names) == 1 and _FIXED.issuperset(map(type, options)):
            return [(self._entries[self._names[0]], options)]
        ways: list[tuple[_native.Entry, tuple[object, ...]]] = []
        for entry, native in self._entries.items():
            counts = _for_entry(grid, entry, "grid")
            if callable(counts) and arguments is not None:
                counts = counts(*(_as_for(entry, argument) for argument in arguments))
            tuned = {"threads": threads, "cluster": cluster, "stages": stages}
            choices = (_choices(value, entry, name) for name, value in tuned.items())
            checks = _for_entry(checked, entry, "checked")
            ways += [(native, (counts, *each, checks)) for each in itertools.product(*choices)]
        return ways

    def __repr__(self) -> str:
        return f"<tilery.Kernel {', '.join(self._names)}>"


def _launch_inside(trace: Any, kernel: Kernel, arguments: Sequence[object], **options: Any) -> str:
    """In a fused function, a kernel runs between that function's own."""

    def launch(*arrays: object) -> str:
        pairs = zip(arguments, arrays, strict=True)
        given = (replace(x, _array=array) if type(x) is _Partition else array for x, array in pairs)
        return kernel(*given, **options)

    arrays = [x._array if type(x) is _Partition else x for x in arguments]
    return str(trace.fall_back(launch, arrays, {}, "a Kernel"))


def _choices(option: object, entry: str, name: str) -> list[object]:
    value = _for_entry(option, entry, name)
    if isinstance(value, list) and not value:
        raise ValueError(f"{entry}: the list of values for {name} is empty")
    return value if isinstance(value, list) else [value]


def _as_for(entry: str, argument: object) -> object:
    """The argument with the tile that this entry gives it."""
    if isinstance(argument, _Partition):
        return replace(argument, _tile=argument._tile_for(entry))
    return argument


def get_include() -> str:
    """The folder of tilery's C++ headers, for an editor or for the `-I` of nvcc or g++."""
    return str(Path(__file__).parent / "include")


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8")
    except UnicodeDecodeError as error:
        raise ValueError(f"Kernel: {path} must be UTF-8 text: {error}") from None
