"""The tracer for a tensor."""

# Its attributes cannot be set, and its methods give tracers.
# mypy: disable-error-code="override"

import operator
from typing import TYPE_CHECKING, Any

import torch

from tilery._graph.graph import dtype_name
from tilery._torch import modes
from tilery._torch.fragments import Layout, Operand
from tilery._trace.tracer import Tracer

if TYPE_CHECKING:
    from tilery._torch.trace import TorchTrace

CPU = torch.device("cpu")


class TorchTracer(Tracer, Operand, torch.Tensor):  # type: ignore[misc]
    """A real tensor, with no elements behind it, because torch's C++ reads whatever `isinstance`
    calls one. Each method and property that it inherits goes to `__torch_function__`.
    """

    _trace: "TorchTrace"
    _is_private = False
    """Whether a kernel made its real tensor, which nothing else can then know."""
    T, mT, __array__ = torch.Tensor.T, torch.Tensor.mT, torch.Tensor.__array__  # type: ignore[assignment]  # noqa: N815

    @classmethod
    def __torch_dispatch__(cls, function: Any, _: Any, arguments: Any, *__: Any) -> Any:
        if function is not torch.ops.prim.layout.default:
            raise TypeError(
                f"a call that runs {function} on a value itself, as torch.tensor does, is not "
                "supported in a fused function"
            )
        # Autograd asks for the layout of each input that a Function must give a gradient to. An
        # exception at that point would end the process.
        arguments[0]._trace.met_function = True
        return torch.strided

    def _adopt(self, array: Any) -> None:
        self._source, self._view, self._origin = array, None, None
        self._layout = layout_of(array)
        self._type = self._layout.value_type
        if isinstance(array, torch.nn.Parameter):
            self._is_param = True

    def _operate(self, method: str, *operands: Any) -> Any:
        return self._trace.record(getattr(operator, f"__{method}__"), operands, {})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or self._source is None:
            raise AttributeError(f"the tensor has no attribute {name}")
        # A user may have set it on the real tensor, or may yet do so on the next one.
        self._trace.pool.is_reusable = False
        return getattr(self._source, name)

    @property
    def shape(self) -> torch.Size:
        return self._layout.shape

    @property
    def dtype(self) -> torch.dtype:
        return self._layout.dtype

    @property
    def device(self) -> torch.device:
        return self._layout.device

    def size(self, dim: int | None = None) -> Any:
        return self._layout.shape if dim is None else self._layout.shape[dim]

    def dim(self) -> int:
        return len(self._layout.shape)


def layout_of(array: Any) -> Layout:
    """A Spec, or an array of another library, counts as a contiguous tensor."""
    if isinstance(array, torch.Tensor):
        return Layout.of(array)
    device = torch.device(array.device) if type(array).__name__ == "Spec" else CPU
    strides = modes.dense_strides(array.shape, range(len(array.shape)))
    return Layout(torch.Size(array.shape), strides, getattr(torch, dtype_name(array.dtype)), device)
