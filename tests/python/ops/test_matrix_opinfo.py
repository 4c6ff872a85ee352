"""The matrix family against its entries in PyTorch's OpInfo database, judged in float64.

Each shape may cost a GPU a kernel, so there the samples are dealt out among several tests, and by
default run in bfloat16 alone.
"""

import collections
import math

import pytest
import torch
import torch.nn.functional as F

import tilery as ty

from .adapters import NotOfferedError
from .attention_cases import exact_and_slack
from .products import product_and_slack
from .support import FLOATS, FULL, mismatch, name_of, summary, to_device
from .test_opinfo import opinfo

PARTS = 3


def matmul(a, b):
    return (a, b), {}, product_and_slack(torch.matmul, (a, b), {})


def linear(*arguments):
    return arguments, {}, product_and_slack(F.linear, arguments, {})


def conv2d(*arguments, **options):
    if isinstance(options.get("padding"), str):
        raise NotOfferedError("padding by name")
    return arguments, options, product_and_slack(F.conv2d, arguments, options)


def attention(*arguments, is_causal=False, dropout_p=0.0, attn_mask=None, enable_gqa=False):
    """PyTorch's random numbers are not ours, so a sample's dropout is left out."""
    batch = torch.broadcast_shapes(*(x.shape[:-3] for x in arguments))
    arguments = [
        x.expand(*batch, *x.shape[-3:]).reshape(math.prod(batch), *x.shape[-3:]) for x in arguments
    ]
    options = {"causal": is_causal, "mask": attn_mask}
    return arguments, options, exact_and_slack(arguments, options)


@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.parametrize("adapter", [matmul, linear, conv2d, attention])
def test_matches_pytorch(adapter, part, device, record_property):
    name, counts = adapter.__name__, collections.Counter()
    for dtype in FLOATS if FULL or device == "cpu" else [torch.bfloat16]:
        for sample in list(opinfo(name).reference_inputs("cpu", dtype))[part::PARTS]:
            try:
                arguments, options, wanted = adapter(sample.input, *sample.args, **sample.kwargs)
            except NotOfferedError as reason:
                counts[str(reason)] += 1
                continue
            counts["checked"] += 1
            given, named = to_device((arguments, options), device)
            problem = mismatch(getattr(ty, name)(*given, **named), *wanted)
            assert not problem, f"{name_of(dtype)} {summary(arguments)} {options}: {problem}"
    record_property("opinfo_samples", dict(counts))
    assert counts["checked"] > 0
