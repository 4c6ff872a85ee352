"""Compares a function with its twin in float64 PyTorch, in value and in gradient."""

import torch
from torch.utils._pytree import tree_leaves

# (relative, share of the largest): one rounding for the narrow types, a few for the others.
BOUNDS = {
    torch.float64: (1e-10, 1e-11),
    torch.float32: (1e-5, 1e-5),
    torch.bfloat16: (2**-8, 1e-5),
    torch.float16: (2**-11, 1e-5),
}


def assert_near(got, exact, label, floor=0.0):
    """`floor` is the least size to assume for results, where they may cancel."""
    assert got.shape == exact.shape, f"{label}: shape {got.shape}, not {exact.shape}"
    relative, share = BOUNDS.get(got.dtype, (0, 0))
    got, exact = got.detach().cpu().double(), exact.detach().cpu().double()
    size = exact.abs().nan_to_num(0, 0, 0)
    largest = max(float(size.max()) if size.numel() else 0.0, floor)
    near = (got - exact).abs() <= relative * size + share * largest
    wrong = ~(near | (got == exact) | (got.isnan() & exact.isnan()))
    if wrong.any():
        at = tuple(wrong.nonzero()[0].tolist())
        raise AssertionError(
            f"{label}: {int(wrong.sum())} wrong; {at} is {got[at]}, not {exact[at]}"
        )


def leaf(x, dtype=None, device=None):
    if not isinstance(x, torch.Tensor):
        return x
    real = x.is_floating_point()
    return x.detach().to(device, dtype if real else None).requires_grad_(real)


def check_gradients(ours, theirs, *inputs, device="cpu", label="", floor=0.0):
    mine = [leaf(x, device=device) for x in inputs]
    wide = [leaf(x, torch.float64, "cpu") for x in inputs]
    pairs = list(zip(tree_leaves(ours(*mine)), tree_leaves(theirs(*wide)), strict=True))
    for number, (got, exact) in enumerate(pairs):
        assert_near(got, exact, f"{label} result {number}", floor)
        assert got.requires_grad == exact.requires_grad, f"{label} result {number}: requires_grad"
    pairs = [(got, exact, torch.randn(got.shape).to(got.dtype)) for got, exact in pairs]
    pairs = [pair for pair in pairs if pair[0].requires_grad]
    torch.autograd.backward([p[0] for p in pairs], [p[2].to(device) for p in pairs])
    torch.autograd.backward([p[1] for p in pairs], [p[2].double() for p in pairs])
    for number, (got, exact) in enumerate(zip(mine, wide, strict=True)):
        if getattr(exact, "grad", None) is None:
            assert getattr(got, "grad", None) is None, f"{label} input {number} has a gradient"
        else:
            assert got.grad is not None, f"{label} input {number} has no gradient"
            assert got.grad.dtype == got.dtype
            assert_near(got.grad, exact.grad, f"{label} gradient {number}", floor)
