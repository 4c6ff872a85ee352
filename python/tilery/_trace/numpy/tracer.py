"""The tracers and traces for NumPy's and CuPy's arrays, and for JAX's."""

import copy
import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from tilery._graph import ops, views
from tilery._graph.builder import UnsupportedError, Value
from tilery._graph.memory import View
from tilery._trace import trees
from tilery._trace.numpy import oracle
from tilery._trace.numpy.oracle import TABLE
from tilery._trace.trace import Trace
from tilery._trace.tracer import ARITHMETIC, Function, Origin, Tracer

_RENAMED = """sub:subtract mul:multiply div:divide pow:power neg:negative abs:absolute eq:equal
    ne:not_equal lt:less le:less_equal gt:greater ge:greater_equal bitwise_not:invert copy:positive
    bitwise_left_shift:left_shift bitwise_right_shift:right_shift"""
UFUNCS = dict(pair.split(":") for pair in _RENAMED.split())
"""The ufunc behind a Python operator, where its name is not that of tilery's operator."""

_METHODS = """sum prod mean var std max min argmax argmin all any cumsum cumprod clip round astype
    squeeze swapaxes ravel dot take repeat"""


class ArrayTracer(Tracer):
    """What the three libraries share."""

    _trace: "ArrayTrace"

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """isinstance asks for this. These libraries' C code does not, so it is never misled."""
        return self._trace.array_type or type(self)

    @property
    def dtype(self) -> Any:
        return oracle.numpy_dtype(self._type.dtype)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __deepcopy__(self, memo: object = None) -> Any:
        return self._trace.translate(copy.copy, ops.copy, (self,))

    __copy__ = __deepcopy__


class NumpyTracer(ArrayTracer):
    _is_scalar = False
    """An element, or a result of rank 0, is a scalar: a value of its own that never changes."""

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self.dtype.type if self._is_scalar else np.ndarray

    def _adopt(self, array: Any) -> None:
        super()._adopt(array[()] if self._is_scalar else array)


class ArrayTrace(Trace):
    library = "cupy"
    tracer_type: type[Tracer] = ArrayTracer
    ask = staticmethod(oracle.ask_numpy)

    def translation_of(self, name: str) -> Function:
        return functools.partial(TABLE.get(UFUNCS.get(name, name), _refuse), self.ask)

    def wrap_view(self, view: View, origin: Origin) -> Any:
        # Whether these copy depends on the strides, which only the real array has.
        is_ravel = origin.function in _RAVELS
        if is_ravel or (
            origin.function in _RESHAPES and _merges_axes(origin.parent.shape, view.read().shape)
        ):
            view.memory.refusal = "writing to an array that reshape may or may not have copied"
        return super().wrap_view(view, origin)


class NumpyTrace(ArrayTrace):
    library = "numpy"
    tracer_type = NumpyTracer

    def seed_maker(self) -> Function:
        return functools.partial(np.random.randint, 2**63 - 1)

    def wrap(self, view: View, operands: Sequence[Any] = ()) -> Any:
        tracer: Any = super().wrap(view, operands)
        tracer._is_scalar = tracer.ndim == 0
        return tracer

    def wrap_view(self, view: View, origin: Origin) -> Any:
        value = view.read()
        is_element = origin.function is operator.getitem and value.ndim == 0
        if is_element and not any(item is ... for item in trees.leaves_of(origin.arguments[1])):
            return self.wrap(View(ops.copy(value)))
        if getattr(origin.parent, "_is_scalar", False):
            return self.wrap(View(ops.copy(value)))
        tracer = super().wrap_view(view, origin)
        tracer._is_scalar = False
        return tracer

    def apply_python(self, method: str, operands: Sequence[Any]) -> Any:
        if getattr(operands[0], "_is_scalar", False):
            if method == "setitem":
                return self.fall_back(operator.setitem, operands, {})
            method = _without_assignment(method)
        result = super().apply_python(method, operands)
        if method == "getitem" and type(result) is NumpyTracer and not result._is_scalar:
            self._share_if_view(result, *operands)
        return result

    def _share_if_view(self, result: Tracer, x: Tracer, key: Any) -> None:
        """A scalar among the indices counts as an integer, so NumPy gives a view. The graph has a
        lookup, which no write could pass through.
        """
        arrays = [item for item in trees.leaves_of(key) if isinstance(item, Tracer)]
        if (
            result._view is None
            or not arrays
            or not all(getattr(i, "_is_scalar", 0) for i in arrays)
        ):
            return
        origin = Origin(operator.getitem, (x, key), {}, x, 0)
        if x._is_exposed:
            self.flush("indexing by a computed integer")
            result._adopt(self.remake(origin))
            result._is_exposed = True
            return
        memory = self.view_of(x).memory
        memory.refusal = "writing to an array that has a view at a computed index"
        result._view, result._origin = View(result._view.read(), memory), origin


class JaxTrace(ArrayTrace):
    """JAX's arrays never change: `+=` binds the name to a new one."""

    library = "jax"
    ask = staticmethod(oracle.ask_jax)

    def apply_python(self, method: str, operands: Sequence[Any]) -> Any:
        if method == "setitem":
            return self.fall_back(operator.setitem, operands, {})
        return super().apply_python(_without_assignment(method), operands)


def _refuse(*_: object) -> Value:
    raise UnsupportedError("this operator")


def _without_assignment(method: str) -> str:
    return method[1:] if method[0] == "i" and method[1:] in ARITHMETIC else method


def _merges_axes(before: Sequence[int], after: Sequence[int]) -> bool:
    """Whether a reshape does more than add or drop extents of 1, and so depends on the strides."""
    old, new = ([extent for extent in shape if extent != 1] for shape in (before, after))
    return len(old) > 1 and old != new


def _calling(name: str) -> Function:
    return lambda array, *given, **options: getattr(array, name)(*given, **options)


def _add_method(name: str, translation: Function) -> Function:
    function = _calling(name)

    def method(self: ArrayTracer, *given: Any, **options: Any) -> Any:
        bound = functools.partial(translation, self._trace.ask)
        return self._trace.translate(function, bound, (self, *given), options, options.get("out"))

    setattr(ArrayTracer, name, method)
    return function


def _transpose(x: Value, *axes: Any) -> Value:
    return views.transpose(x) if axes in ((), (None,)) else views.permute(x, *axes)


_RESHAPES: set[object] = {np.reshape}
_RAVELS: set[object] = {np.ravel}
_OWN_METHODS: dict[str, Function] = {
    "reshape": views.reshape,
    "transpose": _transpose,
    "flatten": lambda x: ops.copy(views.reshape(x, -1)),
    "copy": lambda x: ops.copy(views.contiguous(x)),
}


def add_methods() -> None:
    """Call this once the table is full."""
    methods = {name: TABLE[name] for name in _METHODS.split()}
    methods |= {name: oracle.without_oracle(each) for name, each in _OWN_METHODS.items()}
    functions = {name: _add_method(name, each) for name, each in methods.items()}
    _RESHAPES.add(functions["reshape"])
    _RAVELS.add(functions["ravel"])
