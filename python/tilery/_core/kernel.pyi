class Entry:
    def __init__(self, source: str, entry: str, /) -> None: ...

def run(arguments: tuple[object, ...], ways: list[tuple[Entry, tuple[object, ...]]], /) -> int:
    """Each way has the options (grid, threads, cluster, stages, checked). Returns the one run."""
