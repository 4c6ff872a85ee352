"""A bad index is an error on every device. On a GPU it comes from the next call or wait."""

import pytest
import torch

import tilery as ty

CALLS = {
    "take": lambda x, i: ty.take(x, i),
    "index_select": lambda x, i: ty.index_select(x, i, 0),
    "gather": lambda x, i: ty.gather(x, i[:, None].expand(-1, 3), 0),
    "index_copy": lambda x, i: ty.index_copy(x, i, 1.0),
    "scatter": lambda x, i: ty.scatter(x, i[:, None], 1.0),
    "cross_entropy": lambda x, i: ty.cross_entropy(x.T[: len(i)], i),
}


@pytest.mark.parametrize("count", [3, 131])
@pytest.mark.parametrize("bad", [9, -77, 2**40])
@pytest.mark.parametrize("name", CALLS)
def test_it_is_named_once_and_the_device_stays_usable(name, bad, count, device):
    x = torch.randn(9, 200, device=device)
    indices = torch.ones(count, dtype=torch.int64, device=device)
    expected = CALLS[name](x, indices)
    ty.synchronize(x)
    indices[-1] = bad
    with pytest.raises(ValueError, match=rf"{name}: \w+ must lie in \[-?\d, 9\), got {bad}\b"):
        ty.synchronize(CALLS[name](x, indices))
    indices[-1] = 1
    assert torch.equal(CALLS[name](x, indices), expected)
    ty.synchronize(x)


def test_an_unsigned_index_never_counts_from_the_end(device):
    x = torch.ones(4, device=device)
    indices = torch.tensor([1, -1], device=device).view(torch.uint64)
    with pytest.raises(ValueError, match=r"take: indices must lie in \[0, 4\)"):
        ty.synchronize(ty.take(x, indices))


def test_lanes_past_the_edge_report_nothing(device):
    before = ty.fuse(lambda x, i: ty.index_select(x, i - 1).sum(0))
    for count, width in [(1, 1), (131, 1), (131, 70), (70_001, 8)]:
        x, indices = (
            torch.ones(5, width, device=device),
            torch.ones(count, dtype=int, device=device),
        )
        assert before(x, indices).tolist() == [count] * width
        ty.synchronize(x)


@pytest.mark.gpu
def test_a_gpu_gives_nan_and_raises_at_the_next_call():
    indices = torch.tensor([0, 5], device="cuda")
    for dtype, missing in [(torch.bfloat16, float("nan")), (torch.int32, 0)]:
        x = torch.ones(2, 64, dtype=dtype, device="cuda")
        rows = ty.take(x, indices)[:, 0].float().cpu()
        torch.testing.assert_close(rows, torch.tensor([1.0, missing]), equal_nan=True)
        with pytest.raises(ValueError, match="got 5 in an earlier call on cuda:0"):
            ty.neg(x)
        assert ty.neg(x)[0, 0] == -1
