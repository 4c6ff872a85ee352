"""Under the backend, each spelling of attention reaches our kernels, and keeps its meaning."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch.nn.attention.flex_attention import AuxRequest, create_block_mask, flex_attention
from torch.utils.checkpoint import checkpoint

import tilery as ty

from .support import check_gradients

pytestmark = [pytest.mark.falls_back, pytest.mark.filterwarnings("ignore:.*torch.jit.script")]
sdpa = F.scaled_dot_product_attention


@pytest.fixture(autouse=True)
def _fresh():
    torch.compiler.reset()


def whole(function, **options):
    return torch.compile(function, backend="tilery", options={"fallback": False}, **options)


def operands(queries=20, keys=20, key_heads=4):
    q = torch.randn(2, queries, 4, 8).transpose(1, 2)
    return q, torch.randn(2, key_heads, keys, 8), torch.randn(2, key_heads, keys, 8)


def repeated(x):
    return x[:, :, None, :, :].expand(2, 2, 2, 20, 8).reshape(2, 4, 20, 8)


def padded(q, k, v):
    places = torch.arange(20, device=q.device)
    lengths = torch.arange(13, 15, device=q.device).view(2, 1, 1, 1)
    return sdpa(q, k, v, (places <= places[:, None]) & (places < lengths))


def written_out(q, k, v, bias):
    weights = torch.matmul(q, repeated(k).transpose(2, 3)) * 0.3
    weights = torch.tanh(weights / 2) * 2 + bias
    weights = F.softmax(weights, dim=-1, dtype=torch.float32).to(q.dtype)
    return torch.matmul(F.dropout(weights, p=0.1, training=False), repeated(v))


def filled(q, k, v):
    places = torch.arange(20, device=q.device)
    return (q @ k.mT / 3).masked_fill(places > places[:, None], -math.inf).softmax(-1) @ v


def flexible(q, k, v, table):
    return flex_attention(
        q, k, v, lambda s, b, h, i, j: s * table[h][j] + (i - j) / 9, enable_gqa=True
    )


FORMS = {
    "written out": (written_out, (*operands(key_heads=2), torch.randn(2, 1, 20, 20))),
    "filled": (filled, operands()),
    "causal": (lambda q, k, v: sdpa(q, k, v, is_causal=True, scale=0.3), operands()),
    "causal from the start": (lambda q, k, v: sdpa(q, k, v, is_causal=True), operands(7, 12)),
    "padded": (padded, operands()),
    "bias": (sdpa, (*operands(), torch.randn(4, 20, 20))),
    "grouped": (lambda q, k, v: sdpa(q, k, v, enable_gqa=True), operands(key_heads=2)),
    "repeated": (lambda q, k, v: sdpa(q, repeated(k), repeated(v)), operands(key_heads=2)),
    "checkpoint": (lambda *x: checkpoint(padded, *x, use_reentrant=False), operands()),
}


@pytest.mark.parametrize("form", FORMS)
def test_values_and_gradients(device, form):
    function, given = FORMS[form]
    check_gradients(whole(function), function, *given, device=device, floor=1)
    given = [x.to(device).detach().requires_grad_() for x in given]
    assert "attention gradient" in str(ty.explain(function, *given))


def test_written_out_attention_keeps_its_nan_and_its_weights(device):
    q, k, v, bias = (x.to(device) for x in (*operands(), torch.zeros(20, 20)))
    bias[3] = -math.inf

    def attend(keeps):
        weights = (q @ k.mT + bias).softmax(-1)
        return weights @ v, weights if keeps else None

    for keeps in (False, True):
        torch.testing.assert_close(
            whole(attend)(keeps), attend(keeps), equal_nan=True, atol=1e-4, rtol=1e-4
        )


@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_flex_attention(device, monkeypatch):
    # PyTorch refuses gradients on a CPU, for which it has no kernel.
    monkeypatch.setattr("torch.nn.attention.flex_attention._validate_device", lambda *_: None)
    given = *operands(key_heads=2), torch.randn(4, 20)

    def expected(q, k, v, table):
        places = torch.arange(20, device=q.device)
        scores = q @ repeated(k).mT / 8**0.5 * table[:, None] + (places[:, None] - places) / 9
        return scores.softmax(-1) @ repeated(v)

    check_gradients(whole(flexible), expected, *given, device=device, floor=1)

    documents = torch.arange(20, device=device) // 6
    mask = create_block_mask(
        lambda b, h, i, j: documents[i] == documents[j], None, None, 20, 20, device
    )
    given = [x.to(device) for x in operands()]
    options = {"block_mask": mask, "return_aux": AuxRequest(lse=True)}
    (got, more), (expected, exact) = (
        f(*given, **options) for f in (whole(flex_attention), flex_attention)
    )
    torch.testing.assert_close(
        (got, more.lse), (expected, exact.lse), atol=1e-4, rtol=1e-4, check_stride=True
    )


@pytest.mark.parametrize("repeat", [repeated, lambda x: x.repeat_interleave(2, dim=1)])
def test_repeated_heads_are_not_copied(device, repeat):
    given = [x.to(device) for x in operands(key_heads=2)]
    explanation = ty.explain(lambda q, k, v: sdpa(q, repeat(k), repeat(v)), *given)
    assert [kernel.schedule.split()[0] for kernel in explanation.kernels] == ["attention"]


def test_neither_pass_stores_the_scores(device):
    q = torch.zeros(1, 1, 2048, 8, device=device, requires_grad=True)
    kernels = ty.explain(lambda q: sdpa(q, q, q, is_causal=True), q).kernels
    assert "attention gradient" in [kernel.schedule for kernel in kernels]
    assert sum(kernel.bytes for kernel in kernels) < 2048**2


def test_one_compile_serves_all_lengths(device):
    def causal(q, k, v):
        return sdpa(q, k, v, is_causal=True)

    compiled = whole(causal, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for length in (5, 150):
            check_gradients(compiled, causal, *operands(length, length), device=device, floor=1)


def test_autocast_and_strides(device):
    given = [x.to(device) for x in (*operands(), torch.randn(20, 20))]
    with torch.autocast(device, torch.bfloat16):
        got, expected = whole(sdpa)(*given), sdpa(*given)
    torch.testing.assert_close(got, expected, atol=2**-6, rtol=2**-6, check_stride=True)


def test_both_passes_drop_the_same(device):
    """With equal scores and values that each name a key, the result is the probabilities."""
    q = torch.zeros(1, 2, 64, 64, device=device)
    v = torch.eye(64, device=device).repeat(1, 2, 1, 1).requires_grad_()
    dropping = whole(lambda q, v: sdpa(q, q, v, dropout_p=0.5))
    result = dropping(q, v)
    result.sum().backward()
    torch.testing.assert_close(v.grad[..., 0], result.detach().sum(2))
    assert 0.45 < (result == 0).float().mean() < 0.55
    assert not dropping(q, v).equal(result)


def test_a_result_that_is_copied_for_a_linear_layer_is_saved_once():
    def layer(q, w):
        y = F.scaled_dot_product_attention(q, q, q).transpose(1, 2).contiguous()
        return F.linear(y.reshape(2, 9, 24), w)

    q, w = torch.randn(2, 3, 9, 8, requires_grad=True), torch.randn(5, 24, requires_grad=True)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        got = torch.compile(layer, backend="tilery")(q, w)
    assert len({x.data_ptr() for x in saved if x.numel() == q.numel()} - {q.data_ptr()}) == 1
    gradients = (torch.autograd.grad(y.square().sum(), (q, w)) for y in (got, layer(q, w)))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("masking", ["none", "padding", "causal", "both", "cross"])
def test_pytorchs_own_layers_train_with_no_fallback(device, masking):
    layer = torch.nn.TransformerDecoderLayer(32, 4, 16, dropout=0.0, batch_first=True).to(device)
    x, memory = torch.randn(2, 9, 32, device=device), torch.randn(2, 13, 32, device=device)
    future = torch.ones(9, 9, dtype=torch.bool, device=device).triu(1)
    padding = torch.arange(9, device=device) >= torch.tensor([[5], [9]], device=device)
    options = {
        "none": {},
        "padding": {"tgt_key_padding_mask": padding},
        "causal": {"tgt_mask": future, "tgt_is_causal": True},
        "both": {"tgt_mask": future, "tgt_key_padding_mask": padding},
        "cross": {"memory_mask": torch.randn(9, 13, device=device)},
    }[masking]
    results = [f(x, memory, **options) for f in (whole(layer), layer)]
    torch.testing.assert_close(*results)
    cotangent = torch.randn_like(x)
    gradients = [torch.autograd.grad(y, layer.parameters(), cotangent) for y in results]
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("masking", ["none", "padding", "all padding", "causal"])
@pytest.mark.parametrize("options", [{}, {"norm_first": True, "activation": "gelu"}], ids=str)
@torch.no_grad()
def test_an_encoder_layer_infers_with_no_fallback(masking, options):
    layer = torch.nn.TransformerEncoderLayer(32, 4, 16, batch_first=True, **options).eval()
    for parameter in layer.parameters():
        parameter.uniform_(-0.5, 0.5)
    x, places = torch.randn(9, 2, 32).transpose(0, 1), torch.arange(9)
    masks = {
        "none": {},
        "padding": {"src_key_padding_mask": places >= torch.tensor([[5], [9]])},
        "all padding": {"src_key_padding_mask": places >= torch.tensor([[5], [0]])},
        "causal": {"src_mask": places > places[:, None]},
    }[masking]
    got, expected = whole(layer, fullgraph=True)(x, **masks), layer(x, **masks)
    torch.testing.assert_close(got, expected, equal_nan=True, check_stride=True)
