"""Checks a result against float64, on the device where it lies."""

from typing import Any

import torch

# Half a unit in the last place for the narrow types, which round once; float32 rounds at each step.
_RELATIVE = {torch.bfloat16: 2**-8, torch.float16: 2**-11, torch.float32: 1e-5}
_RELATIVE[torch.float64] = 1e-12


def as_tuple(result: Any) -> tuple[Any, ...]:
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def nearer(got: torch.Tensor, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return torch.where((got - b).abs() < (got - a).abs(), b, a)


def fault(got: torch.Tensor, exact: torch.Tensor, dtype: torch.dtype, slack: float) -> str | None:
    """What is wrong with `got`, if anything. `dtype` is that of the inputs."""
    dtype = dtype if dtype.is_floating_point else torch.float32
    wanted = dtype if exact.is_floating_point() else exact.dtype
    if got.shape != exact.shape or got.dtype != wanted:
        return f"got {got.dtype} {tuple(got.shape)} for {wanted} {tuple(exact.shape)}"
    if not exact.is_floating_point():
        wrong = int((got != exact).sum())
        return f"{wrong} elements differ" if wrong else None
    error, size = (got.double() - exact).abs(), exact.abs()
    # Comparisons are turned so that a NaN fails them.
    if wrong := int((~(error <= _RELATIVE[dtype] * size + slack * size.max())).sum()):
        return f"{wrong} elements are off, by up to {float(error.max()):.3g}"
    # The bound above says little of elements far below the largest, as most of a softmax are.
    share = float(error.sum() / size.sum().clamp_min(1e-300))
    return (
        None if share <= _RELATIVE[dtype] + slack else f"the mean error is {share:.3g} of the mean"
    )
