"""Operators on the activations and weights of a pretrained model, beside PyTorch."""

import os
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

import tilery as ty

DEFAULT_DATA = Path(__file__).parents[3] / "build/data/distilgpt2.pt"
REFERENCES = {
    "layer_norm": lambda x, weight, bias: F.layer_norm(x, weight.shape, weight, bias),
    "softmax": lambda x: x.softmax(-1),
    "bias_relu": lambda x, bias: (x + bias).relu(),
}


@pytest.fixture(scope="module")
def cases():
    path = Path(os.environ.get("TILERY_DISTILGPT2", DEFAULT_DATA))
    if not path.exists():
        pytest.skip(f"scripts/capture_distilgpt2.py has not written {path}")
    return torch.load(path)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", REFERENCES)
def test_matches_pytorch(cases, name, dtype, device):
    assert len(cases[name]) >= 3
    for case in cases[name]:
        operands = [tensor.to(device, dtype) for tensor in case.values()]
        result = getattr(ty, name)(*operands)
        exact = REFERENCES[name](*(x.double() for x in operands))
        torch.testing.assert_close(result, exact.to(dtype))
        torch.testing.assert_close(result, REFERENCES[name](*operands))
