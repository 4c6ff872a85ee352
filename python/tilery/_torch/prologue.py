"""Prologue: the calls that a fused function makes on real tensors alone, such as `1 + self.weight`.

torch runs them as the function goes. When the function is replayed, they are made again in the same
order, and each must give tensors of the same layouts and the very same other values as before.
"""

import contextlib
import re
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch.utils import _pytree
from torch.utils._python_dispatch import TorchDispatchMode

from tilery._core.trace import scan
from tilery._torch import calls, modes
from tilery._trace import trees
from tilery._trace.observer import Observer
from tilery._trace.recording import Finished, Recording

# The C functions that read or set what `ambient_state` has, whose answer tracing fixes, or that
# only log.
_AMBIENT = re.compile(
    r".*autocast.*|_?(is|set)_grad_enabled|is_inference_mode_enabled|get_default_dtype|_is_tracing"
    r"|_get_tracing_state|_has_torch_function.*|_(is|len|pop|push_on)_torch_function_.*"
    r"|_get_function_stack_at|_log_api_usage_once"
)
_QUERY = re.compile(r"_?(cuda_)?(is|get|has)[_A-Z].*")
_DEVICES = ("cpu", "cuda")


class Ambient(NamedTuple):
    has_grad: bool
    autocasts: tuple[tuple[bool, torch.dtype], ...]
    rest: tuple[object, ...]

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(torch.set_grad_enabled(self.has_grad))
            for device, (is_on, dtype) in zip(_DEVICES, self.autocasts, strict=True):
                if is_on or torch.is_autocast_enabled(device):
                    stack.enter_context(torch.autocast(device, dtype, is_on))
            yield


def ambient_state() -> Ambient:
    """torch's settings for this thread."""
    return Ambient(
        torch.is_grad_enabled(),
        tuple([(torch.is_autocast_enabled(x), torch.get_autocast_dtype(x)) for x in _DEVICES]),
        (torch.is_inference_mode_enabled(), torch.get_default_dtype()),
    )


def is_unmoded() -> bool:
    """Whether no mode and no tracer of torch's is looking on."""
    native = torch._C
    counts = native._len_torch_function_stack() + native._len_torch_dispatch_stack()
    return counts == 0 and not native._is_tracing()


