"""Opens the calls that Dynamo keeps whole in nn.MultiheadAttention and nn.TransformerEncoder."""

import functools
import types
from typing import Any

import torch
import torch.nn.functional as F
from torch.fx import Node

from tilery._torch.backend.attention.calls import LARGEST_HEAD
from tilery._torch.backend.attention.nodes import example, is_plain
from tilery._torch.backend.attention.operators import attend

_LAYER_ARGUMENTS = 20
_PADDING = 1
"""The kind of mask that is (batch, key)."""


def _attention(
    order: tuple[int, ...], q: Any, k: Any, v: Any, mask: Any, dropout: float, causal: bool
) -> Any:
    """`order` is that in which the next projection reads the result's axes."""
    if q.shape[3] > LARGEST_HEAD or (causal and mask is not None):
        return F.scaled_dot_product_attention(q, k, v, mask, dropout, causal)
    # The queries come from a linear layer, so autocast has already given them the result's dtype.
    return attend(q, k, v, q.dtype, order, mask, dropout, causal, None)


def _multi_head_attention(*arguments: Any, **options: Any) -> Any:
    """Runs PyTorch's own code, with one of its global names bound to our attention."""
    theirs: Any = F.multi_head_attention_forward
    attention = functools.partial(_attention, (2, 0, 1, 3))
    names = theirs.__globals__ | {"scaled_dot_product_attention": attention}
    ours = types.FunctionType(theirs.__code__, names, None, theirs.__defaults__)
    # It hands itself to a torch function mode by its name.
    names[theirs.__name__] = ours
    return ours(*arguments, **options)


def _encoder_layer(x: Any, _: int, heads: int, *rest: Any) -> Any:
    """torch._transformer_encoder_layer_fwd, to which a layer turns for inference."""
    projections, (uses_gelu, norms_first, eps) = rest[:4], rest[4:7]
    norms, dense = rest[7:11], rest[11:15]
    mask, mask_kind = rest[15:]

    def attend_to(x: Any) -> Any:
        q, k, v = F.linear(x, *projections[:2]).unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4)
        # That kernel takes any number but 0 for "hidden", and gives NaN if all keys are.
        seen = (
            None if mask is None else (mask[:, None, None] if mask_kind == _PADDING else mask) == 0
        )
        y = _attention((0, 2, 1, 3), q, k, v, seen, 0.0, False)
        if seen is not None:
            y = y.where(seen.any(-1, True), torch.nan)
        return F.linear(y.transpose(1, 2).flatten(2), *projections[2:])

    def feed_forward(x: Any) -> Any:
        return F.linear((F.gelu if uses_gelu else F.relu)(F.linear(x, *dense[:2])), *dense[2:])

    for block, (weight, bias) in ((attend_to, norms[:2]), (feed_forward, norms[2:])):
        if norms_first:
            x = x + block(F.layer_norm(x, x.shape[2:], weight, bias, eps))
        else:
            x = F.layer_norm(x + block(x), x.shape[2:], weight, bias, eps)
    return x.contiguous()


def _opened(node: Node) -> Any:
    if node.target is torch._transformer_encoder_layer_fwd:
        return _encoder_layer if len(node.args) == _LAYER_ARGUMENTS else None
    # Another library may have put a function of its own in the place of either of these.
    is_stock = F.scaled_dot_product_attention is torch._C._nn.scaled_dot_product_attention
    is_stock &= getattr(node.target, "__globals__", None) is vars(F)
    return (
        _multi_head_attention
        if is_stock and node.target is F.multi_head_attention_forward
        else None
    )


def replace(node: Node) -> bool:
    tensors = filter(torch.is_tensor, map(example, node.all_input_nodes))
    if (opened := _opened(node)) is None or not all(map(is_plain, tensors)):
        return False
    node.target = opened
    return True
