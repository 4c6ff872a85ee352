"""PyTorch modules that run on tilery, and `patch`, which puts them into a model."""

from tilery import _public
from tilery.nn._modules import GELU, CrossEntropyLoss, LayerNorm, RMSNorm
from tilery.nn._patch import Report, patch

__all__ = ["GELU", "CrossEntropyLoss", "LayerNorm", "RMSNorm", "Report", "patch"]

_public.publish(globals())
