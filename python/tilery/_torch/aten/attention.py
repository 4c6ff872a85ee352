"""Attention, with torch's meanings."""

import math
from typing import Any

from tilery._graph import ops, views
from tilery._graph.builder import UnsupportedError, Value
from tilery._torch.aten.table import TABLE, WHOLE, Output, lowering


def _causal_from_the_start(q: Value, k: Value, v: Value, **options: Any) -> Value:
    """torch lines the first query up with the first key, where tilery lines up the last ones."""
    queries, keys = q.shape[2], k.shape[2]
    if queries < keys:
        k, v = views.cut(k, 2, 0, queries), views.cut(v, 2, 0, queries)
    if queries <= keys:
        return ops.attention(q, k, v, causal=True, **options)
    early, late = views.split_at(q, [keys], 2)
    parts = [
        ops.attention(early, k, v, causal=True, **options),
        ops.attention(late, k, v, **options),
    ]
    return ops.concat(parts, 2)


def _with_four_axes(x: Value) -> Value:
    return views.reshape(x, math.prod(x.shape[:-3]), math.prod(x.shape[-3:-2]), *x.shape[-2:])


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
    if mask is not None and causal:
        raise UnsupportedError("attention with both a mask and is_causal")
    # Grouped heads are not broadcast; any others are one more batch axis.
    own = 3 if grouped else 2
    q, k, v = (
        _with_four_axes(views.broadcast_to(x, (*out.shape[:-own], *x.shape[-own:])))
        for x in (q, k, v)
    )
    options = {"scale": scale, "dropout": dropout} if dropout != 0 else {"scale": scale}
    if causal:
        return views.reshape(_causal_from_the_start(q, k, v, **options), out.shape)
    if mask is not None and len(out.shape) > 4 and mask.ndim > 3:
        mask = _with_four_axes(views.broadcast_to(mask, (*out.shape[:-3], *mask.shape[-3:])))
    return views.reshape(ops.attention(q, k, v, mask=mask, **options), out.shape)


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


# The backend puts these two in the place of PyTorch's attention: see backend/attention/.


def _named(given: tuple[Any, ...]) -> dict[str, Any]:
    names = "mask", "seed", "dropout", "causal", "scale", "softcap"
    return dict(zip(names, given[3:-1], strict=True))


@lowering("tilery::attention")
def _forward(_: Output, *given: Any) -> Any:
    return ops._attention_forward(*given[:3], **_named(given)).results()


@lowering("tilery::attention_backward")
def _backward(
    _: Output, cotangent: Value, output: Value, lse: Value, residual: Value, *given: Any
) -> Any:
    saved = {"cotangent": cotangent, "output": output, "lse": lse, "residual": residual}
    gradients = ops._attention_backward(*given[:3], **_named(given), **saved)
    return gradients.results()[: 4 if given[-1] else 3]
