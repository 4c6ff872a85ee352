"""Sorting, searching and counting."""

import math
from typing import Any

from tilery._graph import ops, views
from tilery._graph.builder import UnsupportedError, Value
from tilery._torch.aten.table import TABLE, Output, lowering

_COUNTED_IN = {"float32": "float32"} | dict.fromkeys(["float64", "int32", "int64"], "float64")

TABLE["sort.default"] = lambda out, x, dim, descending: ops.sort(x, dim, descending).results()
TABLE["sort.stable"] = lambda out, x, _, dim, descending: ops.sort(x, dim, descending).results()
TABLE["topk"] = lambda out, x, k, dim, largest, _: ops.topk(x, k, dim, largest).results()
TABLE["cummax"] = lambda out, x, dim: ops.cummax(x, dim).results()
TABLE["cummin"] = lambda out, x, dim: ops.cummin(x, dim).results()


@lowering("searchsorted")
def _searchsorted(
    out: Output, x: Value, values: Any, _: bool, right: bool, side: str | None, sorter: Any
) -> Value:
    if side not in (None, "left", "right") or (right and side == "left"):
        raise UnsupportedError(f"side={side!r}")
    x = x if sorter is None else ops.gather(x, sorter, -1)
    return ops.searchsorted(x, values, right or side == "right")


TABLE["bucketize"] = lambda out, values, x, _, right: ops.searchsorted(x, values, right)


@lowering("histc")
def _histc(out: Output, x: Value, bins: int, low: Any, high: Any) -> Value:
    if not -math.inf < low < high < math.inf or x.dtype not in _COUNTED_IN:
        raise UnsupportedError(f"a histogram of {x.dtype} from {low} to {high}")
    x = x.to(_COUNTED_IN[x.dtype])
    place = ops.clamp_max(((x - low) * bins / (high - low)).to("int64"), bins - 1)
    # What lies outside goes to one more bin.
    place = ops.where(ops.logical_and(x >= low, x <= high), place, bins)
    return views.cut(ops.bincount(place, bins + 1), 0, 0, bins)
