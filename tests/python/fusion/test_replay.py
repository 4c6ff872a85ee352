"""`mode="reduce-overhead"` replays CUDA graphs, and changes no meaning."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn

pytestmark = [pytest.mark.falls_back, pytest.mark.filterwarnings("ignore:.*torch.jit.script")]


@pytest.fixture(autouse=True)
def replays(monkeypatch):
    torch.compiler.reset()
    graphs, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda x: graphs.append(id(x)) or replay(x))
    return graphs


def replayed(function):
    return torch.compile(function, backend="tilery", mode="reduce-overhead")


def test_no_result_is_overwritten_by_a_later_call(device, replays):
    w = torch.ones(1, device=device, requires_grad=True)
    compiled, losses = replayed(lambda x: (w * x).sum()), []
    for x in (1.0, 2.0, 4.0, 8.0, 16.0, 32.0):
        losses.append(compiled(torch.full_like(w, x)))
        losses[-1].backward()
    assert (w.grad.item(), [loss.item() for loss in losses]) == (63, [1, 2, 4, 8, 16, 32])
    assert len(replays) == (8 if device == "cuda" else 0)


@pytest.mark.gpu
def test_training_settles_on_two_graphs(replays):
    ours = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, 2)).cuda()
    theirs, compiled = copy.deepcopy(ours), replayed(ours)
    for x in torch.randn(10, 6, 8, device="cuda"):
        for model in (compiled, theirs):
            model(x).square().mean().backward()
            with torch.no_grad():
                for p in model.parameters():
                    p -= p.grad / 8
            model.zero_grad()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-4, rtol=1e-4)
    assert len(replays) == 16
    assert len(set(replays[-10:])) == 2


@pytest.mark.gpu
def test_saved_tensors_last_until_their_backward_pass():
    compiled = replayed(lambda x: (x @ x).tanh().sum())
    given = [torch.randn(4, 4, device="cuda", requires_grad=True) for _ in range(14)]
    got = torch.autograd.grad([compiled(x) for x in given], given)
    expected = torch.autograd.grad([(x @ x).tanh().sum() for x in given], given)
    torch.testing.assert_close(got, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.gpu
def test_updates_aliases_random_numbers_and_calls_that_are_left_to_torch(replays):
    def function(total, x):
        total += x.lgamma()
        h = x.exp()
        return h, h.T[1:], F.dropout(torch.ones(256, device="cuda"))

    compiled, total = replayed(function), torch.zeros(3, 4, device="cuda")
    given = torch.rand(6, 1, 4, device="cuda").expand(6, 3, 4) + 1
    results = [compiled(total, x) for x in given]
    torch.testing.assert_close(total, given.lgamma().sum(0))
    for x, (h, part, _) in zip(given, results, strict=True):
        torch.testing.assert_close((h, part), (x.exp(), x.exp().T[1:]))
        assert part.untyped_storage().data_ptr() == h.data_ptr()
    assert len({tuple(noise.tolist()) for *_, noise in results}) == 6
    assert len(replays) == 4


@pytest.mark.gpu
def test_a_bad_index_is_reported_by_the_next_call():
    table, index = torch.ones(3, 2, device="cuda"), torch.zeros(1, device="cuda", dtype=torch.int64)
    compiled = replayed(lambda: F.embedding(index, table) + 1)
    for _ in range(3):
        compiled()
    index += 7
    assert compiled().isnan().all()
    with pytest.raises(ValueError, match="got 7"):
        compiled()
