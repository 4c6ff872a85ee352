"""float32 products lose nothing, on tensor cores or not."""

import pytest
import torch
import torch.nn.functional as F

import tilery as ty

from .products import check_product, laid_out, randn
from .support import check_everywhere, plans_by_schedule


def used_tensor_cores(results):
    return any("bf16x3" in schedule for schedules in results for schedule in schedules)


def is_hopper(device):
    return device == "cuda" and torch.cuda.get_device_capability()[0] == 9


@pytest.mark.parametrize(
    ("left", "right"), [("rows", "transposed"), ("transposed", "rows"), ("offset", "stepped")]
)
def test_each_layout(device, left, right):
    a, b = laid_out(randn(2, 515, 531), left), laid_out(randn(531, 523), right)
    results = check_product(device, ty.matmul, torch.matmul, a, b)
    assert used_tensor_cores(results) == is_hopper(device)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_convolution(device, layout):
    x = randn(5, 32, 57, 49).contiguous(memory_format=layout)
    results = check_product(device, ty.conv2d, F.conv2d, x, randn(72, 32, 3, 3), padding=1)
    assert used_tensor_cores(results) == is_hopper(device)


def test_every_bit_of_every_magnitude_survives_the_identity(device):
    bits = torch.randint(-(2**31), 2**31, (704, 704)).int()
    # Without the exponent's top bit no sum is large, so the tensor cores' own result is kept.
    for a in (bits & ~(1 << 30), bits & ~(0xFF << 23), bits):
        a = a.view(torch.float32).nan_to_num(2049.25)
        check_everywhere(device, a, ty.matmul, a, torch.eye(704), exact=True)
        check_everywhere(device, a, ty.matmul, torch.eye(704), a, exact=True)


def test_infinities_nan_and_large_sums_are_as_in_plain_arithmetic(device):
    a, b = torch.randint(1, 9, (2, 704, 704)).float()
    a[3, 5], a[200, 9], a[201, 7], b[9, 4], b[5, 300] = (
        torch.inf,
        -torch.inf,
        torch.nan,
        0,
        -torch.inf,
    )
    b[:, 130] *= 2.0**100
    a[300] *= 2.0**20
    expected = (a.double() @ b.double()).float()
    assert expected[300, 130].isinf()
    assert expected[301, 130].isfinite()
    check_everywhere(device, expected, ty.matmul, a, b, exact=True)


@pytest.mark.gpu
@pytest.mark.parametrize(("size", "depth"), [(2304, 64), (512, 1088), (2048, 32768)])
@pytest.mark.parametrize("draw", [torch.randn, torch.rand])
def test_the_error_is_no_larger_than_that_of_cublas(size, depth, draw):
    a, b = draw(size, depth, device="cuda"), draw(depth, size, device="cuda")
    exact = a.double() @ b.double()
    theirs = (a @ b - exact).abs()
    plans = plans_by_schedule(ty.matmul, a, b)
    split = [plan for plan in plans if any("bf16x3" in kernel.schedule for kernel in plan.kernels)]
    assert bool(split) == is_hopper("cuda")
    for plan in split:
        ours = (plan(a, b) - exact).abs()
        assert ours.norm() <= theirs.norm()
        assert ours.max() <= theirs.max()
