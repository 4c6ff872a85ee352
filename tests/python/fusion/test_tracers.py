"""Tracers act as the arrays would: in their type, their attributes, copies and layouts."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from numpy.lib.stride_tricks import sliding_window_view

import tilery as ty

from .support import check_gradients
from .test_libraries import agree, samples

TORCH_COPIES = [
    lambda x, y: (x.roll(2), x.roll(-7, 1), torch.roll(x, (1, 6), (0, -1)), x[:0].roll(1, 0)),
    lambda x, y: (x.repeat(2, 1, 3), y.tile((2, 2)), torch.tile(x, [2]), x.repeat(0, 1)),
    lambda x, y: (x.repeat_interleave(2), x.repeat_interleave(3, dim=0)),
    lambda x, y: (x.tril(), x[None].triu(2), torch.tril(x > 0, -1) * x),
    lambda x, y: (F.pad(x, (1, 2)), F.pad(x, (0, -2, -1, 3), value=7), F.pad(y, (-5, 1))),
    lambda x, y: [F.pad(x, (2, 5), mode) for mode in ("reflect", "replicate", "circular")],
    lambda x, y: F.pad(x[None], (1, 0, 3, 2), "reflect"),
    lambda x, y: (x.gather(1, x.argmax(1, True)), torch.gather(x.T, 0, (x[:3, :2] > 0).long())),
    lambda x, y: (F.embedding((y > 2).int(), x), F.embedding((x > 0).long() * 3, x, -1)),
    lambda x, y: F.embedding(torch.arange(4), x, 1).amax(0),
    lambda x, y: (x[x.argmin(0)], x[1:, None, -x.argmax(1)], x[..., torch.tensor([[0], [0]]), :]),
    lambda x, y: (
        x.unfold(1, 3, 2),
        x.index_copy(0, y[:2].argmax()[None], y[None]),
        x.scatter(1, x.argmax(1, True), 7),
    ),
    lambda x, y: torch.arange(12.0).view(6, 2)[x.argmax(1)] * y[:2],
    lambda x, y: x.masked_fill(torch.arange(6) > torch.arange(4)[:, None], 0) * x.new_ones(6),
]
NUMPY_COPIES = [
    lambda x, y: (sliding_window_view(x, (2, 3)), sliding_window_view(x, 4, -1).max(-1)),
    lambda x, y: (np.roll(x, -1), np.roll(x, 3, 0), np.tile(y, (2, 1)), np.tile(x, 2)),
    lambda x, y: (np.repeat(x, 2), x.repeat(2, -1), np.tril(x, 1), np.triu(x > 0), x.T.copy()),
    lambda x, y: (np.pad(x, 1), np.pad(y, (2, 0), constant_values=3), x[np.array([-1, 0])]),
    lambda x, y: [np.pad(x, ((1, 3), (2, 0)), mode) for mode in ("edge", "reflect", "wrap")],
    lambda x, y: (
        np.take_along_axis(x, -x.argmax(0, keepdims=True), 0),
        np.take_along_axis(x, np.array([[5, 0]]), 1),
        np.take_along_axis(y[None], x.argmin(1, keepdims=True), 1),
    ),
]


@pytest.mark.parametrize("function", TORCH_COPIES)
def test_torch_copies(function):
    assert all(agree(function, *map(torch.from_numpy, samples(t))) for t in ("int32", "float32"))
    check_gradients(ty.fuse(function), function, *map(torch.from_numpy, samples("float32")))


@pytest.mark.parametrize("function", NUMPY_COPIES)
def test_numpy_copies(function):
    assert all(agree(function, *samples(dtype)) for dtype in ("int8", "float32"))


@pytest.mark.parametrize("index", [-1, -100, 3])
def test_an_index_that_torch_refuses_is_refused(index):
    for function in (lambda x, i: x.gather(1, i), lambda x, i: F.embedding(i, x)):
        with pytest.raises(ValueError, match=rf"indices must lie in \[0, 3\), got {index}$"):
            ty.fuse(function)(torch.ones(3, 3), torch.tensor([[0], [index]]))


def kinds_of(x):
    kinds = (torch.Tensor, torch.nn.Parameter, np.ndarray, np.generic, float, list)
    return [[isinstance(y, kind) for kind in kinds] for y in (x, x * 2, x.sum(), x[0])]


@pytest.mark.parametrize("x", [torch.ones(2), torch.nn.Parameter(torch.ones(2)), np.ones(2)])
def test_isinstance(x):
    assert ty.fuse(lambda x: (x + 1, kinds_of(x)))(x)[1] == kinds_of(x)


@pytest.mark.falls_back
@pytest.mark.parametrize(
    ("x", "name"), [(torch.ones(2, requires_grad=True), "requires_grad"), (np.ones(2), "strides")]
)
def test_an_attribute_is_never_denied(x, name):
    assert ty.fuse(lambda x: x * 2 if getattr(x + 1, name, None) else x)(x)[0] == 2
    assert ty.fuse(lambda x: x * 2 if hasattr(x, "nonsense") else x)(x)[0] == 1


def test_an_attribute_that_a_user_set_is_read():
    def function(x):
        return x * getattr(x, "scale", 1.0)

    x, fused = torch.ones(2), ty.fuse(function)
    assert fused(x)[0] == 1
    for x.scale in (2.0, 3.0, torch.full((2,), 4.0)):
        assert fused(x).equal(function(x))


class Sevens(np.ndarray):
    def __mul__(self, other):
        return np.full(self.shape, 7.0)

    __rmul__ = __mul__


class SevensTensor(torch.Tensor):
    def __mul__(self, other):
        return torch.full(self.shape, 7.0)

    __rmul__ = __mul__


class Negating(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        result = super().__torch_function__(function, types, args, kwargs)
        return result.as_subclass(torch.Tensor).neg() if "mul" in function.__name__ else result


@pytest.mark.falls_back
@pytest.mark.filterwarnings("ignore:the matrix subclass")
@pytest.mark.parametrize(
    "kind", [Sevens, np.matrix, np.ma.MaskedArray, SevensTensor, Negating], ids=str
)
def test_a_subclass_with_arithmetic_of_its_own_is_followed(kind):
    x = np.array([[1.0, 2], [3, 4]])
    x = torch.from_numpy(x) if issubclass(kind, torch.Tensor) else x
    own = x.as_subclass(kind) if issubclass(kind, torch.Tensor) else x.view(kind)
    function = lambda a, b: (a + 1) * b + a * a  # noqa: E731
    fused = ty.fuse(function)
    for pair in [(x, x), (own, x), (x, own), (own, own)] * 2:
        assert fused(*pair).tolist() == function(*pair).tolist()


@pytest.mark.filterwarnings("ignore:To copy construct")
def test_torch_never_reads_a_tracer():
    with pytest.raises(TypeError, match="not supported"):
        ty.fuse(lambda x: torch.tensor(x + 1))(torch.ones(2))


@pytest.mark.parametrize("number", [np.int64(1), np.float32(1), np.float64(1), np.True_, 1.0])
def test_a_number_keeps_its_class(number):
    def function(x, k):
        return x * k, isinstance(k, float), isinstance(k, int), isinstance(k * 2, float)

    assert ty.fuse(function)(np.ones(1), number) == function(np.ones(1), number)


def test_each_array_follows_its_own_library():
    function = ty.fuse(lambda t, a: t * a.var())
    assert function(torch.ones(1), np.array([1.0, 2, 3])).item() == pytest.approx(2 / 3)
    assert function(np.ones(1), np.array([1.0, 2, 3])).item() == pytest.approx(2 / 3)
    assert ty.fuse(lambda x: F.silu(x) * 2)(np.zeros(1)).tolist() == [0]


@pytest.mark.parametrize("trains", [False, True])
def test_contiguous_sets_the_layout(trains, device):
    x = torch.randn(3, 4, 5, device=device, requires_grad=trains).permute(2, 0, 1)
    function = ty.fuse(lambda x: (x * 2, x.contiguous() * 2, ty.layer_norm(x).contiguous()))
    for call in (function, ty.plan(function, x)):
        results = call(x)
        assert [y.is_contiguous() for y in results] == [False, True, True]
        torch.testing.assert_close(results, (x * 2, x * 2, F.layer_norm(x, [4])))
    assert ty.fuse(lambda x: x.T.copy())(np.ones((2, 3))).flags.c_contiguous
