"""Fused operators and tile kernels for NumPy, PyTorch, CuPy and JAX arrays, on GPUs and CPUs."""

from tilery import _nvrtc, _operators, layout
from tilery._kernel import Kernel, partition, pipelined
from tilery._operators import *  # noqa: F403
from tilery._plan import Plan, Spec, plan

__version__ = "0.1.0"

__all__ = ["Kernel", "Plan", "Spec", "partition", "pipelined", "plan"]
__all__ += ["layout"]
__all__ += _operators.__all__

_nvrtc.register_wheels()
