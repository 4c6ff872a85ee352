"""Attention, with torch's meanings."""

import math
from typing import Any

from tilery._graph import ops, views
from tilery._graph.builder import UnsupportedError, Value
from tilery._torch.aten.table import TABLE, WHOLE, Output, lowering


def _causal_from_the_start(q: Value, k: Value, v: Value, scale: Any) -> Value:
    """torch lines the first query up with the first key, where tilery lines up the last ones."""
    queries, keys = q.shape[2], k.shape[2]
    if queries < keys:
        k, v = views.cut(k, 2, 0, queries), views.cut(v, 2, 0, queries)
    if queries <= keys:
        return ops.attention(q, k, v, causal=True, scale=scale)
    early, late = views.split_at(q, [keys], 2)
    parts = [
        ops.attention(early, k, v, causal=True, scale=scale),
        ops.attention(late, k, v, scale=scale),
    ]
    return ops.concat(parts, 2)


@lowering("scaled_dot_product_attention")
def _attention(
    out: Output,
    q: Value,
    k: Value,
    v: Value,
    mask: Any,
    dropout: Any,
    causal: bool,
    scale: Any,
    grouped: bool = True,
) -> Value:
    if mask is not None or dropout != 0:
        raise UnsupportedError("attention with a mask or dropout")
    # Grouped heads are not broadcast; any others are one more batch axis.
    own = 3 if grouped else 2
    whole = (views.broadcast_to(x, (*out.shape[:-own], *x.shape[-own:])) for x in (q, k, v))
    q, k, v = (
        views.reshape(x, math.prod(x.shape[:-3]), math.prod(x.shape[-3:-2]), *x.shape[-2:])
        for x in whole
    )
    y = _causal_from_the_start(q, k, v, scale) if causal else ops.attention(q, k, v, scale=scale)
    return views.reshape(y, out.shape)


# PyTorch's own kernels for attention also give statistics that only their backward passes read.
_KERNELS = {
    "flash_attention_for_cpu": lambda dropout, causal, mask, scale: (mask, dropout, causal, scale),
    "flash_attention": lambda dropout, causal, _, scale: (None, dropout, causal, scale),
    "efficient_attention": lambda mask, _, dropout, causal, scale: (mask, dropout, causal, scale),
    "cudnn_attention": lambda mask, _, dropout, causal, __, scale: (mask, dropout, causal, scale),
}
for _name, _options in _KERNELS.items():
    TABLE[f"_scaled_dot_product_{_name}"] = lambda out, q, k, v, *rest, options=_options: [
        _attention(out, q, k, v, *options(*rest))
    ]
    WHOLE.add(f"_scaled_dot_product_{_name}")
