"""The matrix family as torch and NumPy spell it, and under torch's compiler and autocast."""

import functools
import re

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import tilery as ty

from ..fusion.support import assert_near
from .products import randn, widened

sdpa = F.scaled_dot_product_attention
LAYER = torch.nn.Linear(6, 4, dtype=torch.float64).requires_grad_(False)

TORCH = {
    "@": (lambda a, b: a @ b, (2, 5, 6), (6,)),
    "a captured tensor @": (lambda a: LAYER.weight @ a, (6, 3)),
    "matmul": (torch.matmul, (6,), (2, 6, 3)),
    "mm": (lambda a, b: a.mm(mat2=b), (5, 6), (6, 3)),
    "bmm": (torch.bmm, (2, 5, 6), (2, 6, 3)),
    "addmm": (lambda c, a, b: torch.addmm(c, a, b, beta=0.5, alpha=2), (3,), (5, 6), (6, 3)),
    "beta 0": (lambda c, a, b: torch.addmm(c / 0, a, b, beta=0), (5, 1), (5, 6), (6, 3)),
    "baddbmm": (torch.baddbmm, (5, 3), (2, 5, 6), (2, 6, 3)),
    "linear": (F.linear, (2, 5, 6), (3, 6), (3,)),
    "a bias for each row": (F.linear, (5, 6), (3, 6), (5, 3)),
    "Linear": (LAYER, (5, 6)),
    "conv2d": (lambda x, w: F.conv2d(x, w, None, (2, 1), 1, [1, 2]), (2, 3, 7, 8), (4, 3, 3, 2)),
    "same": (lambda x, w: F.conv2d(x, w, padding="same", dilation=2), (3, 7, 8), (4, 3, 3, 2)),
    "sdpa": (lambda *x: sdpa(*x, scale=0.3), (5, 8), (7, 8), (7, 3)),
    "broadcast": (sdpa, (2, 3, 1, 5, 8), (3, 4, 7, 8), (1, 7, 8)),
    "grouped": (lambda *x: sdpa(*x, enable_gqa=True), (2, 6, 5, 8), (2, 2, 7, 8), (2, 2, 7, 8)),
    "causal": (lambda *x: sdpa(*x, is_causal=True), (2, 5, 8), (2, 5, 8), (2, 5, 8)),
    "masked": (lambda q, k, m: sdpa(q, k, k, m > 0), (2, 3, 8), (2, 7, 8), (3, 7)),
    "grouped conv2d": (lambda x, w: F.conv2d(x, w, groups=2), (2, 4, 5, 5), (6, 2, 3, 3)),
    "fewer queries": (lambda *x: sdpa(*x, is_causal=True), (2, 3, 8), (2, 7, 8), (2, 7, 8)),
    "fewer keys": (lambda *x: sdpa(*x, is_causal=True), (2, 7, 8), (2, 3, 8), (2, 3, 8)),
}


@pytest.mark.parametrize("name", TORCH)
def test_torchs_functions_keep_their_meaning(name):
    function, *shapes = TORCH[name]
    given = [randn(*shape, dtype=torch.float64) for shape in shapes]
    assert_near(ty.fuse(function)(*given), function(*given), name)


@pytest.mark.falls_back
def test_what_is_not_offered_is_left_to_torch():
    def function(x):
        return x.long() @ x.long()

    x = randn(2, 2, 2, 2)
    assert ty.fuse(function)(x).equal(function(x))
    with pytest.raises(TypeError, match="matmul"):
        ty.plan(ty.fuse(function), x)


@pytest.mark.parametrize("function", [np.matmul, np.dot, lambda a, b: a @ b, lambda a, b: a.dot(b)])
@pytest.mark.parametrize(
    "shapes", [[(6,), (6,)], [(5, 6), (6, 3)], [(2, 5, 6), (2, 6, 3)]], ids=str
)
def test_numpys_functions_keep_their_promotion(function, shapes):
    a = np.random.default_rng(0).integers(-9, 9, shapes[0]).astype(np.int32)
    b = np.random.default_rng(1).integers(-9, 9, shapes[1]).astype(np.float32)
    np.testing.assert_array_equal(ty.fuse(function)(a, b), function(a, b), strict=True)


def test_only_numpy_multiplies_in_place():
    def square(a):
        a @= a
        return a

    for x, after in [(torch.ones(3, 3), 1), (np.ones((3, 3)), 3)]:
        assert (ty.fuse(square)(x) == 3).all()
        assert (x == after).all()


@pytest.mark.parametrize(
    ("function", "setting"),
    [
        (lambda x: x @ x, torch.backends.cuda.matmul),
        (lambda x: F.conv2d(x, x), torch.backends.cudnn.conv),
    ],
)
def test_torchs_tf32_settings_are_followed(function, setting, request):
    fused, x = ty.fuse(function), randn(2, 2, 2, 2)
    request.addfinalizer(
        functools.partial(setattr, setting, "fp32_precision", setting.fp32_precision)
    )
    for allowed in (False, True, False):
        setting.fp32_precision = "tf32" if allowed else "ieee"
        with Recorder() as recorder:
            fused(x)
        assert re.findall("true|false", recorder.arguments[0]) == [str(allowed).lower()]


class Recorder(torch.utils._python_dispatch.TorchDispatchMode):
    """Keeps the arguments of the registered operator."""

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        if function is torch.ops.tilery.run.default:
            self.arguments = arguments
        return function(*arguments, **(options or {}))


# Ours, torch's, and the shapes for a size n.
OPERATORS = {
    "matmul": (ty.matmul, torch.matmul, lambda n: [(2, n, 6), (6, 3)]),
    "linear": (ty.linear, F.linear, lambda n: [(n, 6), (3, 6), (3,)]),
    "conv2d": (
        lambda x, w: ty.conv2d(x, w, stride=(2, 1), padding=1),
        lambda x, w: F.conv2d(x, w, stride=(2, 1), padding=1),
        lambda n: [(2, 3, n, 8), (4, 3, 3, 2)],
    ),
    "attention": (ty.attention, sdpa, lambda n: [(2, 2, n, 8), (2, 2, 7, 8), (2, 2, 7, 4)]),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_one_compiled_graph_serves_all_sizes(name):
    ours, theirs, shapes = OPERATORS[name]
    torch.compiler.reset()
    compiled = torch.compile(lambda *x: ours(*x), backend="aot_eager", fullgraph=True, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for n in (9, 12):
            given = [randn(*shape) for shape in shapes(n)]
            assert_near(compiled(*given), theirs(*widened(given)), name)


@pytest.mark.parametrize("name", OPERATORS)
def test_opcheck(name):
    ours, _, shapes = OPERATORS[name]
    with Recorder() as recorder:
        ours(*(randn(*shape) for shape in shapes(5)))
    text, arrays, *rest = recorder.arguments
    arrays = [x.requires_grad_(name in ("matmul", "linear")) for x in arrays]
    torch.library.opcheck(torch.ops.tilery.run, (text, arrays, *rest))


@pytest.mark.parametrize("name", OPERATORS)
def test_autocast_narrows_the_operands(name):
    ours, theirs, shapes = OPERATORS[name]
    given = [randn(*shape) for shape in shapes(5)]
    for dtype in (torch.bfloat16, torch.float16):
        with torch.autocast("cpu", dtype):
            results = ours(*given), ty.fuse(theirs)(*given)
            assert ours(*widened(given)).dtype == torch.float64
        expected = ours(*(x.to(dtype) for x in given))
        assert all(y.dtype == dtype and torch.equal(y, expected) for y in results)
