"""A Kernel as a functional operator of PyTorch's, which compiles, exports and has a gradient."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch

Launch = Callable[[Sequence[object], Callable[[object], bool]], None]
"""Takes the inputs and the results, and a test of whether the kernel may write an argument."""

NAMES: set[str] = set()
"""Of the operators that have been defined. They are tilery's, whatever their namespace."""


def _as_tuple(values: Any) -> tuple[Any, ...]:
    return tuple(values) if isinstance(values, tuple | list) else (values,)


def define(
    name: str, allocate: Callable[..., Any], launch: Launch, backward: Callable[..., Any] | None
) -> Callable[..., Any]:
    """`allocate` gives the operator its schema and its results, real or fake."""
    signature = inspect.signature(allocate)
    if any(each.kind is each.KEYWORD_ONLY for each in signature.parameters.values()):
        raise TypeError(
            f"{name}: a kernel takes its inputs by position, so none can be keyword-only"
        )

    @functools.wraps(allocate)
    def run(*given: object) -> Any:
        # The dispatcher leaves out the inputs that have their default values.
        inputs = signature.bind(*given)
        inputs.apply_defaults()
        results = allocate(*inputs.args)
        storages = {result.untyped_storage().data_ptr() for result in _as_tuple(results)}

        def may_write(array: object) -> bool:
            return (
                not isinstance(array, torch.Tensor)
                or array.untyped_storage().data_ptr() in storages
            )

        launch([*inputs.args, *_as_tuple(results)], may_write)
        return results

    schema = torch.library.infer_schema(allocate, mutates_args=())
    operator = torch.library.custom_op(name, run, mutates_args=(), schema=schema)
    operator.register_fake(allocate)
    NAMES.add(name)
    if backward is not None:
        operator.register_autograd(
            functools.partial(_gradients, name, backward), setup_context=_save
        )
    return operator


def _save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    values = (*inputs, *_as_tuple(output))
    ctx.save_for_backward(*(each if torch.is_tensor(each) else None for each in values))
    ctx.others = [None if torch.is_tensor(each) else each for each in values]
    ctx.are_tensors = [torch.is_tensor(each) for each in inputs]


def _gradients(
    name: str, backward: Callable[..., Any], ctx: Any, *cotangents: Any
) -> tuple[Any, ...]:
    pairs = zip(ctx.saved_tensors, ctx.others, strict=True)
    found = _as_tuple(backward(*cotangents, *(other if x is None else x for x, other in pairs)))
    if len(found) != sum(ctx.are_tensors):
        raise ValueError(
            f"{name}: backward must return a gradient or None for each of the "
            f"{sum(ctx.are_tensors)} inputs that are tensors, but returned {len(found)}"
        )
    each = iter(found)
    return tuple(next(each) if is_tensor else None for is_tensor in ctx.are_tensors)
