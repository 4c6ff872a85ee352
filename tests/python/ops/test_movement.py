"""Padding, rolling, windows, positions, partial and indexed stores, and operators on bits."""

import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import tilery as ty


def random_step(dice, shape):
    """A function of a library and an array of this shape, which moves elements or adds them up."""
    axis = dice.randrange(len(shape))
    extent = shape[axis]
    shift, step = dice.randint(-9, 9), dice.randint(1, 3)
    start, size = dice.randrange(extent), dice.randint(1, min(extent, 4))
    widths = (0, 0) * (len(shape) - 1 - axis) + (dice.choice([0, 1, 8]), dice.choice([0, 2, 8]))
    cut = (slice(None),) * axis + (slice(start, None, step),)
    head = (slice(None),) * axis + (slice(0, size),)

    def positions(on, x):
        if on is ty:
            return ty.positions(x, axis)
        return torch.arange(extent, device=x.device).view(-1, *[1] * (len(shape) - 1 - axis))

    steps = [
        lambda on, x: (ty.pad if on is ty else F.pad)(x, widths, value=shift),
        lambda on, x: on.roll(x, shift, axis),
        lambda on, x: x + on.roll(x * 2, shift, axis),
        lambda on, x: torch.cat([-x[cut], x, x[head] + 1], axis),
        lambda on, x: torch.cat([x.sum(axis, keepdim=True), x], axis),
        lambda on, x: on.slice_scatter(x, x[cut] * 3, axis, start, None, step),
        lambda on, x: (
            ty.unfold(x, size, step, axis) if on is ty else x.unfold(axis, size, step)
        ).sum(-1),
        lambda on, x: x + positions(on, x),
        lambda on, x: x - x.amax(axis, keepdim=True).detach(),
        lambda on, x: x[cut],
        lambda on, x: x.transpose(axis, -1),
        lambda on, x: x.reshape(shape[::-1]),
        lambda on, x: x.cumsum(axis) if extent < 9 else x.flip(axis),
    ]
    return dice.choice(steps)


@pytest.mark.parametrize("seed", range(8))
def test_random_programs_and_their_gradients_are_exact(seed, device):
    dice = random.Random(seed)
    for _ in range(40 if device == "cpu" else 3):
        shape = [dice.choice([1, 2, 5, 8, 16, 33, 64]) for _ in range(dice.randint(1, 3))]
        # Sums of small whole numbers are exact in any order.
        x = torch.randint(-4, 5, shape, dtype=torch.float32, device=device).requires_grad_()
        steps, values = [], [x]
        for _ in range(dice.randint(1, 5)):
            steps.append(random_step(dice, values[-1].shape))
            values.append(steps[-1](torch, values[-1]))
        shown = dice.randrange(len(steps))

        def program(x, steps=steps, shown=shown):
            own = [x := step(ty, x) for step in steps]
            return own[-1] * 1, own[shown]

        ours, theirs = ty.fuse(program)(x), (values[-1], values[shown + 1])
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
        weights = [torch.randint_like(y, -2, 3) for y in theirs]
        gradients = [torch.autograd.grad(each, x, weights) for each in (ours, theirs)]
        torch.testing.assert_close(*gradients, rtol=0, atol=0)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * 2 + torch.cat([-x[..., 64:], x[..., :64]], -1),
        lambda x: ty.roll(x, 1, 0) + ty.roll(x, -3, 1),
        lambda x: ty.max(
            ty.unfold(ty.unfold(ty.pad(x, (1, 1, 1, 1), -1e9), 3, 2, 0), 3, 2, 1), (2, 3)
        ),
        lambda x: ty.softmax(ty.where(ty.positions(x, 1) <= ty.positions(x, 0), x, -1e9)),
    ],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_index_arithmetic_happens_in_the_reader(function, dtype, device):
    x = torch.randn(300, 128).to(dtype)
    plan = ty.plan(ty.fuse(function), x.to(device))
    assert (len(plan.kernels), plan.workspace_bytes) == (1, 0)
    torch.testing.assert_close(plan(x.to(device)).cpu(), function(x))


