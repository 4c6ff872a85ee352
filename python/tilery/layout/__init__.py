"""Layouts, their algebra and their pictures, on the same code as <tilery/layout.hpp>."""

from tilery import _public
from tilery.layout._algebra import (
    blocked_product,
    coalesce,
    complement,
    composition,
    cosize,
    depth,
    left_inverse,
    logical_divide,
    logical_product,
    raked_product,
    rank,
    right_inverse,
    size,
    slice_and_offset,
    tiled_divide,
    zipped_divide,
)
from tilery.layout._layout import Layout, Swizzle, SwizzledLayout, make_layout
from tilery.layout._spread import Spread

__all__ = [
    "Layout",
    "Spread",
    "Swizzle",
    "SwizzledLayout",
    "blocked_product",
    "coalesce",
    "complement",
    "composition",
    "cosize",
    "depth",
    "left_inverse",
    "logical_divide",
    "logical_product",
    "make_layout",
    "raked_product",
    "rank",
    "right_inverse",
    "size",
    "slice_and_offset",
    "tiled_divide",
    "zipped_divide",
]

_public.publish(globals())
