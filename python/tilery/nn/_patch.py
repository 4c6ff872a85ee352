"""`patch`: makes a model's modules run on tilery."""

import collections
import dataclasses
import sys
from typing import Any

import torch
from torch.nn.utils import parametrize

from tilery.nn import _modules, _recognize

_DROP_INS: dict[type, type] = {
    ours.__bases__[0]: ours
    for ours in (_modules.LayerNorm, _modules.RMSNorm, _modules.GELU, _modules.CrossEntropyLoss)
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


def _drop_in_for(module: Any) -> type | str | None:
    """A class for one of torch's modules to become, or why it cannot, or None if it has."""
    if isinstance(module, tuple(_DROP_INS.values())):
        return None
    ours = next(ours for theirs, ours in _DROP_INS.items() if isinstance(module, theirs))
    return (ours is _modules.CrossEntropyLoss and _modules.unsupported_option(module)) or ours


def obstacle(module: torch.nn.Module, covered: type) -> str | None:
    """Why a module of a covered kind may compute something else, or must keep its class."""
    kind = type(module)
    if parametrize.is_parametrized(module):
        return "it is parametrized"
    if kind is not covered or "forward" not in vars(kind):
        return f"{kind.__name__} is a subclass, which may compute something else"
    if "forward" in vars(module) or not _recognize.has_its_own_forward(kind):
        return "its forward has been replaced"
    return None


def _verdict(module: torch.nn.Module, known: Any) -> type | str | None:
    """A class for the module to become, or why it cannot, or None if there is nothing to report."""
    if isinstance(module, torch.jit.ScriptModule):
        covered = tuple(kind.__name__ for kind in _DROP_INS)
        return "it is scripted" if getattr(module, "original_name", "").endswith(covered) else None
    if isinstance(module, tuple(_DROP_INS)):
        found = _drop_in_for(module)
    else:
        found = known and known.replacement_for(module)
    return (isinstance(found, type) and obstacle(module, found.__bases__[0])) or found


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

    # Nothing changes until every module has been judged, so an error leaves the model as it was.
    report = Report({}, {})
    changes: list[tuple[torch.nn.Module, str, object]] = []
    for name, module in model.named_modules():
        if known and known.has_causal_lm_loss(module):
            changes.append((module, "loss_function", known.causal_lm_loss))
            report.changed[f"{name}.loss_function".lstrip(".")] = "causal-LM loss"
        found = _verdict(module, known)
        if isinstance(found, str):
            report.skipped[name] = found
        elif found is not None:
            changes.append((module, "__class__", found))
            report.changed[name] = type(module).__name__
    for change in changes:
        setattr(*change)
    return report
