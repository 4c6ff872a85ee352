"""Products in every precision and layout, and the layers that are made of them."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

import tilery as ty
from bench.training import trained
from bench.works import Function, Work

Shape = Sequence[int]

_BF16, _FP8 = torch.bfloat16, torch.float8_e4m3fn
_GROUP = 128


def _flops(a: Shape, b: Shape, *_: Shape) -> int:
    return 2 * math.prod(a) * b[-2]


def _in_layout(layout: str) -> Work:
    """`layout` has BLAS's letter for each operand, which is "t" if that is stored transposed."""

    def laid_out(a: Tensor, b: Tensor) -> list[Tensor]:
        left, right = layout
        return [
            a.mT.contiguous().mT if left == "t" else a,
            b.mT if right == "t" else b.mT.contiguous(),
        ]

    return Work("matmul", ty.matmul, torch.matmul, flops=_flops, slack=1e-4, prepare=laid_out)


def _with_scales(a: Tensor, b: Tensor, down: Shape, across: Shape) -> list[Tensor]:
    scales = (0.5 + torch.rand(*shape, device=a.device) for shape in (down, across))
    return [a.to(_FP8), b.to(_FP8).T, *scales]


def _row_scales(a: Tensor, b: Tensor) -> list[Tensor]:
    return _with_scales(a, b, (len(a), 1), (1, len(b)))


def _block_scales(a: Tensor, b: Tensor) -> list[Tensor]:
    steps = a.shape[1] // _GROUP
    a, b, down, across = _with_scales(a, b, (steps, len(a)), (len(b) // _GROUP, steps))
    # cuBLAS takes these only in column-major order.
    return [a, b, down.T, across.T]


def _times_scales(x: Tensor, scales: Tensor) -> Tensor:
    blocks = x.unflatten(1, (scales.shape[1], -1)).unflatten(0, (len(scales), -1))
    return (blocks * scales[:, None, :, None]).reshape(x.shape)


def _fp8(prepare: Function) -> Work:
    return Work(
        "scaled_matmul",
        lambda a, b, down, across: ty.scaled_matmul(a, b, down, across, dtype="bfloat16"),
        lambda a, b, down, across: torch._scaled_mm(a, b, down, across, out_dtype=_BF16),
        flops=_flops,
        slack=2**-10,
        prepare=prepare,
        reference=lambda _, a, b, down, across: _times_scales(a, down) @ _times_scales(b, across),
    )


def _int4_weights(x: Tensor, weight: Tensor) -> list[Tensor]:
    """The same weights twice: as tilery stores them, and in the private order of torch's kernel."""
    values, scales, _ = ty.quantize(weight, "int4", group=_GROUP)
    theirs = torch._convert_weight_to_int4pack(values << 4 | values >> 4, 8)
    return [x, values, scales, theirs, torch.stack([scales.T, torch.zeros_like(scales.T)], -1)]


def _exact_int4(_: object, x: Tensor, values: Tensor, scales: Tensor, *__: Tensor) -> Tensor:
    codes = torch.stack([values & 15, values >> 4], -1).flatten(1).double() - 8
    return x @ _times_scales(codes, scales).to(_BF16).double().T


def _uneven_groups(x: Tensor, weights: Tensor) -> list[Tensor]:
    shares = torch.rand(len(weights), device=x.device).add(0.1).cumsum(0)
    return [x, weights.mT, (shares / shares[-1] * len(x)).round().int()]


def _exact_groups(_: object, x: Tensor, weights: Tensor, ends: Tensor) -> Tensor:
    groups = x.tensor_split(ends[:-1].tolist())
    return torch.cat([rows @ weight for rows, weight in zip(groups, weights, strict=True)])


def _initialised(weight: Tensor) -> Tensor:
    return weight * weight.shape[-1] ** -0.5


def _gated_mlp(x: Tensor, gate: Tensor, up: Tensor, down: Tensor) -> Tensor:
    return x + F.linear(F.silu(F.linear(x, gate)) * F.linear(x, up), down)


def _classified(x: Tensor, weight: Tensor) -> list[Tensor]:
    target = torch.randint(len(weight), x.shape[:1], device=x.device)
    return [x, _initialised(weight), target, x.new_ones(())]


def _loss(x: Tensor, weight: Tensor, target: Tensor) -> Tensor:
    return F.cross_entropy(F.linear(x, weight), target)


def _exact_loss(x: Tensor, weight: Tensor, target: Tensor) -> Tensor:
    """All the logits in float64, with their gradient, would fill the GPU."""
    strips = zip(x.split(512), target.split(512), strict=True)
    losses = [checkpoint(_loss, a, weight, b, use_reentrant=False) * len(a) for a, b in strips]
    return torch.stack(losses).sum() / len(x)


LAYOUTS = ("nn", "nt", "tn", "tt")

PRODUCT_WORKS = {f"matmul_{layout}": _in_layout(layout) for layout in LAYOUTS} | {
    "fp8_rows": _fp8(_row_scales),
    "fp8_blocks": _fp8(_block_scales),
    "int8": Work(
        "scaled_matmul",
        ty.scaled_matmul,
        torch._int_mm,
        flops=_flops,
        prepare=lambda a, b: [(a * 16).to(torch.int8), (b * 16).to(torch.int8).T],
        reference=lambda _, a, b: (a.double() @ b.double()).int(),
    ),
    "int4": Work(
        "quantized_linear",
        lambda x, values, scales, *_: ty.quantized_linear(x, values, scales),
        lambda x, _, __, packed, scales: torch._weight_int4pack_mm(x, packed, _GROUP, scales),
        flops=_flops,
        slack=1e-4,
        prepare=_int4_weights,
        reference=_exact_int4,
    ),
    "grouped": Work(
        "grouped_matmul",
        ty.grouped_matmul,
        lambda x, weights, ends: torch._grouped_mm(x, weights, ends),
        flops=_flops,
        slack=1e-4,
        prepare=_uneven_groups,
        reference=_exact_groups,
    ),
    "gated_mlp": Work(
        "linear silu",
        _gated_mlp,
        _gated_mlp,
        fused=True,
        trains=True,
        flops=lambda x, gate, *_: 9 * _flops(x, gate),
        slack=2**-8,
        prepare=lambda x, *weights: [x, *map(_initialised, weights), torch.randn_like(x)],
        reference=lambda _, *inputs: trained(_gated_mlp)(*inputs),
    ),
    "linear_cross_entropy": Work(
        "linear_cross_entropy",
        ty.linear_cross_entropy,
        _loss,
        trains=True,
        flops=lambda x, weight: 3 * _flops(x, weight),
        slack=2**-8,
        prepare=_classified,
        reference=lambda _, *inputs: trained(_exact_loss)(*inputs),
    ),
}
