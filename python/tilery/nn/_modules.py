"""Subclasses of torch's modules that differ only in `forward`, so they have the same state.

tilery lays a result out as its input is, but callers count on a contiguous one from these.
A patched model must take whatever it took before, so what tilery lacks is left to torch's forward.
"""

from typing import Any

import torch
import torch.nn.functional as F

# Some libraries rebind these classes in torch.nn itself.
from torch.nn.modules import activation, loss, normalization

import tilery as ty


@ty.fuse
def layer_norm(x: Any, shape: Any, weight: Any, bias: Any, eps: float) -> Any:
    return F.layer_norm(x, shape, weight, bias, eps).contiguous()


@ty.fuse
def rms_norm(x: Any, shape: Any, weight: Any, eps: float | None) -> Any:
    return F.rms_norm(x, shape, weight, eps).contiguous()


@ty.fuse
def cross_entropy(logits: Any, target: Any, ignore_index: int, reduction: str) -> Any:
    losses = F.cross_entropy(logits, target, ignore_index=ignore_index, reduction=reduction)
    return losses.contiguous()


def is_for_torch(x: torch.Tensor) -> bool:
    """Whether it is nested, as TransformerEncoder makes a padded batch, or of a subclass that
    expects to see torch's own functions.
    """
    kind = type(x)
    return x.is_nested or (
        kind is not torch.Tensor
        and kind is not torch.nn.Parameter
        and kind.__torch_dispatch__ is torch.Tensor.__torch_dispatch__
    )


def is_loss_for_torch(logits: torch.Tensor) -> bool:
    """Under `loss_parallel()`, torch's loss of a DTensor never gathers the classes."""
    return is_for_torch(logits) or hasattr(logits, "placements")


class LayerNorm(normalization.LayerNorm):
    """As torch's, with fused kernels forward and backward."""

    def forward(self, input: torch.Tensor) -> Any:
        if is_for_torch(input):
            return super().forward(input)
        return layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class RMSNorm(normalization.RMSNorm):
    """As torch's, with fused kernels forward and backward."""

    def forward(self, x: torch.Tensor) -> Any:
        if is_for_torch(x):
            return super().forward(x)
        return rms_norm(x, self.normalized_shape, self.weight, self.eps)


class GELU(activation.GELU):
    """As torch's, exact or with `approximate="tanh"`."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if is_for_torch(input):
            return super().forward(input)
        return ty.gelu(input, approximate=self.approximate)


class CrossEntropyLoss(loss.CrossEntropyLoss):
    """As torch's, with the classes on axis 1, but with no class weights or label smoothing."""

    def __init__(
        self,
        weight: torch.Tensor | None = None,
        size_average: bool | None = None,
        ignore_index: int = -100,
        reduce: bool | None = None,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, size_average, ignore_index, reduce, reduction, label_smoothing)
        if lacking := unsupported_option(self):
            raise ValueError(f"CrossEntropyLoss: {lacking}")

    def forward(self, input: torch.Tensor, target: torch.Tensor) -> Any:
        if is_loss_for_torch(input) or target.is_floating_point() or unsupported_option(self):
            return super().forward(input, target)
        return cross_entropy(input, target, self.ignore_index, self.reduction)


def unsupported_option(module: loss.CrossEntropyLoss) -> str | None:
    if module.weight is not None:
        return "class weights are not supported"
    return "label smoothing is not supported" if module.label_smoothing else None
