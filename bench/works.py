"""Each kind of work that is timed, as tilery, PyTorch and NumPy users would write it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

import tilery as ty

Function = Callable[..., Any]


@dataclass(frozen=True)
class Work:
    needs: str
    """The names in tilery without which the work is skipped."""
    tilery: Function
    torch: Function
    numpy: Function | None = None
    fused: bool = False
    trains: bool = False
    flops: Callable[..., int] | None = None
    """Of the inputs' shapes; only for work that arithmetic bounds."""
    slack: float = 1e-5
    """The error allowed besides the output's own rounding, as a share of the largest result."""
    memory_format: torch.memory_format = torch.contiguous_format
    """Of the inputs that have four axes or more."""
    reference: Function | None = None
    """From tilery's results and the float64 inputs, if `torch` may rightly give other results."""
    prepare: Callable[..., list[Any]] | None = None
    """Makes the arguments, and any cotangent, from random normal arrays of the row's shapes."""

    def missing(self) -> list[str]:
        names = self.needs.split() + ["fuse"] * self.fused
        return [name for name in names if not hasattr(ty, name)]

    def ours(self) -> Function:
        return ty.fuse(self.tilery) if self.fused else self.tilery


def _softmax(x: Any) -> Any:
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def _layer_norm(x: Any, w: Any, b: Any) -> Any:
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * w + b


def _rms_norm(x: Any, w: Any) -> Any:
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * w


def _torch_rms_norm(x: Any, w: Any) -> Any:
    return F.rms_norm(x, w.shape, w, 1e-6)


def _after_add(norm: Function) -> Function:
    def add_rms_norm(x: Any, r: Any, w: Any) -> Any:
        h = x + r
        return norm(h, w), h

    return add_rms_norm


def _attention(q: Any, k: Any, v: Any) -> Any:
    if q.dtype != torch.float64 or q.dim() < 4:
        return F.scaled_dot_product_attention(q, k, v, is_causal=True)
    # The float64 reference stores its scores, so it takes one batch entry at a time.
    return torch.stack([_attention(*entry) for entry in zip(q, k, v, strict=True)])


def _matmul_flops(a: Any, b: Any, *_: Any) -> int:
    return int(2 * a[0] * a[1] * b[0])


WORKS = {
    "add": Work("add", lambda x, y: ty.add(x, y), lambda x, y: x + y, np.add),
    "add_transposed": Work("add", lambda x, y: ty.add(x, y.T), lambda x, y: x + y.T),
    "gelu": Work("gelu", lambda x: ty.gelu(x), lambda x: F.gelu(x)),
    "bias_relu": Work(
        "bias_relu",
        lambda x, b: ty.bias_relu(x, b),
        lambda x, b: torch.relu(x + b),
        lambda x, b: np.maximum(x + b, 0),
    ),
    "clamp_scalar": Work("clamp", lambda x: ty.clamp(x, min=-1, max=1), lambda x: x.clamp(-1, 1)),
    "clamp_tensor": Work(
        "clamp",
        lambda x, low, high: ty.clamp(x, min=low, max=high),
        lambda x, low, high: x.clamp(low, high),
        np.clip,
    ),
    "sum_all": Work("sum", lambda x: ty.sum(x), lambda x: x.sum(), np.sum),
    "sum_rows": Work("sum", lambda x: ty.sum(x, -1), lambda x: x.sum(-1)),
    "sum_cols": Work("sum", lambda x: ty.sum(x, 0), lambda x: x.sum(0), lambda x: x.sum(0)),
    "mean_nhw": Work("mean", lambda x: ty.mean(x, (0, 2, 3)), lambda x: x.mean((0, 2, 3))),
    "max_rows": Work("max", lambda x: ty.max(x, -1), lambda x: x.amax(-1)),
    "var_rows": Work(
        "var", lambda x: ty.var(x, -1), lambda x: x.var(-1, correction=0), lambda x: x.var(-1)
    ),
    "argmax_rows": Work(
        "argmax", lambda x: ty.argmax(x, -1), lambda x: x.argmax(-1), lambda x: x.argmax(-1)
    ),
    "softmax": Work("softmax", lambda x: ty.softmax(x), lambda x: x.softmax(-1), _softmax),
    "softmax_cols": Work("softmax", lambda x: ty.softmax(x, 0), lambda x: x.softmax(0)),
    "layer_norm": Work(
        "layer_norm",
        lambda x, w, b: ty.layer_norm(x, w, b),
        lambda x, w, b: F.layer_norm(x, w.shape, w, b),
        _layer_norm,
    ),
    "rms_norm": Work("rms_norm", lambda x, w: ty.rms_norm(x, w), _torch_rms_norm),
    "swiglu": Work(
        "silu",
        lambda g, u: ty.silu(g) * u,
        lambda g, u: F.silu(g) * u,
        lambda g, u: g / (1 + np.exp(-g)) * u,
        fused=True,
    ),
    "add_rms_norm": Work(
        "rms_norm",
        lambda x, r, w: (ty.rms_norm(h := x + r, w), h),
        _after_add(_torch_rms_norm),
        _after_add(_rms_norm),
        fused=True,
    ),
    "masked_softmax": Work(
        "softmax",
        lambda x, mask: ty.softmax(x * 0.125 + mask),
        lambda x, mask: (x * 0.125 + mask).softmax(-1),
        fused=True,
    ),
    "matmul": Work(
        "matmul",
        lambda a, b: ty.matmul(a, b.T),
        lambda a, b: a @ b.T,
        lambda a, b: a @ b.T,
        flops=_matmul_flops,
        slack=1e-4,
    ),
    "linear_gelu": Work(
        "linear gelu",
        lambda x, w, b: ty.gelu(ty.linear(x, w, b)),
        lambda x, w, b: F.gelu(F.linear(x, w, b)),
        fused=True,
        flops=_matmul_flops,
        slack=1e-4,
    ),
    "causal_attention": Work(
        "attention",
        lambda q, k, v: ty.attention(q, k, v, causal=True),
        _attention,
        flops=lambda q, k, _: 2 * q[0] * q[1] * q[2] * k[2] * q[3],
        slack=2**-8,
    ),
    "conv2d": Work(
        "conv2d",
        lambda x, w: ty.conv2d(x, w, padding=1),
        lambda x, w: F.conv2d(x, w, padding=1),
        flops=lambda x, w: 2 * x[0] * x[2] * x[3] * math.prod(w),
        slack=1e-4,
        memory_format=torch.channels_last,
    ),
}
