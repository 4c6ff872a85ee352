"""The graph of attention with a score function and a mask function."""

import ast
from collections.abc import Callable, Mapping
from typing import Any

from tilery._graph.graph import PARAMETERS
from tilery._trace.number import ACTIVE

Function = Callable[..., Any] | None


def _apply(name: str, *arguments: Any, **options: Any) -> Any:
    later = {each.name: each.default for each in PARAMETERS[name][len(arguments) :]}
    if unknown := options.keys() - later.keys():
        raise TypeError(f"flex_attention: there is no option called {min(unknown)}")
    rest = (options.get(name, ast.literal_eval(text or "None")) for name, text in later.items())
    return ACTIVE.get().apply(name, *arguments, *rest)


def attend(
    q: Any, k: Any, v: Any, score_mod: Function, mask_mod: Function, options: Mapping[str, Any]
) -> Any:
    """In a function that is being fused. It gives the result and the log-sum-exp."""
    given = {name: options.get(name) for name in ("scale", "key_lengths", "page_table")}
    scores = _apply("_attention_scores", q, k, v, **given)
    lines = scores[:, :1, :1, :1], scores[:1, :, :1, :1], scores[:1, :1, :, :1], scores[:1, :1, :1]
    places = [
        _apply("astype", _apply("positions", x, axis), "int32") for axis, x in enumerate(lines)
    ]
    masks = {"mask": _apply("astype", mask_mod(*places), "bool")} if mask_mod else {}
    if score_mod is None or (logits := score_mod(scores, *places)) is scores:
        return _apply("attention", q, k, v, return_lse=True, **masks, **options)
    return _apply("_flex_attention", q, k, v, scores=scores, logits=logits, **masks, **options)
