"""The stand-in for a torch tensor."""

# Its attributes cannot be set, and its methods give stand-ins.
# mypy: disable-error-code="override"

from typing import Any, Self

import torch

from tilery._fuse import torch_calls
from tilery._fuse.calls import Function
from tilery._fuse.torch_state import TorchState
from tilery._fuse.torch_views import VIEWS
from tilery._fuse.trace import Trace
from tilery._fuse.tracer import Tracer, unsupported

_NOWHERE = torch.device("meta")


class TorchTracer(Tracer, torch.Tensor):  # type: ignore[misc]
    """A real tensor, with no elements behind it, because torch's C++ reads whatever `isinstance`
    calls one. Each method and property that it inherits goes to `__torch_function__`.
    """

    __format__ = object.__format__

    def __new__(cls, trace: Trace, value: int, source: object = None) -> Self:
        dtype = getattr(torch, trace.dtype(value))
        trace.state.check()
        self = torch.Tensor._make_wrapper_subclass(
            cls,
            (),
            dtype=dtype,
            device=_NOWHERE,
            requires_grad=dtype.is_floating_point and torch.is_grad_enabled(),
            dispatch_layout=True,
        )
        if isinstance(source, torch.nn.Parameter):
            self._is_param = True
        return self

    @classmethod
    def __torch_dispatch__(cls, function: Any, _: Any, arguments: Any, *__: Any) -> Any:
        if function is not torch.ops.prim.layout.default:
            unsupported(f"a call that runs {function} on a value itself, as torch.tensor does,")
        # Autograd asks for the layout of each input that a Function must give a gradient to. An
        # exception at that point would end the process.
        arguments[0]._trace.state.met_function = True
        return torch.strided

    @staticmethod
    def _state(follows_autocast: bool) -> TorchState:
        return TorchState(follows_autocast)

    @staticmethod
    def _watches() -> list[Any]:
        return [(torch.get_default_dtype, (), torch.get_default_dtype())]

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

    def __pos__(self) -> Tracer:
        """As a tensor's, this makes no new one."""
        return self

    def dim(self) -> int:
        return self.ndim


def _method(name: str, translation: Function, **fixed: object) -> Function:
    label = f"Tensor.{name}"
    return lambda *given, **options: torch_calls.call(label, translation, given, options | fixed)


for _name, _translation in torch_calls.METHODS.items():
    if hasattr(torch.Tensor, _name):
        setattr(TorchTracer, _name, _method(_name, _translation))
    # Those that change a shape or a flag in place are no assignment of values.
    if hasattr(torch.Tensor, f"{_name}_") and _name not in VIEWS:
        setattr(TorchTracer, f"{_name}_", _method(f"{_name}_", _translation, inplace=True))
