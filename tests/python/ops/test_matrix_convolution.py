"""conv2d against float64, through every schedule."""

import re

import pytest
import torch
import torch.nn.functional as F

import tilery as ty

from .products import check_product, laid_out, randn
from .support import FLOATS, name_of

FORMATS = {"nchw": torch.contiguous_format, "channels_last": torch.channels_last}


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
@pytest.mark.parametrize("layout", FORMATS)
def test_the_result_keeps_the_memory_format(device, dtype, layout):
    x, weight = (
        randn(*shape, dtype=dtype).contiguous(memory_format=FORMATS[layout])
        for shape in [(3, 64, 14, 13), (72, 64, 3, 3)]
    )
    results = check_product(
        device, ty.conv2d, F.conv2d, x, weight, randn(72, dtype=dtype), padding=1
    )
    assert all(y.is_contiguous(memory_format=FORMATS[layout]) for y in results.values())


@pytest.mark.parametrize("layout", FORMATS)
@pytest.mark.parametrize(
    ("x", "weight", "options"),
    [
        ((2, 3, 33, 29), (16, 3, 7, 7), {"stride": 2, "padding": 3}),
        (
            (2, 32, 17, 20),
            (40, 32, 3, 2),
            {"stride": (2, 1), "padding": (0, 4), "dilation": (3, 2)},
        ),
        ((5, 128, 7, 7), (136, 128, 1, 1), {}),
        ((1, 24, 5, 6), (1, 24, 5, 6), {}),
        ((2, 8, 1, 1), (8, 8, 2, 2), {"padding": 5, "stride": 3}),
        ((1, 64, 20, 20), (8, 64, 2, 2), {"stride": 9, "padding": (140, 1), "dilation": (150, 1)}),
    ],
    ids=str,
)
def test_strides_padding_and_dilation(device, layout, x, weight, options):
    x = randn(*x, dtype=torch.bfloat16).contiguous(memory_format=FORMATS[layout])
    check_product(device, ty.conv2d, F.conv2d, x, randn(*weight, dtype=torch.bfloat16), **options)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64], ids=name_of)
@pytest.mark.parametrize("layout", FORMATS)
@pytest.mark.parametrize("weight", [(70, 300, 3, 3), (9, 67, 3, 3), (130, 96, 5, 5)], ids=str)
def test_deep_filters_in_another_format_than_the_images(dtype, layout, weight):
    (other,) = FORMATS.keys() - {layout}
    x = randn(1, weight[1], 9, 12, dtype=dtype).contiguous(memory_format=FORMATS[layout])
    weight = randn(*weight, dtype=dtype).contiguous(memory_format=FORMATS[other])
    check_product("cpu", ty.conv2d, F.conv2d, x, weight, padding=1)


@pytest.mark.parametrize("layout", ["padded", "offset", "stepped"])
def test_padding_is_not_read_from_memory(device, layout):
    x = laid_out(randn(2, 9, 11, 16, dtype=torch.float16), layout).permute(0, 3, 1, 2)[:, :, 1:-1]
    weight = laid_out(randn(8, 3, 3, 16, dtype=torch.float16), layout).permute(0, 3, 1, 2)
    check_product(device, ty.conv2d, F.conv2d, x, weight, padding=2)


def test_one_image_needs_no_batch_axis(device):
    check_product(device, ty.conv2d, F.conv2d, randn(4, 9, 8), randn(5, 4, 3, 3), randn(5))


def test_no_channels_leave_the_bias(device):
    bias = torch.arange(3.0, device=device)
    y = ty.conv2d(bias.new_ones(2, 0, 4, 4), bias.new_ones(3, 0, 2, 2), bias)
    assert torch.equal(y, bias[:, None, None].expand(2, 3, 3, 3))


@pytest.mark.parametrize(
    ("weight", "options", "text"),
    [
        ((4, 2, 3, 3), {}, "got x float32 (1, 3, 5, 5) and weight float32 (4, 2, 3, 3)"),
        ((4, 3, 3, 3), {"dilation": 3}, "dilation (3, 3) fit in the image with padding (0, 0)"),
        ((4, 3, 0, 3), {}, "a filter must have pixels"),
        ((4, 3, 3, 3), {"stride": 0}, "stride must be 1 or 2 integers from 1 to "),
        ((4, 3, 3, 3), {"padding": (1, 1, 1)}, "got (1, 1, 1)"),
        ((4, 3, 3, 3), {"bias": torch.ones(3)}, "(4, 3, 3, 3) and bias float32 (3,)"),
    ],
)
def test_errors_show_the_values(weight, options, text):
    with pytest.raises(ValueError, match=f"^conv2d: .*{re.escape(text)}"):
        ty.conv2d(torch.ones(1, 3, 5, 5), torch.ones(weight), **options)


def test_float8_is_refused():
    x = torch.ones(1, 1, 1, 1).to(torch.float8_e5m2)
    with pytest.raises(TypeError, match="a float of 16 bits or more, got float8_e5m2"):
        ty.conv2d(x, x)
