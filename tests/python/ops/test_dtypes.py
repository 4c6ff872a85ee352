"""The dtypes that PyTorch's samples leave out: float8 in every operator, and every cast."""

import itertools
import random

import pytest
import torch

import tilery as ty
from tilery._manifest import manifest

from .support import DTYPES, FLOAT8, FULL, mismatch, name_of, rounded

ARGUMENTS = {
    "(x)": lambda x: (x,),
    "(x, y)": lambda x: (x, x[1]),
    "(x, axis": lambda x: (x, 1),
}
CALLS = [
    (entry["name"], arguments)
    for entry in manifest()
    for start, arguments in ARGUMENTS.items()
    if entry["signature"].startswith(entry["name"] + start)
    and "float8_e5m2" in entry["dtypes"]
    and entry["family"] != "sorting"
]


def some(items, device, count):
    """Each one costs a GPU a kernel of its own."""
    return items if FULL or device == "cpu" else random.Random(0).sample(items, count)


@pytest.mark.parametrize("dtype", FLOAT8, ids=name_of)
def test_float8_computes_in_float32_and_rounds_once(device, dtype):
    x = (torch.randn(3, 37) * 4).to(dtype)
    for name, arguments in some(CALLS, device, 12):
        expected = getattr(ty, name)(*arguments(x.float()))
        expected = rounded(expected, dtype) if expected.is_floating_point() else expected
        actual = getattr(ty, name)(*arguments(x.to(device)))
        problem = mismatch(actual, expected, exact=device == "cpu")
        assert not problem, f"{name} of {dtype}: {problem}"


def test_every_cast(device):
    for source, target in some(list(itertools.product(DTYPES, DTYPES)), device, 24):
        x = (torch.arange(67) * 1.37).to(source)
        if source.is_floating_point:
            expected = x.double().to(target)
        else:
            x = x if source == torch.bool else x * 397 - 300
            expected = rounded(x.double(), target) if target.is_floating_point else x.to(target)
        problem = mismatch(ty.astype(x.to(device), target), expected, exact=True)
        assert not problem, f"{source} to {target}: {problem}"
