"""The modes of torch that a function may switch as it runs, and what each does to a step."""

import torch

from tilery._fuse.tracer import unsupported

_ANYWHERE = "prod cross_entropy mse_loss l1_loss binary_cross_entropy_with_logits"
_ON_A_GPU = """reciprocal rsqrt exp expm1 log log2 log10 log1p pow square softplus sum cumsum
    cumprod logsumexp vector_norm softmax log_softmax layer_norm group_norm"""
_WIDENED = {"cpu": {*_ANYWHERE.split()}, "cuda": {*_ANYWHERE.split(), *_ON_A_GPU.split()}}
"""What torch's autocast runs in float32 on each kind of device."""


def autocasting() -> dict[str, torch.dtype]:
    devices = filter(torch.is_autocast_enabled, _WIDENED)
    return {device: torch.get_autocast_dtype(device) for device in devices}


class TorchState:
    def __init__(self, follows_autocast: bool) -> None:
        """Without `follows_autocast`, only an autocast that the function turns on itself counts."""
        self._ignored = () if follows_autocast else autocasting()
        self._trains = torch.is_grad_enabled()
        self._tangents = self._trains and torch._C._is_fwd_grad_enabled()
        self.met_function = False

    def widens(self, operator: str, device: object) -> bool:
        kind = str(device).partition(":")[0]
        listed = operator in _WIDENED.get(kind, ())
        return listed and kind not in self._ignored and torch.is_autocast_enabled(kind)

    def narrow_dtype(self, device: object) -> torch.dtype | None:
        """What autocast runs matmuls in, if it is on."""
        kind = str(device).partition(":")[0]
        return None if kind in self._ignored else autocasting().get(kind)

    def detaches(self) -> bool:
        """Whether the function has turned gradients off."""
        return self._trains and not torch.is_grad_enabled()

    def check(self) -> None:
        """The forward pass of an autograd.Function runs with forward mode turned off."""
        inside = self._tangents and not torch._C._is_fwd_grad_enabled()
        if self.met_function or (inside and not torch.is_inference_mode_enabled()):
            unsupported("a torch.autograd.Function or a checkpoint, whose backward would be lost,")
        if torch.is_grad_enabled() and not self._trains:
            unsupported("turning on gradients that the caller has turned off")
