"""The two operators that AOTAutograd sees in the place of PyTorch's attention."""

from collections.abc import Sequence
from typing import Any

import torch

from tilery._graph.builder import Builder, Value
from tilery._torch import modes
from tilery._torch.aten.table import TABLE
from tilery._torch.fragments import Layout

_TENSORS = "Tensor q, Tensor k, Tensor v, Tensor? mask, Tensor? seed"
_GIVEN = f"{_TENSORS}, float dropout, bool causal, float? scale, float? softcap"
_SAVED = "Tensor cotangent, Tensor output, Tensor lse, Tensor residual"


def _forward_results(q: Any, _: Any, v: Any, *rest: Any) -> tuple[Any, ...]:
    shape, dtype = (*q.shape[:3], v.shape[3]), torch.promote_types(q.dtype, torch.float32)
    statistics = (q.new_empty(shape[:3], dtype=dtype) for _ in range(2))
    return q.new_empty_strided(shape, modes.dense_strides(shape, rest[-1])), *statistics


def _backward_results(*given: Any) -> list[Any]:
    return [torch.empty_like(x) for x in given[4 : 7 + given[-1]]]


def _define(name: str, results: Any, schema: str) -> Any:
    """Defines an operator. It runs by itself only where a graph has had to leave it to PyTorch."""

    def alone(*given: Any) -> Any:
        builder, made = Builder(), results(*given)

        def value_of(x: Any) -> Any:
            return (
                Value(builder, builder.input(x, Layout.of(x).value_type, name))
                if torch.is_tensor(x)
                else x
            )

        values = TABLE[f"tilery::{name}"](None, *map(value_of, given))
        graph, sources, _ = builder.finish(name, [x.index for x in values])
        graph.function.call(list(made), *sources)
        return made

    defined = torch.library.custom_op(f"tilery::{name}", alone, mutates_args=(), schema=schema)
    defined.register_fake(results)
    return defined


_forward = _define(
    "attention", _forward_results, f"({_GIVEN}, int[] order) -> (Tensor, Tensor, Tensor)"
)
_backward = _define(
    "attention_backward", _backward_results, f"({_SAVED}, {_GIVEN}, bool to_mask) -> Tensor[]"
)


def _save(ctx: Any, inputs: Any, output: Any) -> None:
    ctx.save_for_backward(*output, *inputs[:5])
    ctx.mark_non_differentiable(*output[1:])
    ctx.options = inputs[5:9]


def _gradients(ctx: Any, cotangent: Any, *_: Any) -> tuple[Any, ...]:
    found = _backward(cotangent, *ctx.saved_tensors, *ctx.options, ctx.needs_input_grad[3])
    return *found, *[None] * (10 - len(found))


_forward.register_autograd(_gradients, setup_context=_save)


def attend_with_lse(
    q: Any,
    k: Any,
    v: Any,
    dtype: torch.dtype,
    order: Sequence[int],
    mask: Any,
    dropout: float,
    *options: Any,
) -> Any:
    """`dtype` and `order` are those of eager's result, and so allow for autocast. The options are
    `causal`, `scale` and `softcap`.
    """
    seed = torch.randint(2**63 - 1, (), device=q.device) if dropout else None
    return _forward(q.to(dtype), k.to(dtype), v.to(dtype), mask, seed, dropout, *options, order)[:2]


def attend(q: Any, k: Any, v: Any, dtype: torch.dtype, order: Sequence[int], *options: Any) -> Any:
    """With the options of scaled_dot_product_attention."""
    mask, dropout, causal, scale = options
    if mask is not None and mask.dtype != torch.bool and torch.is_autocast_enabled(q.device.type):
        mask = mask.to(dtype)
    if causal and q.shape[2] != k.shape[2]:
        # torch lines the first query up with the first key, where tilery lines up the last ones.
        mask, causal = q.new_ones(q.shape[2], k.shape[2], dtype=torch.bool).tril(), False
    return attend_with_lse(q, k, v, dtype, order, mask, dropout, causal, scale, None)[0]
