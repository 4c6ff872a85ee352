"""Seeded random programs match float64 PyTorch, in value and in gradient.

A program is source text, so a failure prints one that can be pasted. Its steps are smooth, or have
their kinks where random values do not fall, and keep their values near 1.
"""

import os
import random

import pytest
import torch
import torch.nn.functional as F

import tilery as ty

from .support import check_gradients

STEPS = """
    {x} + {y}; {x} - {y}; {x} * {y}.tanh(); {x} / (1 + {y} * {y}); torch.maximum({x}, {y} + 0.01)
    torch.where({x} > 0.123, {x}, {y}); torch.lerp({x}, {y}, 0.25); {x} * scale; 1 - {x}
    {x}.sin(); {x}.sigmoid(); F.silu({x}); F.gelu({x}); F.softplus({x}); {x}.clamp(-0.777, 0.777)
    ({x} * {x} + 1).rsqrt(); ({x} * {x}).log1p(); {x}.tanh().exp(); {x}.tanh() ** 3
    {x}.softmax({axis}); {x}.log_softmax({axis}); F.layer_norm({x}, {x}.shape[-1:], eps=0.5)
    {x}.mean({axis}, keepdim=True); {x}.sum({axis}) / {extent}; {x}.logsumexp({axis}, True)
    {x}.var({axis}, False, True); {x} - {x}.amax({axis}, True); {x}.cumsum({axis}) / {extent}
    {x}.transpose({axis}, -1); {x}.flip({axis}); {x}.unsqueeze({axis}); {x}.flatten({axis})
    {x}.narrow({axis}, {extent} // 3, ({extent} + 1) // 2); {x}[..., ::2]; {x}.chunk(2, {axis})[-1]
    torch.cat([{x}.cos(), {x}], {axis}); {x}.reshape({x}.shape[::-1]); {x}.select({axis}, -1)
    {x} @ torch.stack([{x}], -2).flatten(0, -2).T.cos()[:, :40] / {x}.shape[-1]
    ({x} + {y}).unsqueeze(0).mT @ ({x} * {y}).unsqueeze(0).sin() / {x}.numel() ** 0.5
"""
STEPS = [step.strip() for line in STEPS.strip().split("\n") for step in line.split(";")]
COUNT = 2000 if os.environ.get("TILERY_TEST_FULL") == "1" else 200


def make_program(seed):
    choose = random.Random(seed)
    shape = [choose.choice([1, 2, 3, 8, 17, 64]) for _ in range(choose.randint(1, 2))]
    shape.append(choose.choice([2, 5, 32, 130]))
    shapes = [shape, choose.choice([shape, shape[-1:]]), [*shape[:-1], 1]]
    inputs = [torch.randn(each) for each in shapes]
    inputs[0] = choose.choice([inputs[0], inputs[0].mT.contiguous().mT])
    scope = {"torch": torch, "F": F, "scale": 0.75}
    values = {f"v{n}": x for n, x in enumerate(inputs)}
    lines, length = [], choose.randint(2, 12)
    while len(lines) < length:
        x, y = choose.choice(list(values)[-3:]), choose.choice(list(values))
        if values[x].ndim == 0:
            x = "v0"
        axis = choose.choice([-1, choose.randrange(values[x].ndim)])
        step = choose.choice(STEPS).format(x=x, y=y, axis=axis, extent=values[x].shape[axis])
        sizes = zip(values[x].shape[::-1], values[y].shape[::-1], strict=False)
        if y in step and any(a != b and 1 not in (a, b) for a, b in sizes):
            continue
        if (value := eval(step, scope, values)).numel() < 50_000:
            lines.append(f"v{len(values)} = {step}")
            values[f"v{len(values)}"] = value
    results = [list(values)[-1], *choose.sample(list(values), choose.randint(0, 2))]
    source = f"def program(v0, v1, v2, scale): {'; '.join(lines)}; return [{', '.join(results)}]"
    exec(source, scope)
    return scope["program"], [*inputs, 0.75], f"seed {seed}, {shapes}, {source}:"


def check(seed, dtype, device):
    torch.manual_seed(seed)
    program, inputs, label = make_program(seed)
    inputs = [*(x.to(dtype) for x in inputs[:3]), inputs[3]]
    # Gradients are sums over up to all the elements, which may cancel.
    floor = inputs[0].numel() ** 0.5
    check_gradients(ty.fuse(program), program, *inputs, device=device, label=label, floor=floor)


@pytest.mark.parametrize("first", range(0, COUNT, 20))
def test_on_the_cpu(first):
    for seed in range(first, first + 20):
        check(seed, torch.float64 if seed % 2 else torch.float32, "cpu")


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(COUNT // 5))
def test_on_a_gpu(seed):
    check(seed, torch.float32, "cuda")
