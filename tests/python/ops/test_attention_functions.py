"""Score functions and mask functions."""

import math

import numpy as np
import pytest
import torch

import tilery as ty

from .attention_cases import operands, share_of_error
from .products import randn, widened
from .support import mismatch, to_device


def written_out(q, k, v, score_mod, mask_mod):
    k, v = (x.repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
    scores = q @ k.mT * q.shape[3] ** -0.5
    places = [torch.arange(n).view(-1, *[1] * (3 - axis)) for axis, n in enumerate(scores.shape)]
    # A hidden score has no gradient, whatever the function's slope is there.
    scores.register_hook(torch.nan_to_num)
    logits = score_mod(scores, *places).expand_as(scores)
    return logits.masked_fill(~mask_mod(*places), -math.inf).softmax(-1) @ v


def everything(b, h, q, k):
    return k >= 0


def causal(b, h, q, k):
    return k <= q


# Each makes a score function of a table of (heads, 300), and comes with a mask function.
FUNCTIONS = {
    "alibi": (lambda t: lambda s, b, h, q, k: s + t[h, 0] * (k - q) / 64, causal),
    "relative": (lambda t: lambda s, b, h, q, k: s * t[h, (q - k).abs()].cos(), everything),
    "infinite where hidden": (lambda t: lambda s, b, h, q, k: s / (q - k + 1) + t[b, k], causal),
    "masks itself": (
        lambda t: lambda s, b, h, q, k: torch.where((q + k) % 3 > 0, s.tanh() * t[h, q], -math.inf),
        lambda b, h, q, k: (q // 100 == k // 100) | (k < h + 2),
    ),
    "not pointwise": (
        lambda t: lambda s, b, h, q, k: s * s.mean(2, keepdim=True) + t[0, k],
        causal,
    ),
    "no score": (lambda t: lambda s, b, h, q, k: t[h, k] + 0 * s.detach(), everything),
}


@pytest.mark.parametrize(
    ("name", "dtype", "queries", "size"),
    [
        *((name, torch.bfloat16, 200, 64) for name in list(FUNCTIONS)[:4]),
        *((name, torch.float32, 70, 16) for name in list(FUNCTIONS)[2:]),
        ("alibi", torch.float64, 40, 264),
        ("relative", torch.float16, 1, 128),
    ],
    ids=str,
)
def test_values_and_gradients(device, name, dtype, queries, size):
    score_of, mask_mod = FUNCTIONS[name]
    given = (
        *operands(queries, 290, size, dtype=dtype),
        randn(4, 300, dtype=torch.promote_types(dtype, torch.float32)),
    )
    cotangent = randn(*given[0].shape, dtype=dtype)

    def both(function, given):
        *arrays, table = leaves = [x.detach().requires_grad_() for x in given]
        result = function(*arrays, score_of(table), mask_mod)
        found = torch.autograd.grad(result, leaves, cotangent.to(result), materialize_grads=True)
        return result.detach(), *found

    share = 3 * share_of_error(*given[:2])
    pairs = zip(
        both(ty.flex_attention, to_device(given, device)),
        both(written_out, widened(given)),
        strict=True,
    )
    for place, (got, exact) in enumerate(pairs):
        assert not mismatch(got, exact.to(got.dtype), share * exact.abs().max()), place


def test_a_pointwise_function_runs_in_the_kernel(device):
    @ty.fuse
    def alibi(q, slopes):
        return ty.flex_attention(q, q, q, lambda s, b, h, i, j: s + slopes[h] * (j - i), causal)

    q, slopes = torch.ones(1, 2, 2048, 8, device=device), torch.ones(2, device=device)
    assert sum(kernel.bytes for kernel in ty.plan(alibi, q, slopes).kernels) < 2048**2


def test_it_takes_numpy_arrays_and_the_other_options():
    q, k, v = (x.numpy() for x in operands(9, 30, 8, dtype=torch.float32))
    options = {"causal": True, "key_lengths": np.array([30, 12]), "return_lse": True}
    got = ty.flex_attention(q, k, v, lambda s, *_: 2 * np.tanh(s / 2), **options)
    for each, expected in zip(got, ty.attention(q, k, v, softcap=2.0, **options), strict=True):
        np.testing.assert_allclose(each, expected, atol=1e-5)


def test_a_result_of_another_shape_is_refused():
    q = np.ones((1, 1, 4, 8), np.float32)
    with pytest.raises(ValueError, match=r"must broadcast .* logits float32 \(1, 1, 4, 3\)"):
        ty.flex_attention(q, q, q, lambda s, *_: s[..., :3])
