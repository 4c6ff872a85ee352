"""A call that no graph can express runs in its own library, between kernels."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import tilery as ty
from tilery._trace import trace

from .support import check_gradients
from .test_libraries import agree, samples

pytestmark = pytest.mark.falls_back

TORCH = [
    lambda x, y: (x * y).kthvalue(2).values.cumsum(0),
    lambda x, y: x * 2 if (x + y).sum() > 0 else x - 1,
    lambda x, y: x / (x * y).max().item(),
    lambda x, y: (h := x.exp())[h > 1].sum() + h.T[1],
    lambda x, y: torch.linalg.norm(x + y, 2) * torch.lgamma(x * y),
    lambda x, y: (x * len(x.type())).tolist()[0][0] * 0 + y,
]
NUMPY = [
    lambda x, y: np.partition(x * y, 1).cumsum(0),
    lambda x, y: x * 2 if (x + y).sum() > 0 else x - 1,
    lambda x, y: (np.median(x + y) + 1, np.add.reduce(x + 1), np.sum(x, initial=1)),
    lambda x, y: (np.asarray(x) * y, np.array(x + 1)[0], (x + 1).argsort(), x[x > 0] * 2),
    lambda x, y: (np.nanargmax(x, 0), np.einsum("ii", x[:, :4]), x.astype(complex) * y),
]


@pytest.mark.parametrize("function", TORCH)
def test_torch_calls(function, device):
    given = map(torch.from_numpy, samples("float64"))
    check_gradients(ty.fuse(function), function, *given, device=device)


@pytest.mark.parametrize("function", NUMPY)
def test_numpy_calls(function):
    assert agree(function, *samples("float64"))


def test_the_work_on_both_sides_is_fused(monkeypatch):
    graphs, launch = [], trace.launch
    monkeypatch.setattr(trace, "launch", lambda *x, **y: graphs.append(x[0]) or launch(*x, **y))
    ty.fuse(lambda x: (x.exp() + 1).lgamma().log() * 2)(torch.ones(3))
    names = [[node[0] for node in graph.nodes if node[0] != "input"] for graph in graphs]
    assert names == [["exp", "add", "contiguous"], ["log", "mul", "contiguous"]]


def test_other_random_numbers_are_torchs():
    def function(x):
        return torch.poisson(x * 2) + 1

    def draw(call):
        torch.manual_seed(0)
        return [call(torch.ones(50)) for _ in range(2)]

    torch.testing.assert_close(draw(ty.fuse(function)), draw(function))


@pytest.mark.parametrize("lib", [np, torch])
def test_an_array_that_was_given_out_is_read_when_it_is_used(lib):
    def function(x):
        alias = np.asarray(x)
        y = x * 2
        alias[:] = 0
        return y + x

    assert ty.fuse(function)(lib.ones(2)).tolist() == [2, 2]


def test_out_takes_the_results():
    out = torch.zeros(2)
    assert ty.fuse(lambda x: x.lgamma() + 2)(torch.tensor([2.0, 1]), out=out) is out
    assert out.tolist() == [2, 2]


def test_a_bad_call_raises_the_librarys_error_with_its_line():
    with pytest.raises(RuntimeError, match=r"must match the size(.|\n)*x \+ x\[:2\]"):
        ty.fuse(lambda x: x + x[:2])(torch.ones(3))


@pytest.mark.gpu
def test_a_function_that_uses_both_devices():
    def function(x, scale):
        return ((x * scale).cpu().exp() + scale).cuda() * 2

    x = torch.randn(3, device="cuda")
    fused, scaled = ty.fuse(function), ty.fuse(lambda x, scale: x * scale)
    for scale in torch.tensor([2.0, 3.0]):
        torch.testing.assert_close(fused(x, scale), function(x, scale))
        assert scaled(x, scale).equal(x * scale)
    assert len(ty.plan(scaled, x, scale).kernels) == 1


@pytest.mark.parametrize(
    "fill",
    [
        lambda x, value: x.scatter(0, torch.tensor([1]), value),
        lambda x, value: x.index_fill(0, torch.tensor([1]), value),
        lambda x, value: F.pad(x, (1, 1), value=value),
        lambda x, value: torch.full_like(x, value) + x,
        lambda x, value: torch.where(x > 1, x, value),
    ],
)
def test_a_number_that_an_integer_cannot_hold_is_refused_as_in_torch(fill):
    x, fused = torch.arange(4, dtype=torch.uint8), ty.fuse(fill)
    assert torch.equal(fused(x, 255), fill(x, 255))
    with pytest.raises(RuntimeError, match="without overflow"):
        fused(x, 300)
