"""What `quantize` gives."""

from typing import Any, NamedTuple


class Quantized(NamedTuple):
    """A weight of (out, in) as plain arrays. It goes to `linear` or `dequantize(*weight)`."""

    values: Any
    """int8 or float8 of (out, in); or uint8 of (out, in / 2), with even inputs in the low bits."""
    scales: Any
    """Of (out, groups), in the weight's dtype."""
    zeros: Any = None
    """uint8 of (out, groups), for values of 4 bits. If None, each is 8."""
