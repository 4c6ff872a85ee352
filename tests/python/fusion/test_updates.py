"""A fused function updates its arguments and assigns to slices as it would unfused."""

import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_leaves

import tilery as ty

from .support import check_gradients

# Each is a body, of x and y with the shape (4, 6). `lib` is NumPy or torch.
BODIES = [
    "x += y",
    "x *= 2; return x",
    "h = x * 2; x -= y; return h + x",
    "x[0] += 1; y[:, ::2] = x[:, 3:]",
    "x[1:3, -1] = 7; return x.sum(0)",
    "x[1:] = x[:-1] * 1",
    "x.T[2] = y[:, 0]; return x.T * 2",
    "row = x[1]; x += 1; return row * 2",
    "h = x + y; row = h[2]; h *= 2; row -= 1; return h, row * 1",
    "h = lib.zeros_like(x); h[:, 1:] = x[:, :-1]; h[0] = y[0]; return h",
    "x[y[:, :1].argmax(0) - 4] = y[1]; x[x.argmin(0)] = 2",
    "x[x > 0] = 0; return x * y",
    "lib.add(x, y, out=y); return y - x",
    "x[None, ..., 1] = y[:, 2]; x[2:2] = 5",
    "h = lib.ones((4, 6), dtype=x.dtype); h += x; h[1] = y[1]; return h * 2",
]


def function_of(body, lib):
    scope = {"lib": lib}
    exec(f"def function(x, y): {body}", scope)
    return scope["function"]


def arrays_of(lib, device="cpu"):
    values = np.random.default_rng(0).uniform(-4, 4, (2, 4, 6)).astype(np.float32)
    return [x.copy() if lib is np else torch.tensor(x, device=device) for x in values]


def check(function, ours, theirs):
    fused = ty.fuse(function)
    for _ in range(3):
        got, expected = fused(*ours), function(*theirs)
        assert (got is ours[0]) == (expected is theirs[0])
        for a, b in zip(tree_leaves([got, ours]), tree_leaves([expected, theirs]), strict=True):
            torch.testing.assert_close(a, b)


@pytest.mark.parametrize("body", [*BODIES, "x[::-1, 4:0:-2] = y[:, :2]", "x[1:] += x[:-1]"])
def test_ndarrays(body):
    check(function_of(body, np), arrays_of(np), arrays_of(np))


@pytest.mark.parametrize(
    "body", [*BODIES[:-1], "x.view(2, -1)[1].mul_(3).clamp_(max=1); y.zero_()"]
)
def test_tensors(body, device):
    check(function_of(body, torch), arrays_of(torch, device), arrays_of(torch, device))


@pytest.mark.parametrize("body", [body for body in BODIES if "out=" not in body])
def test_gradients_pass_through_updates(body):
    def outer(inner):
        def function(x, y):
            x, y = x * 1, y * 1
            return [each for each in tree_leaves([inner(x, y), x, y]) if each is not None]

        return function

    function = function_of(body, torch)
    check_gradients(outer(ty.fuse(function)), outer(function), *arrays_of(torch))


@pytest.mark.parametrize("lib", [np, torch])
def test_arguments_that_share_memory(lib):
    @ty.fuse
    def function(p, q):
        p *= 10
        return p + q

    for _ in range(2):
        assert function(lib.asarray([1.0, 2, 3]), lib.asarray([2.0, 3, 4])).tolist() == [12, 23, 34]
        b = lib.asarray([1.0, 2, 3, 4])
        assert (function(b[:3], b[1:]).tolist(), b.tolist()) == ([30, 50, 34], [10, 20, 30, 4])
        assert function(b := lib.asarray([1.0, 2, 3]), b).tolist() == [20, 40, 60]


@pytest.mark.parametrize("lib", [np, torch])
def test_an_argument_that_is_read_under_another_name(lib):
    def function(x):
        x += 1
        return x * shared.sum()

    shared = lib.zeros(2)
    assert ty.fuse(function)(shared).tolist() == [2, 2]


@pytest.mark.falls_back
@pytest.mark.parametrize("lib", [np, torch])
@pytest.mark.parametrize(
    "body",
    [
        "h = x.reshape(-1); h += 1",
        "h = x.T.reshape(-1); h += 1; return h",
        "h = (x * 2).T; flat = h.ravel(); h += 1; return flat",
        "row = x[y[:, 0].argmax()]; row += 1; x *= 2; return row * 1",
        "x[[0, 0, 2]] = y[0]; return x * 2",
        "x[x.argmax(0), [0, 1, 2, 3, 4, 5]] += 1",
    ],
)
def test_writes_that_depend_on_strides_or_indices(body, lib):
    check(function_of(body, lib), arrays_of(lib), arrays_of(lib))


def adam(p, g, m, v, rate):
    m.mul_(0.9).add_(g, alpha=0.1)
    v.mul_(0.99).addcmul_(g, g, value=0.01)
    p.addcdiv_(m, v.sqrt() + 1e-8, value=-rate)


def test_an_optimizers_step_is_one_kernel(device):
    ours = list(torch.rand(4, 100, device=device))
    theirs = [x.clone() for x in ours]
    plan = ty.plan(ty.fuse(adam), *ours, 0.1)
    assert len(plan.kernels) == 1
    for call, rate in [(plan, 0.1), (plan, 0.2), (ty.fuse(adam), 0.3)]:
        version = ours[0]._version
        assert call(*ours, rate) is adam(*theirs, rate)
        assert ours[0]._version > version
        torch.testing.assert_close(ours, theirs)


@pytest.mark.falls_back
def test_a_write_that_the_library_refuses_is_refused():
    def add(x, y):
        x += y

    frozen = np.broadcast_to(np.zeros(1), 2)
    for given, error, words in [
        ((frozen, np.ones(2)), ValueError, "read-only"),
        ((np.zeros(2, int), np.ones(2)), TypeError, "Cannot cast"),
        ((torch.zeros(2, dtype=torch.long), torch.ones(2)), RuntimeError, "can't be cast"),
        ((torch.zeros(1), torch.ones(2)), RuntimeError, "shape"),
        ((torch.zeros(2, requires_grad=True), torch.ones(2)), RuntimeError, "leaf Variable"),
    ]:
        with pytest.raises(error, match=words):
            ty.fuse(add)(*given)
        assert not given[0].any()
