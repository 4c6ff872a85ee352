"""Puts tilery's attention in the place of PyTorch's, before AOTAutograd sees a graph.

PyTorch would first pick one of its own kernels, widen a bool mask to floats and repeat it for each
head, or else write the scores out. What its backward pass saves is also private to each kernel.
"""

import torch

from tilery._torch.backend.attention import calls, flex, multihead, written_out


def substitute(module: torch.fx.GraphModule) -> None:
    """In a graph of Dynamo's, and in those that it holds, such as a checkpoint's."""
    for each in list(module.modules()):
        if not isinstance(each, torch.fx.GraphModule):
            continue
        spellings = (calls.replace, flex.replace, multihead.replace, written_out.replace)
        if sum(any(replace(node) for replace in spellings) for node in list(each.graph.nodes)):
            each.recompile()
