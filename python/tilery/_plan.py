"""Plans: calls that are checked and compiled once."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tilery import _operators, _signatures
from tilery._core import operators as _core
from tilery._core.trace import fast_path
from tilery._fuse import function_behind
from tilery._graph.graph import dtype_name
from tilery._kernel import Kernel
from tilery._spec import Spec
from tilery._trace import trees
from tilery._trace.fused import Fused, refuse_out
from tilery._trace.operators import fused_operator
from tilery._trace.planned import PlannedFunction, device_name
from tilery._trace.recording import first_library
from tilery._trace.settings import Launcher, Settings
from tilery._trace.trees import is_array

_ROWS = {getattr(_operators, row.name): row for row in _core.table()}


def _without_specs(argument: object) -> object:
    if isinstance(argument, Spec):
        return _core.Placeholder(argument.shape, argument.dtype, argument.device)
    if isinstance(argument, list | tuple):
        return [_without_specs(item) for item in argument]
    return argument.detach() if getattr(argument, "requires_grad", False) else argument  # type: ignore[attr-defined]


def _without_memory(argument: Any) -> object:
    """Of a tensor that may be fake, or a number that may be symbolic."""
    from tilery._torch import symbolic

    if isinstance(argument, list | tuple):
        return [_without_memory(item) for item in argument]
    if not is_array(argument):
        return symbolic.example_of(argument)
    return _without_specs(Spec([*map(int, argument.shape)], argument.dtype, argument.device))


def _current_stream(arguments: Sequence[object]) -> int:
    """PyTorch's, for the first Spec on a GPU. Tuning must know if it is being captured."""
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_initialized():
        return 0
    for argument in arguments:
        if isinstance(argument, list | tuple) and (stream := _current_stream(argument)):
            return stream
        if isinstance(argument, Spec) and argument.device != "cpu":
            return int(torch.cuda.current_stream(argument.device).cuda_stream)
    return 0


def _row_of(function: object) -> _core.Operator:
    row = _ROWS.get(getattr(_operators, function, None) if isinstance(function, str) else function)
    if row is None:
        raise TypeError(
            f"plan: needs one of tilery's operators, its name or a fused function, got {function!r}"
        )
    return row


