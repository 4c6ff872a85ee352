"""`explain`. What it needs of torch is imported only when it is called."""

from collections.abc import Callable
from typing import Any


def explain(model: Callable[..., Any], /, *inputs: object, **options: object) -> Any:
    """Says what `torch.compile(model, backend="tilery")` makes of `model(*inputs, **options)`.

    It runs that call once, and its backward pass if it has one, but changes no `grad`. Print the
    result to see each kernel, and each operator that is left to PyTorch with the reason.
    """
    from tilery._torch.backend import explanation

    return explanation.explain(model, inputs, options)
