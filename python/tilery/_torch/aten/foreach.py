"""The operators on lists of tensors, of which optimisers are made. Each is a call for each tensor.
On a GPU the executor brings their kernels together again.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch

from tilery._graph.builder import UnsupportedError
from tilery._torch.aten.table import DECOMPOSITIONS


def _with_value(name: str) -> Callable[..., Any]:
    return lambda x, a, b, value=1: getattr(x, name)(a, b, value=value)


_SPECIAL: dict[str, Callable[..., Any]] = {
    **{name: _with_value(name) for name in ("addcmul", "addcmul_", "addcdiv", "addcdiv_")},
    "norm": lambda x, ord=2, dtype=None: torch.linalg.vector_norm(x, ord, dtype=dtype),
    "copy": lambda x, source, non_blocking=False: x.clone().copy_(source),
    "pow": torch.pow,
    "maximum": torch.clamp_min,
    "minimum": torch.clamp_max,
    "maximum_": torch.clamp_min_,
    "minimum_": torch.clamp_max_,
}


def _for_each(op: Any, *arguments: Any, **options: Any) -> Any:
    name = op.overloadpacket.__name__.removeprefix("_foreach_")
    function = _SPECIAL.get(name) or getattr(torch.Tensor, name, None)
    counts = {len(each) for each in arguments if isinstance(each, list | tuple)}
    if (
        function is None
        or len(counts) != 1
        or (name.startswith("addc") and op._overloadname == "Tensor")
    ):
        raise UnsupportedError(str(op))
    results = [
        function(
            *(each[n] if isinstance(each, list | tuple) else each for each in arguments), **options
        )
        for n in range(counts.pop())
    ]
    return None if name.endswith("_") else results


for _name in torch._C._dispatch_get_all_op_names():
    _packet, _, _overload = _name.removeprefix("aten::").partition(".")
    if _packet.startswith("_foreach_") and not _overload.endswith("out"):
        _op = getattr(getattr(torch.ops.aten, _packet), _overload or "default")
        DECOMPOSITIONS[_op] = functools.partial(_for_each, _op)
