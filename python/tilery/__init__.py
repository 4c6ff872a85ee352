"""Fused operators and tile kernels for NumPy, PyTorch, CuPy and JAX arrays, on GPUs and CPUs."""

import importlib as _importlib
import typing as _typing

from tilery import _fuse, _nvrtc, _operators, _public, _versions, layout
from tilery._explain import explain
from tilery._flex import flex_attention
from tilery._fuse import fuse
from tilery._kernel import (
    Kernel,
    get_include,
    multicast,
    partition,
    pipelined,
    pipelined_gather,
    pipelined_output,
)
from tilery._operators import *  # noqa: F403
from tilery._plan import Plan, plan
from tilery._quantized import Quantized
from tilery._spec import Spec
from tilery._synchronize import synchronize

__version__ = _versions.RELEASE

__all__ = [
    "Kernel",
    "Plan",
    "Quantized",
    "Spec",
    "explain",
    "flex_attention",
    "fuse",
    "get_include",
    "layout",
    "multicast",
    "partition",
    "pipelined",
    "pipelined_gather",
    "pipelined_output",
    "plan",
    "synchronize",
]
__all__ += _operators.__all__

_public.publish(globals())
_nvrtc.register_wheels()

if _typing.TYPE_CHECKING:
    from tilery import nn as nn
else:

    def __getattr__(name):
        if name.startswith(_fuse.PICKLED):
            return _fuse.fused_by_name(name)
        # tilery.nn imports torch, so it waits until it is asked for.
        if name != "nn":
            raise AttributeError(f"module 'tilery' has no attribute {name!r}")
        return _importlib.import_module("tilery.nn")
