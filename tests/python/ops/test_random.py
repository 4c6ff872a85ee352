"""Random numbers: which ones come, where their seeds come from, and that they are drawn again."""

import numpy as np
import pytest
import torch

import tilery as ty


def test_the_words_are_those_of_philox(device):
    # The published answer of Philox4x32-10 for a key and a counter of zeros.
    words = torch.tensor([0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8])
    drawn = ty.rand_like(torch.empty(4, device=device), seed=0)
    assert torch.equal(drawn.cpu(), (words >> 8) / 2**24)


@pytest.mark.parametrize("shape", [(3, 5), (64, 1024), (333, 127)])
def test_only_the_seed_and_the_position_count(shape, device):
    x = torch.empty(shape, device=device)
    flat = ty.rand_like(torch.empty(x.numel() + 8), seed=5).to(device)
    seed = torch.tensor(5, device=device)
    assert torch.equal(ty.rand_like(x, seed=seed).flatten(), flat[:-8])
    assert torch.equal(ty.rand_like(x.T.contiguous().T, seed=5, offset=2).flatten(), flat[8:])
    part = ty.fuse(lambda x: ty.rand_like(x, seed=5)[1:, 1:] * 1)(x)
    assert torch.equal(part, flat[:-8].view(shape)[1:, 1:])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_distributions(dtype, device):
    x = torch.empty(1 << 18, dtype=dtype, device=device)
    uniform, normal = ty.rand_like(x, seed=1).double(), ty.randn_like(x, seed=1).double()
    assert uniform.min() >= 0
    assert uniform.max() < 1
    for point in (0.125, 0.5, 0.875):
        assert abs((uniform < point).double().mean() - point) < 0.004
        assert abs((torch.special.ndtr(normal) < point).double().mean() - point) < 0.005
    assert abs(normal.var() - 1) < 0.01
    counts = torch.bincount(ty.randint_like(x, -3, 4, seed=1).long() + 3)
    assert len(counts) == 7
    assert (counts * 7 / len(x) - 1).abs().max() < 0.02


def test_integers_of_the_whole_range():
    drawn = ty.randint_like(np.empty(1000, np.int64), -(2**63), 2**63 - 1, seed=2)
    assert 400 < (drawn < 0).sum() < 600
    assert 400 < (drawn % 2).sum() < 600


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ty.dropout(x, 1.5), r"p must lie in \[0, 1\]"),
        (lambda x: ty.dropout(x, seed=x), "seed must be an integer"),
        (lambda x: ty.dropout(x, seed=np.arange(2)), "seed must have one element"),
        (lambda x: ty.randint_like(x, 3, 3), "low must be less than high"),
        (lambda x: ty.randint_like(x.astype(np.int8), 0, 200), "cannot hold"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(np.ones(3, np.float32))


def test_dropout_of_a_transposed_array_has_independent_neighbours(device):
    kept = ty.fuse(lambda x: ty.dropout(x).T.contiguous())(torch.ones(512, 512, device=device))
    assert set(kept.unique().tolist()) == {0, 2}
    for a, b in ((kept[1:], kept[:-1]), (kept[:, 1:], kept[:, :-1])):
        assert abs((a == b).float().mean() - 0.5) < 0.01


def test_dropout_at_the_ends():
    x = torch.tensor([1.0, 2.0, torch.nan])
    torch.testing.assert_close(ty.dropout(x, 0), x, equal_nan=True)
    torch.testing.assert_close(ty.dropout(x, 1), x * 0, equal_nan=True)


def twice(x):
    return ty.dropout(x, 0.25), ty.dropout(x, 0.25)


@pytest.mark.parametrize(
    "wrap",
    [lambda f: f, ty.fuse, lambda f: torch.compile(f, backend="aot_eager", fullgraph=True)],
    ids=["eager", "fused", "compiled"],
)
def test_seeds_follow_torch_and_the_backward_pass_agrees(wrap, device):
    function, x = wrap(twice), torch.ones(1000, device=device, requires_grad=True)
    torch.manual_seed(3)
    first, second = function(x)
    assert not torch.equal(first, second)
    assert not torch.equal(first, function(x)[0])
    torch.manual_seed(3)
    assert torch.equal(first, function(x)[0])
    assert torch.equal(torch.autograd.grad(first.sum(), x)[0], first)


def test_seeds_follow_numpy():
    function, x = ty.fuse(twice), np.ones(1000, np.float32)
    np.random.seed(3)
    first, second = function(x)
    assert (first != second).any()
    assert (first != function(x)[0]).any()
    np.random.seed(3)
    assert (first == function(x)[0]).all()


def test_no_mask_is_saved(device):
    x, saved = torch.randn(64, 256, device=device, requires_grad=True), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        ty.fuse(lambda x: ty.dropout(x, 0.1) + 1)(x)
    assert [t.numel() for t in saved] == [1]


@pytest.mark.gpu
def test_each_replay_of_a_cuda_graph_draws_anew():
    x = torch.ones(1000, device="cuda")
    ty.dropout(x)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = ty.dropout(x)
    graph.replay()
    first = y.clone()
    graph.replay()
    assert not torch.equal(first, y)


@pytest.mark.falls_back
def test_a_generator_of_ones_own_is_followed():
    def draw(x):
        generator = torch.Generator().manual_seed(5)
        return (x + 0).uniform_(generator=generator) + torch.multinomial(x, 1, generator=generator)

    assert torch.equal(ty.fuse(draw)(torch.ones(50)), draw(torch.ones(50)))


def test_torchs_calls_are_fused():
    def draw(x):
        return (
            torch.rand_like(x),
            torch.randn_like(x) + 1,
            torch.randint_like(x, 2, 5),
            torch.bernoulli(x / 4),
            (x + 0).uniform_(2, 6),
            (x + 0).normal_(3, 0.5),
            (x + 0).exponential_(2),
            torch.nn.functional.dropout(x, 0.2),
        )

    torch.manual_seed(0)
    x = torch.ones(100000)
    for actual, expected in zip(ty.fuse(draw)(x), draw(x), strict=True):
        torch.testing.assert_close(*map(torch.std_mean, (actual, expected)), atol=0.02, rtol=0)
