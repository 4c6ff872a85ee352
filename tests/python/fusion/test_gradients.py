"""Every operator's gradient, at ordinary points and awkward ones, and what autograd keeps."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch.autograd import forward_ad

import tilery as ty
from bench.rounding import rounding_between_operators
from tilery._core import operators

from .support import assert_near, check_gradients

# The other families have tests of their own, in ../ops.
FAMILIES = ("pointwise", "reduction", "normalization", "movement")
ROWS = {row.name: row for row in operators.table() if row.family in FAMILIES}
NOT_DIFFERENTIABLE = set(
    """isnan isinf isfinite logical_not bitwise_not eq ne lt le gt ge logical_and logical_or
    logical_xor bitwise_and bitwise_or bitwise_xor argmax argmin nanargmax nanargmin all any
    count_nonzero bitcast bitwise_left_shift bitwise_right_shift multiply_high positions""".split()  # noqa: SIM905
)
POSITIVE = {"sqrt", "rsqrt", "log", "log2", "log10", "log1p", "pow", "reciprocal"}
TARGET = torch.tensor([3, -100, 0, 6, 3])
# Each repeats an index, whose first use a store then loses.
ROWS_OF = torch.tensor([4, 0, 4])
PLACES = torch.tensor([[6, 1, 6], [0, 0, 2]])

# What the operator and its twin are given, where the manifest's twin is not enough.
SPECIAL = {
    "floor_divide": (ty.floor_divide, lambda x, y: torch.div(x, y, rounding_mode="floor")),
    "bias_relu": (ty.bias_relu, lambda x, y: F.relu(x + y)),
    "where": (lambda x, y: ty.where(x > 0, x, y), lambda x, y: torch.where(x > 0, x, y)),
    "masked_fill": (lambda x, y: ty.masked_fill(x, y > 0, 2), lambda x, y: x.masked_fill(y > 0, 2)),
    "lerp": (lambda x, y: ty.lerp(x, y, x), lambda x, y: torch.lerp(x, y, x)),
    "clamp": (lambda x, y: ty.clamp(x, y, y[:1] + 1), lambda x, y: torch.clamp(x, y, y[:1] + 1)),
    "astype": (lambda x, y: ty.astype(x, "float64").to(x.dtype), lambda x, y: x.double()),
    "concat": (lambda x, y: ty.concat([x, y[None], x], 0), lambda x, y: torch.cat([x, y[None], x])),
    "take": (lambda x, y: ty.take(x, TARGET.to(x.device) % 7, 1), lambda x, y: x[:, TARGET % 7]),
    "index_select": (
        lambda x, y: ty.index_select(x, ROWS_OF.to(x.device)),
        lambda x, y: x[ROWS_OF],
    ),
    "gather": (lambda x, y: ty.gather(x, PLACES.to(x.device), 1), lambda x, y: x.gather(1, PLACES)),
    "index_copy": (
        lambda x, y: ty.index_copy(x, ROWS_OF.to(x.device), x[:3] * y),
        lambda x, y: x.index_copy(0, ROWS_OF[1:], x[1:3] * y),
    ),
    "scatter": (
        lambda x, y: ty.scatter(x, PLACES[:1].to(x.device), y[:3], 1),
        lambda x, y: x.scatter(1, PLACES[:1, 1:], y[None, 1:3]),
    ),
    "pad": (
        lambda x, y: ty.pad(x, (2, -1, 0, 3), 1.5),
        lambda x, y: F.pad(x, (2, -1, 0, 3), value=1.5),
    ),
    "roll": (lambda x, y: ty.roll(x, -9), lambda x, y: x.roll(-9, -1)),
    "unfold": (lambda x, y: ty.unfold(x, 3, 2), lambda x, y: x.unfold(-1, 3, 2)),
    "slice_scatter": (
        lambda x, y: ty.slice_scatter(x, y, 0, 1, None, 3),
        lambda x, y: x.slice_scatter(y.expand(2, 7), 0, 1, None, 3),
    ),
    "var": (lambda x, y: ty.var(x, 0, correction=1), lambda x, y: x.var(0)),
    "std": (lambda x, y: ty.std(x, 1, correction=1), lambda x, y: x.std(1)),
    "vector_norm": (lambda x, y: ty.vector_norm(x, 1, ord=3), lambda x, y: x.norm(3, 1)),
    "layer_norm": (lambda x, y: ty.layer_norm(x, y, y), lambda x, y: F.layer_norm(x, [7], y, y)),
    "rms_norm": (ty.rms_norm, lambda x, y: F.rms_norm(x, [7], y, 1e-6)),
    "cross_entropy": (
        lambda x, y: ty.cross_entropy(x, TARGET.to(x.device)),
        lambda x, y: F.cross_entropy(x, TARGET),
    ),
}


def twins(name):
    if name in SPECIAL:
        return SPECIAL[name]
    theirs = torch
    for part in ROWS[name].torch.split("."):
        theirs = getattr(theirs, part)
    second = [parameter.role for parameter in ROWS[name].parameters[1:2]]

    def calling(function):
        if second == ["operand"]:
            return function
        return lambda x, y: function(x, 1) if second in (["axis"], ["axes"]) else function(x)

    return calling(getattr(ty, name)), calling(theirs)


@pytest.mark.parametrize("name", sorted(ROWS.keys() - NOT_DIFFERENTIABLE))
def test_each_operator(name, device):
    x, y = torch.randn(5, 7) * 2, torch.randn(7)
    x = x.abs() + 0.1 if name in POSITIVE else x
    check_gradients(*twins(name), x, y, device=device, label=name)


def skip_if_torch_chooses_anew(function):
    """Where there is no derivative, tilery gives what PyTorch 2.11 does."""
    if torch.__version__ >= "2.16" and function in ("clamp_min", "clamp_max", F.elu, F.selu):
        pytest.skip("this PyTorch has another convention there")


@pytest.mark.parametrize(
    "name",
    "abs relu leaky_relu elu selu softplus mish silu sigmoid tanh gelu hardtanh hardsigmoid "  # noqa: SIM905
    "hardswish maximum minimum clamp_min clamp_max max min prod cumprod softmax log_softmax "
    "logsumexp std vector_norm".split(),
)
def test_ties_zeros_and_large_values(name, device):
    skip_if_torch_chooses_anew(name)
    x = torch.tensor(
        [[0, 1, -1, 3, -3, 3, -3], [0] * 7, [2, 0, 2, 0, 1, 1, 4], [200, -200] + [1] * 5]
    )
    y = torch.tensor([0.0, 1, 0, 3, 0, 1, 1])
    check_gradients(*twins(name), x.float(), y, device=device, label=name, floor=1)


@pytest.mark.parametrize(
    "function",
    [torch.max, torch.min, lambda x: x.max(1).values, lambda x: x.amax(1), F.elu, F.selu],
)
def test_the_gradient_beside_nan(function, device):
    skip_if_torch_chooses_anew(function)
    x = torch.tensor([[1, math.nan, math.nan], [2, 2, -1]])
    check_gradients(ty.fuse(function), function, x, device=device)


def test_powers_of_zero():
    x, y = torch.tensor([0.0, 0, 0, 2]), torch.tensor([0.0, 1, 2, 0])
    check_gradients(ty.pow, torch.pow, x, y)


def test_masked_logits_get_no_gradient(device):
    x = torch.randn(5, 7)
    x[:, 1:3] = -math.inf
    for name in ("softmax", "logsumexp", "cross_entropy"):
        check_gradients(*twins(name), x, x[0], device=device, label=name)


VIEWS = [
    lambda x: x[1],
    lambda x: x[::2, 1:5:3, -1],
    lambda x: x.permute(2, 0, 1)[1:, None].expand(-1, 3, -1, -1),
    lambda x: x.flip(0, 2)[1::2],
    lambda x: x[:, :4] * x[:, 2:] + x[:, :4],
    lambda x: torch.cat([x[..., 2:], -x[..., :2]], -1),
    lambda x: F.silu(x.chunk(2, -1)[0]) * x.chunk(2, -1)[1],
    lambda x: x.transpose(0, 1).reshape(8, -1)[:, 3:],
    lambda x: x[:, :0].sum(1) + x[2:3, 1:2].sum(),
    lambda x: x.round().max(1),
    lambda x: (x + (x.round() - x).detach()).min(-1, keepdim=True).values,
]


@pytest.mark.parametrize("number", range(len(VIEWS)))
def test_views(number, device):
    check_gradients(ty.fuse(VIEWS[number]), VIEWS[number], torch.randn(5, 6, 4), device=device)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize(
    "shape", [(3, 100, 768), (700, 33), (1, 64), (40, 4096), (3, 20001)], ids=str
)
def test_training_rows(shape, dtype, device):
    x, y = torch.randn(2, *shape).to(dtype)
    w, b = torch.randn(2, shape[-1]).to(dtype)
    target = torch.randint(shape[-1], shape[:-1])

    def check(label, function, *inputs):
        reference = rounding_between_operators(function, dtype)
        check_gradients(ty.fuse(function), reference, *inputs, device=device, label=label)

    check("layer_norm", lambda x, w, b: F.layer_norm(x, w.shape, w, b), x, w, b)
    check("add_rms_norm", lambda x, y, w: (F.rms_norm(h := x + y, w.shape, w, 1e-6), h), x, y, w)
    check("softmax", lambda x: x.softmax(-1), x)
    check("loss", lambda x, t: F.cross_entropy(x.flatten(0, -2), t.flatten()), x, target)


BOTH_WAYS = [
    lambda x, w: x.softmax(-1) * w,
    lambda x, w: x.softmax(-1) * w[:, None],
    lambda x, w: x.softmax(-1) * w[:, None, None],
    lambda x, w: x.softmax(0) * w,
    lambda x, w: (x.permute(2, 1, 0).softmax(-1) * w).mT,
    lambda x, w: F.layer_norm(x, [24, 24], x[0].detach() * w, w.expand(24, 24)),
    lambda x, w: F.rms_norm(x.view(24, 2, -1)[..., :12], [12], w[::2], 1e-6),
    lambda x, w: ((y := (x * w).softmax(-1)), y.sum((0, 1)), x.sum(-1), y.sum(1)),
]


@pytest.mark.parametrize("number", range(len(BOTH_WAYS)))
def test_sums_along_and_across_rows_of_a_cube(number, device):
    """All extents are equal, so no count of elements can tell one axis from another."""
    function, x = BOTH_WAYS[number], torch.randn(24, 24, 24)
    check_gradients(ty.fuse(function), function, x, torch.randn(24), device=device)


def test_strided_inputs_and_cotangents(device):
    base, w = torch.randn(12, 24, device=device), torch.randn(12)
    for x in (base[:1, :12].expand(12, 12), base[:, :12].T, base[:, ::2]):
        ours, theirs = (
            lambda *x: ty.rms_norm(*x).T.sum(0),
            lambda x, w: F.rms_norm(x, [12], w, 1e-6).sum(1),
        )
        check_gradients(ours, theirs, x, w, device=device, label=str(x.stride()))


def test_weight_gradients_are_deterministic(device):
    x, g = torch.randn(2, 3000, 256, device=device)
    w = torch.randn(256, device=device, requires_grad=True)
    x.requires_grad_()
    first, second = (torch.autograd.grad(ty.layer_norm(x, w), (x, w), g)[1] for _ in range(2))
    assert torch.equal(first, second)


def saved_by(function, *inputs):
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        result = function(*inputs)
    known = {x.data_ptr(): name for name, x in [*enumerate(inputs), ("result", result)]}
    return sorted(str(known.get(x.data_ptr(), tuple(x.shape))) for x in saved)


def test_only_inputs_outputs_and_row_statistics_are_saved():
    x, w = torch.randn(8, 32, requires_grad=True), torch.randn(32, requires_grad=True)
    assert saved_by(ty.add, x, w) == []
    assert saved_by(ty.exp, x) == ["result"]
    assert saved_by(ty.layer_norm, x, w) == ["(8, 1)", "(8, 1)", "0", "1"]
    assert saved_by(ty.fuse(lambda x, w: F.silu(x * w).tanh() * x), x, w) == ["0", "1"]


def test_changing_a_saved_tensor_is_noticed():
    x = torch.randn(4, requires_grad=True) * 1
    y = ty.sin(x)
    x += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_unused_results_and_arguments():
    x, idle = torch.zeros(3, requires_grad=True), torch.ones(3, requires_grad=True)
    double, _, constant = ty.fuse(lambda x, idle: (2 * x, x.sqrt(), idle.detach() + 1))(x, idle)
    assert not constant.requires_grad
    double.sum().backward()
    assert (x.grad.tolist(), idle.grad) == ([2, 2, 2], None)


def test_empty_and_scalar_tensors():
    check_gradients(
        lambda x, w: ty.sum(ty.mul(x, w)),
        lambda x, w: (x * w).sum(),
        torch.ones(0, 3),
        torch.ones(3),
    )
    check_gradients(ty.softmax, lambda x: x.softmax(0), torch.tensor(2.0))


def test_plans_have_gradients(device):
    x, w = torch.randn(2, 6, 16, device=device)
    fused = ty.fuse(lambda x, w: F.silu(x) * w)
    check_gradients(ty.plan(fused, x, w), fused.__wrapped__, x, w, device=device)
    check_gradients(ty.plan(ty.softmax, x, 0), lambda x: x.softmax(0), x, device=device)
    with pytest.raises(ValueError, match="x was planned as"):
        ty.plan(ty.exp, x)(x[1:].requires_grad_())


def test_checkpointing():
    x = torch.randn(4, 8, requires_grad=True)
    result = torch.utils.checkpoint.checkpoint(ty.layer_norm, x, use_reentrant=False)
    (got,) = torch.autograd.grad(result[0, 0], x)
    assert_near(got, torch.autograd.grad(F.layer_norm(x, [8])[0, 0], x)[0], "gradient")


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@pytest.mark.parametrize("function", [ty.exp, ty.fuse(lambda x: x * x)], ids=["operator", "fused"])
def test_what_is_not_offered_raises(function):
    x = torch.ones(3, requires_grad=True)
    with pytest.raises(RuntimeError, match="second derivatives"):
        torch.autograd.grad(function(x).sum(), x, create_graph=True)
    for primal in (x, x.detach()):
        with forward_ad.dual_level(), pytest.raises(RuntimeError, match="forward-mode"):
            function(forward_ad.make_dual(primal, torch.ones(3)))
    for transform in (torch.func.jacfwd, torch.func.jacrev, torch.func.vmap):
        with pytest.raises((RuntimeError, TypeError)):
            transform(function)(x.detach())
    with pytest.raises(RuntimeError, match="out cannot be used"):
        function(x, out=torch.ones(3))


def test_an_unused_result_gives_no_gradient():
    function = ty.fuse(lambda x, w: (x > 0, x * 2, x * w))
    x, p = torch.ones(2, requires_grad=True), torch.zeros(2, requires_grad=True)
    function(x, p.sqrt())[1].sum().backward()
    assert (x.grad.tolist(), p.grad) == ([2, 2], None)
    function(x, p)[2].sum().backward()
    assert p.grad.tolist() == [1, 1]


def test_cotangents_that_are_sparse_or_have_no_storage():
    x = torch.ones(3, 2, requires_grad=True)
    ty.mul(x, 2).sgn().sum().backward()
    assert x.grad.tolist() == [[0, 0]] * 3
    F.embedding(torch.tensor([1]), ty.mul(x, 2), sparse=True).sum().backward()
    assert x.grad.tolist() == [[0, 0], [2, 2], [0, 0]]
