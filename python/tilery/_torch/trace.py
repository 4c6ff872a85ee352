"""The trace of a function of tensors: its modes, its devices, and the real tensors it reads."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from tilery._graph import views
from tilery._graph.builder import Builder, UnsupportedError, Value
from tilery._graph.graph import ROWS, Graph, ValueType
from tilery._graph.memory import View
from tilery._torch import autograd, calls, fragments, modes, symbolic
from tilery._torch.fragments import Layout, Result
from tilery._torch.prologue import Prologue
from tilery._torch.tracer import CPU, TorchTracer
from tilery._trace import trees
from tilery._trace.launch import NewArray
from tilery._trace.number import ACTIVE, Slot, Traced
from tilery._trace.trace import Trace, real
from tilery._trace.tracer import Tracer

# What these give can write to a tensor's memory, and no mode sees that.
_EXPOSING = ("numpy", "__array__", "__dlpack__", "data_ptr", "untyped_storage", "storage")
_NOWHERE = torch.device("meta")
_DTYPES = {getattr(torch, name) for name in ROWS["copy"].dtypes}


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
        if prologue := self._trace.prologue:
            prologue.explain(function)
        if TorchTracer in types:
            return self._trace.record(function, args, options)
        if not any(issubclass(kind, Traced) for kind in types):
            self._trace.before_torch_call(function, args, options)
            if prologue:
                return prologue.call(function, args, options)
        return function(*args, **options)


class TorchTrace(Trace):
    library = "torch"
    array_class = torch.Tensor
    floats_vary = True
    """Whether the floats that the function gives to torch may differ in the next call."""
    prologue: Prologue | None = None
    """Where a run that may be replayed keeps its calls on real tensors."""

    def __init__(self, name: str, leaves: Sequence[Any], is_planned: bool = False) -> None:
        sizes = [x.shape for x in leaves if isinstance(x, torch.Tensor) and modes.is_opaque(x)]
        self._is_symbolic = (
            symbolic.shape_environment([list(leaves), list(map(list, sizes))]) is not None
        )
        super().__init__(name, leaves, is_planned)
        self.trains = torch.is_grad_enabled()
        """Whether the graph that is being built is to have gradients."""
        self.met_function = False
        self._exposed: set[int] = set()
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

    def seed_maker(self) -> Callable[[], Any]:
        # A tensor on the graph's device is drawn anew by each replay of a CUDA graph.
        return functools.partial(torch.randint, 2**63 - 1, (), device=self._graph_device or CPU)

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
                self._graph_device or CPU,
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
        for root in roots:
            root._is_private = True
        return made

    def flush(self, reason: object = "a call") -> None:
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
                self._graph_device or CPU,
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
        return modes.autocast(name, arguments, (self._graph_device or CPU).type)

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
            self.note_captured(tensor)
            index = self._captured[id(tensor)] = self.input(tensor, None, kind, Tracer._name)
        return index

    def note_captured(self, array: Any) -> None:
        self.pool.is_reusable &= self.prologue is not None and isinstance(array, torch.Tensor)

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
        self.pool.is_reusable &= self.prologue is None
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
        self.pool.is_reusable &= self.prologue is not None
        self._note_exposure(function, arguments)
        if self.is_read((arguments, options)):
            try:
                is_harmless = (
                    name != "__get__"
                    and not calls.fragment_for(function, arguments, options)[1].writes
                )
            except UnsupportedError:
                is_harmless = False
            if not is_harmless:
                self.flush(f"{name} of a tensor that the graph reads")

    def write(self, target: Any, value: Value, part: View | None = None) -> Tracer:
        if self.detaches():
            raise UnsupportedError("writing in place with gradients turned off")
        return super().write(target, value, part)

    def record(self, function: Any, arguments: Any, options: Mapping[str, Any]) -> Any:
        """Adds a call of torch's to the graph, or else leaves it to torch."""
        try:
            with torch._C.DisableTorchFunction():
                found, fragment = calls.fragment_for(function, arguments, options, self.floats_vary)
                if self._exposed and any(map(self._is_exposed, found.tensors)):
                    raise UnsupportedError("a call on a tensor whose memory was given out")
                if not fragment.results and not fragment.writes:
                    return fragment.returned
                return calls.splice(self, found, fragment)
        except UnsupportedError as error:
            reason = str(error)
        result = self.fall_back(function, arguments, options, reason)
        self._note_exposure(function, arguments)
        return result

    def _note_exposure(self, function: Any, arguments: Any) -> None:
        if getattr(function, "__name__", "") in _EXPOSING:
            with torch._C.DisableTorchFunction():
                self._exposed.add(modes.storage_of(real(arguments[0])))

    def _is_exposed(self, tensor: Any) -> bool:
        return isinstance(x := real(tensor), torch.Tensor) and modes.storage_of(x) in self._exposed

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
            is_private = tracer._is_private and id(source) not in moved
            tensor = source if is_private else torch.ops.aten.alias(moved.get(id(source), source))
            tracer.__class__, tensor.__class__ = type(tensor), TorchTracer
            tracer.__dict__, tensor.__dict__ = tensor.__dict__, {}
            torch._C._swap_tensor_impl(tracer, tensor)
            if is_private:
                moved[id(tensor)] = tracer
                autograd.follow_move(tensor, tracer)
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
