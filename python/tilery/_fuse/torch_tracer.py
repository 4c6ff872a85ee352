"""The stand-in for a torch tensor."""

from typing import Any

import torch

from tilery._fuse import torch_calls
from tilery._fuse.calls import Function
from tilery._fuse.tracer import Tracer


class TorchTracer(Tracer):
    __slots__ = ()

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
