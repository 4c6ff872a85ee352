"""Work that is timed forward and backward together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F

import tilery as ty
from bench.works import WORKS, Function, Work


def trained(forward: Function) -> Function:
    """Takes the result's cotangent last. Gives the result, and then each float input's gradient."""

    def step(*given: torch.Tensor) -> Any:
        *inputs, cotangent = (x.detach() for x in given)
        leaves = [x.requires_grad_() for x in inputs if x.is_floating_point()]
        result = forward(*inputs)
        return result.detach(), *torch.autograd.grad(result, leaves, cotangent)

    return step


def with_cotangent(name: str, work: Work, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    x = inputs[0]
    if name != "cross_entropy":
        y = work.torch(*inputs)
        return [*inputs, torch.randn_like(y, memory_format=work.memory_format)]
    return [x, torch.randint(x.shape[1], x.shape[:1], device=x.device), x.new_ones(())]


TRAINING_WORKS = {
    name: replace(WORKS[name], numpy=None, trains=True)
    for name in ("layer_norm", "rms_norm", "softmax", "swiglu")
} | {
    "cross_entropy": Work(
        "cross_entropy",
        lambda x, target: ty.cross_entropy(x, target),
        lambda x, target: F.cross_entropy(x, target),
        trains=True,
    )
}
