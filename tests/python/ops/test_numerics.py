"""The hard cases of docs/numerics.md, each through every schedule that can serve it."""

import math

import numpy as np
import pytest
import torch

import tilery as ty

from .support import FLOAT8, INTEGERS, check_everywhere, name_of, rounded

NAN, INF = math.nan, math.inf
T = torch.tensor


def check(device, expected, function, *arguments, **options):
    return check_everywhere(device, expected, function, *arguments, exact=True, **options)


@pytest.mark.parametrize("low", [-2, T([-2.0])], ids=["scalar", "tensor"])
@pytest.mark.parametrize("high", [3, T([3.0])], ids=["scalar", "tensor"])
def test_clamp_keeps_nan(device, low, high):
    check(device, T([NAN, -2, 3]), ty.clamp, T([NAN, -7, 9]), low, high)


@pytest.mark.parametrize(("dtype", "tens", "twos"), [("float32", 37, 127), ("float64", 307, 1023)])
def test_logarithms_are_exact_at_powers_of_their_base(device, dtype, tens, twos):
    def powers(base, reach):
        exponents = range(-reach, reach + 1)
        values = [1 / base**-n if n < 0 else float(base**n) for n in exponents]
        return (T(each, dtype=getattr(torch, dtype)) for each in (exponents, values))

    exponents, x = powers(10, tens)
    check(device, exponents, ty.log10, x)
    assert torch.equal(ty.fuse(lambda x: x.log10().floor())(x.to(device)).cpu(), exponents)
    if device == "cpu":
        assert (ty.fuse(lambda x: np.floor(np.log10(x)))(x.numpy()) == exponents.numpy()).all()
    exponents, x = powers(2, twos)
    check(device, exponents, ty.log2, x)


def test_a_nan_bound_gives_nan(device):
    check(device, T([NAN, 4]), ty.clamp_min, torch.ones(2), T([NAN, 4]))
    check(device, T([NAN, NAN]), ty.clamp_max, torch.ones(2), NAN)


def test_clamp_keeps_the_sign_of_zero(device):
    zeros = torch.full((67,), -0.0)
    for result in check(device, zeros, ty.clamp, zeros, 0.0, 5).values():
        assert result.signbit().all()


def test_crossed_bounds_give_the_upper(device):
    check(device, torch.ones(300), ty.clamp, torch.arange(300.0), 6, 1)


@pytest.mark.parametrize("dtype", FLOAT8, ids=name_of)
def test_float8_clamps_in_one_kernel(device, dtype):
    x = torch.linspace(-8, 8, 99).to(dtype)
    expected = x.float().clamp(-2, 3).to(dtype)
    plans = check(device, expected, ty.clamp, x, -2, T([3.0]).to(dtype))
    assert {len(schedules) for schedules in plans} == {1}


@pytest.mark.parametrize("function", [ty.relu, ty.max, ty.min], ids=lambda f: f.__name__)
def test_nan_propagates(device, function):
    x = torch.ones(3, 1001).index_put_((T([0, 1, 2]), T([0, 517, 1000])), T(NAN))
    if function is ty.relu:
        check(device, x, function, x)
    else:
        check(device, T([NAN] * 3), function, x, 1)


@pytest.mark.parametrize("length", [1, 31, 32, 33, 127, 128, 10_000])
def test_softmax_of_nothing_but_minus_infinity(device, length):
    x = torch.full((2, length), -INF)
    check(device, torch.full_like(x, NAN), ty.softmax, x)
    check(device, T([-INF, -INF]), ty.logsumexp, x, 1)


def test_softmax_after_a_long_run_of_minus_infinity(device):
    x = T([-INF] * 90_000 + [0, 0])
    check(device, T([0] * 90_000 + [0.5, 0.5]), ty.softmax, x)
    check_everywhere(device, T(math.log(2)), ty.logsumexp, x)


