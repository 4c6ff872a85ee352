"""One function for each row of the operator table. Their types are in _operators.pyi."""

from tilery import _signatures
from tilery._core import operators as _table
from tilery._fuse import detour as _detour
from tilery._fuse import purity as _purity

_FUNCTIONS = {
    row.name: _signatures.define(row, row.try_call, detour=_detour.detour_of(row.name))
    for row in _table.table()
}
_purity.COMPUTING.update(map(id, _FUNCTIONS.values()))

globals().update(_FUNCTIONS)

__all__ = list(_FUNCTIONS)
