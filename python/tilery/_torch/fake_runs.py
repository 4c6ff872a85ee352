"""Finds a call's Fragment, by running it on fake tensors.

That costs about a millisecond. So each fragment is kept, and a later call of the same form only
copies its nodes.
"""

import contextlib
import functools
import logging
import math
import operator
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.utils._python_dispatch import _disable_current_modes

from tilery._core.trace import guards_hold
from tilery._graph.builder import Builder, TooLargeError, UnsupportedError, Value
from tilery._graph.graph import ValueType, dtype_name
from tilery._graph.memory import View
from tilery._torch import symbolic
from tilery._torch.aten.lower import Lowerer
from tilery._torch.fragments import QUERIES, Call, Fragment, Layout, Operand, Result, Variable
from tilery._trace import trees
from tilery._trace.number import Number

_MOST_FRAGMENTS = 8192

# Their composite forms hide what tilery has one operator for. Autocast lists them as they are.
_WHOLE = {torch._C._nn.scaled_dot_product_attention, torch._C._nn.one_hot, torch._C._nn.linear}
_WHOLE |= {torch.matmul, torch.Tensor.matmul, operator.__matmul__}
_WHOLE_ON_A_CPU = {torch.rms_norm, torch.nn.functional.rms_norm}

_known: dict[tuple[Any, ...], Fragment | str] = {}
"""A text says why a call of that form has no fragment."""


def fragment_for(call: Call) -> Fragment:
    """Raises UnsupportedError if no graph can express the call, or if PyTorch would refuse it."""
    key = tuple(call.form)
    try:
        found = _known.get(key)
    except TypeError:
        found = _attempt(_record, call, [float(x) for x in call.floats])
    else:
        if found is None or (
            type(found) is Fragment and found.guards and not guards_hold(found.guards)
        ):
            found = _remember(key, _attempt(_record_for_any_floats, call))
        if type(found) is str and call.floats:
            values = [float(x) for x in call.floats]
            found = _known.get(key := (*key, repr(values)))
            if found is None or (type(found) is Fragment and not guards_hold(found.guards)):
                found = _remember(key, _attempt(_record, call, values))
    if isinstance(found, str):
        raise UnsupportedError(found)
    return found


def _remember(key: tuple[Any, ...], found: Fragment | str) -> Fragment | str:
    if len(_known) >= _MOST_FRAGMENTS:
        _known.clear()
    _known[key] = found
    return found


def _attempt(record: Callable[..., Fragment], call: Call, *arguments: Any) -> Fragment | str:
    # A fake tensor logs each error that it raises, and the real call is about to raise it again.
    log, thread = logging.getLogger(FakeTensorMode.__module__), threading.get_ident()
    log.addFilter(is_elsewhere := lambda entry: entry.thread != thread)
    try:
        return record(call, *arguments)
    except TooLargeError:
        raise
    except UnsupportedError as error:
        return str(error)
    # Whatever went wrong, the real call will say so better, or else will work.
    except Exception as error:
        return (
            f"{getattr(call.function, '__name__', 'a call')} ({str(error).partition(chr(10))[0]})"
        )
    finally:
        log.removeFilter(is_elsewhere)


def _record_for_any_floats(call: Call) -> Fragment:
    """A float reaches the table as a plain number, so it is known there by its value. Two runs with
    different values show that the call does nothing with it but pass it on.
    """
    if not call.floats:
        return _record(call, [])
    given = [x.peek() if type(x) is Number else x for x in call.floats]
    near = [float(x) if x != 0 and math.isfinite(x) else 0.375 for x in given]
    # One is close to the given value and one is far from it, so a size that depends on it differs.
    probes = [
        [x * (scale - n * 2**-20) for n, x in enumerate(near)] for scale in (0.9999371, 0.5318)
    ]
    first, second = (_record(call, values) for values in probes)
    pairs = list(zip(*probes, strict=True))
    if first.graph is not second.graph or repr(first.returned) != repr(second.returned):
        raise UnsupportedError("a call that depends on the value of a float")
    for position, pair in enumerate(zip(first.extras, second.extras, strict=True)):
        if isinstance(pair[0], torch.Tensor) or (
            pair not in pairs and repr(pair[0]) != repr(pair[1])
        ):
            raise UnsupportedError("a call that computes with a float")
        if pair in pairs:
            first.extras[position] = Variable(pairs.index(pair))
    # A float that the graph does not read may still have chosen it.
    if len({x.position for x in first.extras if type(x) is Variable}) < len(pairs):
        raise UnsupportedError("a call that depends on the value of a float")
    return first


def _fake_mode(shapes: Any) -> FakeTensorMode:
    mode = FakeTensorMode(shape_env=shapes, allow_fallback_kernels=False)
    # A call is run only once for each form, so the mode's own cache would only cost time.
    mode.cache_enabled = False
    return mode


@functools.lru_cache(maxsize=16)
def _plain_fake_mode(thread: int) -> FakeTensorMode:
    """A mode takes longer to make than to use, and no two threads may be inside one."""
    return _fake_mode(None)


