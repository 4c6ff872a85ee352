"""Ordinary code that is easy to fuse badly. Each is timed under `ty.fuse`, and as it stands."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from bench.training import with_cotangent
from bench.works import Function, Work


def _fused(function: Function, **fields: Any) -> Work:
    return Work("", function, function, fused=True, **fields)


def _normalize(x: Any) -> Any:
    for _ in range(50):
        x = x / x.sum(0) + 0.1
    return x


def _stencil(roll: Function) -> Function:
    def steps(x: Any) -> Any:
        for _ in range(4):
            x = 0.25 * (roll(x, 1, 0) + roll(x, -1, 0) + roll(x, 1, 1) + roll(x, -1, 1))
        return x

    return steps


def _recurrence(inputs: Any, weight: Any) -> Any:
    state = inputs[0]
    for x in inputs.unbind():
        state = torch.tanh(x + state @ weight * 0.02)
    return state


def _perceptron(x: Any, weights: Any) -> Any:
    for weight in weights.unbind():
        x = F.relu(x @ weight * 0.04)
    return x


def _positive(*inputs: Any) -> list[Any]:
    return [x.abs() for x in inputs]


def _with_indices(x: Any, indices: Any) -> list[Any]:
    return [x, torch.randint_like(indices, x.shape[1], dtype=torch.int64)]


def _with_indices_and_cotangent(x: Any, indices: Any) -> list[Any]:
    return with_cotangent("gather", CLIFF_WORKS["gather_both"], _with_indices(x, indices))


CLIFF_WORKS = {
    "gather_transposed": _fused(lambda x, i: x.T.gather(1, i), prepare=_with_indices),
    "gather_both": _fused(
        lambda x, i: x.gather(1, i), trains=True, prepare=_with_indices_and_cotangent
    ),
    "normalize_50": _fused(_normalize, numpy=_normalize, prepare=_positive),
    "tanh": _fused(torch.tanh, numpy=np.tanh),
    "power": _fused(lambda x: x**1.7, numpy=lambda x: x**1.7, prepare=_positive),
    "remainder": _fused(lambda x: x % 3, numpy=lambda x: x % 3),
    "square": _fused(lambda x: x**2, numpy=lambda x: x**2),
    "floor_divide": _fused(lambda x: x // 7, numpy=lambda x: x // 7),
    "stencil": _fused(_stencil(torch.roll), numpy=_stencil(np.roll)),
    "costly_broadcast": _fused(lambda x, row: x + torch.erf(row.sin()).exp().tanh()),
    "sum_rows": _fused(lambda x: x.sum(1), numpy=lambda x: x.sum(1)),
    "max_rows": _fused(lambda x: x.amax(1), numpy=lambda x: x.max(1)),
    "sum_middle": _fused(lambda x: x.sum(1)),
    "argmax_middle": _fused(lambda x: x.argmax(1)),
    "outer": _fused(lambda a, b: a[:, None] * b),
    "softplus": _fused(F.softplus),
    "selu": _fused(F.selu),
    "sigmoid": _fused(torch.sigmoid),
    "matmul_triu": _fused(lambda a, b: (a @ b).triu()),
    "rnn": _fused(_recurrence),
    "perceptron": _fused(_perceptron),
}
