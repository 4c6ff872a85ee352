"""PyTorch modules that run on tilery, and `patch`, which puts them into a model."""

from tilery import _public
from tilery._torch import library as _library  # noqa: F401  A saved graph needs its operators.
from tilery.nn._modules import GELU, CrossEntropyLoss, LayerNorm, RMSNorm
from tilery.nn._patch import Report, patch
from tilery.nn._quantized import QuantizedLinear, quantize

__all__ = [
    "GELU",
    "CrossEntropyLoss",
    "LayerNorm",
    "QuantizedLinear",
    "RMSNorm",
    "Report",
    "patch",
    "quantize",
]

_public.publish(globals())
