class Entry:
    def __init__(self, source: str, entry: str, /) -> None: ...
    @property
    def name(self) -> str: ...

def run(
    arguments: tuple[object, ...], ways: list[tuple[Entry, tuple[object, ...]]], aware: bool, /
) -> int | tuple[int, list[int]]:
    """Each way has the options (grid, threads, cluster, stages, checked). Returns the one run.

    If PyTorch must see the launch and is not yet `aware` of it, nothing runs, and the way comes
    with the positions of the arguments that it would write.
    """

def run_in_operator(
    arguments: tuple[object, ...],
    ways: list[tuple[Entry, tuple[object, ...]]],
    inputs: list[int],
    /,
) -> None:
    """The arguments at the positions `inputs` are const to the kernel."""

def report(
    arguments: tuple[object, ...],
    ways: list[tuple[Entry, tuple[object, ...]]],
    architecture: str,
    /,
) -> tuple[int, int, int, int, int, str, str]:
    """The first way's threads, registers, spilled bytes, shared bytes, stages, PTX and log."""
