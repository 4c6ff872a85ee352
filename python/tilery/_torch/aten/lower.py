"""Runs a call on fake tensors, and lowers each ATen operator that it comes to."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._python_dispatch import TorchDispatchMode

from tilery._graph import ops, views
from tilery._graph.builder import Builder, UnsupportedError, Value
from tilery._graph.graph import ValueType, dtype_name
from tilery._graph.memory import VIEW_NODES, View
from tilery._torch.aten import (  # noqa: F401  They fill the table.
    attention,
    convolution,
    foreach,
    images,
    layers,
    matrix,
    movement,
    ordering,
    parts,
    pointwise,
    random,
    reductions,
    strided,
)
from tilery._torch.aten.table import CONDITIONS, DECOMPOSITIONS, TABLE, WHOLE, Output
from tilery._trace import trees
from tilery._trace.guards import Guard

_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd


def tensors_in(value: object) -> list[torch.Tensor]:
    return [x for x in trees.leaves_of(value) if isinstance(x, torch.Tensor)]


def in_schema_order(op: OpOverload, arguments: Sequence[Any], options: dict[str, Any]) -> list[Any]:
    later = op._schema.arguments[len(arguments) :]
    return [*arguments, *(options.get(each.name, each.default_value) for each in later)]


class Lowerer(TorchDispatchMode):
    """Enter it inside a FakeTensorMode, which works out each result's shape, strides and dtype."""

    def __init__(self, builder: Builder, device: torch.device | None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.builder = builder
        self.device = device
        self.guards: list[Guard] = []
        self.operator_count = 0
        self._views: dict[int, tuple[torch.Tensor, View]] = {}
        self._decomposing: list[OpOverload] = []

    def bind(self, tensor: torch.Tensor, view: View) -> None:
        self._views[id(tensor)] = tensor, view

    def has(self, tensor: torch.Tensor) -> bool:
        return id(tensor) in self._views

    def view_of(self, tensor: torch.Tensor) -> View:
        if not self.has(tensor):
            raise UnsupportedError("a result that only PyTorch's own kernel gives")
        return self._views[id(tensor)][1]

    def __torch_dispatch__(
        self, op: OpOverload, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        results = self._dispatch(op, args, kwargs or {})
        if "_norm" in op.name() and "backward" not in op.name() and "foreach" not in op.name():
            # The statistics that a normalization returns for its backward pass have no gradient.
            for tensor in filter(self.has, tensors_in(results)[1:]):
                self.bind(tensor, View(views.detach(self.view_of(tensor).read())))
        return results

    def _dispatch(self, op: OpOverload, args: Any, options: dict[str, Any]) -> Any:
        if op.namespace == "prim" or op.name().startswith("aten::sym_"):
            return op(*args, **options)
        self.operator_count += 1
        name = op.name().removeprefix("aten::")
        lowering = TABLE.get(name if "." in name else f"{name}.default") or TABLE.get(
            name.partition(".")[0]
        )
        if name in CONDITIONS and not CONDITIONS[name](*in_schema_order(op, args, options)):
            raise UnsupportedError(f"{op} with those strides or dtypes")
        if op in DECOMPOSITIONS:
            return self._decompose(op, DECOMPOSITIONS[op], args, options)
        if op._schema.is_mutable and not _is_composite(op):
            return self._write(op, args, options)
        if lowering is None and _is_composite(op):
            return self._decompose(op, op.decompose, args, options)
        if torch.Tag.nondeterministic_seeded in op.tags and lowering is None:
            raise UnsupportedError(f"{op}, which draws random numbers,")
        if op is torch.ops.aten.lift_fresh.default:
            return self._constant(op(*args), args[0])
        if lowering is None and _decomposition(op) is None:
            raise UnsupportedError(str(op))

        results = op(*args, **options)
        if not (tensors := tensors_in(results)):
            raise UnsupportedError(f"{op}, which gives no tensor,")
        self._require_device(op, tensors[0])
        try:
            if lowering is None:
                raise UnsupportedError(str(op))
            found = self._lower(op, lowering, tensors[0], in_schema_order(op, args, options))
        except UnsupportedError as error:
            decomposition = op.decompose if _is_composite(op) else _decomposition(op)
            if decomposition is None or name in WHOLE:
                raise UnsupportedError(f"{op} ({error})") from None
            made = trees.leaves_of(self._decompose(op, decomposition, args, options))
            found = [self.view_of(x).read() if self.has(x) else None for x in made]
        for tensor, value in zip(trees.leaves_of(results), found, strict=False):
            if tensor is not None and value is not None and value.shape == tensor.shape:
                self.bind(tensor, self._view_for(op, args, tensor, value))
        return results

    def _lower(
        self, op: OpOverload, lowering: Any, first: torch.Tensor, arguments: list[Any]
    ) -> list[Any]:
        out = Output(
            self.builder, tuple(first.shape), dtype_name(first.dtype), first.is_cuda, self.guards
        )
        values = trees.map_leaves(
            lambda x: self.view_of(x).read() if isinstance(x, torch.Tensor) else x, arguments
        )
        return trees.leaves_of(lowering(out, *values))

    def _view_for(self, op: OpOverload, arguments: Any, tensor: torch.Tensor, value: Value) -> View:
        if op.is_view:
            if (view := self.view_of(arguments[0]).derive(value)) is None:
                raise UnsupportedError(f"the view {op}")
            return view
        value = value.to(dtype_name(tensor.dtype))
        # Only a view may seem to be one, so anything else ends in a node that computes.
        is_new = value.node[0] not in ("input", *VIEW_NODES)
        return View(value if is_new else ops.copy(value))

    def _decompose(
        self, op: OpOverload, function: Callable[..., Any], arguments: Any, options: Any
    ) -> Any:
        # Some decompositions lead back to the operator itself, when it has nothing simpler.
        if self._decomposing.count(op) > 1:
            raise UnsupportedError(str(self._decomposing[0]))
        self._decomposing.append(op)
        try:
            with self:
                results = function(*arguments, **options)
        finally:
            self._decomposing.pop()
        if results is NotImplemented:
            raise UnsupportedError(str(op))
        return results

    def _write(self, op: OpOverload, arguments: Any, options: dict[str, Any]) -> Any:
        """An operator that works in place, or has an `out`, is its functional twin and a write."""
        schema = op._schema.arguments
        written = [each for each in schema if each.alias_info and each.alias_info.is_write]
        given = dict(
            zip(
                (each.name for each in schema), in_schema_order(op, arguments, options), strict=True
            )
        )
        targets = tensors_in([given[each.name] for each in written])
        name = op.overloadpacket.__name__
        if all(each.is_out for each in written):
            twin = op.overloadpacket
        elif len(written) == 1 and name.endswith("_"):
            twin = getattr(
                torch.ops.aten, name.replace("__i", "__") if name[:3] == "__i" else name[:-1], None
            )
        else:
            twin = None
        if twin is None or op.namespace != "aten":
            if (decomposition := _decomposition(op)) is None:
                raise UnsupportedError(str(op))
            return self._decompose(op, decomposition, arguments, options)

        outs = {each.name for each in written if each.is_out}
        made = tensors_in(
            self._decompose(
                op, twin, arguments, {k: v for k, v in options.items() if k not in outs}
            )
        )
        shapes = [target.shape for target in targets]
        results = op(*arguments, **options)
        for target, shape, result in zip(targets, shapes, made, strict=True):
            if torch.Tag.inplace_view in op.tags:
                self.bind(target, self.view_of(result))
            elif (
                shape != result.shape
                or not torch.can_cast(result.dtype, target.dtype)
                or (outs and result.dtype != target.dtype)
            ):
                raise UnsupportedError(f"{op} into a tensor of another shape or dtype")
            else:
                value = self.view_of(result).read().to(dtype_name(target.dtype))
                # An operator that updates running statistics gives them no gradient.
                is_statistic = any("batch_norm" in each.name() for each in self._decomposing)
                self.view_of(target).write(views.detach(value) if is_statistic else value)
        return results

    def _constant(self, fake: torch.Tensor, tensor: torch.Tensor) -> torch.Tensor:
        """torch makes a real tensor of a list of indices, or of a number that is assigned."""
        if isinstance(tensor, FakeTensor):
            view = self.view_of(tensor)
        elif tensor.ndim == 0:
            with torch.utils._python_dispatch._disable_current_modes():
                view = View(self.builder.full((), tensor.item(), dtype_name(tensor.dtype)))
        else:
            self._require_device("a constant", tensor)
            kind = ValueType(tuple(tensor.shape), dtype_name(tensor.dtype))
            view = View(
                views.detach(Value(self.builder, self.builder.input(tensor, kind, "a constant")))
            )
        self.bind(fake, view)
        return fake

    def _require_device(self, op: object, result: torch.Tensor) -> None:
        if self.device is None:
            self.device = result.device
        if result.device != self.device and result.ndim > 0:
            raise UnsupportedError(f"{op} from {self.device} to {result.device}")


def _is_composite(op: OpOverload) -> bool:
    return bool(
        torch._C._dispatch_has_kernel(op.name()) and op.has_kernel_for_dispatch_key(_COMPOSITE)
    )


def _decomposition(op: OpOverload) -> Callable[..., Any] | None:
    """Each of the `prims` that decompositions call can be written in ATen again."""
    return (
        getattr(op, "impl_aten", None) if op.namespace == "prims" else decomposition_table.get(op)
    )
