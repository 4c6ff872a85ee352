class Entry:
    def __init__(self, source: str, entry: str, /) -> None: ...

def run(
    arguments: tuple[object, ...], ways: list[tuple[Entry, tuple[object, ...]]], aware: bool, /
) -> int | tuple[int, list[int]]:
    """Each way has the options (grid, threads, cluster, stages, checked). Returns the one run.

    If PyTorch must see the launch and is not yet `aware` of it, nothing runs, and the way comes
    with the positions of the arguments that it would write.
    """