def test_float8_needs_no_infinity_to_pad_with(device):
    x = torch.full((5,), -3.0).to(torch.float8_e4m3fn)
    check(device, torch.full((5,), 0.2).to(x.dtype), ty.softmax, x)
    check(device, x[0], ty.max, x)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("argmax", [2, 8, NAN, -1, NAN], 2),
        ("argmin", [2, 8, NAN, -1, NAN], 2),
        ("nanargmax", [2, 8, NAN, -1, NAN], 1),
        ("nanargmin", [2, 8, NAN, -1, NAN], 3),
        ("nanargmax", [NAN, -INF, -INF], 1),
        ("nanargmin", [NAN, NAN, NAN], 0),
        ("argmax", [1.0] * 5003, 0),
        ("argmax", [float(i in (70, 4100)) for i in range(5003)], 70),
    ],
)
def test_positions_of_extremes(device, name, values, expected):
    check(device, T(expected), getattr(ty, name), T(values))
    columns = T(values)[:, None].repeat(1, 40)
    check(device, T([expected] * 40), getattr(ty, name), columns, 0)


def test_argmax_counts_in_logical_order(device):
    x = torch.zeros(40, 50).index_put_((T([3, 30]), T([45, 2])), T(1.0)).T
    check(device, T(2 * 40 + 30), ty.argmax, x)


def test_variance_survives_a_large_mean(device):
    x = T([9999.0, 10001, 9999, 10001])
    check_everywhere(device, T([-1.0, 1, -1, 1]), ty.layer_norm, x, slack=1e-4)
    check_everywhere(device, T(1.0), ty.var, x.repeat(5000), slack=1e-4)


@pytest.mark.parametrize(("shape", "axis"), [((1 << 22,), 0), ((1 << 19, 8), 0), ((3, 1 << 20), 1)])
def test_a_long_sum_stays_accurate(device, shape, axis):
    x = torch.full(shape, 0.1)
    expected = x.double().sum(axis)
    check_everywhere(device, expected.float(), ty.sum, x, axis, slack=8e-6 * expected.max().item())


def test_casts_to_float8(device):
    x = T([INF, -INF, NAN, 3])
    check(device, x.to(torch.float8_e5m2), ty.astype, x, "float8_e5m2")
    saturated = T([448, -448, 448, NAN]).to(torch.float8_e4m3fn)
    check(device, saturated, ty.astype, T([900, -900, INF, NAN]), "float8_e4m3fn")


@pytest.mark.parametrize("dtype", INTEGERS, ids=name_of)
def test_casts_to_integers_saturate(device, dtype):
    limits = torch.iinfo(dtype)
    expected = T([limits.max, limits.min, 0, 2], dtype=dtype)
    check(device, expected, ty.astype, T([1e30, -INF, NAN, 2.9]), dtype)


@pytest.mark.parametrize("dtype", [torch.int8, torch.int32, torch.int64], ids=name_of)
def test_integer_division_never_traps(device, dtype):
    least = torch.iinfo(dtype).min
    x, y = T([7, least, -7], dtype=dtype), T([0, -1, 2], dtype=dtype)
    check(device, T([0, least, -4], dtype=dtype), ty.floor_divide, x, y)
    check(device, T([0, 0, 1], dtype=dtype), ty.remainder, x, y)


def test_comparisons_round_floats_and_never_wrap_integers(device):
    check(device, T([True, False]), ty.eq, T([0.1, 0.2], dtype=torch.bfloat16), 0.1)
    check(device, T([True, True]), ty.lt, T([200, 3], dtype=torch.uint8), 700)
    check(device, T([False, False]), ty.eq, T([0, 1], dtype=torch.int32), 1 << 32)


def test_float8_promotion(device):
    x = T([1.5, -300]).to(torch.float8_e4m3fn)
    check(device, rounded(x.float() * 2, x.dtype), ty.mul, x, 2.0)
    check(device, x.bfloat16() * 2, ty.mul, x, T([2.0, 2.0], dtype=torch.bfloat16))
    for other in (torch.int32, torch.float8_e5m2):
        with pytest.raises(TypeError, match=f"mul: .*float8_e4m3fn and {name_of(other)}"):
            ty.mul(x.to(device), torch.ones(2).to(other).to(device))


@pytest.mark.parametrize("stride", [0, 1, 7, 2048])
def test_the_stride_of_an_axis_of_one_is_ignored(device, stride):
    x = torch.randn(1, 2, 16, 64)
    view = x.as_strided(x.shape, (stride, 1024, 64, 1))
    assert torch.equal(ty.softmax(view.to(device)), ty.softmax(x.to(device)))
    check_everywhere(device, x.double().softmax(-1).float(), ty.softmax, view)


