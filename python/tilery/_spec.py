"""Spec: an array's type, without its memory."""

import dataclasses
import operator
from collections.abc import Sequence

from tilery._core import operators as _core


@dataclasses.dataclass(frozen=True, init=False)
class Spec:
    """Stands for a contiguous array that need not exist yet."""

    shape: tuple[int, ...]
    dtype: str
    device: str

    def __init__(self, shape: Sequence[int], dtype: object = "float32", device: object = "cpu"):
        """`dtype` and `device` are names, or the objects that torch and NumPy have for them."""
        try:
            extents = tuple(map(operator.index, shape))
        except TypeError:
            raise TypeError(f"Spec: shape must be a sequence of integers, got {shape!r}") from None
        if not all(0 <= extent < 2**63 for extent in extents):
            raise ValueError(f"Spec: each extent must lie in [0, 2^63), got {extents}")
        object.__setattr__(self, "shape", extents)
        object.__setattr__(self, "dtype", _core.dtype_name(dtype))
        object.__setattr__(self, "device", _core.device_name(str(device)))
