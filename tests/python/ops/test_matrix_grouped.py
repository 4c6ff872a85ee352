"""grouped_matmul and its gradients, against a loop over the groups in float64."""

import itertools

import pytest
import torch

import tilery as ty

from .products import laid_out, product_and_slack, randn
from .support import check_everywhere, mismatch, name_of, to_device


def by_rows(x, weights, ends):
    result = x.new_zeros(len(x), weights.shape[2])
    for weight, (begin, end) in zip(weights, itertools.pairwise([0, *ends]), strict=True):
        result[begin:end] = x[begin:end] @ weight
    return result


def by_depth(a, b, ends):
    return torch.stack([a[:, i:j] @ b[i:j] for i, j in itertools.pairwise([0, *ends])])


def expected_of(twin, a, b, ends):
    return product_and_slack(lambda a, b: twin(a, b, ends), (a, b), {})


ENDS = [0, 1, 130, 130, 387, 451, 451]


@pytest.mark.parametrize(
    ("dtype", "left", "right", "index"),
    [
        (torch.bfloat16, "rows", "rows", torch.int32),
        (torch.float16, "transposed", "transposed", torch.int64),
        (torch.float32, "offset", "padded", torch.int16),
    ],
    ids=name_of,
)
def test_groups_of_rows(device, dtype, left, right, index):
    x, weights = randn(470, 136, dtype=dtype), randn(7, 136, 200, dtype=dtype)
    x[130, 3] = x[460, 0] = weights[3, 0, 0] = torch.nan
    expected, slack = expected_of(by_rows, x, weights, ENDS)
    arguments = laid_out(x, left), laid_out(weights, right), torch.tensor(ENDS, dtype=index)
    check_everywhere(device, expected, ty.grouped_matmul, *arguments, slack=slack)


@pytest.mark.parametrize(
    ("dtype", "layout"), [(torch.bfloat16, "transposed"), (torch.float64, "rows")], ids=name_of
)
def test_groups_of_k_see_nothing_of_each_other(device, dtype, layout):
    a, b = randn(136, 470, dtype=dtype), randn(470, 200, dtype=dtype)
    a[3, 130] = b[129, 7] = b[451, 0] = torch.nan
    expected, slack = expected_of(by_depth, a, b, ENDS)
    arguments = laid_out(a, layout), b, torch.tensor(ENDS)
    check_everywhere(device, expected, ty.grouped_matmul, *arguments, slack=slack)


@pytest.mark.parametrize(
    ("ends", "counts"), [([2, 2, 3], [2, 0, 1]), ([0, 0, 0], [0, 0, 0]), ([3], [3])], ids=str
)
def test_empty_groups_and_rows_past_the_last_get_zeros(device, ends, counts):
    x = torch.ones(4, 8, device=device, requires_grad=True)
    weights = torch.ones(len(ends), 8, 1, device=device, requires_grad=True)
    out = torch.full((4, 1), torch.nan, device=device)
    ends = torch.tensor(ends, device=device)
    ty.grouped_matmul(x.detach(), weights.detach(), ends, out=out)
    inside = (torch.arange(4) < sum(counts)).float()[:, None]
    assert torch.equal(out.cpu(), 8 * inside)
    ty.grouped_matmul(x, weights, ends).sum().backward()
    assert torch.equal(x.grad.cpu(), inside.expand(4, 8))
    assert weights.grad[:, :, 0].tolist() == [[count] * 8 for count in counts]


def test_ends_are_clamped_to_rise_within_the_rows(device):
    x, weights = randn(40, 16), randn(5, 16, 24)
    given, meant = torch.tensor([-7, 20, 3, 2**40, 30]), [0, 20, 20, 40, 40]
    expected, slack = expected_of(by_rows, x, weights, meant)
    check_everywhere(device, expected, ty.grouped_matmul, x, weights, given, slack=slack)
    expected, slack = expected_of(by_depth, x.T, x, meant)
    check_everywhere(device, expected, ty.grouped_matmul, x.T, x, given, slack=slack)


@pytest.mark.parametrize("turn", [lambda w: w, lambda w: w.mT], ids=["rows", "transposed"])
def test_gradients_with_an_epilogue(device, turn):
    x, weights, residual, g = (
        randn(*shape, dtype=torch.bfloat16)
        for shape in [(470, 72), (7, 72, 136), (470, 136), (470, 136)]
    )
    own = to_device([x, turn(weights).contiguous(), residual, torch.tensor(ENDS)], device)
    layer = ty.fuse(lambda x, w, residual, ends: ty.grouped_matmul(x, turn(w), ends) + residual)
    assert len(ty.plan(layer, *own).kernels) == 1
    assert torch.equal(layer(*own), ty.grouped_matmul(own[0], turn(own[1]), own[3]) + own[2])
    leaves = [each.requires_grad_() for each in own[:2]]
    dx, dw = torch.autograd.grad(layer(*own), leaves, g.to(device))
    assert not mismatch(dx, *expected_of(by_rows, g, weights.mT, ENDS))
    assert not mismatch(turn(dw), *expected_of(by_depth, x.T, g, ENDS))
    assert dw.is_contiguous()


def test_the_gradients_of_groups_of_k(device):
    a, b, g = randn(5, 9), randn(9, 7), randn(3, 5, 7)
    leaves = [x.to(device).requires_grad_() for x in (a, b)]
    result = ty.grouped_matmul(*leaves, torch.tensor([2, 2, 8], device=device))
    ours = torch.autograd.grad(result, leaves, g.to(device))
    wide = [x.detach().double().requires_grad_() for x in (a, b)]
    theirs = torch.autograd.grad(by_depth(*wide, [2, 2, 8]), wide, g.double())
    for actual, expected in zip(ours, theirs, strict=True):
        assert not mismatch(actual, expected.float())


def test_mistakes_are_named():
    x, weights, ends = torch.ones(4, 3), torch.ones(2, 3, 5), torch.tensor([1, 4])
    with pytest.raises(ValueError, match=r"\(groups, K, N\).*got x float32 \(3, 4\)"):
        ty.grouped_matmul(x.T, weights, ends)
    with pytest.raises(ValueError, match="one element for each group"):
        ty.grouped_matmul(x, weights, ends[:1])
    with pytest.raises(TypeError, match="ends must be an integer array"):
        ty.grouped_matmul(x, weights, ends.float())
    assert not ty.grouped_matmul(x, weights[:0], ends[:0]).any()
