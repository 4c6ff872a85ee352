"""A library that is too old is named at its first use, and the manual names the same releases."""

import subprocess
import sys
from pathlib import Path

import pytest

from tilery._versions import OLDEST


@pytest.mark.parametrize(
    ("module", "use"),
    [
        ("numpy", "ty.neg(numpy.ones(2))"),
        ("jax", "ty.neg(jax.numpy.ones(2))"),
        ("torch", "ty.neg(torch.ones(2))"),
        ("torch", "ty.nn"),
    ],
)
def test_an_old_library_is_named(module, use):
    pytest.importorskip(module)
    script = f"import {module}, tilery as ty; {module}.__version__ = '0.7.2+old'; {use}"
    errors = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    name, oldest = OLDEST[module]
    assert errors.endswith(f"tilery needs {name} {oldest} or newer, but this is 0.7.2+old\n")


def test_the_manual_states_them():
    page = (Path(__file__).parents[3] / "docs/settings.md").read_text()
    for name, oldest in OLDEST.values():
        assert f"| {name} | {oldest} |" in page
