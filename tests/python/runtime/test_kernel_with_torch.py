"""What autograd and dispatch modes learn of a ty.Kernel's launch."""

from pathlib import Path

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.flop_counter import FlopCounterMode

import tilery as ty

from .test_kernel import SOURCE, scale

TUTORIAL = Path(__file__).parents[3] / "examples/kernels"


def test_autograd_notices_a_write_and_lets_a_read_pass(device):
    w = torch.ones(2, 8, device=device, requires_grad=True)
    x, y = torch.ones(2, 8, device=device), torch.empty(2, 8, device=device)
    loss = (w * x).sum()
    scale(x, y, 2.0, grid=2)
    assert (torch.autograd.grad(loss, w, retain_graph=True)[0] == 1).all()
    scale(y[:], x[:], 2.0, grid=2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_every_kind_of_write_counts(device):
    source = """struct Writes {
      TILERY_KERNEL void operator()(auto block, auto read, auto tiles, auto sums, auto raw,
                                    auto unused) const {
        auto tile = block.load(read, 0);
        block.store(tiles, tile, 0);
        block.atomic_add(sums, tile, 0);
        *raw.data() = 7;
      }
    };"""
    tensors = [torch.ones(32, device=device) for _ in range(5)]
    tiles = [ty.partition(x, 32) for x in tensors[:2]]
    ty.Kernel(source, "Writes")(*tiles, *tensors[2:], grid=1)
    assert [x._version for x in tensors] == [0, 1, 1, 1, 0]
    assert [x[0] for x in tensors] == [1, 1, 2, 7, 1]


def test_the_tutorials_layer_norm_writes_only_its_result(device):
    tensors = [torch.ones(shape, device=device) for shape in [(2, 64), (64,), (64,), (2, 64)]]
    ty.Kernel(TUTORIAL / "layer_norm.hpp", "LayerNorm<64>")(*tensors, 1e-5, grid=2)
    assert [x._version for x in tensors] == [0, 0, 0, 1]


def test_inference_tensors_have_no_version_to_change(device):
    with torch.inference_mode():
        x = torch.ones(2, 8, device=device)
        scale(x, x, 2.0, grid=2)
    assert (x == 2).all()


def doubled(x):
    y = torch.zeros_like(x)
    assert scale(x, y, 2.0, grid=len(x)) == "Scale<64>"
    return y + 1


@pytest.mark.parametrize("pre_dispatch", [False, True])
def test_make_fx_records_a_launch(pre_dispatch, device):
    graph = make_fx(doubled, pre_dispatch=pre_dispatch)(torch.ones(2, 8, device=device))
    assert (graph(torch.full((2, 8), 3.0, device=device)) == 7).all()


def test_a_recorded_launch_keeps_partitions_and_the_types_of_numbers():
    source = """struct Sizes {
      TILERY_KERNEL void operator()(auto block, auto y, auto a, auto b, auto c) const {
        block.store(y, block.load(y, 0) + (100 * int{sizeof a} + 10 * int{sizeof b} + c), 0);
      }
    };"""

    def function(y):
        ty.Kernel(source, "Sizes")(ty.partition(y, [2]), np.float16(1), True, 3, grid=np.int64(1))

    y = torch.zeros(3)
    make_fx(function)(torch.zeros(3))(y)
    assert y.tolist() == [213, 213, 0]


def test_other_modes_see_it_run(device):
    x = torch.ones(2, 8, device=device)
    tuned = ty.Kernel(SOURCE, ["Scale<64, 20000>", "Scale<64>"])
    with FlopCounterMode(display=False):
        assert tuned(x, x, 2.0, grid=2) == "Scale<64>"
    assert (x == 2).all()
    assert x._version == 1


@pytest.mark.filterwarnings("ignore")
def test_what_cannot_record_it_raises():
    x = torch.ones(2, 8)
    with pytest.raises(TypeError, match="FakeTensor"):
        make_fx(doubled, tracing_mode="fake")(x)
    if hasattr(torch.jit, "trace"):  # The newest PyTorch has no TorchScript.
        with pytest.raises(RuntimeError, match=r"torch\.jit\.trace"):
            torch.jit.trace(doubled, x)
    with pytest.raises(TypeError, match="would not see a ndarray"):
        make_fx(lambda x: scale(x, np.ones((2, 8), np.float32), 2.0, grid=2))(x)
    with pytest.raises(TypeError, match="an argument"):
        torch.vmap(doubled)(x[None])
