"""Products of bfloat16 and int8 on a CPU's own dot products, where it has them."""

import pytest
import torch
import torch.nn.functional as F

import tilery as ty

from .products import check_product, laid_out, randn
from .support import check_everywhere

BF16 = torch.bfloat16
LAYOUTS = [("rows", "transposed"), ("transposed", "rows"), ("stepped", "stepped")]


@pytest.mark.parametrize(("left", "right"), LAYOUTS)
@pytest.mark.parametrize("sizes", [(67, 1101, 275), (545, 33, 49), (2, 2500, 17)], ids=str)
def test_ragged_blocks_in_each_layout(left, right, sizes):
    m, k, n = sizes
    a, b = laid_out(randn(m, k, dtype=BF16), left), laid_out(randn(k, n, dtype=BF16), right)
    check_product("cpu", ty.matmul, torch.matmul, a, b)
    a, b = (torch.randint(-128, 128, x.shape).to(torch.int8) for x in (a, b))
    expected = (a.double() @ b.double()).int()
    check_everywhere("cpu", expected, ty.scaled_matmul, laid_out(a, left), laid_out(b, right))


def test_a_convolution_with_an_odd_count_of_channels():
    x, weight = randn(2, 35, 9, 11, dtype=BF16), randn(37, 35, 3, 3, dtype=BF16)
    check_product("cpu", ty.conv2d, F.conv2d, x, weight, padding=1)


def test_every_bfloat16_survives_a_power_of_two():
    """The instructions would take subnormal operands, and subnormal results, for zero."""
    every = torch.arange(-(2**15), 2**15).short().view(BF16).nan_to_num().view(1024, 64)
    for factor in (1.0, 2.0**-70):
        scaling = torch.eye(64, dtype=BF16) * factor
        expected = (every.double() * factor).to(BF16) + 0.0
        check_everywhere("cpu", expected, ty.matmul, every, scaling, exact=True)
        check_everywhere("cpu", expected.T, ty.matmul, scaling, every.T, exact=True)
