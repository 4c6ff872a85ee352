"""`as_strided`, where it is only a reshape. Pooling to one pixel uses it in that way."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from tilery._graph import views
from tilery._torch import modes
from tilery._torch.aten.table import CONDITIONS, TABLE


def _is_reshape(x: torch.Tensor, shape: Sequence[int], strides: Sequence[int], offset: Any) -> bool:
    is_whole = offset is None and len(shape) == len(strides) and math.prod(shape) == x.numel()
    return is_whole and x.is_contiguous() and modes.is_row_major(shape, strides)


TABLE["as_strided"] = lambda out, x, *_: views.reshape(x, out.shape)
CONDITIONS["as_strided"] = _is_reshape
TABLE["as_strided_scatter"] = lambda out, x, source, *_: views.reshape(source, out.shape)
CONDITIONS["as_strided_scatter"] = lambda x, source, shape, *rest: (
    source.shape == tuple(shape) and _is_reshape(x, shape, *rest)
)
