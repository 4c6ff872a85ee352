"""Subclasses of torch's modules that differ only in `forward`, so they have the same state.

tilery lays a result out as its input is, but callers count on a contiguous one from these.
TransformerEncoder makes nested tensors of a padded batch, and those are left to torch.
"""

from typing import Any

import torch
import torch.nn.functional as F

import tilery as ty


@ty.fuse
def layer_norm(x: Any, shape: Any, weight: Any, bias: Any, eps: float) -> Any:
    return F.layer_norm(x, shape, weight, bias, eps).contiguous()


@ty.fuse
def rms_norm(x: Any, shape: Any, weight: Any, eps: float | None) -> Any:
    return F.rms_norm(x, shape, weight, eps).contiguous()


@ty.fuse
def cross_entropy(logits: Any, target: Any, ignore_index: int, reduction: str) -> Any:
    loss = F.cross_entropy(logits, target, ignore_index=ignore_index, reduction=reduction)
    return loss.contiguous()


class LayerNorm(torch.nn.LayerNorm):
    """As torch's, with fused kernels forward and backward."""

    def forward(self, input: torch.Tensor) -> Any:
        if input.is_nested:
            return super().forward(input)
        return layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class RMSNorm(torch.nn.RMSNorm):
    """As torch's, with fused kernels forward and backward."""

    def forward(self, x: torch.Tensor) -> Any:
        return rms_norm(x, self.normalized_shape, self.weight, self.eps)


class GELU(torch.nn.GELU):
    """As torch's, exact or with `approximate="tanh"`."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if input.is_nested:
            return super().forward(input)
        return ty.gelu(input, approximate=self.approximate)


class CrossEntropyLoss(torch.nn.CrossEntropyLoss):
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
        self._require_supported()

    def forward(self, input: torch.Tensor, target: torch.Tensor) -> Any:
        self._require_supported()
        return cross_entropy(input, target, self.ignore_index, self.reduction)

    def _require_supported(self) -> None:
        if lacking := unsupported_option(self):
            raise ValueError(f"CrossEntropyLoss: {lacking}")


def unsupported_option(loss: torch.nn.CrossEntropyLoss) -> str | None:
    if loss.weight is not None:
        return "class weights are not supported"
    return "label smoothing is not supported" if loss.label_smoothing else None
