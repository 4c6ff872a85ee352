"""Random numbers. They follow torch's seed, and are not the numbers that PyTorch would draw."""

from typing import Any

import torch

from tilery._graph import ops
from tilery._graph.builder import UnsupportedError, Value
from tilery._torch.aten.table import DECOMPOSITIONS, TABLE, Output, lowering


def _floats(out: Output) -> Value:
    if "float" not in out.dtype or "float8" in out.dtype:
        raise UnsupportedError(f"random numbers of {out.dtype}")
    return out.full(0)


def _chances(out: Output) -> Value:
    return ops.rand_like(out.builder.full(out.shape, 0, "float32"))


def _require_chance(p: Any) -> None:
    if type(p) is not Value and not 0 <= p <= 1:
        raise UnsupportedError(f"a chance of {p}")


lowering("rand.default rand_like.default")(lambda out, *_: ops.rand_like(_floats(out)))
lowering("randn.default randn_like.default")(lambda out, *_: ops.randn_like(_floats(out)))
TABLE["randint.default"] = lambda out, high, *_: ops.randint_like(out.full(0), 0, high)
TABLE["randint.low"] = lambda out, low, high, *_: ops.randint_like(out.full(0), low, high)
TABLE["randint_like.default"] = lambda out, x, high, *_: ops.randint_like(x.to(out.dtype), 0, high)
TABLE["randint_like.low_dtype"] = lambda out, x, low, high, *_: ops.randint_like(
    x.to(out.dtype), low, high
)
TABLE["multinomial"] = lambda out, x, count, replaces, _: ops.multinomial(x, count, replaces)


@lowering("randperm.default")
def _randperm(out: Output, count: int, *_: Any) -> Value:
    if out.dtype != "int64":
        raise UnsupportedError(f"a permutation in {out.dtype}")
    return ops.sort(ops.randint_like(out.full(0), 0, 2**62), 0, False).results()[1]


@lowering("normal_functional")
def _normal(out: Output, x: Value, mean: Any, std: Any, _: Any) -> Any:
    if std < 0:
        raise UnsupportedError(f"a deviation of {std}")
    return ops.randn_like(_floats(out).widened()) * std + mean


DECOMPOSITIONS[torch.ops.aten.normal_.default] = lambda x, *given, **options: x.copy_(
    torch.ops.aten.normal_functional(x, *given, **options)
)


@lowering("uniform")
def _uniform(out: Output, x: Value, low: Any, high: Any, _: Any) -> Any:
    if low > high:
        raise UnsupportedError(f"a range from {low} to {high}")
    return ops.rand_like(_floats(out)).widened() * (high - low) + low


@lowering("exponential")
def _exponential(out: Output, x: Value, rate: Any, _: Any) -> Any:
    if rate <= 0:
        raise UnsupportedError(f"a rate of {rate}")
    # Samplers divide by these numbers, so none is 0.
    return ops.log1p(-ops.clamp_min(ops.rand_like(_floats(out).widened()), 2**-24)) / -rate


@lowering("bernoulli.p bernoulli.Tensor")
def _bernoulli(out: Output, x: Value, p: Any, _: Any) -> Any:
    _require_chance(p)
    return _chances(out) < p


TABLE["bernoulli.default"] = lambda out, p, _: _chances(out) < p.widened()


@lowering("native_dropout")
def _dropout(out: Output, x: Value, p: Any, trains: bool | None) -> Any:
    _require_chance(p)
    if trains is False:
        return x, out.builder.full(x.shape, True, "bool")
    seed, offset = (Value(x.builder, n) for n in (x.builder.seed(), x.builder.next_offset()))
    chances = ops.rand_like(x.builder.full(x.shape, 0, "float32"), seed, offset)
    return ops.dropout(x, p, seed, offset), chances >= p
