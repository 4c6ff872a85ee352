"""Seeded convolutions of all kinds, forward. In float32 both sides use TF32, as PyTorch does."""

import functools
import math
import random
from collections.abc import Iterator

import torch
import torch.nn.functional as F

import tilery as ty
from bench.random_rows import Shapes
from bench.works import Work

_KINDS = ["2d"] * 6 + ["1d", "3d", "_transpose2d", "_transpose1d"]
_CHANNELS = [3, 16, 24, 32, 64, 96, 128, 256, 512]
_EXTENTS = {1: (256, 16384), 2: (7, 256), 3: (8, 48)}
_FLOPS = 2e8, 1e11
_MOST_ELEMENTS = 2**25


def _workloads() -> Iterator[tuple[str, str, Shapes, Work]]:
    draw = random.Random(0)
    while True:
        kind, dtype = draw.choice(_KINDS), draw.choice(["bfloat16", "float16", "float32"])
        rank, transposes = int(kind[-2]), "transpose" in kind
        channels, filters = draw.choice(_CHANNELS), draw.choice(_CHANNELS[1:])
        groups = draw.choice([1, 1, 1, 1, 4, channels])
        filters = channels if groups == channels else filters
        taps = [draw.choice([1, 3, 3, 3, 5, 7][: 4 if rank == 3 else 6])] * rank
        stride, dilation = draw.choice([1, 1, 2]), draw.choice([1, 1, 1, 2])
        extents = [round(math.exp(draw.uniform(*map(math.log, _EXTENTS[rank])))) for _ in taps]
        x = (draw.choice([1, 4, 16, 32, 64]), channels, *extents)
        pair = (channels, filters // groups) if transposes else (filters, channels // groups)
        is_last = rank > 1 and draw.random() < 0.5
        pixels = math.prod(x) // channels
        flops = 2 * math.prod((*pair, *taps)) * pixels // (1 if transposes else stride**rank)
        largest = pixels * max(channels, filters * (stride**rank if transposes else 1))
        if channels % groups or largest > _MOST_ELEMENTS or not _FLOPS[0] < flops < _FLOPS[1]:
            continue
        options = {"stride": stride, "dilation": dilation, "groups": groups}
        name = ",".join([f"conv{kind}", *(f"{key}={n}" for key, n in options.items() if n > 1)])
        options["padding"] = taps[0] // 2 * dilation
        last = torch.channels_last if rank == 2 else torch.channels_last_3d
        work = Work(
            f"conv{kind}",
            functools.partial(getattr(ty, f"conv{kind}"), **options, tf32=True),
            functools.partial(getattr(F, f"conv{kind}"), **options),
            flops=lambda *_, flops=flops: flops,
            slack=2**-10 if dtype == "float32" else 1e-4,
            memory_format=last if is_last else torch.contiguous_format,
        )
        yield name + ",channels-last" * is_last, dtype, (x, (*pair, *taps)), work


_DRAWN = [(f"{n}:{name}", *rest) for n, (name, *rest) in zip(range(60), _workloads(), strict=False)]
WORKLOADS = [(name, dtype, shapes) for name, dtype, shapes, _ in _DRAWN]
WORKS = {name: work for name, _, _, work in _DRAWN}
