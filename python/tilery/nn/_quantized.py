"""Linear layers with quantised weights, and `quantize`, which makes a model's layers so."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn.modules import linear

import tilery as ty
from tilery.nn._patch import Report, obstacle


class QuantizedLinear(torch.nn.Module):
    """Its state is the `values`, `scales` and any `zeros` of a Quantized, and any `bias`."""

    values: torch.Tensor
    scales: torch.Tensor
    zeros: torch.Tensor | None

    def __init__(self, weight: ty.Quantized, bias: torch.nn.Parameter | None = None) -> None:
        super().__init__()
        self.register_parameter("bias", bias)
        self._hold(weight)

    def _hold(self, weight: ty.Quantized) -> None:
        for name, array in weight._asdict().items():
            self.register_buffer(name, array)
        self.out_features, columns = weight.values.shape
        self.in_features = columns * (2 if weight.values.dtype == torch.uint8 else 1)

    @property
    def weight(self) -> Any:
        """Dequantised afresh, for the models that read a layer's weight themselves."""
        return ty.dequantize(self.values, self.scales, self.zeros)

    def forward(self, input: torch.Tensor) -> Any:
        scales, bias = self.scales, self.bias
        if torch.is_autocast_enabled(device := input.device.type):
            dtype = torch.get_autocast_dtype(device)
            input, scales = input.to(dtype), scales.to(dtype)
            bias = None if bias is None else bias.to(dtype)
        return ty.quantized_linear(input, self.values, scales, self.zeros, bias)

    def extra_repr(self) -> str:
        group = self.in_features // self.scales.shape[1]
        return f"{self.in_features}, {self.out_features}, {self.values.dtype}, group={group}"

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Any:
        """`half()` and its kin convert every float buffer, but float8 values must stay so."""
        dtype = self.values.dtype
        self.values = self.values.view(torch.uint8)
        try:
            return super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        finally:
            self.values = self.values.view(dtype)


def quantize(
    model: torch.nn.Module, format: str, *, group: int | None = None, zero_points: bool = False
) -> Report:
    """Makes each torch.nn.Linear in `model` a QuantizedLinear, in place. The rest is ty.quantize's.

    A layer keeps its identity, its bias and its hooks.
    """
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"quantize: needs a torch.nn.Module, got {type(model).__name__}")
    # Nothing changes until every weight has been quantised, so an error leaves the model as it was.
    report = Report({}, {})
    changes: list[tuple[Any, ty.Quantized]] = []
    for name, module in model.named_modules():
        if not isinstance(module, linear.Linear):
            continue
        reason = obstacle(module, linear.Linear)
        if not reason and "weight" not in module._parameters:
            reason = "a hook computes its weight"
        if not reason and group and module.in_features % group:
            reason = f"groups of {group} do not divide its {module.in_features} inputs"
        if reason:
            report.skipped[name] = reason
            continue
        weight = module.weight.detach()
        changes.append((module, ty.quantize(weight, format, group=group, zero_points=zero_points)))
        report.changed[name] = "Linear"
    for layer, packed in changes:
        del layer.weight
        layer.__class__ = QuantizedLinear
        layer._hold(packed)
    return report
