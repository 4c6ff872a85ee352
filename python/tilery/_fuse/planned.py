"""What a plan of a fused function does with each call."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tilery._core.operators import PlannedCall
from tilery._foreign import DLPACK_GPUS
from tilery._fuse import recording, trees
from tilery._fuse.fused import Fused, Launcher, is_compiling
from tilery._fuse.program import Program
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
        make_plan: Callable[[Any, Sequence[object]], PlannedCall],
        has_kernels: bool,
    ) -> None:
        def is_array(leaf: object) -> bool:
            return isinstance(leaf, spec) or trees.is_array(leaf)

        self._fused = fused
        self._make_plan = make_plan
        self._launcher = Launcher(self._launch, has_kernels)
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
        self.planned = make_plan(made.program.function, pool)
        self._arrays = _arrays_of(made.program, pool)
        self._variants = {made.program: self.planned}

    def __call__(self, *arguments: object, out: object = None, **options: object) -> Any:
        if self._defaults:
            bound = self._fused.parameters[: len(arguments)]
            options = {k: v for k, v in self._defaults.items() if k not in bound} | options
        if is_compiling():
            from tilery._torch import compiler

            given = (self._fused.name, self._fused.function, arguments, options, out)
            return compiler.call_planned(self._launcher.has_kernels, compiler.call_fused, *given)
        return self._fused.call(arguments, options, out, self._launcher)

    def _launch(self, program: Program, outs: Any, pool: Sequence[Any]) -> list[Any]:
        if (planned := self._variants.get(program)) is None:
            arrays = _arrays_of(program, pool)
            for name in self._arrays | arrays:
                if (expected := self._arrays.get(name)) != arrays.get(name):
                    raise ValueError(
                        f"{program.name}: {name} was planned as {expected}, got {arrays.get(name)}"
                    )
            planned = self._make_plan(program.function, pool)
            if planned.outputs != self.planned.outputs:
                raise TypeError(
                    f"{program.name}: the results were planned as {self.planned.outputs}, but this "
                    f"call makes them {planned.outputs}; a Spec has no library's rules, so plan "
                    "with an array"
                )
            if len(self._variants) >= _MOST_VARIANTS:
                self._variants.clear()
            self._variants[program] = planned
        return program.function.call_planned(planned, outs, *pool)


def _arrays_of(program: Program, pool: Sequence[Any]) -> dict[str, str]:
    named = ((program.names[slot], pool[slot]) for slot in program.arrays)
    return {
        name: f"{dtype_name(x.dtype)} {tuple(x.shape)} on {_device_name(x)}"
        for name, x in named
        if name != CAPTURED
    }


def _device_name(array: Any) -> str:
    if isinstance(array.device, str):
        return array.device
    kind, index = array.__dlpack_device__()
    return f"cuda:{index}" if kind in DLPACK_GPUS else "cpu"
