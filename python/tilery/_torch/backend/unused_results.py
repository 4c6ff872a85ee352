"""Keeps autograd from filling a tensor with zeros for each result that the loss does not use.

A language model returns its logits beside its loss, and their cotangent would be the largest tensor
of the whole step. The backward graph gets None instead.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._functorch._aot_autograd.schemas import OutputType
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._python_dispatch import is_traceable_wrapper_subclass


def can_spare(module: torch.fx.GraphModule, cotangents: Sequence[Any]) -> bool:
    """The backward graph can stand in only for plain tensors whose sizes it knows."""
    examples = (node.meta.get("example_value") for node in module.graph.nodes)
    return (
        len(cotangents) > 1
        and all(type(x) is FakeTensor and not x._has_symbolic_sizes_strides for x in cotangents)
        and not any(map(is_traceable_wrapper_subclass, examples))
    )


def without_zeros(compiled: Callable[..., Any], metadata: Any) -> Callable[..., Any]:
    own = [
        position
        for position, each in enumerate(metadata.output_info)
        if each.requires_grad and each.output_type is OutputType.non_alias
    ]
    if not own:
        return compiled

    def call(*inputs: Any) -> Any:
        results = compiled(*inputs)
        if (node := results[own[0]].grad_fn) is not None:
            node.register_prehook(_spare_zeros)
        return results

    return call


def _spare_zeros(_: object) -> None:
    """This waits for the backward pass, since compiled autograd must still be given tensors."""
    if not torch.compiler.is_compiling() and (node := torch._C._current_autograd_node()):
        node.set_materialize_grads(False)  # type: ignore[attr-defined]
