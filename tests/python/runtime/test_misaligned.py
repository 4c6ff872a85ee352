"""Arrays whose address is no multiple of their elements' size, as in a mapped safetensors file."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import tilery as ty

from .test_writing_arrays import Foreign


class Misaligned:
    """A contiguous copy of `values` one byte into a buffer. PyTorch's GPU kernels would fault on
    it, so the test reads it through the buffer.
    """

    def __init__(self, values):
        self.buffer = torch.zeros(values.nbytes + 2, dtype=torch.uint8, device=values.device)
        self.buffer[1:-1] = values.contiguous().flatten().view(torch.uint8)
        storage = self.buffer.untyped_storage()[1 : 1 + values.nbytes]
        self.tensor = values.new_empty(0).set_(storage, 0, values.shape)
        assert self.tensor.data_ptr() % 2 == 1

    def values(self):
        assert self.buffer[0] == self.buffer[-1] == 0
        return self.buffer[1:-1].clone().view(self.tensor.dtype).view(self.tensor.shape)


VIEWS = {
    "whole": lambda x: x,
    "permuted": lambda x: x.permute(2, 0, 1),
    "gaps": lambda x: x[1:, ::2, 3:],
    "rank 0": lambda x: x[1, 2, 3],
    "empty": lambda x: x[:0],
}


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.int64], ids=str)
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_as_input_and_as_out(view, dtype, device):
    values = torch.arange(120, device=device).to(dtype).view(3, 4, 10)
    x = Misaligned(values)
    got, expected = ty.neg(view(x.tensor)), ty.neg(view(values))
    assert torch.equal(got, expected)
    assert got.stride() == expected.stride()

    out = view(x.tensor)
    assert ty.add(out, out, out=out) is out
    view(values).mul_(2)
    assert torch.equal(x.values(), values)
    assert out._version > 0


def test_from_a_buffer():
    memory = bytearray(b"\0" + np.arange(4, dtype=np.float32).tobytes())
    assert ty.sum(torch.frombuffer(memory, dtype=torch.float32, offset=1)) == 6


def test_a_broadcast_one_is_not_expanded_and_is_no_out(device):
    x = Misaligned(torch.ones(3, device=device)).tensor
    assert ty.plan(ty.neg, x.expand(10**12, 3)).outputs[0].shape == (10**12, 3)
    assert ty.sum(x.expand(5, 3)) == 15
    with pytest.raises(ValueError, match="twice"):
        ty.neg(torch.ones(5, 3, device=device), out=x.expand(5, 3))


def test_with_the_most_axes():
    values = torch.randn((2,) * 16)
    x = Misaligned(values)
    ty.neg(x.tensor, out=x.tensor)
    assert torch.equal(x.values(), -values)


def test_of_another_library(device):
    values = torch.arange(9.0, device=device)
    x, out = Misaligned(values), Misaligned(torch.zeros_like(values))
    ty.neg(Foreign(x.tensor), out=Foreign(out.tensor))
    assert torch.equal(out.values(), -values)


def test_in_a_fused_function_and_its_gradient(device):
    def function(x, weight):
        return F.layer_norm(x, weight.shape, weight) * x

    fused = ty.fuse(function)
    x, weight, cotangent = (torch.randn(shape, device=device) for shape in [(5, 8), (8,), (5, 8)])
    out = Misaligned(torch.zeros_like(x))
    for _ in range(2):
        fused(Misaligned(x).tensor, Misaligned(weight).tensor, out=out.tensor)
        torch.testing.assert_close(out.values(), function(x, weight))

    def gradients(run, place):
        inputs = [place(each).requires_grad_() for each in (x, weight)]
        return torch.autograd.grad(run(*inputs), inputs, place(cotangent))

    got = gradients(fused, lambda each: Misaligned(each).tensor)
    torch.testing.assert_close(got, gradients(function, torch.clone))


def test_a_kernel_reads_one_and_says_why_it_cannot_write_one(device):
    source = """struct Copy {
      TILERY_KERNEL void operator()(auto block, auto x, auto y) const {
        block.store(y, block.load(x, ty::shape<32>, 0), 0);
      }
    };"""
    values = torch.arange(32.0, device=device)
    x, y = Misaligned(values), torch.zeros_like(values)
    ty.Kernel(source, "Copy")(x.tensor, y, grid=1)
    assert torch.equal(y, values)
    with pytest.raises(RuntimeError, match="Argument 1 is misaligned, so the kernel sees it as"):
        ty.Kernel(source, "Copy")(y, x.tensor, grid=1)


@pytest.mark.gpu
def test_in_a_cuda_graph():
    x, out = (Misaligned(torch.ones(1000, device="cuda")) for _ in range(2))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        ty.add(x.tensor, 1, out=out.tensor)
    x.buffer.zero_()
    graph.replay()
    assert (out.values() == 1).all()
