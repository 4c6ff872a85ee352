"""Attention with a score function and a mask function."""

from collections.abc import Callable
from typing import Any

from tilery._fuse import fuse
from tilery._trace import flex

_flex_attention = fuse(flex.attend)


def flex_attention(
    q: Any,
    k: Any,
    v: Any,
    score_mod: Callable[..., Any] | None = None,
    mask_mod: Callable[..., Any] | None = None,
    *,
    return_lse: bool = False,
    **options: Any,
) -> Any:
    """`attention` with the logits `score_mod(score, batch, head, query, key)`, over the keys for
    which `mask_mod(batch, head, query, key)` holds. Each argument broadcasts to the scores.
    """
    both = _flex_attention(q, k, v, score_mod, mask_mod, options)
    return tuple(both) if return_lse else both[0]
