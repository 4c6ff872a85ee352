"""Repeats the calls of a function that is not closed, such as a module, without running it.

Python does the same again from the same state. So a run can be repeated if it left all that it
could reach as it found it, and called no C function with effects that tilery did not record. One
observed run shows which lines matter, and the next is checked against a snapshot of their state.
"""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from tilery._core.trace import arguments_for
from tilery._trace.libraries import support_for
from tilery._trace.observer import RUNNERS, Observer
from tilery._trace.recording import Finished, Recording
from tilery._trace.snapshot import Snapshot, UnwatchableError
from tilery._trace.trees import is_array

_MOST_REPLAYS = 64
# An observed run costs several plain ones. After this many in a row have come to nothing, the
# plain runs between two of them double each time.
_FREE_MISSES, _LONGEST_WAIT = 3, 4096


class Replay(NamedTuple):
    snapshot: Snapshot
    recording: Recording
    prologue: Any
    """Gives the recording's constants for a call, or None if the run must be made afresh."""


class Replays:
    """Those of one function of tensors."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._replays: dict[Hashable, Replay] = {}
        self._snapshot: Snapshot | None = None
        self._misses = 0
        self._wait = 1
        """Calls until one is observed. The first never is, since it may be the only one."""

    def find(self, key: Hashable, leaves: list[Any]) -> tuple[Recording, list[Any]] | None:
        if not self._replays or (replay := self._replays.get(key := _whole(key, leaves))) is None:
            return None
        if not replay.snapshot.holds():
            self._replays.clear()
            self._snapshot = None
            return None
        if (constants := replay.prologue.run()) is None:
            return None
        arguments = arguments_for(replay.recording._replace(constants=constants), leaves)
        if arguments is None:
            return None
        self._misses = self._wait = 0
        return replay.recording, arguments

    def is_due(self) -> bool:
        """Whether to observe this run."""
        self._wait -= 1
        return self._wait < 0 and Observer.is_possible() and support_for("torch").is_unmoded()

    def observe(
        self,
        key: Hashable,
        leaves: list[Any],
        trace: Any,
        record: Callable[[Callable[..., Any]], Recording | Finished],
    ) -> Recording | Finished:
        """`record` traces the function that it is given."""
        self._misses += 1
        if self._misses > _FREE_MISSES:
            self._wait = min(2 ** (self._misses - _FREE_MISSES), _LONGEST_WAIT)
        before = self._snapshot if self._snapshot and self._snapshot.holds() else None
        self._snapshot, observer, whole = None, Observer(), _whole(key, leaves)
        prologue = trace.prologue = support_for("torch").Prologue(observer)

        def run(*arguments: Any, **options: Any) -> Any:
            with observer.following():
                boxed = [self._function(*arguments, **options)]
            return prologue.open_result(boxed)

        RUNNERS.add(run.__code__)
        made: Recording | Finished = prologue.close_result(record(run))
        if isinstance(made, Finished) or not trace.pool.is_reusable or not prologue.is_whole():
            return made
        if before is None or not observer.lines <= before.lines or not before.holds():
            try:
                self._snapshot = Snapshot([self._function, *map(type, leaves)], observer)
            except UnwatchableError:
                self._misses += _FREE_MISSES
            return made
        self._snapshot = before
        computed = {slot - len(leaves) for slot, *_ in made.formulas}
        constants = [None if n in computed else x for n, x in enumerate(made.constants)]
        if whole == _whole(key, leaves) and prologue.finish(constants, before.tensors):
            if len(self._replays) >= _MOST_REPLAYS:
                self._replays.clear()
            self._replays[whole] = Replay(before, made._replace(constants=[]), prologue)
        return made


def _whole(key: Hashable, leaves: list[Any]) -> Hashable:
    """Such a function sees its floats, which of its arguments are one object, and torch's modes."""
    first: dict[int, int] = {}
    seen = [first.setdefault(id(x), n) if is_array(x) else repr(x) for n, x in enumerate(leaves)]
    return key, *seen, support_for("torch").ambient_state()
