"""What a family has no kernel for, its gradients included, comes from its decomposition."""

import pytest
import torch
import torch.nn.functional as F

import tilery as ty

from .support import check_gradients


@pytest.mark.parametrize(
    "options",
    [{}, {"stride": 2, "padding": 1}, {"stride": (3, 1), "dilation": (1, 2), "padding": (0, 2)}],
)
def test_the_gradients_of_a_convolution(options, device):
    check_gradients(
        lambda *given: ty.conv2d(*given, **options),
        lambda *given: F.conv2d(*given, **options),
        torch.randn(2, 3, 9, 8),
        torch.randn(4, 3, 3, 2),
        torch.randn(4),
        device=device,
    )


@pytest.mark.parametrize(("size", "causal"), [(8, False), (8, True), (300, True)])
def test_the_gradients_of_attention_and_heads_of_any_size(size, causal, device):
    lengths = torch.tensor([7, 2])

    def reference(q, k, v):
        last = lengths.view(2, 1, 1, 1) - (torch.arange(3, -1, -1)[:, None] if causal else 0)
        return F.scaled_dot_product_attention(q, k, v, torch.arange(7) < last, enable_gqa=True)

    check_gradients(
        lambda q, k, v: ty.attention(q, k, v, causal=causal, key_lengths=lengths.to(q.device)),
        reference,
        torch.randn(2, 4, 4, size),
        torch.randn(2, 2, 7, size),
        torch.randn(2, 2, 7, 5),
        device=device,
    )


def test_one_array_as_queries_keys_and_values(device):
    check_gradients(
        lambda x: ty.attention(x, x, x),
        lambda x: F.scaled_dot_product_attention(x, x, x),
        torch.randn(1, 2, 5, 4),
        device=device,
    )
