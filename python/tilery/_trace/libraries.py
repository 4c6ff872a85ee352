"""Finds tilery's support for an array library. Each imports its library, and builds on this layer,
so it is loaded by name when one of its arrays or functions is first met.
"""

import functools
import importlib
from typing import Any

_SUPPORT = {"numpy": "tilery._trace.numpy.support", "torch": "tilery._torch.support"}
_PACKAGES = {"torch": "torch", "numpy": "numpy", "cupy": "cupy", "jax": "jax", "jaxlib": "jax"}


@functools.cache
def support_for(library: str) -> Any:
    """A module with `TRACES`, the Trace for each library that it serves, and `is_pure`, which says
    whether a function of its library only computes.
    """
    return importlib.import_module(_SUPPORT["torch" if library == "torch" else "numpy"])


def package_of(definition: object) -> str:
    """The top package of a class or a function."""
    return str(getattr(definition, "__module__", "")).partition(".")[0]


@functools.lru_cache(maxsize=256)
def library_of(kind: type) -> str:
    """The library that a class of arrays belongs to or inherits from. It is empty for any other."""
    return next(filter(None, (_PACKAGES.get(package_of(base)) for base in kind.__mro__)), "")


# A subclass may define these, and still compute as its library's own arrays do.
_HARMLESS = """__module__ __doc__ __dict__ __weakref__ __slots__ __annotations__ __new__ __init__
    __array_finalize__ __repr__ __str__ __reduce__ __reduce_ex__ __deepcopy__ __setstate__
    __firstlineno__ __static_attributes__"""
_PLAIN_CLASSES = ("ndarray", "memmap", "generic", "Tensor", "Parameter", "ArrayImpl")


def overrides_library(kind: type) -> bool:
    """Whether a subclass has replaced any method or property of its library's plain arrays."""
    for place, base in enumerate(kind.__mro__):
        if base.__name__ in _PLAIN_CLASSES and package_of(base) in _PACKAGES:
            names = {name for own in kind.__mro__[:place] for name in vars(own)}
            return bool(names) and any(hasattr(base, x) for x in names - {*_HARMLESS.split()})
    return False
