"""The tutorial's kernels, launched through ty.Kernel as a user would launch them."""

import functools
from dataclasses import replace
from pathlib import Path

import torch

import tilery as ty
from bench.works import WORKS, Work

_FOLDER = Path(__file__).parents[1] / "examples/kernels"


@functools.cache
def _kernel(file: str, entry: str) -> ty.Kernel:
    return ty.Kernel(_FOLDER / f"{file}.hpp", entry)


def _tiles(length: int, tile: int) -> int:
    return -(-length // tile)


def _vector_add(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    z = torch.empty_like(x)
    _kernel("vector_add", "VectorAdd<1024>")(x, y, z, grid=_tiles(len(x), 1024))
    return z


def _transpose(x: torch.Tensor) -> torch.Tensor:
    y = x.new_empty(x.shape[::-1])
    _kernel("transpose", "Transpose<64, 64>")(x, y, grid=[_tiles(n, 64) for n in y.shape])
    return y


def _softmax(x: torch.Tensor) -> torch.Tensor:
    y = torch.empty_like(x)
    _kernel("softmax", f"Softmax<{x.shape[1]}>")(x, y, grid=len(x))
    return y


def _layer_norm(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    y = torch.empty_like(x)
    _kernel("layer_norm", f"LayerNorm<{x.shape[1]}>")(x, weight, bias, y, 1e-5, grid=len(x))
    return y


def _matmul(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    c = a.new_empty(len(a), len(b))
    if a.is_cuda:
        processors = torch.cuda.get_device_properties(a.device).multi_processor_count
        rows, depth = 128, 64
    else:
        # Larger tiles, since each step there copies its operands and the sums.
        processors, rows, depth = torch.get_num_threads(), 256, 256
    left, right = ty.partition(a, (rows, depth)), ty.partition(b, (256, depth))
    result = ty.pipelined_output(ty.partition(c, (rows, 256)))
    _kernel("matmul", "Matmul")(ty.pipelined(left), ty.pipelined(right), result, grid=processors)
    return c


def _attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    out = torch.empty_like(q)
    batch, heads, length, size = q.shape
    *inputs, result = (ty.partition(x.flatten(0, 1), (128, size)) for x in (q, k, v, out))
    arguments = [*map(ty.pipelined, inputs), ty.pipelined_output(result), size**-0.5]
    _kernel("attention", "Attention")(*arguments, grid=(_tiles(length, 128), batch * heads))
    return out


KERNEL_WORKS = {
    "vector_add": replace(WORKS["add"], needs="", tilery=_vector_add),
    "transpose": Work("", _transpose, lambda x: x.T.contiguous(), lambda x: x.T.copy()),
    "softmax": replace(WORKS["softmax"], needs="", tilery=_softmax),
    "layer_norm": replace(WORKS["layer_norm"], needs="", tilery=_layer_norm),
    "matmul": replace(WORKS["matmul"], needs="", tilery=_matmul),
    "causal_attention": replace(WORKS["causal_attention"], needs="", tilery=_attention),
}
