"""Seeded workloads of any size and layout, which look for cliffs between the fixed rows."""

import math
import random
from collections.abc import Iterator

import torch

from bench.products import LAYOUTS

_MOST_EXTENT = 1_000_000
_MOST_ELEMENTS = 2**28
_MOST_PRODUCT_EXTENT = 20_000
# The inputs of each work: the matrix, a row of it or a column of it.
_INPUTS = {
    "add": "mm",
    "gelu": "m",
    "bias_relu": "mr",
    "clamp_tensor": "mrc",
    "sum_all": "m",
    "sum_rows": "m",
    "sum_cols": "m",
    "max_rows": "m",
    "var_rows": "m",
    "argmax_rows": "m",
    "softmax": "m",
    "softmax_cols": "m",
    "layer_norm": "mrr",
    "rms_norm": "mr",
}
VIEWS = ["", "", "", "", "transposed", "padded", "offset", "stepped"]

Shapes = tuple[tuple[int, ...], ...]


def extent(generator: random.Random, least: int = 1, most: int = _MOST_EXTENT) -> int:
    """Every order of magnitude is as likely, and half of the sizes are multiples of 8."""
    size = round(math.exp(generator.uniform(math.log(least), math.log(most))))
    return size if size < 8 or generator.random() < 0.5 else size // 8 * 8


def workloads(count: int) -> Iterator[tuple[str, str, Shapes, str]]:
    """Each is a work's name, a dtype, the shapes of its inputs and the view of the first."""
    generator = random.Random(0)
    for _ in range(count):
        name = generator.choice(list(_INPUTS))
        # float16 cannot hold the probabilities of a long row.
        dtypes = ["float32", "bfloat16"] + ["float16"] * ("softmax" not in name)
        rows = cols = _MOST_EXTENT
        while rows * cols > _MOST_ELEMENTS:
            rows, cols = extent(generator), extent(generator)
        shapes = {"m": (rows, cols), "r": (cols,), "c": (rows, 1)}
        inputs = tuple(shapes[kind] for kind in _INPUTS[name])
        yield name, generator.choice(dtypes), inputs, generator.choice(VIEWS)


def products(count: int) -> Iterator[tuple[str, Shapes]]:
    """Each is a work's name, which gives the layout, and the shapes (M, K) and (N, K)."""
    generator = random.Random(0)
    for _ in range(count):
        m, n, k = (extent(generator, most=_MOST_PRODUCT_EXTENT) for _ in range(3))
        yield f"matmul_{generator.choice(LAYOUTS)}", ((m, k), (n, k))


def viewed(x: torch.Tensor, view: str) -> torch.Tensor:
    """The same matrix or images, laid out in memory as `view` says."""
    if view == "channels_last":
        return x.contiguous(memory_format=torch.channels_last)
    rows, cols = x.shape
    strides, offset = {
        "transposed": ((1, rows), 0),
        "padded": ((cols + 24, 1), 0),
        "offset": ((cols, 1), 1),
        "stepped": ((2 * cols, 2), 0),
    }[view]
    span = offset + (rows - 1) * strides[0] + (cols - 1) * strides[1] + 1
    return x.new_empty(span).as_strided(x.shape, strides, offset).copy_(x)
