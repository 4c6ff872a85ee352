"""The stand-ins for NumPy's and CuPy's arrays, and for JAX's."""

import math
from typing import Any

import numpy as np

from tilery._fuse import numpy_calls, numpy_math, numpy_oracle, trees, views
from tilery._fuse.calls import Function
from tilery._fuse.trace import Trace, dtype_name
from tilery._fuse.tracer import IN_PLACE, Tracer, unsupported

_UFUNCS = {name: ufunc for ufunc, name in numpy_math.OPERATORS.items()}
_UFUNCS |= {"neg": "negative", "abs": "absolute", "bitwise_not": "invert", "matmul": "matmul"}
_PLAIN_UFUNC = np.ndarray.__array_ufunc__
_METHODS = """sum prod mean var std max min argmax argmin all any cumsum cumprod clip round astype
    squeeze swapaxes ravel dot take repeat"""


class CupyTracer(Tracer):
    """What the three libraries share."""

    @staticmethod
    def _ask(name: str, *operands: Any, **options: Any) -> str:
        return numpy_oracle.ask_numpy(name, *operands, **options)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """isinstance asks for this. These libraries' C code does not, so it is never misled."""
        return self._trace.array_type or type(self)

    @property
    def dtype(self) -> Any:
        return numpy_oracle.numpy_dtype(self._dtype)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def reshape(self, *shape: Any) -> Tracer:
        return views.reshape(self, *shape)

    def transpose(self, *axes: Any) -> Tracer:
        return self.T if axes in ((), (None,)) else views.permute(self, *axes)

    def flatten(self) -> Tracer:
        return +views.reshape(self, -1)

    def copy(self) -> Tracer:
        return +views.contiguous(self)

    def _call(self, name: str, *arguments: object, **options: object) -> Any:
        translation = numpy_calls.TABLE[name]
        return numpy_calls.call(self._trace, self._ask, name, translation, arguments, options)

    def _operate(self, name: str, *operands: object) -> Tracer:
        result: Tracer = self._call(_UFUNCS[name], *operands)
        return result


class NumpyTracer(CupyTracer):
    """An element, or a result of rank 0, is a scalar: a value of its own that never changes."""

    def __init__(self, trace: Trace, value: int, source: object = None) -> None:
        if isinstance(source, np.matrix):
            unsupported("numpy.matrix, whose operators mean something else,")
        if isinstance(source, np.ndarray) and type(source).__array_ufunc__ is not _PLAIN_UFUNC:
            unsupported(f"{type(source).__name__}, which has arithmetic of its own,")
        super().__init__(trace, value, source)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self.dtype.type if self.ndim == 0 and self._is_scalar() else np.ndarray

    def __getitem__(self, index: object) -> Tracer:
        part = super().__getitem__(index)
        is_view = part.ndim > 0 or any(item is ... for item in trees.leaves_of(index))
        return part if is_view else NumpyTracer(self._trace, part._value)

    def _is_scalar(self) -> bool:
        return not self._memory.is_input and not self._trace.shape(self._memory.first_value)


class JaxTracer(CupyTracer):
    @staticmethod
    def _ask(name: str, *operands: Any, **options: Any) -> str:
        import jax

        samples = trees.map_leaves(numpy_oracle.sample, operands)
        return dtype_name(
            jax.eval_shape(lambda: getattr(jax.numpy, name)(*samples, **options)).dtype
        )


def _method(name: str) -> Function:
    return lambda self, *arguments, **options: self._call(name, self, *arguments, **options)


def _unless_scalar(in_place: Function, pure: Function) -> Function:
    return lambda self, other: (pure if self._is_scalar() else in_place)(self, other)


for _name in _METHODS.split():
    setattr(CupyTracer, _name, _method(_name))
# JAX's arrays never change: `+=` binds the name to a new one.
for _name, _pure in IN_PLACE.items():
    setattr(JaxTracer, _name, getattr(Tracer, _pure))
    setattr(NumpyTracer, _name, _unless_scalar(getattr(Tracer, _name), getattr(Tracer, _pure)))
