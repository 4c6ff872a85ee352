"""The layers of vision models, routers and samplers. tilery fuses what PyTorch users write."""

import math
from typing import Any

import torch
import torch.nn.functional as F

import tilery as ty
from bench.rounding import rounding_between_operators
from bench.training import trained
from bench.works import Function, Work

_CHANCE = 0.1
_NUCLEUS = 0.9


def _of_images(function: Function, **fields: Any) -> Work:
    last = torch.channels_last
    return Work("", function, function, fused=True, trains=True, memory_format=last, **fields)


def _batch_norm_relu(x: Any, weight: Any, bias: Any) -> Any:
    return F.relu(F.batch_norm(x, None, None, weight, bias, training=True))


def _batch_norm_relu_reference(results: Any, *inputs: Any) -> Any:
    """Of so many elements a few lie within rounding of 0, and may fall on either side."""
    return trained(lambda x, w, b: F.batch_norm(x, None, None, w, b, True) * (results[0] > 0))(
        *inputs
    )


def _add_norm(dropout: Function) -> Function:
    return lambda x, residual, w, b: F.layer_norm(dropout(x) + residual, w.shape, w, b)


def _dropout_reference(_: Any, *inputs: Any) -> Any:
    scales = ty.dropout(torch.ones_like(inputs[0], dtype=torch.float32), _CHANCE, seed=0).double()
    function = rounding_between_operators(_add_norm(lambda x: x * scales), torch.bfloat16)
    return trained(function)(*inputs)


def _ordering(before: Function, order: Function) -> Work:
    def function(x: Any) -> Any:
        return tuple(order(before(x)))

    def reference(results: Any, x: Any) -> Any:
        """Any position is right that holds the right value."""
        values, indices = function(x)
        is_right = torch.isclose(before(x).gather(-1, results[1]), values, rtol=1e-6, atol=0)
        return values, results[1].where(is_right, indices)

    return Work("", function, function, fused=True, reference=reference)


def _top_p(logits: Any, share: float = _NUCLEUS) -> Any:
    ordered, places = logits.softmax(-1).sort(descending=True, stable=True)
    kept = ordered * (ordered.cumsum(-1) - ordered < share)
    return torch.zeros_like(logits).scatter(-1, places, kept)


def _top_p_reference(results: Any, logits: Any) -> Any:
    """A float32 sum may put the edge of the nucleus a few tokens away."""
    least, most = (_top_p(logits, _NUCLEUS + by) for by in (-1e-5, 1e-5))
    return most.where(results[0] > 0, least)


def _sample_reference(results: Any, logits: Any) -> Any:
    """Any token of the nucleus is right."""
    chances = _top_p(logits, _NUCLEUS + 1e-5).gather(-1, results[0][:, None])[:, 0]
    return results[0].where(chances > 0, -1)


LAYER_WORKS = {
    "conv2d": _of_images(
        lambda x, w: F.conv2d(x, w, padding=1),
        flops=lambda x, w: 6 * x[0] * x[2] * x[3] * math.prod(w),
        slack=1e-4,
    ),
    "depthwise": _of_images(lambda x, w: F.conv2d(x, w, padding=3, groups=len(w)), slack=1e-4),
    "max_pool": _of_images(lambda x: F.max_pool2d(x, 3, 2, 1)),
    "batch_norm_relu": _of_images(_batch_norm_relu, reference=_batch_norm_relu_reference),
    "group_norm_silu": _of_images(lambda x, w, b: F.silu(F.group_norm(x, 32, w, b)), slack=2**-9),
    "dropout_add_layer_norm": Work(
        "dropout",
        _add_norm(lambda x: ty.dropout(x, _CHANCE, seed=0)),
        _add_norm(lambda x: F.dropout(x, _CHANCE)),
        fused=True,
        trains=True,
        slack=2**-9,
        reference=_dropout_reference,
    ),
    "softmax_top8": _ordering(lambda x: x.softmax(-1), lambda x: x.topk(8)),
    "top50": _ordering(lambda x: x, lambda x: x.topk(50)),
    "sort": _ordering(lambda x: x, lambda x: x.sort()),
    "top_p": Work("", _top_p, _top_p, fused=True, reference=_top_p_reference),
    "sample": Work(
        "sample", lambda x: ty.sample(x, top_p=_NUCLEUS), _top_p, reference=_sample_reference
    ),
}
