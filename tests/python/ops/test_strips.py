"""Totals over millions of rows, which are found a strip at a time to keep the workspace small."""

import pytest
import torch
import torch.nn.functional as F

import tilery as ty


@pytest.mark.parametrize("reduction", ["mean", "sum"])
@pytest.mark.parametrize(("batch", "classes"), [((3_000_017,), 3), ((3, 1_400_002), 2)])
def test_cross_entropy(device, batch, classes, reduction):
    # Without their last row, the batch axes of the logits cannot merge as the target's do.
    logits = torch.randn(*batch[:-1], batch[-1] + 1, classes, device=device)[..., :-1, :]
    target = torch.randint(-1, classes, batch, device=device)
    options = {"ignore_index": -1, "reduction": reduction}
    plan = ty.plan(ty.cross_entropy, logits, target, workspace_limit=16_000_000, **options)
    assert len(ty.plan(ty.cross_entropy, logits, target, **options).kernels) == 2
    assert len(plan.kernels) > 3
    assert plan.workspace_bytes < 16_000_000

    exact = logits.double().requires_grad_()
    expected = F.cross_entropy(exact.flatten(0, -2), target.flatten(), **options)
    torch.testing.assert_close(plan(logits, target).double(), expected, rtol=1e-6, atol=0)

    loss = ty.cross_entropy(logits.requires_grad_(), target, **options)
    torch.testing.assert_close(loss.double(), expected, rtol=1e-6, atol=0)
    (ours,), (theirs,) = torch.autograd.grad(loss, logits), torch.autograd.grad(expected, exact)
    torch.testing.assert_close(ours.double(), theirs, rtol=0, atol=1e-6 * theirs.max().item())


def test_rows_that_are_read_in_another_order_are_not_mixed_up(device):
    @ty.fuse
    def spread(x, weights):
        peaks = ty.max(x, -1)
        return ty.sum(peaks.T * weights), ty.min(peaks.T - weights)

    x = torch.randint(9, (2001, 2003, 2), device=device)
    weights = torch.randint(9, (2003, 2001), device=device)
    peaks = x.amax(-1).T
    plan = ty.plan(spread, x, weights, workspace_limit=16_000_000)
    assert plan(x, weights) == ((peaks * weights).sum(), (peaks - weights).min())
    assert plan.workspace_bytes <= 16_000_000


def test_a_limit_that_cannot_be_met_is_refused(device):
    x = ty.Spec((512, 512), "float32", device)
    cube = ty.fuse(lambda x: x @ x @ x)
    assert ty.plan(cube, x, workspace_limit=2**20).workspace_bytes == 2**20
    with pytest.raises(
        ValueError, match="needs 1048576 bytes of workspace, but workspace_limit is 9"
    ):
        ty.plan(cube, x, workspace_limit=9)