def _record(call: Call, floats: Sequence[float]) -> Fragment:
    with torch._C.DisableTorchFunction(), _disable_current_modes():
        layouts = [x._layout if isinstance(x, Operand) else Layout.of(x) for x in call.tensors]
        shapes = symbolic.shape_environment(
            (
                trees.leaves_of((call.arguments, dict(call.options))),
                [[*x.shape, *x.strides] for x in layouts],
            )
        )
        builder = symbolic.SymbolicBuilder() if shapes else Builder()
        devices = {x.device for x in layouts if x.device.type != "cpu" or x.shape} or {
            x.device for x in layouts
        }
        if len(devices) > 1:
            raise UnsupportedError("a call on several devices")
        lowerer = Lowerer(builder, devices.pop() if devices else None)
        scalars = [n for n, x in enumerate(layouts) if x.device != lowerer.device]
        for position, layout in enumerate(layouts):
            builder.input(
                None, _number_type(layout) if position in scalars else layout.value_type, ""
            )
        is_whole = call.function in _WHOLE or (
            call.function in _WHOLE_ON_A_CPU and not torch._C._is_any_autocast_enabled()
        )
        with (
            torch.inference_mode(False),
            torch.no_grad(),
            _fake_mode(shapes) if shapes else _plain_fake_mode(threading.get_ident()) as mode,
        ):
            fakes = [_fake(x, mode) for x in layouts]
            for position, fake in enumerate(fakes):
                value = Value(builder, position)
                lowerer.bind(
                    fake,
                    View(
                        builder.full((), value, dtype_name(fake.dtype))
                        if position in scalars
                        else value
                    ),
                )
            before = list(map(lowerer.view_of, fakes))
            arguments, options = call.with_values(fakes, floats)
            with (
                lowerer,
                torch._C._AutoDispatchBelowAutograd() if is_whole else contextlib.nullcontext(),
            ):
                returned = call.function(*arguments, **options)
            if any(
                lowerer.view_of(fake) is not view for fake, view in zip(fakes, before, strict=True)
            ):
                raise UnsupportedError("changing a tensor's shape in place")
            return _assemble(call, lowerer, fakes, scalars, returned)


def _fake(layout: Layout, mode: FakeTensorMode) -> torch.Tensor:
    shape, strides, dtype, device = layout
    if mode.shape_env:
        return torch.empty_strided(shape, strides, dtype=dtype, device=device)
    # This takes a tenth of the time that the mode would.
    with torch._C._DisableTorchDispatch():
        return FakeTensor(
            mode, torch.empty_strided(shape, strides, dtype=dtype, device="meta"), device
        )


def _number_type(layout: Layout) -> ValueType:
    dtype = "float64" if layout.dtype.is_floating_point else "int64"
    return ValueType((), "bool" if layout.dtype is torch.bool else dtype, True)


def _assemble(
    call: Call, lowerer: Lowerer, fakes: list[torch.Tensor], scalars: list[int], returned: Any
) -> Fragment:
    memories = [lowerer.view_of(fake).memory for fake in fakes]
    values = [memory.value.index for memory in memories if memory.is_written]
    written = [position for position, memory in enumerate(memories) if memory.is_written]
    results: list[Result] = []
    name = getattr(call.function, "__name__", "")
    if name == "__get__":
        name = call.function.__self__.__name__
    is_query = name in QUERIES

    def mark(leaf: Any) -> Any:
        if not isinstance(leaf, torch.Tensor):
            if not is_query and (leaf is not None or lowerer.operator_count == 0):
                raise UnsupportedError(name)
            return leaf
        result = Result(Layout.of(leaf), None)
        if lowerer.has(leaf):
            view = lowerer.view_of(leaf)
            operand = memories.index(view.memory) if view.memory in memories else None
            is_operand = operand is not None and leaf is fakes[operand]
            if (
                operand in scalars
                or leaf.device != lowerer.device
                or (operand in written and not is_operand)
            ):
                raise UnsupportedError(f"this form of {name}")
            result = Result(result.layout, len(values), operand, is_operand, view.steps)
            values.append(view.read().index)
        results.append(result)
        return result

    returned = trees.map_leaves(mark, returned)
    # Such a call, as requires_grad_, acts on the tensor in a way that no operator shows.
    if (lowerer.operator_count == 0 and name.endswith("_") and not name.endswith("__")) or {
        *written
    } & {*scalars}:
        raise UnsupportedError(name)
    builder = lowerer.builder
    graph, sources, origins = builder.finish("fragment", values, range(len(fakes)))
    types = tuple(builder.types[index] for index in origins)
    writes = {operand: position for position, operand in enumerate(written)}
    assert lowerer.device is not None
    return Fragment(
        graph,
        types,
        sources[len(fakes) :],
        scalars,
        results,
        returned,
        writes,
        lowerer.device,
        lowerer.guards,
    )
