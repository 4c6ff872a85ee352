"""Makes a Python function of a row of the operator table.

Each is compiled from source text, so that the interpreter binds its arguments at full speed, and so
that the same text can be its entry in the type stub.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from tilery._core.operators import Operator, Parameter
from tilery._quantized import Quantized

Array = TypeVar("Array")

_ANNOTATIONS = {
    "array": "Array",
    "arrays": "Sequence[Array]",
    "operand": "Array | float",
    "number": "float",
    "seed": "Array | int",
    "integer": "int",
    "axes": "int | Sequence[int]",
    "pair": "int | Sequence[int]",
    "axis": "int",
    "flag": "bool",
    "choice": "str",
    "dtype": "object",
}
_RESULTS = {0: "Any", 1: "Array"}
_KEYWORD_ONLY = {"number", "seed", "integer", "pair", "flag", "choice"}
_TORCH_NAMES = {"axis": "dim", "keepdims": "keepdim"}


def _is_compiling() -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and torch.compiler.is_dynamo_compiling()


# Whether torch.compile is reading this code, rather than running it. Every call asks.
is_compiling: Callable[[], bool] = getattr(
    sys.modules.get("torch.compiler"), "is_dynamo_compiling", _is_compiling
)


def _declaration(name: str, role: str, default: str, typed: bool) -> str:
    if not typed:
        return f"{name}={default}" if default else name
    annotation = _ANNOTATIONS[role] + (" | None" if default == "None" else "")
    return f"{name}: {annotation}" + (f" = {default}" if default else "")


def _default(parameter: Parameter) -> str:
    # A required axis can also come as `dim`, so the library is left to miss it.
    return parameter.default or ("None" if parameter.name in _TORCH_NAMES else "")


def _is_keyword_only(operator: Operator, parameter: Parameter) -> bool:
    """Whether it is an option, or comes after one."""
    roles = ["" if each.positional else each.role for each in operator.parameters]
    place = [each.name for each in operator.parameters].index(parameter.name)
    return not _KEYWORD_ONLY.isdisjoint(roles[: place + 1])


def short_signature(operator: Operator) -> str:
    """Without types, and without what every operator takes."""
    groups: tuple[list[str], list[str]] = ([], ["*"])
    for parameter in operator.parameters:
        text = _declaration(parameter.name, parameter.role, parameter.default, typed=False)
        groups[_is_keyword_only(operator, parameter)].append(text)
    return f"{operator.name}({', '.join(groups[0] + groups[1]).removesuffix(', *')})"


def header(operator: Operator, defaults: Mapping[str, str] | None = None) -> str:
    """The `def` line. `defaults` holds source text to use in place of the table's."""
    groups: tuple[list[str], list[str]] = ([], ["*"])
    aliases = []
    for parameter in operator.parameters:
        default = (defaults or {}).get(parameter.name, _default(parameter))
        text = _declaration(parameter.name, parameter.role, default, typed=True)
        groups[_is_keyword_only(operator, parameter)].append(text)
        if alias := _TORCH_NAMES.get(parameter.name):
            aliases.append(_declaration(alias, parameter.role, "None", typed=True))
    result = _RESULTS.get(operator.results, f"tuple[{', '.join(['Array'] * operator.results)}]")
    declarations = [*groups[0], *groups[1], *aliases, f"out: {result} | None = None"]
    return f"def {operator.name}({', '.join(declarations)}) -> {result}:"


def docstring(operator: Operator) -> str:
    return operator.summary + (f" Matches torch.{operator.torch}." if operator.torch else "")


def _refuse_both(function: str, name: str) -> None:
    raise TypeError(f"{function}: give {name} or {_TORCH_NAMES[name]}, got both")


def define(
    operator: Operator,
    call: Callable[..., Any],
    defaults: Mapping[str, object] | None = None,
    slow_path: Callable[..., Any] | None = None,
    quantized: Callable[..., Any] | None = None,
) -> Callable[..., Any]:
    """A function with the operator's signature, which returns `call(out, *arguments)`.

    It calls `slow_path` instead under torch.compile, and if that gives NotImplemented. If the
    weight is a Quantized, it calls `quantized`.
    """
    texts = {name: f"_defaults[{name!r}]" for name in defaults or {}}
    lines = [header(operator, texts), f"    {docstring(operator)!r}"]
    for parameter in operator.parameters:
        if alias := _TORCH_NAMES.get(name := parameter.name):
            lines += [
                f"    if {alias} is not None:",
                f"        if {name} != {texts.get(name, _default(parameter))}:",
                f"            _refuse_both({operator.name!r}, {name!r})",
                f"        {name} = {alias}",
            ]
    names = ", ".join(parameter.name for parameter in operator.parameters)
    for parameter in operator.parameters:
        # A seed that is left out is drawn as it would be in a fused function.
        if parameter.role == "seed" and slow_path:
            lines += [
                f"    if seed is None and {parameter.needed_with or True}:",
                f"        return _slow_path(out, {names})",
            ]
    if quantized:
        lines += [
            "    if type(weight) is _Quantized:",
            "        return _quantized(x, *weight, bias, out=out)",
        ]
    lines += [
        f"    if _is_compiling() or (_result := _call(out, {names})) is NotImplemented:",
        f"        return _slow_path(out, {names})",
        "    return _result",
    ]
    # With a __name__ here, torch.compile would look for these in the module of that name.
    scope: dict[str, Any] = {
        "Any": Any,
        "Array": Array,
        "Sequence": Sequence,
        "_call": call,
        "_defaults": defaults,
        "_slow_path": slow_path,
        "_Quantized": Quantized,
        "_quantized": quantized,
        "_is_compiling": is_compiling,
        "_refuse_both": _refuse_both,
    }
    exec(compile("\n".join(lines), f"<tilery.{operator.name}>", "exec"), scope)
    function: Callable[..., Any] = scope.pop(operator.name)
    return function
