"""multinomial and the sampler draw by the chances that they are given."""

import pytest
import torch

import tilery as ty

DRAWS = 40000


def require_chances(drawn, chances):
    counts = torch.bincount(drawn.flatten().cpu(), minlength=len(chances))
    assert not counts[chances == 0].any()
    assert (
        (counts / drawn.numel() - chances).abs() <= 4.5 * (chances / drawn.numel()).sqrt()
    ).all()


def test_multinomial(device):
    weights = torch.tensor([0, 1, 4, 0, 2, 3, 0], dtype=torch.float32)
    chances, rows = weights / 10, weights.to(device).expand(DRAWS, -1)
    require_chances(ty.multinomial(rows, 1, seed=1), chances)
    require_chances(ty.multinomial(rows[0], DRAWS, replacement=True, seed=1), chances)
    pairs = ty.multinomial(rows, 2, seed=1)
    assert (pairs[:, 0] != pairs[:, 1]).all()
    odds = chances / (1 - chances)
    require_chances(pairs[:, 1], chances * (odds.sum() - odds))


def chances_of(logits, temperature=1.0, top_k=None, top_p=1.0):
    """As samplers are written, with a sort."""
    ordered, places = (logits.double() / temperature).sort(descending=True)
    chances = ordered[..., :top_k].softmax(-1)
    chances = chances * (chances.cumsum(-1) - chances < top_p)
    whole = torch.zeros_like(ordered).scatter(-1, places[..., :top_k], chances)
    return whole / whole.sum(-1, keepdim=True)


@pytest.mark.parametrize(
    "options", [{}, {"temperature": 0.6, "top_k": 5}, {"top_p": 0.4}, {"top_k": 9, "top_p": 0.8}]
)
def test_the_sampler(options, device):
    logits = torch.randn(20, generator=torch.Generator().manual_seed(0))
    logits[3] = -torch.inf
    drawn = ty.sample(logits.to(device).expand(DRAWS, -1), **options, seed=2)
    require_chances(drawn, chances_of(logits, **options))


def test_a_long_row_gives_the_best_score_of_its_nucleus(device):
    logits = torch.randn(6, 50001, generator=torch.Generator().manual_seed(0))
    shares = torch.tensor([0.0001, 0.01, 0.1, 0.5, 0.9, 1])
    allowed = chances_of(logits, top_p=shares[:, None]) > 0
    drawn = ty.sample(logits.to(device), top_p=shares.to(device), seed=3)
    assert torch.equal(drawn.cpu(), ty.sample(logits.masked_fill(~allowed, -torch.inf), seed=3))


def test_the_ends_of_the_options_are_greedy():
    logits = torch.randn(8, 100)
    for options in ({"temperature": 0}, {"top_k": 1}, {"top_p": 0}):
        assert torch.equal(ty.sample(logits, **options), logits.argmax(-1))
    with pytest.raises(ValueError, match=r"top_p must lie in \[0, 1\], got 1.5"):
        ty.sample(logits, top_p=1.5)


@pytest.mark.parametrize(
    ("function", "row"),
    [
        (lambda x: ty.multinomial(x, 1), [0.0, 0]),
        (lambda x: ty.multinomial(x, 1), [1.0, -1]),
        (lambda x: ty.sample(x, top_p=0.5), [1, torch.nan]),
    ],
)
def test_a_row_that_is_no_distribution_is_reported(function, row, device):
    def call():
        function(torch.tensor([[1, 1], row], device=device))
        if device == "cuda":
            ty.synchronize(torch.empty(1, device=device))

    with pytest.raises((IndexError, ValueError), match="the number of rows with"):
        call()
