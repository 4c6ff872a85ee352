"""What the tables of NumPy's and torch's functions share."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tilery._fuse.tracer import unsupported

Function = Callable[..., Any]


class Table(dict[str, Function]):
    """Translations, by the name that the library has for each."""

    def add(self, names: str = "") -> Callable[[Function], Function]:
        """A decorator. The function's own name, less its underscore, counts too."""

        def register(function: Function) -> Function:
            for name in (function.__name__.removeprefix("_"), *names.split()):
                self[name] = function
            return function

        return register


def translate(
    label: str, translation: Function, arguments: Sequence[Any], options: Mapping[str, Any]
) -> Any:
    """A translation has only the parameters that it honours, so any other is refused by name."""
    try:
        return translation(*arguments, **options)
    except TypeError:
        try:
            inspect.signature(translation).bind(*arguments, **options)
        except TypeError as mismatch:
            reason = str(mismatch)
        else:
            raise
    return unsupported(f"this form of {label} ({reason})")
