"""Waiting for a GPU."""

from tilery._core import runtime


def synchronize(array: object, /) -> None:
    """Waits for what is queued on an array's device, on the current stream of its library.

    Raises ValueError if a kernel on that device has met a bad index.
    """
    runtime.synchronize(array)
