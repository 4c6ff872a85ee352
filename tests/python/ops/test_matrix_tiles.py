"""The tiles that only large products get on Hopper, and their epilogues in pieces."""

import pytest
import torch
import torch.nn.functional as F

import tilery as ty
from tilery._plan import make_plan


def whole_numbers(*shape, dtype=torch.bfloat16):
    """Sums of their products are exact in any order, so each result has only one right value."""
    return torch.randint(-2, 3, shape, device="cuda").to(dtype)


def plain(product):
    return (product,)


def with_residual(product, bias, residual):
    return (product + bias + residual,)


def gated(product, gate, up):
    hidden = F.relu(product)
    return hidden * gate, torch.where(gate > 0, hidden * up, hidden - up)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("epilogue", "sizes", "wanted"),
    [
        (plain, (4500, 200, 1501), "ping-pong"),
        (gated, (6300, 328, 4008), "ping-pong, in pieces, multicast"),
        (with_residual, (8100, 3080, 760), "128x192x64, 256 threads, in pieces"),
        (plain, (3064, 8256, 760), "192x192"),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_ragged_edges(epilogue, sizes, wanted):
    if torch.cuda.get_device_capability()[0] != 9:
        pytest.skip("only Hopper has these")
    m, k, n = sizes
    extras = {
        with_residual: [whole_numbers(n), whole_numbers(m, n, dtype=torch.float32)],
        gated: [whole_numbers(m, n), whole_numbers(m, n)],
    }
    a, b, rest = whole_numbers(m, k), whole_numbers(n, k).T, extras.get(epilogue, [])
    fused = ty.fuse(lambda a, b, *rest: epilogue(a @ b, *rest))
    plans = (make_plan(fused, (a, b, *rest), {}, candidate=index) for index in range(6))
    plan = next(plan for plan in plans if wanted in plan.kernels[0].configuration)
    expected = epilogue((a.float() @ b.float()).bfloat16(), *rest)
    for ours, theirs in zip(plan(a, b, *rest), expected, strict=True):
        assert torch.equal(ours, theirs)