@pytest.mark.parametrize("kind", ["expanded", "transposed", "stepped"])
def test_rms_norm_of_views(device, kind):
    base, weight = torch.randn(96, 192), torch.randn(96)
    views = {
        "expanded": base[:1, :96].expand(50, 96),
        "transposed": base.T,
        "stepped": base[:, ::2],
    }
    expected = torch.rms_norm(views[kind].double(), (96,), weight.double(), 1e-6).float()
    check_everywhere(device, expected, ty.rms_norm, views[kind], weight)


@pytest.mark.parametrize("name", ["relu", "softmax"])
def test_alignment_may_change_between_calls(device, name):
    source, target = torch.randn(1027, device=device), torch.empty(1027, device=device)
    for read, written in [(0, 0), (1, 0), (2, 2), (3, 1), (0, 3)]:
        x, out = source[read : read + 1024], target[written : written + 1024]
        target.fill_(7)
        expected = target.clone()
        expected[written : written + 1024] = x.relu() if name == "relu" else x.softmax(0)
        assert getattr(ty, name)(x, out=out) is out
        torch.testing.assert_close(target, expected)


@pytest.mark.parametrize("length", [65_537, 2_000_003])
def test_softmax_of_very_long_rows(device, length):
    x = torch.zeros(2, length)
    expected = torch.full_like(x, 1 / length)
    check_everywhere(device, expected, ty.softmax, x, exact=True, slack=1e-6 / length)


@pytest.mark.gpu
@pytest.mark.parametrize("function", [ty.softmax, ty.layer_norm], ids=lambda f: f.__name__)
def test_more_than_2_to_the_32_elements(function):
    x = torch.zeros(132_000, 32_768, dtype=torch.float16, device="cuda")
    x[-1].normal_()
    last = function(x)[-1].clone()
    torch.testing.assert_close(last, function(x[-1]))
    del x
    torch.cuda.empty_cache()


def test_a_broadcast_operand_is_never_expanded(device):
    x = torch.ones(1 << 12, device=device).expand(1 << 12, -1)
    plan = ty.plan(ty.sum, x, 1)
    assert sum(kernel.bytes for kernel in plan.kernels) == 2 * 4 * (1 << 12)
    assert torch.equal(plan(x), x.sum(1))


def test_the_same_call_gives_the_same_bits(device):
    x = torch.randn(3, 300_000, device=device)
    for function in (ty.sum, ty.softmax, lambda x: ty.cumsum(x, 1)):
        assert torch.equal(function(x), function(x))


def test_an_index_out_of_range_never_reads_astray(device):
    table, far = torch.ones(4, 3, device=device), T([1, 1 << 40, -5, 4], device=device)
    if device == "cpu":
        with pytest.raises(ValueError, match=r"take: indices must lie in \[-4, 4\), got -5"):
            ty.take(table, far)
        with pytest.raises(ValueError, match=r"cross_entropy: target must lie in \[0, 3\), got -5"):
            ty.cross_entropy(table, far)
    else:
        for call, expected in [
            (lambda: ty.take(table, far)[:, 0], [False, True, True, True]),
            (lambda: ty.cross_entropy(table, far, reduction="none"), [False, True, True, True]),
            (lambda: ty.cross_entropy(table, far), True),
        ]:
            assert call().isnan().tolist() == expected
            with pytest.raises(ValueError, match="must lie in"):
                ty.synchronize(table)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("length", [58, 100_000])
def test_a_product_does_not_overflow_on_its_way(dtype, length, device):
    counting = torch.arange(length, dtype=dtype, device=device)
    assert ty.prod(counting) == 0
    assert not ty.cumprod(counting, 0).any()

    large = 2.0 ** (100 if dtype == torch.float32 else 900)
    swinging = torch.tensor([large, 1 / large], dtype=dtype, device=device).repeat(3, length // 2)
    for x, axis in [(swinging, 1), (swinging.T.contiguous(), 0)]:
        assert ty.prod(x, axis).tolist() == [1, 1, 1]
        assert torch.equal(ty.cumprod(x, axis), x.clamp(min=1))
    assert ty.prod(swinging[0, ::2]) == math.inf
    assert ty.prod(swinging[0, 1::2]) == 0
    assert ty.prod(torch.tensor([math.inf, 2, 0], dtype=dtype, device=device)).isnan()
