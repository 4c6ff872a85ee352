"""What the tests of the matrix family share: layouts, and float64 results with their bounds."""

import torch
import torch.nn.functional as F
from torch.nn.attention.bias import causal_lower_right

import tilery as ty

from .support import check_everywhere, map_tensors, rounded

SHARE = {torch.float64: 1e-14}
"""Of the sum of the terms' magnitudes. The other dtypes accumulate in float32, and get 1e-5."""
PROBABILITY = {torch.float16: 2**-11, torch.bfloat16: 2**-8}


def randn(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=torch.float64).to(dtype)


def laid_out(x, layout):
    """The same values, with NaN all around them."""
    if layout == "transposed":
        return x.mT.contiguous().mT
    before, step, after = {"rows": (0, 1, 0), "padded": (16, 1, 16), "offset": (1, 1, 2)}.get(
        layout, (0, 2, 0)
    )
    size = x.shape[-1] * step
    memory = torch.full((*x.shape[:-1], before + size + after), torch.nan).to(x.dtype)
    return memory[..., before : before + size : step].copy_(x)


def widened(value):
    return map_tensors(lambda x: x.double() if x.is_floating_point() else x, value)


def product_and_slack(twin, arguments, options, share=None):
    """`twin` must be linear in each of its tensors."""
    dtype, wide = arguments[0].dtype, widened((arguments, options))
    exact = twin(*wide[0], **wide[1])
    sizes = map_tensors(torch.abs, wide)
    share = share or SHARE.get(dtype, 1e-5)
    return rounded(exact, dtype), share * twin(*sizes[0], **sizes[1])


def check_product(device, function, twin, *arguments, **options):
    expected, slack = product_and_slack(twin, arguments, options)
    return check_everywhere(device, expected, function, *arguments, slack=slack, **options)


def _attend(q, k, v, causal, scale):
    """One entry of the batch, whose keys all count."""
    hidden = max(q.shape[1] - k.shape[1], 0) if causal or k.shape[1] == 0 else 0
    result = q.new_zeros(*q.shape[:2], v.shape[-1])
    if hidden < q.shape[1]:
        mask = causal_lower_right(q.shape[1] - hidden, k.shape[1]) if causal else None
        k, v = (x.repeat_interleave(len(q) // len(k), 0) for x in (k, v))
        result[:, hidden:] = F.scaled_dot_product_attention(q[:, hidden:], k, v, mask, scale=scale)
    return result


def attention_and_slack(q, k, v, causal=False, scale=None, key_lengths=None):
    dtype, (q, k, v) = q.dtype, widened((q, k, v))
    exact = q.new_zeros(*q.shape[:3], v.shape[-1])
    slack = torch.zeros_like(exact)
    lengths = [k.shape[2]] * len(q) if key_lengths is None else key_lengths.clamp(min=0).tolist()
    for entry, length in enumerate(lengths):
        own, keys, values = q[entry], k[entry, :, :length], v[entry, :, :length]
        exact[entry] = _attend(own, keys, values, causal, scale)
        if own.numel() and keys.numel():
            scores = own.abs().flatten(0, 1) @ keys.abs().flatten(0, 1).T
            largest = scores.max() * abs(own.shape[-1] ** -0.5 if scale is None else scale)
            share = PROBABILITY.get(dtype, 0) + SHARE.get(dtype, 1e-5) * (1 + largest)
            slack[entry] = share * _attend(own, keys, values.abs(), causal, scale)
    return exact.to(dtype), slack


def check_attention(device, q, k, v, **options):
    expected, slack = attention_and_slack(q, k, v, **options)
    return check_everywhere(device, expected, ty.attention, q, k, v, slack=slack, **options)
