"""What a plan of a fused function does with each call."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from tilery._core.fuse import take_shortcut
from tilery._foreign import DLPACK_GPUS
from tilery._fuse import recording, trees
from tilery._fuse.fused import Fused, is_compiling, refuse_out
from tilery._fuse.program import Program
from tilery._fuse.settings import Launcher, Settings
from tilery._fuse.trace import CAPTURED, Trace, dtype_name
from tilery._fuse.tracer import Tracer

_MOST_VARIANTS = 64


class PlannedFunction:
    """The function is followed as in any call, so a plan freezes nothing either. A call that
    records other steps, on the planned arrays, gets a plan of its own with the same settings.
    """

    def __init__(
        self,
        fused: Fused,
        given: tuple[Sequence[object], Mapping[str, object]],
        spec: type,
        settings: Settings,
    ) -> None:
        def is_array(leaf: object) -> bool:
            return isinstance(leaf, spec) or trees.is_array(leaf)

        self._fused = fused
        self._settings = settings
        self._defaults = {
            name: value
            for name, value in given[1].items()
            if not any(map(is_array, trees.leaves_of(value)))
        }
        leaves = trees.leaves_of((tuple(given[0]), dict(given[1])))
        dialects = [recording.dialect_of(leaves)]
        if dialects == [Tracer]:
            # A Spec belongs to no library, so take the first whose methods the function uses.
            dialects += map(recording.dialect_named, ("torch", "numpy"))
        for dialect in (dialects := list(dict.fromkeys(dialects))):
            names = recording.leaf_names(fused.parameters, *given)
            try:
                made = recording.record(
                    fused.name,
                    fused.function,
                    Trace(dialect, leaves, follows_autocast=False),
                    given,
                    names,
                    is_array,
                )
                break
            except (AttributeError, TypeError):
                if dialect is dialects[-1]:
                    raise
        pool = made.pool(leaves)
        self.planned = settings.make_plan(made.program.function, pool)
        self._arrays = _arrays_of(made.program, pool)
        fused.plans[made.program] = self.planned
        settings.check = functools.partial(_check_given, fused.name, self._arrays)

    def __call__(self, *arguments: object, out: object = None, **options: object) -> Any:
        if out is not None and self._fused.has_own_out:
            refuse_out(self._fused.name)
        if self._defaults:
            bound = self._fused.parameters[: len(arguments)]
            options = {k: v for k, v in self._defaults.items() if k not in bound} | options
        if is_compiling():
            from tilery._torch import compiler

            return compiler.call_planned(
                self._fused, self._settings.handle, arguments, options, out
            )
        result = take_shortcut(self._fused.shortcuts, arguments, options, out)
        if result is not NotImplemented:
            return result
        launcher = Launcher(self._launch, self._check, self._settings)
        return self._fused.call(arguments, options, out, launcher)

    def _check(self, program: Program, pool: Sequence[Any]) -> None:
        _require_same(program.name, self._arrays, _arrays_of(program, pool))

    def _launch(self, program: Program, outs: Any, pool: Sequence[Any]) -> list[Any]:
        variants = self._fused.plans
        if (planned := variants.get(program)) is None:
            self._check(program, pool)
            planned = self._settings.make_plan(program.function, pool)
            if planned.outputs != self.planned.outputs:
                raise TypeError(
                    f"{program.name}: the results were planned as {self.planned.outputs}, but this "
                    f"call makes them {planned.outputs}; a Spec has no library's rules, so plan "
                    "with an array"
                )
            if len(variants) >= _MOST_VARIANTS:
                variants.clear()
                self._fused.shortcuts.clear()
            variants[program] = planned
        return program.function.call_planned(planned, outs, *pool)


def _require_same(function: str, planned: dict[str, str], given: dict[str, str]) -> None:
    for name in planned | given:
        if planned.get(name) != given.get(name):
            raise ValueError(
                f"{function}: {name} was planned as {planned.get(name)}, got {given.get(name)}"
            )


def _check_given(
    function: str, planned: dict[str, str], names: Sequence[str], *arrays: object
) -> None:
    _require_same(function, planned, dict(zip(names, map(_summary, arrays), strict=True)))


def _arrays_of(program: Program, pool: Sequence[Any]) -> dict[str, str]:
    named = ((program.names[slot], pool[slot]) for slot in program.arrays)
    return {name: _summary(array) for name, array in named if name != CAPTURED}


def _summary(array: Any) -> str:
    # int() makes torch.compile guard a symbolic size.
    return f"{dtype_name(array.dtype)} {tuple(map(int, array.shape))} on {_device_name(array)}"


def _device_name(array: Any) -> str:
    if isinstance(array.device, str) or type(array.device).__module__ == "torch":
        return str(array.device)
    kind, index = array.__dlpack_device__()
    return f"cuda:{index}" if kind in DLPACK_GPUS else "cpu"