class Plan:
    """What `plan` returns. Call it as the operator itself; options default to the planned ones.

    Strides and the values of numbers may change between calls. Shapes, dtypes and the device may
    not, nor may an optional operand come or go.
    """

    _planned: _core.PlannedCall
    _call: Callable[..., Any]
    _recipe: tuple[Any, ...]

    def __init__(self) -> None:
        raise TypeError("Plan: make one with tilery.plan")

    # A property would save a Python frame, but torch.compile can follow only a method.
    def __call__(self, *arguments: object, **options: object) -> Any:
        return self._call(*arguments, **options)

    @property
    def kernels(self) -> list[_core.PlannedKernel]:
        """Each has a `schedule`, a `configuration`, the `bytes` that it moves, and its `source`."""
        return self._planned.kernels

    @property
    def outputs(self) -> list[Spec]:
        """What a call gives, in the order of `out`."""
        return [Spec(*output) for output in self._planned.outputs]

    @property
    def workspace_bytes(self) -> int:
        """The memory that it keeps for values between kernels, on each stream."""
        return self._planned.workspace_bytes

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is planned anew, for arrays of the same shapes, dtypes and devices."""
        return _plan_again, self._recipe

    def __str__(self) -> str:
        return self._planned.describe()


def _without_values(value: Any) -> object:
    if not is_array(value):
        return value
    return Spec([*map(int, value.shape)], dtype_name(value.dtype), device_name(value))


def _plan_again(function: object, given: Any, settings: dict[str, Any]) -> Plan:
    return make_plan(function, *given, **settings)


def _call_of_function(planned: PlannedFunction) -> Callable[..., Any]:
    fused, defaults, handle = planned.fused, planned.defaults, planned.settings.handle

    def call(*arguments: object, out: object = None, **options: object) -> Any:
        if out is not None and fused.has_own_out:
            refuse_out(fused.name)
        if defaults:
            bound = fused.parameters[: len(arguments)]
            options = {k: v for k, v in defaults.items() if k not in bound} | options
        if _signatures.is_compiling():
            from tilery._torch import compiler

            return compiler.call_planned(fused, handle, arguments, options, out)
        result = fast_path(fused.recordings, arguments, options, out)
        if result is NotImplemented:
            return fused.call((arguments, options), out, planned.launcher)
        return result

    return call


def _slow_path_of(name: str, planned: _core.PlannedCall, settings: Settings) -> Callable[..., Any]:
    handle = settings.handle

    def call(out: object, *arguments: object) -> Any:
        if _signatures.is_compiling():
            from tilery._torch import compiler

            return compiler.deliver(compiler.call_planned_operator(handle, name, *arguments), out)
        launcher = Launcher(
            lambda *_: trees.leaves_of(planned.call(out, *arguments)),
            lambda *_: settings.check(*arguments),
            settings,
        )
        return fused_operator(name).call((arguments, {}), out, launcher)

    return call


def _ways_to_launch(name: str, given: object) -> object:
    match given:
        case (Kernel() as kernel, grid):
            return kernel._ways(grid)
        case (Kernel() as kernel, grid, dict() as options):
            return kernel._ways(grid, **options)
    raise TypeError(f"plan: kernels[{name!r}] must be a (Kernel, grid) pair, got {given!r}")


def make_plan(
    function: object,
    arguments: Sequence[object],
    options: Mapping[str, object],
    *,
    tune: bool = False,
    kernels: Mapping[str, object] | None = None,
    workspace_limit: int | None = None,
    candidate: int = -1,
    library: str = "",
) -> Plan:
    """With `candidate`, tests choose each kernel's configuration by its position. With `library`,
    Specs follow that library's rules.
    """
    if not isinstance(tune, bool):
        raise TypeError(f"plan: tune must be True or False, got {tune!r}")
    if not isinstance(kernels, Mapping | None):
        raise TypeError(f"plan: kernels must be a dict of operators' names, got {kernels!r}")
    if workspace_limit is not None and not (
        type(workspace_limit) is int and 0 <= workspace_limit < 2**63
    ):
        raise ValueError(f"plan: workspace_limit must be a count of bytes, got {workspace_limit!r}")
    if options.get("out") is not None:
        raise TypeError("plan: out belongs to each call of the plan, and not to its making")
    replacements = {name: _ways_to_launch(name, way) for name, way in (kernels or {}).items()}

    def plan_call(callee: Any, given: Sequence[object]) -> _core.PlannedCall:
        choices = {
            "tune": tune,
            "kernels": replacements,
            "workspace_limit": workspace_limit,
            "candidate": candidate,
            "stream": _current_stream(given),
        }
        planned: _core.PlannedCall = callee.plan(choices, *map(_without_specs, given))
        return planned

    is_default = not (tune or kernels) and workspace_limit is None and candidate < 0
    settings = Settings(plan_call, is_default=is_default)
    made = object.__new__(Plan)
    given = (tuple(arguments), dict(options))
    library = library or first_library(trees.leaves_of(given))
    choices = {"tune": tune, "kernels": kernels, "candidate": candidate, "library": library}
    choices["workspace_limit"] = workspace_limit
    if (inner := function_behind(function)) is not None:
        call = PlannedFunction(Fused(inner), given, Spec, settings, library)
        made._planned, made._call = call.planned, _call_of_function(call)
        made._recipe = (function, trees.map_leaves(_without_values, given), choices)
        return made
    row = _row_of(function)
    _, *bound = _signatures.define(row, lambda *given: given)(*arguments, **options)
    made._planned = planned = plan_call(row, bound)
    settings.check = lambda *given: planned.check(*map(_without_memory, given))
    pairs = zip(row.parameters, bound, strict=True)
    defaults = {parameter.name: value for parameter, value in pairs if parameter.is_option}
    slow_path = _slow_path_of(row.name, planned, settings)
    made._call = _signatures.define(row, planned.try_call, defaults, slow_path)
    made._recipe = (row.name, trees.map_leaves(_without_values, given), choices)
    return made


def plan(
    function: Callable[..., object] | str,
    /,
    *arguments: object,
    tune: bool = False,
    kernels: Mapping[str, object] | None = None,
    workspace_limit: int | None = None,
    **options: object,
) -> Plan:
    """Checks and compiles `function(*arguments, **options)`, where any array may be a `Spec`.

    With `tune`, times each way to run each kernel on scratch data, and keeps the fastest. `kernels`
    maps an operator's name to a `(Kernel, grid)` pair that is to run in its place, on the
    operator's arrays and numbers and then its output. With `workspace_limit`, the plan takes at
    most that many bytes of workspace, or is refused.
    """
    return make_plan(
        function, arguments, options, tune=tune, kernels=kernels, workspace_limit=workspace_limit
    )
