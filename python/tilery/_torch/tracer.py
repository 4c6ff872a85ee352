"""The tracer for a tensor, and the trace of a function of tensors."""

# Its attributes cannot be set, and its methods give tracers.
# mypy: disable-error-code="override"

import contextlib
import itertools
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from tilery._graph import views
from tilery._graph.builder import Builder, UnsupportedError, Value
from tilery._graph.graph import ROWS, Graph, ValueType, dtype_name
from tilery._graph.memory import View
from tilery._torch import fragments, modes, symbolic
from tilery._torch.fragments import Call, Fragment, Layout, Operand, Result
from tilery._trace import trees
from tilery._trace.launch import NewArray
from tilery._trace.number import ACTIVE, Slot, Traced, concrete
from tilery._trace.trace import Trace
from tilery._trace.tracer import Origin, Tracer

_NOWHERE = torch.device("meta")
_CPU = torch.device("cpu")
_DTYPES = {getattr(torch, name) for name in ROWS["copy"].dtypes}
OWN_MODULES = {
    None,
    "_operator",
    "torch",
    "torch._tensor",
    "torch.functional",
    "torch.nn.functional",
}
OWN_MODULES |= {
    f"torch.{name}"
    for name in ("_C._nn", "_C._linalg", "_C._special", "_ops.aten", "_ops.prims", "_ops.tilery")
}


class TorchTracer(Tracer, Operand, torch.Tensor):  # type: ignore[misc]
    """A real tensor, with no elements behind it, because torch's C++ reads whatever `isinstance`
    calls one. Each method and property that it inherits goes to `__torch_function__`.
    """

    _trace: "TorchTrace"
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
        return record(self._trace, getattr(operator, f"__{method}__"), operands, {})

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
    device = torch.device(array.device) if type(array).__name__ == "Spec" else _CPU
    strides = modes.dense_strides(array.shape, range(len(array.shape)))
    return Layout(torch.Size(array.shape), strides, getattr(torch, dtype_name(array.dtype)), device)


class _Foreign(Operand):
    """A value of another library's array, as one of torch's functions sees it."""

    def __init__(self, value: Value) -> None:
        self.value, self._layout = value, layout_of(value)


class _Watcher(torch.overrides.TorchFunctionMode):
    """Sees the calls on real tensors too, since one may write to a tensor that the graph reads."""

    def __init__(self, trace: "TorchTrace") -> None:
        self._trace = trace

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        options = kwargs or {}
        if ACTIVE.get() is not self._trace:
            return function(*args, **options)
        if TorchTracer in types:
            return record(self._trace, function, args, options)
        if not any(issubclass(kind, Traced) for kind in types):
            self._trace.before_torch_call(function, args, options)
        return function(*args, **options)


