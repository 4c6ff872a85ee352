"""One function for each row of the operator table. Their types are in _operators.pyi."""

from collections.abc import Callable as _Callable
from typing import Any as _Any

from tilery import _signatures
from tilery._core import operators as _table
from tilery._quantized import Quantized as _Quantized
from tilery._trace import guards as _guards
from tilery._trace.operators import fused_operator as _fused_operator


def _slow_path_of(name: str) -> _Callable[..., _Any]:
    def call(out: object, *arguments: object) -> _Any:
        if _signatures.is_compiling():
            from tilery._torch import compiler

            return compiler.deliver(compiler.call_operator(name, *arguments), out)
        return _fused_operator(name).call((arguments, {}), out)

    return call


def _as_quantized(call: _Callable[..., _Any]) -> _Callable[..., _Any]:
    def named(out: object, *arguments: object) -> _Any:
        results = call(out, *arguments)
        return results if results is NotImplemented else _Quantized(*results)

    return named


def _define(row: _table.Operator) -> _Callable[..., _Any]:
    call: _Callable[..., _Any] = row.try_call
    slow_path = _slow_path_of(row.name)
    if row.name == "quantize":
        call, slow_path = _as_quantized(call), _as_quantized(slow_path)
    quantized = _quantized_linear if row.name == "linear" else None
    return _signatures.define(row, call, slow_path=slow_path, quantized=quantized)


def _quantized_linear(*arguments: object, out: object) -> _Any:
    return _FUNCTIONS["quantized_linear"](*arguments, out=out)


_FUNCTIONS = {row.name: _define(row) for row in _table.table()}
_guards.PURE.update(map(id, _FUNCTIONS.values()))

globals().update(_FUNCTIONS)

__all__ = list(_FUNCTIONS)