class _Effects(TorchDispatchMode):
    """Collects the tensors that a call writes. Any other effect makes it impure."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.written: list[Any] = []
        self.is_pure = True

    def __torch_dispatch__(self, op: Any, _: Any, arguments: Any = (), options: Any = None) -> Any:
        given = dict(zip((x.name for x in op._schema.arguments), arguments, strict=False))
        given |= options or {}
        for each in op._schema.arguments:
            # Batch norm's schema does not say that it updates its statistics.
            if each.is_write or each.name.startswith("running_"):
                self.written += filter(trees.is_array, trees.leaves_of(given.get(each.name)))
        if op.namespace not in ("aten", "prim") or torch.Tag.nondeterministic_seeded in op.tags:
            self.is_pure = False
        return op(*arguments, **(options or {}))


class _Place:
    """Stands for an earlier result."""

    def __init__(self, index: int) -> None:
        self.index = index


class _Step(NamedTuple):
    function: Callable[..., Any]
    given: Any
    ambient: Ambient | None
    """None where the function has changed nothing."""
    outline: object


def _outline(result: Any) -> object:
    leaves, key = scan((result,), {})
    return key and (key, [repr(x) for x in leaves if type(x) is float])


def _answer(query: Callable[[], object]) -> object:
    """It is no constant if the query takes arguments, which the observer cannot see."""
    try:
        return query()
    except RuntimeError as error:
        return str(error)
    except TypeError as error:
        return error


class Prologue:
    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._entry = ambient_state()
        self._steps: list[_Step] = []
        self._is_whole = True
        self._values: list[Any] = []
        self._places: dict[int, int] = {}
        self._made: set[int] = set()
        """The storages that the steps have allocated."""
        self._captured: list[Any] = []
        self._queries: list[tuple[Callable[[], object], object]] = []
        self._constants: list[Any] = []
        self._moving: list[tuple[int, int]] = []
        self._rebuild: Callable[[Any], Any] | None = None

    def explain(self, function: Any) -> None:
        self._observer.explain(function)

    def call(self, function: Any, arguments: Any, options: Any) -> Any:
        """Makes a call that has no tracer among its arguments, and keeps it."""
        name = getattr(function, "__name__", "")
        if not self._is_whole or _AMBIENT.fullmatch(name):
            return function(*arguments, **options)
        # A call that raises has shown the function something that no replay would check.
        self._is_whole = False
        given = (tuple(arguments), dict(options))
        old = {modes.storage_of(x) for x in trees.leaves_of(given) if isinstance(x, torch.Tensor)}
        with _Effects() as effects:
            result = function(*arguments, **options)
        changes_tensor = name[-1:] == "_" and name[-2:] != "__" and not effects.written
        ambient = ambient_state()
        self._is_whole = (
            effects.is_pure
            and getattr(function, "__module__", None) in calls.OWN_MODULES
            and (old - self._made).isdisjoint(map(modes.storage_of, effects.written))
            and not changes_tensor
            and (result is not None or name in ("__get__", "__setitem__", "_assert"))
            and ambient.rest == self._entry.rest
            and _outline(result) is not None
        )
        given = trees.map_leaves(self._refer_to, given)
        changed = None if ambient == self._entry else ambient
        self._steps.append(_Step(function, given, changed, _outline(result)))
        for leaf in trees.leaves_of(result):
            if isinstance(leaf, torch.Tensor):
                self._places[id(leaf)] = len(self._values)
                self._made |= {modes.storage_of(leaf)} - old if name != "__get__" else set()
            self._values.append(leaf)
        return result

    def _refer_to(self, leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor):
            if id(leaf) in self._places:
                return _Place(self._places[id(leaf)])
            self._captured.append(leaf)
        elif not isinstance(leaf, torch.layout | torch.memory_format):
            parts = (leaf.start, leaf.stop, leaf.step) if type(leaf) is slice else leaf
            self._is_whole &= trees.is_constant(parts) or trees.is_numpy_scalar(leaf)
        return leaf

    def open_result(self, boxed: list[Any]) -> Any:
        """Takes apart a result such as a ModelOutput, if it can be put together just as it was.
        The list has the only reference to it.
        """
        node = _pytree.SUPPORTED_NODES.get(type(boxed[0]))
        if node is None or not hasattr(boxed[0], "__dict__"):
            return boxed.pop()
        parts, context = node.flatten_fn(boxed[0])
        twin = node.unflatten_fn(parts, context)
        fields = [{name: id(x) for name, x in vars(each).items()} for each in (twin, boxed[0])]
        if type(twin) is not type(boxed[0]) or fields[0] != fields[1]:
            return boxed.pop()
        # The function may have kept it, and then the caller must get that very object.
        if (kept := weakref.ref(boxed.pop())()) is not None:
            return kept
        self._rebuild = lambda values: node.unflatten_fn(values, context)
        return list(parts)

    def close_result(self, made: Recording | Finished) -> Recording | Finished:
        if (rebuild := self._rebuild) is None:
            return made
        if isinstance(made, Finished):
            return Finished(rebuild(made.returned))
        arrange = made.arrange
        assert arrange is not None
        return made._replace(arrange=lambda results: rebuild(arrange(results)))

    def is_whole(self) -> bool:
        """Whether it has all that the run did outside Python and the graph."""
        for function in {id(x): x for x in self._observer.calls}.values():
            if not str(function.__module__).startswith("torch"):
                return False
            if not _AMBIENT.fullmatch(function.__name__):
                if not _QUERY.fullmatch(function.__name__):
                    return False
                self._queries.append((function, _answer(function)))
        return self._is_whole and all(trees.is_constant(answer) for _, answer in self._queries)

    def finish(self, constants: list[Any], known: dict[int, Any]) -> bool:
        """Takes the recording's constants, and the tensors that the function can reach, by id.
        Returns whether every tensor that was used is accounted for.
        """
        self._constants = list(map(self._refer_to, constants))
        self._moving = [(n, x.index) for n, x in enumerate(self._constants) if type(x) is _Place]
        self._values, self._places = [], {}
        return self._is_whole and all(id(tensor) in known for tensor in self._captured)

    def run(self) -> list[Any] | None:
        if not is_unmoded() or any(_answer(query) != answer for query, answer in self._queries):
            return None
        values: list[Any] = []

        def fetch(leaf: Any) -> Any:
            return values[leaf.index] if type(leaf) is _Place else leaf

        for function, given, ambient, outline in self._steps:
            arguments, options = trees.map_leaves(fetch, given)
            try:
                with ambient.entered() if ambient else contextlib.nullcontext():
                    result = function(*arguments, **options)
            except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError):
                # The function itself must meet the exception, since it may catch it.
                return None
            if _outline(result) != outline:
                return None
            values += trees.leaves_of(result)
        constants = self._constants.copy()
        for position, index in self._moving:
            constants[position] = values[index]
        return constants