class TorchTrace(Trace):
    library = "torch"
    array_class = torch.Tensor
    floats_vary = True
    """Whether the floats that the function gives to torch may differ in the next call."""

    def __init__(self, name: str, leaves: Sequence[Any], is_planned: bool = False) -> None:
        sizes = [x.shape for x in leaves if isinstance(x, torch.Tensor) and modes.is_opaque(x)]
        self._is_symbolic = (
            symbolic.shape_environment([list(leaves), list(map(list, sizes))]) is not None
        )
        super().__init__(name, leaves, is_planned)
        self.trains = torch.is_grad_enabled()
        """Whether the graph that is being built is to have gradients."""
        self.met_function = False
        self._made: set[int] = set()
        """The tensors that the last flush made, which only tracers know."""
        self.guards[torch.get_default_dtype] = (
            torch.get_default_dtype,
            None,
            torch.get_default_dtype(),
        )
        self._has_tangents = self.trains and torch._C._is_fwd_grad_enabled()

    def new_builder(self) -> Builder:
        self._graph_device: torch.device | None = None
        self._captured: dict[int, int] = {}
        # The graph's tensors, with their versions. Their storages are looked up only on demand.
        self._read: list[tuple[torch.Tensor, int | None]] = []
        self._storages: list[int] = []
        return symbolic.SymbolicBuilder() if self._is_symbolic else Builder()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            # A plan keeps its planned dtypes, so only an autocast inside the function counts.
            for device, _ in modes.autocasting() if self.is_planned else ():
                stack.enter_context(torch.autocast(device, enabled=False))
            stack.enter_context(_Watcher(self))
            yield

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        # The watcher would only pass each call on, and a launch makes several for each tensor.
        count = torch._C._len_torch_function_stack()
        is_on_top = count > 0 and type(torch._C._get_function_stack_at(count - 1)) is _Watcher
        with (
            super().paused(),
            torch.overrides._pop_mode_temporarily() if is_on_top else contextlib.nullcontext(),
        ):
            yield

    def can_trace(self, array: Any) -> bool:
        if not isinstance(array, torch.Tensor) or not modes.is_plain(array):
            return False
        return array.dtype in _DTYPES

    def new_tracer(self, dtype: Any) -> Any:
        if type(dtype) is str:
            dtype = getattr(torch, dtype)
        tracer = torch.Tensor._make_wrapper_subclass(
            TorchTracer,
            (),
            dtype=dtype,
            device=_NOWHERE,
            requires_grad=self._has_tangents
            and dtype.is_floating_point
            and torch.is_grad_enabled(),
            dispatch_layout=True,
        )
        return self.register(tracer)

    def wrap(self, view: View, operands: Sequence[Any] = (), layout: Layout | None = None) -> Any:
        kind = self.builder.types[view.read().index]
        if layout is None:
            strides = modes.dense_strides(kind.shape, _order_like(len(kind.shape), operands))
            layout = Layout(
                torch.Size(kind.shape),
                strides,
                getattr(torch, kind.dtype),
                self._graph_device or _CPU,
            )
        tracer = self.new_tracer(layout.dtype)
        tracer._view, tracer._type, tracer._layout = view, kind, layout
        return tracer

    def result_of(self, tracer: Any) -> Value:
        shape, strides, *_ = tracer._layout
        value = super().result_of(tracer)
        return (
            views.contiguous(value)
            if self._is_symbolic or modes.is_row_major(shape, strides)
            else value
        )

    def new_array(self, tracer: Any) -> NewArray:
        shape, dtype, _ = tracer._type
        return shape, modes.dense_strides(shape, _order_like(len(shape), [tracer])), dtype

    def run(self, graph: Graph, outs: Any, arguments: list[Any], roots: Sequence[Any]) -> Any:
        with (
            torch.inference_mode(False) if self.trains else contextlib.nullcontext(),
            torch.set_grad_enabled(self.trains),
        ):
            made = list(super().run(graph, outs, arguments, roots))
            # A later view of the real tensor must be a view where it was one of the tracer.
            for position, (root, tensor) in enumerate(zip(roots, made, strict=False)):
                shape, strides, *_ = root._layout
                if (
                    not modes.is_opaque(tensor)
                    and 0 not in strides
                    and not modes.have_same_order(shape, strides, tensor.stride())
                ):
                    made[position] = tensor.new_empty_strided(shape, strides).copy_(tensor)
        self._made = {id(tensor) for tensor in made[: len(roots)]}
        return made

    def flush(self, reason: object = "a call") -> None:
        self._made = set()
        with torch._C._EnableTorchFunction():
            super().flush(reason)

    def enter(self, device: torch.device) -> None:
        """One graph has one device, and has gradients only if it began with them."""
        turns_on = not self.trains and torch.is_grad_enabled()
        if turns_on or (self._graph_device is not None and device != self._graph_device):
            self.flush("turning gradients on" if turns_on else "using a second device")
            self.trains |= turns_on
        self._graph_device = device
        if self._has_tangents and not torch._C._is_fwd_grad_enabled():
            self.check()

    def begin_step(self, operands: Sequence[Any]) -> None:
        self.enter(
            next(
                (x.device for x in operands if isinstance(x, torch.Tensor)),
                self._graph_device or _CPU,
            )
        )

    def detaches(self) -> bool:
        return self.trains and not torch.is_grad_enabled()

    def end_step(self, value: Value) -> Value:
        return views.detach(value) if self.detaches() else value

    def read_all(self, given: Any) -> Any:
        with torch._C.DisableTorchFunction():
            return super().read_all(given)

    def prepare(self, name: str, arguments: Sequence[Any]) -> Sequence[Any]:
        return modes.autocast(name, arguments, (self._graph_device or _CPU).type)

    def check(self) -> None:
        # The forward pass of an autograd.Function runs with forward mode turned off.
        inside = self._has_tangents and not torch._C._is_fwd_grad_enabled()
        if self.met_function or (inside and not torch.is_inference_mode_enabled()):
            raise TypeError(
                "a torch.autograd.Function or a checkpoint, whose backward would be lost, is not "
                "supported in a fused function"
            )

    def finish_graph(self, results: Sequence[Value]) -> tuple[Graph, list[Any]]:
        # An extension may write to a tensor in a call that nobody sees, but it counts the write.
        with torch._C.DisableTorchFunction():
            for tensor, version in self._read:
                if version is not None and tensor._version != version:
                    raise ValueError(
                        f"a tensor of shape {tuple(tensor.shape)} was changed in place after the "
                        "fused arithmetic had used it; use a clone of it"
                    )
        return super().finish_graph(results)

    def input(self, array: Any, slot: Slot | None, kind: ValueType, name: str) -> int:
        if isinstance(array, torch.Tensor):
            self._read.append((array, None if array.is_inference() else array._version))
        return self.builder.input(slot or array, kind, name)

    def index_of(self, tensor: Any, kind: ValueType) -> int:
        """Where the graph has the value of a tracer, or of a real tensor of that type."""
        if type(tensor) is TorchTracer:
            return self.view_of(tensor).read().index
        # A real tensor needs no copy, since each call that might write to it is seen.
        if (index := self._captured.get(id(tensor))) is None:
            self.pool.is_reusable = False
            index = self._captured[id(tensor)] = self.input(tensor, None, kind, Tracer._name)
        return index

    def snapshot(self, array: Any) -> View:
        if not isinstance(array, torch.Tensor):
            return super().snapshot(array)
        return View(Value(self.builder, self.index_of(array, self.type_of(array))))

    def is_read(self, values: Any) -> bool:
        """Whether the graph reads the memory of any tensor among the values."""
        self._storages += [modes.storage_of(x) for x, _ in self._read[len(self._storages) :]]
        tensors = (x for x in trees.leaves_of(values) if isinstance(x, torch.Tensor))
        return not {*map(modes.storage_of, tensors)}.isdisjoint(self._storages)

    def before_real_call(self, written: Sequence[Any]) -> None:
        with self.paused():
            is_read = self.is_read(written)
        if is_read:
            self.flush("writing to a tensor that the graph reads")

    def before_torch_call(self, function: Any, arguments: Any, options: Any) -> None:
        name = function.__name__
        if name in fragments.QUERIES or (
            name == "__get__" and function.__self__.__name__ != "data"
        ):
            return
        self.pool.is_reusable = False
        if self.is_read((arguments, options)):
            try:
                is_harmless = (
                    name != "__get__" and not _fragment_for(function, arguments, options)[1].writes
                )
            except UnsupportedError:
                is_harmless = False
            if not is_harmless:
                self.flush(f"{name} of a tensor that the graph reads")

    def write(self, target: Any, value: Value, part: View | None = None) -> Tracer:
        if self.detaches():
            raise UnsupportedError("writing in place with gradients turned off")
        return super().write(target, value, part)

    def needs(self, result: Result, returned: Any) -> bool:
        """Whether anything may read that one of a call's results."""
        return True

    def as_number(self, tensor: Any) -> Any:
        """A tensor of rank 0 on the CPU reaches a GPU's kernel as a number."""
        source = tensor._source if type(tensor) is TorchTracer else tensor
        if (
            not isinstance(source, torch.Tensor)
            or modes.is_opaque(source)
            or (source.requires_grad and self.trains)
        ):
            raise UnsupportedError(
                "a tensor on the CPU that is no plain number, beside one on a GPU,"
            )
        if source is not tensor and tensor._slot and self.defers_updates and not self.has_flushed:
            return self.pool.formula(torch.Tensor.item, [tensor._slot])
        self.pool.is_reusable = False
        return source.item()

    def give_values(self, kept: Sequence[Any]) -> dict[int, Any]:
        moved: dict[int, Any] = {}
        for tracer in kept:
            # A tensor that others may know keeps its own object, and the tracer becomes its alias.
            source = tracer._source
            is_private = id(source) in self._made and id(source) not in moved
            tensor = source if is_private else torch.ops.aten.alias(moved.get(id(source), source))
            tracer.__class__, tensor.__class__ = type(tensor), TorchTracer
            tracer.__dict__, tensor.__dict__ = tensor.__dict__, {}
            torch._C._swap_tensor_impl(tracer, tensor)
            if is_private:
                moved[id(tensor)] = tracer
        return moved


