"""A float64 reference for a function of several 16-bit operators, each of which rounds."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only


class _Round(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: torch.Tensor, dtype: torch.dtype, nudge: float) -> torch.Tensor:
        context.dtype = dtype
        return (x * (1 + nudge)).to(dtype).double()

    @staticmethod
    def backward(context: Any, cotangent: torch.Tensor) -> Any:
        return cotangent.to(context.dtype).double(), None, None


class _RoundOperands(TorchFunctionMode):
    """Rounds each result where it is read, so that what the function returns stays exact."""

    def __init__(self, dtype: torch.dtype, nudge: float) -> None:
        super().__init__()
        self.dtype, self.nudge = dtype, nudge
        self.rounded: dict[torch.Tensor, torch.Tensor] = {}

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = tree_map_only(torch.Tensor, lambda x: self.rounded.get(x, x), (args, kwargs or {}))
        result = function(*given[0], **given[1])
        if getattr(result, "dtype", None) == torch.float64:
            self.rounded[result] = _Round.apply(result, self.dtype, self.nudge)
        return result


def rounding_between_operators(
    function: Callable[..., Any], dtype: torch.dtype, nudge: float = 0.0
) -> Callable[..., Any]:
    """`function` on float64 tensors, with values and cotangents rounded as if they were `dtype`.

    Each value is first multiplied by 1 + `nudge`. That shows where a result would go if one of its
    operands lay so near a tie that float32 arithmetic could round it the other way.
    """
    if dtype.itemsize != 2:
        return function

    def reference(*arguments: Any) -> Any:
        with _RoundOperands(dtype, nudge) as mode:
            results = function(*arguments)
        # A result that is also read has two cotangents, whose sum is rounded only once.
        for result in tree_leaves(results):
            if node := mode.rounded.get(result, result.detach()).grad_fn:
                node.dtype = torch.float64
        return results

    return reference
