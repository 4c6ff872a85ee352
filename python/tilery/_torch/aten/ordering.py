"""Sorting and searching."""

from typing import Any

from tilery._graph import ops
from tilery._graph.builder import UnsupportedError, Value
from tilery._torch.aten.table import TABLE, Output, lowering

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
