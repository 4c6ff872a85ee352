"""Splits AOTAutograd's joint graph into a forward and a backward one.

PyTorch's minimum cut chooses what is saved. The graph is first rewritten so that it chooses well.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._functorch import config
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from tilery._torch.backend.pooling import save_taps
from tilery._torch.backend.redrawing import redraw_dropout

aten = torch.ops.aten

_NO_REDUCTION = 0
_STRIDED_ARGUMENTS: dict[object, int] = {
    aten.as_strided.default: 4,
    aten.as_strided_scatter.default: 5,
}


def partition(module: GraphModule, inputs: Any, **options: Any) -> tuple[GraphModule, GraphModule]:
    for node in list(module.graph.nodes):
        _respell_view(node)
        _drop_zero_offset(node)
    for node in module.graph.find_nodes(
        op="call_function", target=aten._log_softmax_backward_data.default
    ):
        _shrink_cross_entropy(node)
    redraw_dropout(module.graph, _Writer)
    save_taps(module.graph, _Writer)
    # A saved view would cost the host a call, where the backward graph makes it for nothing.
    with config.patch(recompute_views=True):
        forward, backward = min_cut_rematerialization_partition(module, inputs, **options)
    forward.meta["returned"] = options["num_fwd_outputs"]
    forward.meta["cotangents"] = [
        node.meta["val"] for node in backward.graph.nodes if is_cotangent(node)
    ]
    return forward, backward


def is_cotangent(node: Node) -> bool:
    return node.op == "placeholder" and node.name.startswith("tangents")


def _respell_view(node: Node) -> None:
    """The partitioner takes these views for kernels, and would save whatever they read."""
    if node.target is aten.detach.default:
        node.target = aten.alias.default
    elif node.target is aten._unsafe_view.default:
        node.target = aten.view.default
    elif node.target is aten.transpose.int and (order := list(range(node.meta["val"].ndim))):
        x, first, second = _arguments(node)
        order[first], order[second] = order[second], order[first]
        node.target, node.args = aten.permute.default, (x, order)


def _drop_zero_offset(node: Node) -> None:
    """A lowering cannot know where a tensor starts in its storage, but a new one starts at 0."""
    if len(node.args) == _STRIDED_ARGUMENTS.get(node.target) and node.args[-1] == 0:
        x = _arguments(node)[0]
        is_new = x.op == "call_function" and not getattr(x.target, "is_view", True)
        if is_new and statically_known_true(x.meta["val"].storage_offset() == 0):
            node.args = node.args[:-1]


def _arguments(node: Node) -> Any:
    return node.args


def _peel(node: Node, is_layer: Callable[[Node], bool]) -> tuple[Node, list[Node]]:
    """What lies under a run of calls on their first arguments, and those calls, innermost first."""
    layers: list[Node] = []
    while is_layer(node):
        layers.insert(0, node)
        node = _arguments(node)[0]
    return node, layers


def _is_alias(node: Node) -> bool:
    return node.target is aten.alias.default


def _is_cast(node: Node) -> bool:
    if node.target is not aten._to_copy.default:
        return False
    before, after = _arguments(node)[0].meta["val"], node.meta["val"]
    return bool(before.device == after.device and before.is_floating_point())


def _keeps_values(node: Node) -> bool:
    if not _is_cast(node):
        return node.target is aten.view.default
    before, after = _arguments(node)[0].meta["val"].dtype, node.meta["val"].dtype
    return bool(torch.promote_types(before, after) == after)


class _Writer:
    """Adds nodes before one of the graph's, which lends them its place in the user's code."""

    def __init__(self, before: Node) -> None:
        self._before = before

    def __call__(self, op: Any, *arguments: Any, **options: Any) -> Node:
        graph = self._before.graph
        with graph.inserting_before(self._before):
            node = graph.call_function(op, arguments, options)
        given, named = torch.fx.node.map_arg((arguments, options), lambda x: x.meta["val"])
        with torch._guards.detect_fake_mode(self._before.meta["val"]), torch._C._DisableAutocast():  # type: ignore[union-attr]
            node.meta = self._before.meta | {"val": op(*given, **named)}
        node.meta.pop("tensor_meta", None)
        return node

    def cast(self, x: Node, *dtypes: torch.dtype) -> Node:
        for dtype in dtypes:
            if x.meta["val"].dtype != dtype:
                x = self(aten._to_copy.default, x, dtype=dtype)
        return x


def _dtypes(nodes: Sequence[Node]) -> list[torch.dtype]:
    return [node.meta["val"].dtype for node in nodes]


def _shrink_cross_entropy(last: Node) -> None:
    """`last` is the gradient of a log_softmax. If only an nll_loss reads that, then the loss needs
    one of its elements in each row. The gradient needs the logits, which are often half as wide and
    are stored anyway, and each row's maximum and sum.
    """
    cotangent, saved, axis, _ = _arguments(last)
    spread, casts_back = _peel(cotangent, _is_cast)
    if spread.target is not aten.nll_loss_backward.default:
        return
    seed, read, target, weight, reduction, ignored, total = _arguments(spread)
    whole, casts = _peel(read, _is_cast)
    if whole is not _peel(saved, _is_alias)[0] or whole.target is not aten._log_softmax.default:
        return
    loss, logits = _peel(total, _is_alias)[0].all_input_nodes[0], _arguments(whole)[0]
    example = logits.meta["val"]
    is_plain = weight is None and example.ndim == 2 and axis in (1, -1) and example.is_contiguous()
    if not is_plain or not statically_known_true(example.shape[1] > 0):
        return
    wide, narrow = torch.promote_types(example.dtype, torch.float32), whole.meta["val"].dtype

    add = _Writer(loss)
    stored, layers = _peel(logits, _keeps_values)
    if not stored.meta["val"].is_contiguous():
        stored, layers = logits, []
    for view in (x for x in layers if not _is_cast(x)):
        stored = add(view.target, stored, *view.args[1:])
    x = add.cast(logits, wide)
    maximum = add(aten.amax.default, x, [1], True)
    terms = add(aten.exp.default, add(aten.sub.Tensor, x, maximum))
    log_sum = add(aten.log.default, add(aten.sum.dim_IntList, terms, [1], True))

    def log_softmax(add: _Writer, x: Node) -> Node:
        return add.cast(add(aten.sub.Tensor, add(aten.sub.Tensor, x, maximum), log_sum), narrow)

    # What is left is a loss with one class, whose number is 0. A row that is ignored has a 1.
    negated = add(aten.nll_loss_forward.default, stored, target, None, _NO_REDUCTION, ignored)
    picked = add(aten.neg.default, add.cast(add(operator.getitem, negated, 0), wide))
    picked = add.cast(log_softmax(add, add(aten.unsqueeze.default, picked, 1)), *_dtypes(casts))
    classes = add.cast(add(aten.eq.Scalar, target, ignored), torch.int64)
    loss.args = (picked, classes, None, reduction, 1)

    add = _Writer(last)
    scale = add(spread.target, seed, picked, classes, None, reduction, 1, total)
    scale = add.cast(scale, *_dtypes(casts_back), wide)
    count = example.shape[1] if type(example.shape[1]) is int else add(aten.sym_size.int, x, 1)
    positions = add(aten.arange.default, count, device=example.device)
    is_target = add(aten.eq.Tensor, positions, add(aten.unsqueeze.default, target, 1))
    zero = add(aten.scalar_tensor.default, 0, dtype=wide, device=example.device)
    softmax = add(aten.exp.default, add.cast(log_softmax(add, x), wide))
    gradient = add(
        aten.sub.Tensor,
        add(aten.where.self, is_target, scale, zero),
        add(aten.mul.Tensor, softmax, scale),
    )
    last.replace_all_uses_with(add.cast(gradient, last.meta["val"].dtype))