@pytest.mark.parametrize(("size", "step"), [(1, 1), (5, 1), (4, 2), (2, 5), (20, 3), (23, 7)])
def test_windows_of_windows_and_their_gradients(size, step, device):
    x = torch.randint(9, (23, 3), dtype=torch.float32, device=device).requires_grad_()
    ours = ty.fuse(lambda x: ty.unfold(ty.unfold(x, size, step, 0).flip(2), (size + 1) // 2, 2))(x)
    theirs = x.unfold(0, size, step).flip(2).unfold(2, (size + 1) // 2, 2)
    weights = torch.randint_like(theirs, 9)
    assert torch.equal(ours, theirs)
    assert torch.equal(*(torch.autograd.grad(y, x, weights)[0] for y in (ours, theirs)))


@pytest.mark.parametrize(
    "bounds", [(2, 5, 1), (None, None, 3), (1, None, 4), (-2, 0, -3), (5, 2, 1)]
)
def test_a_slice_is_assigned_in_place(bounds, device):
    x = torch.arange(40.0, device=device).view(4, 10)
    expected = x.cpu().numpy().copy()
    expected[:, slice(*bounds)] = -np.arange(4.0)[:, None]
    ty.slice_scatter(x, -torch.arange(4.0, device=device)[:, None], 1, *bounds, out=x)
    assert x.tolist() == expected.tolist()


def test_an_update_in_place_reads_the_old_values(device):
    x = torch.arange(100_000.0, device=device)
    shifted = ty.fuse(
        lambda x: (ty.slice_scatter(x, x[:-1] * 2, 0, 1), x.sum(0, keepdim=True) * 0 + x)
    )
    expected = shifted(x)
    old = torch.empty_like(x)
    ty.plan(shifted, x)(x, out=(x, old))
    assert torch.equal(x, expected[0])
    assert torch.equal(old, expected[1])


@pytest.mark.parametrize("rows", [1, 40, 3000])
@pytest.mark.parametrize(
    ("dtype", "size"), [(torch.bfloat16, 64), (torch.int8, 3), (torch.float64, 1)]
)
def test_the_last_of_equal_indices_prevails(rows, dtype, size, device):
    cache = torch.randint(99, (2, 500, size)).to(dtype)
    new = torch.randint(99, (2, rows, size)).to(dtype)
    indices = torch.randint(min(rows, 500), (rows,), dtype=torch.int32)
    expected = cache.clone()
    for row, index in enumerate(indices.tolist()):
        expected[:, index] = new[:, row]
    cache, new, indices = (each.to(device) for each in (cache, new, indices))
    assert torch.equal(ty.index_copy(cache, indices, new, 1).cpu(), expected)
    ty.index_copy(cache, indices, new, 1, out=cache)
    assert torch.equal(cache.cpu(), expected)


def test_a_part_that_is_repeated_at_every_level(device):
    def hadamard(on, x):
        for _ in range(7):
            x = on.concat([on.concat([x, x], 1), on.concat([x, -x], 1)], 0)
        return x

    x = torch.arange(6.0, device=device).view(2, 3)
    assert torch.equal(ty.fuse(lambda x: hadamard(ty, x @ x.T))(x), hadamard(torch, x @ x.T))


def test_an_assignment_keeps_the_checks_of_its_operand():
    assign = ty.fuse(lambda x: ty.slice_scatter(ty.pad(x, (1, 1), 300), 7, 0, 1, 2))
    with pytest.raises(ValueError, match="value must lie in uint8's range"):
        assign(np.zeros(4, np.uint8))


def test_a_value_is_intact_for_readers_after_an_indexed_store(device):
    def twice(x, i, j):
        first = ty.index_copy(x + 1, i, 7)
        second = ty.index_copy(first, j, 9)
        return second, first.flip(0) + second

    x, i, j = (torch.tensor(each, device=device) for each in ([0, 10, 20], [0], [1]))
    assert [y.tolist() for y in ty.fuse(twice)(x, i, j)] == [[7, 9, 21], [28, 20, 28]]


INTEGERS = ["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_of_every_width_and_sign(dtype, device):
    info = np.iinfo(dtype)
    a, b = np.random.default_rng(0).integers(info.min, info.max, (2, 200), dtype, endpoint=True)
    a[:2], b[b == 0] = (info.min, info.max), 1
    counts = (np.arange(200) % (info.bits + 2)).astype(dtype)

    def everything(a, b, counts):
        shifts = ty.bitwise_left_shift(a, counts), ty.bitwise_right_shift(a, counts)
        arithmetic = ty.add(ty.mul(a, b), 5), ty.floor_divide(a, b), ty.remainder(a, b)
        return (
            *shifts,
            *arithmetic,
            ty.lt(a, b),
            ty.max(a),
            ty.astype(a, "float64"),
            ty.multiply_high(a, b),
        )

    high = np.array([int(x) * int(y) >> info.bits for x, y in zip(a, b, strict=True)], dtype)
    expected = (
        a << counts,
        a >> counts,
        a * b + 5,
        a // b,
        a % b,
        a < b,
        a.max(),
        a.astype(float),
        high,
    )
    results = ty.fuse(everything)(*(torch.from_numpy(x).to(device) for x in (a, b, counts)))
    for got, wanted in zip(results, expected, strict=True):
        np.testing.assert_array_equal(got.cpu().numpy(), wanted, strict=True)


@pytest.mark.parametrize(
    ("real", "whole"), [("float16", "uint16"), ("float32", "int32"), ("float64", "uint64")]
)
def test_bitcast_keeps_every_bit(real, whole, device):
    info = np.iinfo(whole)
    bits = np.random.default_rng(0).integers(info.min, info.max, 5000, whole)
    floats = ty.bitcast(torch.from_numpy(bits).to(device), real)
    assert floats.cpu().numpy().tobytes() == bits.tobytes()
    assert ty.bitcast(floats, whole).cpu().numpy().tobytes() == bits.tobytes()

    step_up = ty.fuse(lambda x: ty.bitcast(ty.add(ty.bitcast(x * 2, whole), 1), real) * 1)
    x = np.linspace(1, 9, 300, dtype=real)
    np.testing.assert_array_equal(
        step_up(torch.from_numpy(x).to(device)).cpu(), np.nextafter(x * 2, 99)
    )


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: ty.pad(x, (1, 1, 1)), "a pair for each"),
        (lambda x: ty.pad(x, (-2, -2)), "cut more than the 3 elements"),
        (lambda x: ty.unfold(x, 4), "1 to 3 elements, got 4"),
        (lambda x: ty.unfold(x, 1, 0), "step must be 1 or more"),
        (lambda x: ty.slice_scatter(x, x, 1, 1), "must broadcast to"),
        (lambda x: ty.gather(x, np.zeros((5, 1), int), 1), "no longer on any axis but 1"),
        (lambda x: ty.index_copy(x, np.array([2]), 0), r"must lie in \[0, 2\), got 2"),
        (lambda x: ty.index_select(x, np.array([-100])), "got -100"),
        (lambda x: ty.bitcast(x, "int32"), "one size"),
        (lambda x: ty.add(x.astype("uint64"), x.astype("int8")), "no integer dtype holds both"),
    ],
)
def test_bad_arguments(call, words):
    with pytest.raises((ValueError, TypeError), match=words):
        call(np.ones((2, 3)))


def test_a_number_to_store_must_fit_the_dtype():
    x, where = np.zeros(3, np.uint8), np.array([1])
    for store in (
        lambda value: ty.slice_scatter(x, value, 0, 1, 2),
        lambda value: ty.scatter(x, where, value),
        lambda value: ty.index_copy(x, where, value),
    ):
        assert store(255).tolist() == [0, 255, 0]
        with pytest.raises(ValueError, match="source must lie in uint8's range"):
            store(300)
    twice = ty.fuse(lambda x, a: ty.slice_scatter(ty.slice_scatter(x, a, 0, 1, 2), 1, 0, 2, 3))
    with pytest.raises(ValueError, match="source must lie in uint8's range"):
        twice(x, 300)
