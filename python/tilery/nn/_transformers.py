"""The modules and the loss of Hugging Face transformers that `patch` knows.

A pickled model names this module, `_blank`, `causal_lm_loss` and the `*_forward` functions, so
those must keep their names.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from transformers import PreTrainedModel
from transformers.loss import loss_utils

import tilery as ty
from tilery.nn import _recognize
from tilery.nn._modules import GELU, is_for_torch, is_loss_for_torch

Forward = Callable[..., Any]

# By the module and the name of an activation's class, since either may have been rebound.
_FORMS = {
    ("torch.nn.modules.activation", "SiLU"): "silu",
    ("transformers.activations", "SiLUActivation"): "silu",
    ("transformers.activations", "GELUActivation"): "none",
    ("transformers.activations", "GELUTanh"): "tanh",
    ("transformers.activations", "PytorchGELUTanh"): "tanh",
    ("transformers.activations", "NewGELUActivation"): "tanh",
    ("transformers.activations", "FastGELUActivation"): "tanh",
    ("transformers.activations", "AccurateGELUActivation"): "tanh",
    ("transformers.activations", "QuickGELUActivation"): "sigmoid",
}


def _activation_of(module: Any) -> str | None:
    """One of the forms of GELU, or "silu"."""
    kind = getattr(type(module), "_original", type(module))
    if kind in (GELU.__bases__[0], GELU):
        return str(module.approximate)
    return _FORMS.get((kind.__module__, kind.__name__))


@ty.fuse
def activation(x: Any, form: str) -> Any:
    if form == "silu":
        return ty.silu(x)
    return x * ty.sigmoid(1.702 * x) if form == "sigmoid" else ty.gelu(x, approximate=form)


@ty.fuse
def gated_activation(gate: Any, up: Any, form: str) -> Any:
    return activation(gate, form) * up


@ty.fuse
def scaled_rms_norm(x: Any, weight: Any, eps: float) -> Any:
    """Unlike rms_norm's own weight, this one has a say in the result's dtype."""
    return ty.rms_norm(x, eps=eps) * weight


@ty.fuse
def token_loss(logits: Any, labels: Any, ignore_index: int, reduction: str) -> Any:
    return ty.cross_entropy(logits.float(), labels, ignore_index=ignore_index, reduction=reduction)


def gelu_forward(self: Any, input: torch.Tensor) -> Any:
    if is_for_torch(input):
        return self._original.forward(self, input)
    return activation(input, _activation_of(self))


def rms_norm_forward(self: Any, hidden_states: torch.Tensor) -> Any:
    if is_for_torch(hidden_states):
        return self._original.forward(self, hidden_states)
    return scaled_rms_norm(hidden_states, self.weight, self.variance_epsilon)


def gated_mlp_forward(self: Any, x: torch.Tensor) -> Any:
    gate, up = self.gate_proj(x), self.up_proj(x)
    form = None if is_for_torch(gate) else _bypassable_activation(self.act_fn)
    return self.down_proj(gated_activation(gate, up, form) if form else self.act_fn(gate) * up)


def _bypassable_activation(module: Any) -> str | None:
    """Fusing an activation with its product means not calling it, so nobody may be watching it
    or have replaced it.
    """
    hooks = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
    watched = any(
        getattr(module, name, None) or getattr(torch.nn.modules.module, f"_global{name}")
        for name in hooks
    )
    form = None if watched else _activation_of(module)
    return None if form is None or "forward" in module.__dict__ else form


def causal_lm_loss(
    logits: torch.Tensor,
    labels: torch.Tensor,
    vocab_size: int,
    num_items_in_batch: Any = None,
    ignore_index: int = -100,
    shift_labels: torch.Tensor | None = None,
    **_: object,
) -> Any:
    """A float32 loss from logits of any dtype, with no float32 copy of them."""
    if is_loss_for_torch(logits):
        given = (logits, labels, vocab_size, num_items_in_batch, ignore_index, shift_labels)
        return loss_utils.ForCausalLMLoss(*given)
    if shift_labels is None:
        shift_labels = F.pad(labels[..., 1:], (0, 1), value=ignore_index)
    rows, targets = logits.reshape(-1, vocab_size), shift_labels.reshape(-1).to(logits.device)
    if num_items_in_batch is None:
        return token_loss(rows, targets, ignore_index, "mean")
    count = torch.as_tensor(num_items_in_batch, device=logits.device)
    return token_loss(rows, targets, ignore_index, "sum") / count


def replacement_for(module: torch.nn.Module) -> type | str | None:
    """A class for the module to become, or why it cannot, or None if it is none of ours."""
    kind: Any = type(module)
    if hasattr(kind, "_original"):
        return None
    if _activation_of(module) not in (None, "silu"):
        return _subclass(kind, gelu_forward)
    if _recognize.computes_as(kind, _recognize.llama_rms_norm):
        return _subclass(kind, rms_norm_forward)
    if _recognize.computes_as(kind, _recognize.gated_mlp, _recognize.gated_mlp_with_a_variable):
        act_fn: Any = module.act_fn
        if _activation_of(act_fn) is None:
            return f"the activation {type(act_fn).__name__} is not supported"
        if type(act_fn) is not GELU and not _is_intact(act_fn):
            return "its activation's forward has been replaced"
        return _subclass(kind, gated_mlp_forward)
    return "it does not compute as Llama's does" if kind.__name__.endswith("RMSNorm") else None


def _is_intact(module: torch.nn.Module) -> bool:
    return _recognize.has_its_own_forward(getattr(type(module), "_original", type(module)))


def has_causal_lm_loss(module: Any) -> bool:
    """Every model has a `loss_function`, but some, such as T5 and Whisper, never call it."""
    return (
        isinstance(module, PreTrainedModel)
        and module.can_generate()
        and _recognize.forward_uses(module, "loss_function")
        and _recognize.is_defined_as(module.loss_function, loss_utils.__name__, "ForCausalLMLoss")
    )


@functools.cache
def _subclass(original: type, forward: Forward) -> type:
    """It keeps the name, by which transformers finds the modules that it must not split."""

    def reduce(self: Any, protocol: int) -> Any:
        return _blank, (original, forward), self.__getstate__()

    members = {"forward": forward, "_original": original, "__reduce_ex__": reduce}
    return type(original.__name__, (original,), members)


def _blank(original: type, forward: Forward) -> object:
    return object.__new__(_subclass(original, forward))
