"""Pooling, upsampling, padding, and the norms over channels."""

from collections.abc import Sequence
from typing import Any

import torch

from tilery._graph import copies, ops, views
from tilery._graph.builder import UnsupportedError, Value
from tilery._torch.aten.table import CONDITIONS, DECOMPOSITIONS, TABLE, Lowering, Output, lowering


def _backward_of(forward: Lowering) -> Lowering:
    """For an operator that is linear, and whose backward takes the cotangent and its arguments."""

    def lower(out: Output, gradient: Value, x: Value, *options: Any) -> Value:
        return copies.gradient(lambda x: forward(out, x, *options), x, gradient)

    return lower


def _add_pools(rank: int) -> None:
    max_pool, avg_pool = getattr(ops, f"max_pool{rank}d"), getattr(ops, f"avg_pool{rank}d")
    adaptive_max, adaptive_avg = (getattr(ops, f"adaptive_{x}_pool{rank}d") for x in ("max", "avg"))
    TABLE[f"max_pool{rank}d_with_indices"] = lambda out, *given: max_pool(*given, True).results()
    TABLE[f"max_pool{rank}d_with_indices_backward"] = lambda out, gradient, x, *given: (
        ops._max_pool_backward(x, *given[:-1], gradient, given[-1], rank)
    )
    TABLE[f"adaptive_max_pool{rank}d"] = lambda out, x, size: adaptive_max(x, size, True).results()

    @lowering(f"adaptive_max_pool{rank}d_backward")
    def _(out: Output, gradient: Value, x: Value, indices: Value) -> Value:
        zeros, places, terms = (
            views.merge_axes(each, x.ndim - rank, x.ndim)
            for each in (out.full(0), indices, gradient)
        )
        return views.reshape(ops.scatter_add(zeros, places, terms, -1), x.shape)

    TABLE[f"avg_pool{rank}d"] = lambda out, *given: avg_pool(*given)
    TABLE[f"avg_pool{rank}d_backward"] = _backward_of(TABLE[f"avg_pool{rank}d"])
    TABLE[f"_adaptive_avg_pool{rank}d"] = lambda out, x, size: adaptive_avg(x, size)
    TABLE[f"_adaptive_avg_pool{rank}d_backward"] = lambda out, gradient, x: copies.gradient(
        lambda x: adaptive_avg(x, gradient.shape[-rank:]), x, gradient
    )


_add_pools(2)
_add_pools(3)
TABLE["max_pool1d"] = lambda out, *given: ops.max_pool1d(*given)


def _add_upsampling(names: str, mode: str) -> None:
    def resampled(x: Value, sizes: Sequence[int], *options: Any) -> Value:
        aligns, *scales = options if mode == "linear" else (False, *options)
        if mode == "linear" and not x.is_float:
            raise UnsupportedError("linear upsampling of integers")
        y = x.widened() if mode == "linear" else x
        for axis in reversed(range(len(sizes))):
            y = ops._resample(y, sizes[axis], mode, aligns, axis + 2, scales[axis])
        return y

    def backward(
        out: Output, gradient: Value, sizes: Sequence[int], _: Any, *options: Any
    ) -> Value:
        return copies.gradient(lambda x: resampled(x, sizes, *options), out.full(0), gradient)

    for name in names.split():
        TABLE[f"{name}.default"] = lambda out, *given: resampled(*given)
        TABLE[f"{name}_backward.default"] = backward


# The decompositions of these round bytes otherwise than their kernels do.
for _name in ("upsample_bilinear2d", "upsample_bicubic2d"):
    CONDITIONS[_name] = lambda x, *_: x.is_floating_point()

_add_upsampling("upsample_nearest1d upsample_nearest2d upsample_nearest3d", "nearest")
_add_upsampling(" ".join(f"_upsample_nearest_exact{n}d" for n in (1, 2, 3)), "nearest-exact")
_add_upsampling("upsample_linear1d upsample_bilinear2d upsample_trilinear3d", "linear")


@lowering("native_group_norm")
def _group_norm(out: Output, x: Value, weight: Any, bias: Any, *options: Any) -> Any:
    *_, groups, eps = options
    return ops._group_norm(x, groups, weight, bias, eps).results()


@lowering("_native_batch_norm_legit_functional")
def _batch_norm(
    out: Output, x: Value, weight: Any, bias: Any, mean: Any, var: Any, trains: bool, *numbers: Any
) -> Any:
    """It gives the result, the statistics for the backward pass, and the new running ones."""
    if not trains:
        raise UnsupportedError("batch norm by the running statistics")
    y, *others = ops._batch_norm(x, mean, var, weight, bias, True, *numbers).results()
    return y, *others[-2:], *others[:-2]


@lowering("_native_batch_norm_legit.no_stats")
def _batch_norm_alone(out: Output, x: Value, weight: Any, bias: Any, *options: Any) -> Any:
    return _batch_norm(out, x, weight, bias, None, None, *options)


def _batch_norm_in_place(x: Any, weight: Any, bias: Any, mean: Any, var: Any, *options: Any) -> Any:
    aten, trains = torch.ops.aten, options[0]
    if mean is None and var is None and trains:
        return aten._native_batch_norm_legit.no_stats(x, weight, bias, *options)
    results = aten._native_batch_norm_legit_functional(x, weight, bias, mean, var, *options)
    if trains:
        mean.copy_(results[3])
        var.copy_(results[4])
    return results[:3]


for _name in ("native_batch_norm", "_native_batch_norm_legit"):
    DECOMPOSITIONS[getattr(torch.ops.aten, _name).default] = _batch_norm_in_place


def _with_edges(out: Output, x: Value, widths: Sequence[int]) -> Value:
    if min(widths) < 0:
        raise UnsupportedError("negative padding")
    pairs = [widths[n : n + 2] for n in reversed(range(0, len(widths), 2))]
    return copies.pad_by_copies(x, [(0, 0)] * (x.ndim - len(pairs)) + pairs, "edge")


for _rank in (1, 2, 3):
    TABLE[f"replication_pad{_rank}d_backward"] = _backward_of(_with_edges)
