"""Attention with all its options, written out in float64, and the cases that it is tried on."""

import math

import torch

from .products import PROBABILITY, SHARE, randn, widened


def visible(
    shape, causal=False, window=None, key_lengths=None, query_offsets=None, key_offsets=None
):
    batch, _, queries, keys = shape
    seen = torch.zeros(batch, 1, queries, keys, dtype=torch.bool)
    lengths = [keys] * batch if key_lengths is None else key_lengths.clamp(0, keys).tolist()
    boxes = [(n, 0, queries, 0, length) for n, length in enumerate(lengths)]
    if query_offsets is not None:
        down, across = query_offsets, query_offsets if key_offsets is None else key_offsets
        boxes = [
            (0, *down[n : n + 2].tolist(), *across[n : n + 2].tolist())
            for n in range(len(down) - 1)
        ]
    for entry, top, bottom, left, right in boxes:
        ahead = (torch.arange(left, right) - right) - (torch.arange(top, bottom) - bottom)[:, None]
        near = ahead.abs() < (window or math.inf)
        seen[entry, 0, top:bottom, left:right] = near & (ahead <= 0) if causal else near
    return seen


def written_out(q, k, v, mask=None, sinks=None, scale=None, softcap=None, kept=1, **limits):
    """The result, the log-sum-exp and the probabilities. NaN in padding counts as 0."""
    k, v = (x.nan_to_num(0).repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
    logits = q.nan_to_num(0) @ k.mT * (max(q.shape[-1], 1) ** -0.5 if scale is None else scale)
    if softcap:
        logits = (logits / softcap).tanh() * softcap
    seen = visible(logits.shape, **limits).to(q.device)
    if mask is not None and mask.dtype == torch.bool:
        seen = seen & mask
    elif mask is not None:
        logits, seen = logits + mask, seen & (mask != -math.inf)
    logits = logits.masked_fill(~seen, -math.inf)
    last = (
        torch.full_like(logits[..., :1], -math.inf)
        if sinks is None
        else sinks[:, None, None].expand_as(logits[..., :1])
    )
    logits = torch.cat([logits, last], -1)
    is_empty = logits.isneginf().all(-1, keepdim=True)
    logits = logits.masked_fill(is_empty, 0)
    probabilities = logits.softmax(-1).masked_fill(is_empty, 0)[..., :-1] * kept
    return (
        probabilities @ v,
        logits.logsumexp(-1).masked_fill(is_empty[..., 0], -math.inf),
        probabilities,
    )


def share_of_error(q, k, scale=None, softcap=None, **_):
    """docs/numerics.md's bound, as a share of the terms' magnitudes."""
    norms = [
        max(x.nan_to_num(0).double().norm(dim=-1).flatten().tolist(), default=0) for x in (q, k)
    ]
    largest = norms[0] * norms[1] * abs(max(q.shape[-1], 1) ** -0.5 if scale is None else scale)
    capped = 2**-11 * min(largest, softcap) if softcap and q.dtype.itemsize == 2 else 0
    return PROBABILITY.get(q.dtype, 0) + SHARE.get(q.dtype, 1e-5) * (1 + largest) + capped


def exact_and_slack(given, options, kept=1):
    (q, k, v), wide = widened((given, options))
    exact, _, probabilities = written_out(q, k, v, kept=kept, **wide)
    magnitudes = v.nan_to_num(0).abs().repeat_interleave(q.shape[1] // k.shape[1], 1)
    return exact.to(given[0].dtype), share_of_error(
        *given[:2], **options
    ) * probabilities @ magnitudes


def operands(
    queries=150, keys=301, size=64, heads=(4, 2), value_size=None, dtype=torch.bfloat16, batch=2
):
    return (
        randn(batch, heads[0], queries, size, dtype=dtype),
        randn(batch, heads[1], keys, size, dtype=dtype),
        randn(batch, heads[1], keys, value_size or size, dtype=dtype),
    )


def blocks(*shape):
    """A mask with empty, full and partial squares, and a row that sees nothing."""
    *outer, queries, keys = shape
    kinds = torch.randint(3, (*outer, -(-queries // 128), -(-keys // 128)))
    kinds = kinds.repeat_interleave(128, -2).repeat_interleave(128, -1)[..., :queries, :keys]
    mask = (kinds == 1) | ((kinds == 2) & (torch.rand(shape) < 0.5))
    mask[..., -1, :] = queries == 1
    return mask


def bias(*shape, dtype=torch.bfloat16):
    values = randn(*shape, dtype=dtype) * blocks(*shape).logical_not()
    return values.masked_fill(blocks(*shape), -math.inf)


def with_lengths(**options):
    lengths = torch.tensor([0, 131, 301, 7])
    q, k, v = operands(batch=4, heads=(2, 1))
    for entry, length in enumerate(lengths):
        k[entry, :, length:] = v[entry, :, length:] = torch.nan
    return (q, k, v), {"key_lengths": lengths, **options}


def packed(down, across=None, **options):
    q, k, v = operands(down[-1] + 9, (across or down)[-1] + 9, batch=1)
    q[:, :, down[-1] :] = k[:, :, -9:] = v[:, :, -9:] = torch.nan
    offsets = {
        "query_offsets": torch.tensor(down),
        "key_offsets": across and torch.tensor(across, dtype=torch.int32),
    }
    return (q, k, v), offsets | options


def speculating():
    """A few queries that lie as (batch, queries, heads, size)."""
    q, k, v = operands(5, 1500, heads=(8, 2))
    return (q.transpose(1, 2).contiguous().transpose(1, 2), k, v), {"causal": True}


CASES = {
    "speculating": speculating,
    "plain": lambda: (operands(), {}),
    "causal": lambda: (operands(400, 400, 128), {"causal": True}),
    "more queries": lambda: (operands(301, 150, 80, dtype=torch.float16), {"causal": True}),
    "float32": lambda: (operands(dtype=torch.float32), {"causal": True, "scale": -0.2}),
    "float64": lambda: (operands(70, 90, 24, dtype=torch.float64), {"window": 30, "softcap": 2.0}),
    "wide": lambda: (operands(140, 270, 256, (2, 2), batch=1), {"causal": True}),
    "two sizes": lambda: (operands(size=7, value_size=131), {}),
    "too wide": lambda: (operands(40, 50, 264), {"window": 9, "mask": blocks(2, 1, 40, 50)}),
    "window": lambda: (operands(500, 600), {"causal": True, "window": 200}),
    "both ways": lambda: (operands(600, 500), {"window": 70}),
    "soft cap": lambda: (operands(size=128), {"causal": True, "softcap": 1.5}),
    "sinks": lambda: (operands(), {"window": 40, "sinks": torch.tensor([-math.inf, 0, 3, 9])}),
    "mask": lambda: (operands(400, 520), {"mask": blocks(2, 4, 400, 520)}),
    "padding": lambda: (operands(size=128), {"causal": True, "mask": blocks(2, 1, 1, 301)}),
    "mask of rows": lambda: (operands(dtype=torch.float32), {"mask": blocks(150, 1)}),
    "bias": lambda: (operands(300, 400), {"mask": bias(4, 300, 400)}),
    "bias of keys": lambda: (
        operands(size=128),
        {"mask": bias(2, 1, 1, 301, dtype=torch.float32), "softcap": 3.0},
    ),
    "lengths": lambda: with_lengths(causal=True),
    "lengths and mask": lambda: with_lengths(mask=blocks(150, 301)),
    "packed": lambda: packed([0, 5, 5, 300, 301, 560], causal=True),
    "packed across": lambda: packed([3, 100, 290, 300], [0, 200, 200, 420], window=150),
    "decoding": lambda: (
        operands(1, 2100, heads=(8, 2)),
        {"mask": blocks(2, 1, 1, 2100), "sinks": randn(8), "window": 1900},
    ),
}
