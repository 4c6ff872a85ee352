"""One function for each row of the operator table. Their types are in _operators.pyi."""

from collections.abc import Callable as _Callable
from typing import Any as _Any

from tilery import _signatures
from tilery._core import operators as _table
from tilery._trace import guards as _guards
from tilery._trace.operators import fused_operator as _fused_operator


def _slow_path_of(name: str) -> _Callable[..., _Any]:
    def call(out: object, *arguments: object) -> _Any:
        if _signatures.is_compiling():
            from tilery._torch import compiler

            return compiler.deliver(compiler.call_operator(name, *arguments), out)
        return _fused_operator(name).call((arguments, {}), out)

    return call


_FUNCTIONS = {
    row.name: _signatures.define(row, row.try_call, slow_path=_slow_path_of(row.name))
    for row in _table.table()
}
_guards.PURE.update(map(id, _FUNCTIONS.values()))

globals().update(_FUNCTIONS)

__all__ = list(_FUNCTIONS)
