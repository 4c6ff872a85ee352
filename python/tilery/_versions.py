"""This release, and the oldest of each Python library that it works with. It depends on none."""

import functools
import re
import sys

RELEASE = "0.2.0"

# By the module's name: what the library calls itself, and that release.
OLDEST = {
    "torch": ("PyTorch", "2.10"),
    "jax": ("JAX", "0.8"),
    "cupy": ("CuPy", "13.4"),
    "numpy": ("NumPy", "1.26"),
}


def _numbers(version: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", version)]


@functools.cache
def require(module: str) -> None:
    """Raises if that module, which has been imported, is too old."""
    name, oldest = OLDEST[module]
    found = str(sys.modules[module].__version__)
    if _numbers(found) < _numbers(oldest):
        raise RuntimeError(f"tilery needs {name} {oldest} or newer, but this is {found}")
