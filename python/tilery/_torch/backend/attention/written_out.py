"""Finds attention that is written out: two products, with masks and a softmax between them."""

import dataclasses
import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Node

from tilery._torch.backend.attention import calls, operators
from tilery._torch.backend.attention.nodes import example, is_plain, name_of, only_reads

_CASTS = ("to", "type", "type_as", "float")


@dataclasses.dataclass
class _Logits:
    """So far: factor * products, or else factor * tanh(inner * products), and then masks."""

    factor: float = 1
    inner: float | None = None
    added: list[Node] = dataclasses.field(default_factory=list)
    hidden: list[Node] = dataclasses.field(default_factory=list)

    def follow(self, node: Node, scores: Node) -> bool:
        """Takes in one more step, or says that the kernels cannot."""
        name = name_of(node).removesuffix("_")
        others: list[Any] = [x for x in node.args if x is not scores]
        is_first, is_masked = node.args[0] is scores, self.added or self.hidden
        if node.kwargs or len(others) != len(node.args) - 1:
            return False
        if (
            name in ("add", "iadd")
            and is_plain(example(others[0]))
            and example(others[0]).is_floating_point()
        ):
            self.added.append(others[0])
        elif name == "masked_fill" and is_first and others[1] == -math.inf:
            self.hidden.append(others[0])
        elif name == "tanh" and self.inner is None and not is_masked:
            self.inner, self.factor = self.factor, 1
        elif (
            is_masked
            or [type(x) for x in others] not in ([int], [float])
            or not 0 < others[0] < math.inf
        ):
            return False
        elif name in ("mul", "imul"):
            self.factor *= others[0]
        elif name in ("truediv", "itruediv", "div") and is_first:
            self.factor /= others[0]
        else:
            return False
        return True


def _attend(
    q: Any,
    k: Any,
    v: Any,
    dtype: torch.dtype,
    order: Sequence[int],
    added: list[Any],
    hidden: list[Any],
    *options: Any,
) -> Any:
    mask = functools.reduce(operator.add, added) if added else None
    for each in hidden:
        mask = (
            ~each
            if mask is None
            else mask & ~each
            if mask.dtype == torch.bool
            else torch.where(each, -math.inf, mask)
        )
    dropout, scale, softcap = options
    result, lse = operators.attend_with_lse(
        q, k, v, dtype, order, mask, dropout, False, scale, softcap
    )
    # A softmax of nothing but -inf is NaN, where the kernels give zeros.
    return result if mask is None else result.masked_fill(lse.unsqueeze(-1) == -math.inf, math.nan)


def _argument(node: Node, place: int, name: str, default: Any = None) -> Any:
    return node.args[place] if place < len(node.args) else node.kwargs.get(name, default)


def _chain_after(product: Node) -> list[Node]:
    """Up to the next product, if each node has one reader, and keeps the shape of the scores."""
    chain, scores = [product], example(product)
    while len(chain[-1].users) == 1:
        (node,) = chain[-1].users
        chain.append(node)
        if name_of(node) == "matmul":
            return chain
        x = example(node)
        if not (
            is_plain(x)
            and x.is_floating_point()
            and x.device == scores.device
            and x.shape == scores.shape
        ):
            break
        if x.dtype not in (scores.dtype, torch.promote_types(scores.dtype, torch.float32)):
            break
    return []


def _steps_of(chain: list[Node]) -> tuple[_Logits, float] | None:
    """What is done before the softmax, and the chance of dropout after it."""
    logits, dropout, is_normalized = _Logits(), 0.0, False
    for scores, node in itertools.pairwise(chain[:-1]):
        name, is_first = name_of(node), node.args[:1] == (scores,)
        if name in _CASTS and is_first:
            continue
        if (
            name == "softmax"
            and is_first
            and not is_normalized
            and _argument(node, 1, "dim") in (-1, 3)
        ):
            is_normalized = True
        elif node.target is torch.nn.functional.dropout and is_normalized and not dropout:
            chance, trains = _argument(node, 1, "p", 0.5), _argument(node, 2, "training", True)
            if isinstance(chance, Node) or isinstance(trains, Node):
                return None
            dropout = float(chance * trains)
        elif is_normalized or not node.args or not logits.follow(node, scores):
            return None
    return (logits, dropout) if is_normalized else None


def replace(product: Node) -> bool:
    if product._erased or name_of(product) != "matmul" or not is_plain(example(product)):
        return False
    chain = _chain_after(product)
    if not chain or (steps := _steps_of(chain)) is None:
        return False
    last = chain[-1]
    if product.kwargs or last.kwargs or last.args[0] is not chain[-2] or last.args[1] is chain[-2]:
        return False
    q, turned, v = *product.args, last.args[1]
    graph = last.graph
    if (
        example(turned).ndim != 4
        or example(product).dtype != example(last).dtype
        or not only_reads(product, last, chain)
    ):
        return False
    assert isinstance(turned, Node)
    is_transpose = name_of(turned) == "transpose" and turned.args[1:] in (
        (2, 3),
        (3, 2),
        (-1, -2),
        (-2, -1),
    )
    with graph.inserting_before(last):
        k: Any = turned.args[0] if is_transpose else graph.call_method("transpose", (turned, 2, 3))
    if not is_transpose:
        k.meta["example_value"] = example(turned).transpose(2, 3)
    operands: list[Any] = [q, k, v]
    if not calls.fits(last, operands) or example(q).shape[1] != example(k).shape[1]:
        return False

    last.args = tuple(operands)
    for node in [*reversed(chain[:-1]), turned]:
        if not node.users:
            graph.erase_node(node)
    logits, dropout = steps
    scale, softcap = (
        (logits.factor, None)
        if logits.inner is None
        else (logits.inner * logits.factor, logits.factor)
    )
    calls.attend_instead(
        last, _attend, operands, [logits.added, logits.hidden, dropout, scale, softcap]
    )
    return True
