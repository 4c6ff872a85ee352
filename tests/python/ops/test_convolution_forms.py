"""Each form of convolution with its gradients, against float64."""

import random

import pytest
import torch
import torch.nn.functional as F

import tilery as ty

from .support import FULL
from .test_model_operators import check_samples, compare, with_gradients

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize(
    "name", [f"conv{kind}{n}d" for kind in ("", "_transpose") for n in (1, 2, 3)]
)
def test_matches_pytorch(name, device):
    check_samples(f"nn.functional.{name}", device)


@pytest.mark.parametrize(
    ("x", "weight", "options", "layout"),
    [
        ((6, 128, 14, 13), (72, 128, 3, 3), {"padding": 1}, torch.channels_last),
        ((6, 64, 15, 16), (64, 64, 3, 3), {"padding": 1, "stride": 2}, torch.channels_last),
        ((2, 3, 34, 29), (16, 3, 7, 7), {"padding": 3, "stride": 2}, torch.channels_last),
        ((8, 72, 16, 15), (200, 72, 1, 1), {}, torch.channels_last),
        ((8, 72, 16, 15), (200, 72, 1, 1), {}, torch.contiguous_format),
        ((2, 40, 9, 10), (32, 20, 1, 1), {"groups": 2}, torch.contiguous_format),
        ((5, 96, 14, 13), (144, 32, 3, 3), {"groups": 3, "padding": 1}, torch.channels_last),
        ((5, 96, 14, 13), (144, 32, 3, 3), {"groups": 3, "padding": 1}, torch.contiguous_format),
        ((2, 24, 9, 10), (48, 3, 3, 3), {"groups": 8, "padding": 1}, torch.channels_last),
        ((3, 512, 7, 7), (512, 16, 3, 3), {"groups": 32, "padding": 1}, torch.channels_last),
        ((3, 40, 19, 21), (40, 1, 7, 7), {"padding": 3, "groups": 40}, torch.channels_last),
        (
            (2, 5, 12, 140),
            (5, 1, 3, 2),
            {"stride": (2, 1), "dilation": (1, 3), "groups": 5},
            torch.contiguous_format,
        ),
    ],
    ids=[
        "3x3",
        "strided",
        "stem",
        "1x1",
        "1x1 nchw",
        "grouped",
        "batched groups",
        "batched groups nchw",
        "narrow",
        "merged groups",
        "depthwise",
        "depthwise nchw",
    ],
)
def test_both_passes_in_bfloat16(x, weight, options, layout, device):
    """Small whole numbers have exact sums, so each result is right to the last bit."""
    torch.manual_seed(0)
    given = [torch.randint(-3, 4, shape).double() for shape in (x, weight, weight[:1])]
    given[:2] = [each.contiguous(memory_format=layout) for each in given[:2]]
    results = []
    for function, place in (
        (ty.conv2d, (device, torch.bfloat16)),
        (F.conv2d, ("cpu", torch.float64)),
    ):
        inputs = [each.to(*place).requires_grad_() for each in given]
        y = function(*inputs, **options)
        cotangent = (
            (torch.arange(y.numel()) % 7 - 3).view(y.shape).to(y).contiguous(memory_format=layout)
        )
        results.append(
            [z.cpu().bfloat16() for z in (y, *torch.autograd.grad(y, inputs, cotangent))]
        )
    torch.testing.assert_close(*results, rtol=0, atol=0)


@pytest.mark.gpu
@pytest.mark.parametrize("channels", [24, 64])
def test_tf32_rounds_the_image_and_the_filters_to_nearest(channels):
    x = torch.full((4, channels, 30, 31), 1 + 3 * 2**-12, device="cuda")
    weight = torch.full((40, channels, 3, 3), 1 - 2**-13, device="cuda")
    assert (ty.conv2d(x, weight, tf32=True) == 9 * channels * (1 + 2**-10)).all()


@pytest.mark.parametrize("seed", range(400 if FULL else 30))
def test_random_forms_and_the_backward_operator(seed):
    draw = random.Random(seed)
    rank, groups, transposed = draw.choice([1, 2, 2, 3]), draw.choice([1, 1, 3, 40]), seed % 3 == 0
    taps, stride, padding, dilation = (
        [draw.randint(*bounds) for _ in range(rank)] for bounds in ((1, 4), (1, 5), (0, 3), (1, 3))
    )
    inward, outward = draw.choice([1, 2, 2 + 31 * (groups < 40)]), draw.choice([1, 2])
    extents = [
        (t - 1) * d + draw.randint(1, 4) + 6 * transposed
        for t, d in zip(taps, dilation, strict=True)
    ]
    x = torch.randn(2, groups * inward, *extents, dtype=torch.float64, requires_grad=True)
    pair = (groups * inward, outward) if transposed else (groups * outward, inward)
    weight = torch.randn(*pair, *taps, dtype=torch.float64, requires_grad=True)
    more = [draw.randrange(s) * transposed for s in stride]
    geometry = stride, padding, dilation, transposed, more, groups

    def forward(x, weight):
        return torch.convolution(x, weight, None, *geometry)

    def backward(x, weight):
        y = forward(x, weight)
        return torch.ops.aten.convolution_backward(
            y, x, weight, y.shape[1:2], *geometry, [True] * 3
        )

    compare(ty.fuse(forward), forward, [x, weight], "cpu", geometry)
    compare(ty.fuse(backward), backward, [x.detach(), weight.detach()], "cpu", geometry)


def test_a_stride_that_steps_over_the_whole_image():
    x, weight = (torch.randn(shape, dtype=torch.float64) for shape in ((1, 2, 3, 3), (2, 2, 2, 2)))
    ours, theirs = (
        with_gradients(
            lambda *given, m=m: m.conv2d(*given, stride=20, padding=5), [x.requires_grad_(), weight]
        )
        for m in (ty, F)
    )
    torch.testing.assert_close(ours, theirs)
