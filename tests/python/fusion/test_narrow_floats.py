"""Fused float16 and bfloat16 programs round exactly where their library does."""

import os
import random

import numpy as np
import pytest
import torch

import tilery as ty

# Each step is exactly rounded, so there is one right answer. On a GPU, torch divides by a number
# by multiplying with its reciprocal, so no step does that.
STEPS = """
    {x} + {y}; {x} - {y}; {x} * {y}; {x} / {y}; -{x}; abs({x}); lib.sqrt(abs({x})); {x} * {x}
    lib.maximum({x}, {y}); lib.where({x} > {y}, {x}, {y} * 3); lib.floor({x}); {x}[0] + {y}
    {x} * 0.1; {x} + 0.1; 1.7 - {x}; {x} * 1024; {x}.clip(-0.3, 0.7); ({x} == {y} * 0.1) * {x}
    lib.concatenate([{x}[1:], {y}[:1]]); ({x} + {y}) - {y}; {x} * {y} + {x}
"""
STEPS = [step.strip() for line in STEPS.strip().split("\n") for step in line.split(";")]
COUNT = 1000 if os.environ.get("TILERY_TEST_FULL") == "1" else 40


def make_program(seed, lib):
    choose, lines = random.Random(seed), []
    for count in range(3, choose.randint(6, 14)):
        x, y = choose.randrange(count - 2, count), choose.randrange(count)
        lines.append(f"v{count} = {choose.choice(STEPS).format(x=f'v{x}', y=f'v{y}')}")
    source = f"def program(v0, v1, v2): {'; '.join(lines)}; return v{count}, v{count // 2}"
    exec(source, scope := {"lib": lib})
    return scope["program"], source


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_random_programs_match_torch_bit_for_bit(dtype, device):
    for seed in range(COUNT):
        program, source = make_program(seed, torch)
        inputs = (torch.randn(3, 5, 67) * 4).to(device, dtype)
        got, expected = ty.fuse(program)(*inputs), program(*inputs)
        message = lambda text: f"{source}: {text}"  # noqa: B023, E731
        torch.testing.assert_close(got, expected, rtol=0, atol=0, equal_nan=True, msg=message)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_random_programs_match_numpy_bit_for_bit():
    for seed in range(COUNT):
        program, source = make_program(seed, np)
        inputs = np.random.default_rng(seed).normal(0, 4, (3, 5, 67)).astype(np.float16)
        np.testing.assert_array_equal(
            ty.fuse(program)(*inputs), program(*inputs), source, strict=True
        )


def test_an_overflow_is_seen(device):
    g = torch.tensor([300], dtype=torch.float16, device=device)
    scaled, overflowed = ty.fuse(lambda g: (g * 1024, (g * 1024).isinf().any()))(g)
    assert (scaled.item(), overflowed.item()) == (float("inf"), True)


def test_a_compensated_sum_works(device):
    @ty.fuse
    def add(total, lost, term):
        y = term - lost
        t = total + y
        return t, (t - total) - y

    total, lost, term = torch.tensor([1, 0, 0.001], dtype=torch.bfloat16, device=device)
    for _ in range(1000):
        total, lost = add(total, lost, term)
    assert total.item() == 2


def test_a_comparison_sees_the_rounded_value(device):
    x = torch.ones(1, dtype=torch.bfloat16, device=device)
    assert ty.fuse(lambda x: x / 10 == 0.1)(x).item()
