"""What `fuse` makes of a Module."""

import copy
from collections.abc import Callable
from typing import Any

import torch


class FusedModule(torch.nn.Module):
    """It shares all its state with the module that it wraps: parameters, buffers, children, mode
    and any other attribute. So its state dict has the same keys, and an optimizer needs no change.
    Its own hooks run outside the fused call, and the wrapped module's inside it.
    """

    def __init__(self, module: torch.nn.Module, fused: Callable[..., Any]) -> None:
        own = {
            name: copy.copy(value)
            for name, value in vars(torch.nn.Module()).items()
            if "forward" in name or "backward" in name
        }
        vars(self).update(own, __wrapped__=module, _fused=fused)

    def forward(self, *arguments: Any, **options: Any) -> Any:
        return self._fused(*arguments, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.__wrapped__, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) or name in ("forward", "_compiled_call_impl"):
            vars(self)[name] = value
        else:
            setattr(self.__wrapped__, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self.__wrapped__, name)

    def __reduce__(self) -> tuple[Any, ...]:
        hooks = {
            name: value
            for name, value in vars(self).items()
            if name not in ("__wrapped__", "_fused")
        }
        return self._fused.__reduce__()[0], (self.__wrapped__,), hooks

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __repr__(self) -> str:
        return f"tilery.fuse({self.__wrapped__!r})"


def _delegate(name: str, chains: bool) -> None:
    def method(self: FusedModule, *arguments: Any, **options: Any) -> Any:
        result = getattr(self.__wrapped__, name)(*arguments, **options)
        return self if chains else result

    setattr(FusedModule, name, method)


# The wrapped module's class may have its own ways to do these.
for _name in ("train", "_apply"):
    _delegate(_name, chains=True)
for _name in (
    "state_dict",
    "load_state_dict",
    "_load_from_state_dict",
    "register_buffer",
    "register_parameter",
):
    _delegate(_name, chains=False)