def _order_like(rank: int, operands: Sequence[Any]) -> Sequence[int]:
    """The order in memory that tilery gives a result's axes: that of the largest such operand."""
    if operands and isinstance(operands[0], str) and operands[0] in ("matmul", "linear"):
        return range(rank)
    layouts = [x._layout for x in operands if type(x) is TorchTracer and x.ndim == rank]
    if not layouts or symbolic.shape_environment([[*x.shape, *x.strides] for x in layouts]):
        return range(rank)
    shape, strides, *_ = max(layouts, key=lambda layout: layout.shape.numel())
    moving = [axis for axis in range(rank) if shape[axis] > 1 and strides[axis] > 0]
    ordered = iter(sorted(moving, key=lambda axis: -strides[axis]))
    return [next(ordered) if axis in moving else axis for axis in range(rank)]


def _fragment_for(
    function: Any, arguments: Any, options: Any, varies: bool = True
) -> tuple[Call, Fragment]:
    # Any other function may do more than its operators show.
    if (
        getattr(function, "__module__", None) not in OWN_MODULES
        or function is torch.Tensor.__deepcopy__
    ):
        raise UnsupportedError(getattr(function, "__name__", "a call"))
    call = Call(function, arguments, options, varies)
    return call, fragments.fragment_for(call)


