"""Quantised layers in models, and PyTorch's own low-precision and grouped products."""

import copy
import io

import pytest
import torch
from torch import nn

import tilery as ty

BF16, E4M3 = torch.bfloat16, torch.float8_e4m3fn


def make_model(device):
    torch.manual_seed(0)
    layers = nn.Linear(128, 192), nn.GELU(), nn.Linear(192, 40, bias=False), nn.Linear(40, 8)
    return nn.Sequential(*layers).to(device, BF16)


def compiled(function):
    torch.compiler.reset()
    return torch.compile(function, backend="tilery", fullgraph=True, options={"fallback": False})


# The backend runs the gradient of one of tilery's own operators as a call of its own.
@pytest.mark.falls_back
def test_a_quantized_model_is_its_dequantized_twin(device):
    model, twin = make_model(device), make_model(device)
    report = ty.nn.quantize(model, "int4", group=64, zero_points=True)
    assert report.changed == {"0": "Linear", "2": "Linear"}
    assert report.skipped == {"3": "groups of 64 do not divide its 40 inputs"}
    for index in (0, 2):
        twin[index].weight.data = model[index].weight
    x = torch.randn(3, 5, 128, device=device, dtype=BF16, requires_grad=True)
    for form in (model, ty.fuse(model), compiled(model)):
        ours, theirs = form(x), twin(x)
        torch.testing.assert_close(ours, theirs, atol=2**-7, rtol=2**-7)
        gradients = [torch.autograd.grad(y.sum(), x)[0] for y in (ours, theirs)]
        torch.testing.assert_close(*gradients, atol=2**-7, rtol=2**-7)


def test_the_state_is_plain_tensors_that_survive_conversion():
    model = make_model("cpu")
    ty.nn.quantize(model, "fp8")
    state = model.state_dict()
    assert {name: (x.dtype, x.shape) for name, x in state.items() if name[0] == "0"} == {
        "0.bias": (BF16, (192,)),
        "0.values": (E4M3, (192, 128)),
        "0.scales": (BF16, (192, 1)),
    }
    torch.save(state, file := io.BytesIO())
    other = copy.deepcopy(model)
    other[0].scales.zero_()
    other.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    x = torch.randn(2, 128, dtype=BF16)
    assert torch.equal(other(x), model(x))
    assert other.float()[0].values.dtype == E4M3
    with torch.autocast("cpu"):
        assert torch.equal(other(x.float()), model(x))


def test_an_error_leaves_the_model_as_it_was():
    model = nn.Sequential(nn.Linear(4, 3), nn.Linear(3, 2))
    with pytest.raises(ValueError, match="be even"):
        ty.nn.quantize(model, "int4")
    assert [type(layer) for layer in model] == [nn.Linear] * 2


def whole_numbers(device, *shape):
    return torch.randint(-3, 4, shape, device=device)


def test_the_backend_takes_pytorchs_products(device):
    a, b = whole_numbers(device, 32, 64), whole_numbers(device, 48, 64).T
    exact = a.double() @ b.double()
    scale = torch.tensor(0.5, device=device)

    scaled = compiled(lambda a, b, s: torch._scaled_mm(a, b, s, s, out_dtype=torch.float32).relu())
    assert torch.equal(scaled(a.to(E4M3), b.to(E4M3), scale).double(), exact.relu() / 4)
    integers = compiled(lambda a, b: torch._int_mm(a, b))
    assert torch.equal(integers(a.to(torch.int8), b.to(torch.int8)), exact.int())
    weights = compiled(lambda x, w, s: torch._weight_int8pack_mm(x, w, s))
    scales = scale.to(BF16).repeat(48)
    assert torch.equal(weights(a.to(BF16), b.T.to(torch.int8), scales), (exact / 2).to(BF16))


def test_the_backend_trains_a_grouped_product(device):
    x = whole_numbers(device, 48, 16).to(BF16).requires_grad_()
    weights = whole_numbers(device, 3, 16, 24).to(BF16).requires_grad_()
    ends = torch.tensor([16, 16, 48], dtype=torch.int32, device=device)
    ours = compiled(lambda x, w, ends: torch._grouped_mm(x, w, ends))(x, weights, ends)
    theirs = torch.cat([x[:16] @ weights[0], x[16:] @ weights[2]])
    assert torch.equal(ours, theirs)
    g = whole_numbers(device, 48, 24).to(BF16)
    gradients = (torch.autograd.grad(y, (x, weights), g) for y in (ours, theirs))
    assert all(map(torch.equal, *gradients))
