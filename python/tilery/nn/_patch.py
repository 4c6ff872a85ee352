"""`patch`: makes a model's modules run on tilery."""

import collections
import dataclasses
import sys
from typing import Any

import torch

from tilery.nn import _modules

_DROP_INS: dict[type, type] = {
    torch.nn.LayerNorm: _modules.LayerNorm,
    torch.nn.RMSNorm: _modules.RMSNorm,
    torch.nn.GELU: _modules.GELU,
    torch.nn.CrossEntropyLoss: _modules.CrossEntropyLoss,
}


@dataclasses.dataclass(frozen=True)
class Report:
    """What `patch` did. Printed, it is a summary."""

    changed: dict[str, str]
    """What each changed module was, by its name in the model."""
    skipped: dict[str, str]
    """Why each module of a kind that tilery covers was left as it was."""

    def __str__(self) -> str:
        counts = collections.Counter(self.changed.values())
        changed = ", ".join(f"{count} {kind}" for kind, count in counts.items()) or "nothing"
        lines = [f"skipped {name}: {reason}" for name, reason in self.skipped.items()]
        return "\n".join([f"changed {changed}", *lines])


def _drop_in_for(module: torch.nn.Module) -> type | str | None:
    """A class for one of torch's modules to become, or why it cannot, or None if it has."""
    if isinstance(module, tuple(_DROP_INS.values())):
        return None
    if type(module) not in _DROP_INS:
        return f"{type(module).__name__} is a subclass, which may compute something else"
    is_loss = isinstance(module, torch.nn.CrossEntropyLoss)
    return (is_loss and _modules.unsupported_option(module)) or _DROP_INS[type(module)]  # type: ignore[arg-type]


def patch(model: torch.nn.Module) -> Report:
    """Makes the norms, GELUs, gated MLPs and losses in `model` run on tilery.

    Each module only changes its class, so it keeps its identity, its Parameters and its hooks, and
    an optimizer that was made before still works.
    """
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"patch: needs a torch.nn.Module, got {type(model).__name__}")
    known: Any = None
    if "transformers" in sys.modules:
        from tilery.nn import _transformers as known

    report = Report({}, {})
    for name, module in model.named_modules():
        if known and known.has_causal_lm_loss(module):
            module.loss_function = known.causal_lm_loss
            report.changed[f"{name}.loss_function".lstrip(".")] = "causal-LM loss"
        is_torchs = isinstance(module, tuple(_DROP_INS))
        found = _drop_in_for(module) if is_torchs else known and known.replacement_for(module)
        if isinstance(found, type) and "forward" in vars(module):
            found = "its forward has been replaced"
        if isinstance(found, str):
            report.skipped[name] = found
        elif found is not None:
            report.changed[name] = type(module).__name__
            module.__class__ = found
    return report
