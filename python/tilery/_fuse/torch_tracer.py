"""The stand-in for a torch tensor."""

import sys
from typing import Any

import torch

from tilery._fuse import torch_calls
from tilery._fuse.calls import Function
from tilery._fuse.torch_state import TorchState
from tilery._fuse.tracer import Tracer, unsupported


class TorchTracer(Tracer):
    __slots__ = ()

    @staticmethod
    def _state(follows_autocast: bool) -> TorchState:
        return TorchState(follows_autocast)

    @staticmethod
    def _watches() -> list[Any]:
        return [(torch.get_default_dtype, (), torch.get_default_dtype())]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """isinstance asks for this, which is the only sign that two of torch's functions give.

        It cannot always say Tensor, because torch's C++ would then read this object as one.
        """
        asker = sys._getframe(1).f_code
        if asker.co_qualname.startswith("unwrap_dead_wrappers") and torch.is_grad_enabled():
            unsupported("a torch.autograd.Function, whose backward would be lost,")
        return torch.Tensor if asker is torch.is_tensor.__code__ else type(self)

    def _operate(self, name: str, *operands: object) -> Tracer:
        if name == "matmul":
            product: Tracer = torch_calls.call("@", torch_calls.TABLE[name], operands, {})
            return product
        result = super()._operate(name, *operands)
        torch_calls.require_default_dtype(name, operands, result)
        return result

    @property
    def shape(self) -> torch.Size:
        return torch.Size(self._trace.shape(self._value))

    @property
    def dtype(self) -> Any:
        return getattr(torch, self._dtype)

    @property
    def is_cuda(self) -> bool:
        return bool(self.device.type == "cuda")

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def __imatmul__(self, other: object) -> Tracer:
        """As a tensor's, this makes a new one."""
        return self._operate("matmul", self, other)

    def dim(self) -> int:
        return self.ndim


def _method(name: str, translation: Function, **fixed: object) -> Function:
    label = f"Tensor.{name}"
    return lambda *given, **options: torch_calls.call(label, translation, given, options | fixed)


for _name, _translation in torch_calls.METHODS.items():
    if hasattr(torch.Tensor, _name):
        setattr(TorchTracer, _name, _method(_name, _translation))
    # Those that change a shape or a flag in place are no assignment of values.
    if hasattr(torch.Tensor, f"{_name}_") and _name not in torch_calls.VIEWS:
        setattr(TorchTracer, f"{_name}_", _method(f"{_name}_", _translation, inplace=True))
