"""Fused operators and tile kernels for NumPy, PyTorch, CuPy and JAX arrays, on GPUs and CPUs."""

from tilery import _nvrtc

__version__ = "0.1.0"

__all__: list[str] = []

_nvrtc.register_wheels()
