"""On PyTorch's own samples, each translated call gives torch's value and gradient, or is refused.

The tables match functions by name, so this is what notices a namesake with another meaning.
"""

import itertools
import os

import pytest
import torch
from torch.utils._pytree import tree_leaves

import tilery as ty
from tilery._fuse.torch_calls import TABLE

pytestmark = pytest.mark.filterwarnings("ignore")

COUNT = None if os.environ.get("TILERY_TEST_FULL") == "1" else 16
# Two have bounds of their own and no gradient. Each sample of `to` gives a memory_format.
ELSEWHERE = {"conv2d", "scaled_dot_product_attention", "to"}
NAMES = (TABLE.keys() | {"embedding", "__getitem__"}) - ELSEWHERE


def entries():
    from torch.testing._internal.common_methods_invocations import op_db

    ours = (op for op in op_db if not op.name.startswith(("masked.", "sparse.")))
    return [op for op in ours if op.name.rpartition(".")[2] in NAMES]


def gradients(results, cotangents, inputs):
    total = sum((y * g).sum() for y, g in zip(results, cotangents, strict=True))
    if not getattr(total, "requires_grad", False):
        return list(map(torch.zeros_like, inputs))
    return list(torch.autograd.grad(total, inputs, materialize_grads=True))


def is_translated(op, sample):
    def function(first, rest, options):
        return op(first, *rest, **options)

    given = (sample.input, sample.args, sample.kwargs)
    try:
        got = tree_leaves(ty.fuse(function)(*given))
    except (TypeError, ValueError):
        return False
    expected = tree_leaves(function(*given))
    options = {"equal_nan": True, "msg": lambda text: f"{op.name} of {sample.summary()}: {text}"}
    torch.testing.assert_close(got, expected, **options)
    inputs = [x for x in tree_leaves(given) if getattr(x, "requires_grad", False)]
    if inputs:
        cotangents = [torch.randn(y.shape) for y in expected]
        pair = [gradients(results, cotangents, inputs) for results in (got, expected)]
        torch.testing.assert_close(*pair, **options)
    return True


def test_each_translation():
    counts = {}
    for op, dtype in itertools.product(entries(), (torch.float64, torch.int32)):
        if op.supports_dtype(dtype, "cpu"):
            trains = dtype.is_floating_point and op.supports_autograd
            samples = itertools.islice(op.sample_inputs("cpu", dtype, requires_grad=trains), COUNT)
            counts[op.name] = counts.get(op.name, 0) + sum(is_translated(op, x) for x in samples)
    assert len(counts) > 150
    assert [name for name, count in counts.items() if count == 0] == []
