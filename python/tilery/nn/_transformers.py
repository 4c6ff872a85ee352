"""The modules and the loss of Hugging Face transformers that `patch` knows.

A pickled model names this module, `_blank`, `causal_lm_loss` and the `*_forward` functions, so
those must keep their names.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from transformers import PreTrainedModel, activations
from transformers.loss.loss_utils import ForCausalLMLoss
from transformers.models.llama import modeling_llama as llama

import tilery as ty
from tilery.nn._modules import GELU

Forward = Callable[..., Any]

_GELU_FORMS = {
    "GELUActivation": "none",
    **dict.fromkeys(["GELUTanh", "PytorchGELUTanh", "NewGELUActivation"], "tanh"),
    **dict.fromkeys(["FastGELUActivation", "AccurateGELUActivation"], "tanh"),
    "QuickGELUActivation": "sigmoid",
}


def _activation_of(module: Any) -> str | None:
    """One of the forms of GELU, or "silu"."""
    kind = getattr(type(module), "_original", type(module))
    if kind in (torch.nn.GELU, GELU):
        return str(module.approximate)
    if kind in (torch.nn.SiLU, getattr(activations, "SiLUActivation", None)):
        return "silu"
    return _GELU_FORMS.get(kind.__name__) if kind.__module__ == activations.__name__ else None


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
    return activation(input, _activation_of(self))


def rms_norm_forward(self: Any, hidden_states: torch.Tensor) -> Any:
    return scaled_rms_norm(hidden_states, self.weight, self.variance_epsilon)


def gated_mlp_forward(self: Any, x: torch.Tensor) -> Any:
    gate, up = self.gate_proj(x), self.up_proj(x)
    form = _bypassable_activation(self.act_fn)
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
    if shift_labels is None:
        shift_labels = F.pad(labels[..., 1:], (0, 1), value=ignore_index)
    rows, targets = logits.reshape(-1, vocab_size), shift_labels.reshape(-1).to(logits.device)
    if num_items_in_batch is None:
        return token_loss(rows, targets, ignore_index, "mean")
    count = torch.as_tensor(num_items_in_batch, device=logits.device)
    return token_loss(rows, targets, ignore_index, "sum") / count


def _computes_as(module: torch.nn.Module, model: type[torch.nn.Module]) -> bool:
    """Model families copy each other's code. Class names do not tell which have changed it."""

    def essence(kind: type[torch.nn.Module]) -> object:
        code = getattr(kind.forward, "__code__", None)
        return code and (code.co_code, code.co_names, code.co_consts)

    return essence(type(module)) == essence(model)


def replacement_for(module: torch.nn.Module) -> type | str | None:
    """A class for the module to become, or why it cannot, or None if it is none of ours."""
    kind: Any = type(module)
    if hasattr(kind, "_original"):
        return None
    if _activation_of(module) not in (None, "silu") and not isinstance(module, torch.nn.GELU):
        return _subclass(kind, gelu_forward)
    if _computes_as(module, llama.LlamaRMSNorm):
        return _subclass(kind, rms_norm_forward)
    if _computes_as(module, llama.LlamaMLP):
        if _activation_of(module.act_fn) is None:
            return f"the activation {type(module.act_fn).__name__} is not supported"
        return _subclass(kind, gated_mlp_forward)
    return "it does not compute as Llama's does" if kind.__name__.endswith("RMSNorm") else None


def has_causal_lm_loss(module: Any) -> bool:
    return (
        isinstance(module, PreTrainedModel)
        and module.can_generate()
        and module.loss_function is ForCausalLMLoss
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
