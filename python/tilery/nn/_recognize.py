"""Tells what a module computes from its code.

Names do not tell: model families copy each other's classes and change some, and libraries such as
Liger rebind classes and methods. So nothing here compares with a live class of transformers.
"""

import inspect
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

import torch

# The next three are never called. They spell, step for step, the code that `patch` can replace.


def llama_rms_norm(self: Any, x: Any) -> Any:
    dtype = x.dtype
    x = x.to(torch.float32)
    mean_square = x.pow(2).mean(-1, keepdim=True)
    x = x * torch.rsqrt(mean_square + self.variance_epsilon)
    return self.weight * x.to(dtype)


def gated_mlp(self: Any, x: Any) -> Any:
    return self.down_proj(self.act_fn(self.gate_proj(x)) * self.up_proj(x))


def gated_mlp_with_a_variable(self: Any, x: Any) -> Any:
    y = self.down_proj(self.act_fn(self.gate_proj(x)) * self.up_proj(x))
    return y  # noqa: RET504


def _steps(code: CodeType) -> object:
    return code.co_code, code.co_names, code.co_consts


def forward_of(kind: type) -> object:
    """Runs no descriptor, since that of a scripted module's class raises."""
    return inspect.getattr_static(kind, "forward", None)


def computes_as(kind: type, *references: Callable[..., Any]) -> bool:
    forward = forward_of(kind)
    return isinstance(forward, FunctionType) and any(
        _steps(forward.__code__) == _steps(reference.__code__) for reference in references
    )


def is_defined_as(function: object, module: str, name: str) -> bool:
    """Whether it was written there under that name. A wrapper may copy any name but its code's."""
    return (
        isinstance(function, FunctionType)
        and function.__globals__.get("__name__") == module
        and function.__code__.co_qualname == name
    )


def has_its_own_forward(kind: type) -> bool:
    return is_defined_as(forward_of(kind), kind.__module__, f"{kind.__qualname__}.forward")


def forward_uses(module: torch.nn.Module, attribute: str) -> bool:
    """Whether its forward names that attribute, or one that it reaches through `super()` does."""
    for owner in (module, *type(module).__mro__):
        if "forward" not in vars(owner):
            continue
        code = getattr(inspect.unwrap(vars(owner)["forward"]), "__code__", None)
        names = code.co_names if code else ()
        if attribute in names or "super" not in names:
            return attribute in names
    return False