def call(function: Any, arguments: Any, options: Mapping[str, Any]) -> Any:
    """What `__torch_function__` does for any traced value."""
    given = (tuple(arguments), dict(options))
    trace = next((x._trace for x in trees.leaves_of(given) if isinstance(x, Tracer)), None)
    if trace is None:
        arguments, options = trees.map_leaves(concrete, given)
        return function(*arguments, **options)
    if isinstance(trace, TorchTrace):
        return record(trace, function, arguments, options)

    def translation(*values: Any, **named: Any) -> Any:
        foreign = trees.map_leaves(
            lambda x: _Foreign(x) if type(x) is Value else x, (values, named)
        )
        found, fragment = _fragment_for(function, *foreign)
        if fragment.writes or any(result.position is None for result in fragment.results):
            raise UnsupportedError(f"{function.__name__} of another library's array")
        made = fragment.add_to(trace.builder, [x.value.index for x in found.tensors], found.floats)
        return trees.map_leaves(
            lambda x: Value(trace.builder, made[x.position or 0]) if type(x) is Result else x,
            fragment.returned,
        )

    return trace.translate(function, translation, arguments, options)


def record(trace: TorchTrace, function: Any, arguments: Any, options: Mapping[str, Any]) -> Any:
    try:
        with torch._C.DisableTorchFunction():
            found, fragment = _fragment_for(function, arguments, options, trace.floats_vary)
            if not fragment.results and not fragment.writes:
                return fragment.returned
            return _splice(trace, found, fragment)
    except UnsupportedError as error:
        reason = str(error)
    return trace.fall_back(function, arguments, options, reason)


def _splice(trace: TorchTrace, found: Call, fragment: Fragment) -> Any:
    """Adds a call's fragment to the graph, and gives what the call returns."""
    trace.enter(fragment.device)
    for guard in fragment.guards:
        trace.guards[guard[0]] = guard
    tensors, returned, builder = found.tensors, fragment.returned, trace.builder
    if fragment.is_simple:
        inputs = list(map(trace.index_of, tensors, fragment.types))
        return _tracer_for(
            trace, found, returned, 0, fragment.add_to(builder, inputs, found.floats)
        )

    if any(x.position is None and trace.needs(x, returned) for x in fragment.results):
        raise UnsupportedError("a result that only PyTorch's own kernel gives")
    targets = {position: trace.lift(tensors[position]) for position in fragment.writes}
    if len(targets) > 1 and (trace.is_planned or any(x._origin for x in targets.values())):
        # One write might be refused after another has been made.
        raise UnsupportedError("writing to several views at once")
    inputs = [
        builder.number(trace.as_number(x))
        if n in fragment.scalars
        else trace.index_of(x, fragment.types[n])
        for n, x in enumerate(tensors)
    ]
    made = fragment.add_to(builder, inputs, found.floats)
    roots = [trace.write(targets[n], Value(builder, made[at])) for n, at in fragment.writes.items()]
    positions = itertools.count()

    def replace(leaf: Any) -> Any:
        position = next(positions)
        return _tracer_for(trace, found, leaf, position, made) if type(leaf) is Result else leaf

    returned = trees.map_leaves(replace, returned)
    for root in roots:
        trace.settle(root)
    return returned


def _tracer_for(
    trace: TorchTrace, found: Call, result: Result, position: int, made: list[int]
) -> Any:
    if result.position is None:
        return None
    parent = None if result.operand is None else found.tensors[result.operand]
    if result.is_operand:
        return parent
    value, function, steps = (
        Value(trace.builder, made[result.position]),
        found.function,
        result.steps,
    )
    if trace.trains and not torch.is_grad_enabled():
        value, function, steps = (
            views.detach(value),
            torch.no_grad()(function),
            (*steps, ("detach", ())),
        )
    if parent is None:
        return trace.wrap(View(value), (), result.layout)
    whole = trace.view_of(parent := trace.lift(parent))
    tracer = trace.wrap(View(value, whole.memory, whole.steps + steps), (), result.layout)
    tracer._origin = Origin(function, found.arguments, found.options, parent, position)
    return tracer
