"""One function for each row of the operator table. Their types are in _operators.pyi."""

from tilery import _signatures
from tilery._core import operators as _table

_FUNCTIONS = {row.name: _signatures.define(row, row.call) for row in _table.table()}

globals().update(_FUNCTIONS)

__all__ = list(_FUNCTIONS)
