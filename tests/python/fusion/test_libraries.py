"""Inside a fused function, each library's calls give what they give outside one."""

import copy
import inspect
import warnings

import ml_dtypes
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.utils._pytree import tree_leaves

import tilery as ty
from tilery._trace.numpy import math as numpy_math


def source_of(function):
    return inspect.getsource(function).strip()


def as_numpy(x):
    return x.detach().numpy() if isinstance(x, torch.Tensor) else np.asarray(x)


def agree(function, *inputs, label=None):
    """Whether there was anything to compare: the library may itself refuse these dtypes."""
    label = f"{label or source_of(function)} on {[str(x.dtype) for x in inputs]}"
    try:
        with warnings.catch_warnings(action="ignore"):
            expected = [as_numpy(x) for x in tree_leaves(function(*inputs))]
    except (TypeError, RuntimeError, ValueError, OverflowError):
        return False
    got = [as_numpy(x) for x in tree_leaves(ty.fuse(function)(*inputs))]
    assert [(x.dtype, x.shape) for x in got] == [(x.dtype, x.shape) for x in expected], label
    for ours, theirs in zip(got, expected, strict=True):
        bound = {2: 4e-3, 4: 1e-5, 8: 1e-12}[ours.itemsize] if ours.dtype.kind == "f" else 0
        np.testing.assert_allclose(ours, theirs, rtol=bound, atol=bound, err_msg=label)
    return True


def samples(dtype):
    x, y = np.random.default_rng(0).uniform(-4, 4, (2, 4, 6))
    return x.astype(dtype), (np.abs(y[0]) + 1).astype(dtype)


NUMPY_DTYPES = ["int8", "int32", "float16", "float32", "float64"]
SHARED = [
    lambda x, y: (x + y, x - 2, 3 * x, x * 0.5, x / y, x // y, x % y, y**2, -x, abs(x)),
    lambda x, y: (x > y, x == 1, x <= 0.5, (x > 0) & (y > 2), ~(x > 0), (x > 0) * 2.5),
    lambda x, y: (x.sum(), x.sum(0), x.mean(axis=-1, keepdims=True), x.var(1), x.std()),
    lambda x, y: (x.argmax(), x.argmin(1), abs(x).cumsum(1), x.clip(-1, 2), (x > 3).any(0)),
    lambda x, y: (x.T, x[1:, None, ::2], x[..., -1], x.reshape(3, -1), x.swapaxes(0, 1), x.ravel()),
    lambda x, y: (np.sqrt(2 / np.pi) * x, np.float32(2) - x, np.int64(3) * x, np.float64(1) < x),
]
NUMPY_CALLS = [
    lambda x, y: np.exp(x - np.max(x, axis=-1, keepdims=True)),
    lambda x, y: (np.var(x), np.var(x, 0, ddof=1), np.std(x, axis=(0, 1)), np.prod(y), x.max(0)),
    lambda x, y: (np.sum(x, axis=()), np.sum(x, dtype=np.float64), np.cumsum(y), np.cumprod(y[:3])),
    lambda x, y: (
        x / np.sqrt(2),
        x * np.float32(3),
        x + np.ones(6, np.float32),
        x + y.astype(np.int64),
    ),
    lambda x, y: (
        np.where(x > 0, x, 0.1),
        np.where(x, 0.1, 2),
        np.clip(x, None, y),
        np.nan_to_num(x),
    ),
    lambda x, y: (np.concatenate([x, y[None] > 2]), np.stack([x, x], -1), np.split(x, 3, 1)),
    lambda x, y: (np.array_split(x, 4, 1), np.flip(x), x[::-1, 4:0:-2], np.moveaxis(x[None], 0, 2)),
    lambda x, y: (
        np.expand_dims(x, (0, 3)).squeeze(0),
        np.broadcast_to(y, (2, 6)),
        x.transpose(1, 0),
    ),
    lambda x, y: (np.cumsum(x[0, 0], 0), np.linalg.norm(x, "fro")),
    lambda x, y: (np.zeros_like(x), np.full_like(x, 3, float), np.count_nonzero(x, 1), x.flatten()),
    lambda x, y: (
        np.linalg.norm(x, axis=1),
        np.linalg.norm(y, 1),
        np.take(x, np.array([5, -1]), 1),
    ),
    lambda x, y: (copy.copy(x), copy.deepcopy(x + y)),
    lambda x, y: (np.vstack([x, y]), np.hstack([x, x]), np.hstack([y, y[0]]), np.outer(x, y)),
    lambda x, y: (np.diff(x), np.diff(x > 0, 2, 0), np.clip(x, -1000, 1000), np.clip(x, 0, 1e300)),
    lambda x, y: (
        x[x.argmin(0), np.arange(6)],
        x[None][:, y.argmax()[None], None, np.array([1, -1])],
    ),
    lambda x, y: [
        reduce(np.where(x > 1, np.nan, x) * np.where(y > 4, np.nan, 1), axis)
        for reduce in (
            np.nansum,
            np.nanprod,
            np.nanmean,
            np.nanmax,
            np.nanmin,
            np.nanstd,
            np.nancumsum,
        )
        for axis in (None, 0)
    ],
]
TORCH_CALLS = [
    lambda x, y: x.float().pow(2).mean(-1, keepdim=True),
    lambda x, y: (torch.var(x), x.var(0, unbiased=False), x.std(1, correction=2), x.var(False)),
    lambda x, y: (x.max(), x.max(1), torch.min(x, y), x.amax((0, 1)), x.sum(0, dtype=torch.int32)),
    lambda x, y: (torch.add(x, y, alpha=2), x.div(y, rounding_mode="floor"), x.where(x > 0, y)),
    lambda x, y: (torch.ones(6) * x, torch.tensor(2.0, dtype=torch.float64) - x, 2**y, y**-0.5),
    lambda x, y: (torch.softmax(x, 0), F.log_softmax(x, -1, dtype=torch.float64), x.logsumexp(1)),
    lambda x, y: (
        F.gelu(x, approximate="tanh"),
        F.elu(x, 2.0),
        F.relu6(x),
        F.logsigmoid(x),
        F.glu(x),
    ),
    lambda x, y: (F.layer_norm(x, (4, 6)), F.layer_norm(x, [6], y, y, 0.5), F.normalize(x)),
    lambda x, y: (
        F.rms_norm(x * 1e-3, [6]),
        F.softplus(x, 2),
        F.hardtanh(x),
        F.dropout(x, 0.5, False),
    ),
    lambda x, y: F.cross_entropy(x.view(2, 4, 3), (x[:2, :3] > 0).long(), reduction="none"),
    lambda x, y: (
        F.cross_entropy(x, x.softmax(1)),
        torch.addcmul(x, x, y, value=2),
        x.lerp(y, 0.3),
    ),
    lambda x, y: (x.norm(), torch.norm(x, 1, 0), torch.var_mean(x, 1), x.to(x.device).to(y)),
    lambda x, y: (x.chunk(4, 1), x.split([1, 3]), x.unbind(1), x.narrow(1, -3, 2), x.select(0, 1)),
    lambda x, y: (x.unflatten(1, (2, -1)).flatten(0, 1), y.expand(2, -1), x[None].squeeze(), x.t()),
    lambda x, y: (torch.cat([x, x], dim=1), torch.stack((y, y)), x.flip(1), x.to(torch.int16)),
    lambda x, y: (
        x.masked_fill(y > 2, 0),
        torch.full_like(x, 2),
        x.new_ones(2),
        (x > 0).type_as(y),
    ),
]


@pytest.mark.parametrize("function", SHARED + NUMPY_CALLS)
def test_numpy_calls(function):
    assert sum(agree(function, *samples(dtype)) for dtype in NUMPY_DTYPES) >= 3


@pytest.mark.parametrize("function", SHARED + TORCH_CALLS)
def test_torch_calls(function):
    pairs = (map(torch.from_numpy, samples(dtype)) for dtype in ("int32", "float32", "float64"))
    assert sum(agree(function, *pair) for pair in pairs) >= 2


def test_each_numpy_ufunc():
    for name in [*numpy_math.UNARY, *numpy_math.BINARY, *numpy_math.COMPARISONS]:
        ufunc, count = getattr(np, name), 1 if name in numpy_math.UNARY else 2
        dtypes = NUMPY_DTYPES[2:] if name == "reciprocal" else NUMPY_DTYPES
        pairs = [(samples(a)[1], samples(b)[1]) for a in dtypes for b in (a, "float32")]
        assert sum(agree(ufunc, *pair[:count], label=name) for pair in pairs) >= 2
    assert np.isnan(ty.fuse(np.sign)(np.array([np.nan])))


def test_each_call_keeps_its_own_librarys_rules():
    x = torch.arange(4, dtype=torch.int32)
    ours = ty.fuse(lambda x: (np.var(x), torch.var(x.float()), ty.var(x.float()), x / 2))(x)
    assert [y.dtype for y in ours] == [torch.float64, *[torch.float32] * 3]
    assert [y.item() for y in ours[:3]] == pytest.approx([1.25, 5 / 3, 1.25])


def test_three_operands_are_promoted_at_once():
    def function(x, y):
        return torch.add(x, y, alpha=2), torch.rsub(y, x, alpha=3), torch.addcmul(x, y, y)

    assert agree(function, torch.ones(2), torch.tensor([3, 200], dtype=torch.uint8))


def test_numpy_1_is_refused(monkeypatch):
    monkeypatch.setattr(np, "__version__", "1.26.4")
    with pytest.raises(RuntimeError, match="multiply needs NumPy 2"):
        ty.fuse(lambda x: x * 2)(np.ones(2))


def test_unusual_numpy_arrays():
    function, x = ty.fuse(lambda x: np.maximum(x + x, x)), np.arange(-2, 4, dtype=np.float32)
    frozen = np.broadcast_to(x, (2, 6))
    for given in (x.astype(">f4"), frozen, x[::-1], x.astype(ml_dtypes.bfloat16)):
        got, expected = function(given), function.__wrapped__(given)
        assert (type(got), got.dtype, got.tolist()) == (
            np.ndarray,
            expected.dtype,
            expected.tolist(),
        )


def test_jax(device, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    try:
        place = jax.devices(device)[0]
    except RuntimeError:
        pytest.skip(f"JAX has no {device}")
    for function in SHARED if device == "cpu" else SHARED[2:3]:
        for dtype in ("int32", "float32"):
            assert agree(function, *jax.device_put(samples(dtype), place))

    weight = jax.device_put(np.full(4, 2, np.float32), place)
    assert ty.fuse(lambda x: ty.mul(weight, x))(weight)[0] == 4

    def rebind(x):
        x += 1
        return ty.softmax(x)

    result = ty.fuse(rebind)(jax.device_put(np.zeros(4, np.float32), place))
    assert (isinstance(result, jax.Array), result.device, result[0]) == (True, place, 0.25)


@pytest.mark.gpu
def test_cupy_on_its_current_stream():
    cupy = pytest.importorskip("cupy")
    function = ty.fuse(lambda x: np.sqrt(x * x).mean(axis=1) / 2)
    function(cupy.ones((4096, 4096), "float32"))
    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.zeros((4096, 4096), "float32")
        for _ in range(200):
            x += 1
        result = function(x)
        assert isinstance(result, cupy.ndarray)
        assert set(result.get().tolist()) == {100}


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: (
            np.einsum("ij,kj", x, x),
            np.einsum("ij,j,ij->i", x, y, x),
            np.einsum("ij->j", x),
        ),
        lambda x, y: (np.einsum("...j,j->...", x, y), np.einsum("a...,b...->ba...", x, x)),
        lambda x, y: (np.tensordot(x, x), np.tensordot(x, y, 1), np.tensordot(x, x, (0, 0))),
        lambda x, y: (np.vecdot(x, y), np.matvec(x[None], x[:2]), np.vecmat(x[:, 0], x)),
    ],
)
def test_numpy_contractions(function):
    assert all(agree(function, *samples(dtype)) for dtype in ("float32", "float64"))


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32, np.uint64])
def test_unsigned_arrays(dtype):
    most = int(np.iinfo(dtype).max)

    def function(x, seed):
        mixed = ((x ^ (x >> 7)) * (most - 4) + seed) << 3
        return mixed, mixed > x, mixed // 3, mixed.max(), x.sum(), x / 2, x + x.astype(np.int8)

    x, fused = np.array([0, 1, 77, most // 2, most], dtype), ty.fuse(function)
    for seed in (dtype(5), dtype(most)):
        for got, expected in zip(fused(x, seed), function(x, seed), strict=True):
            np.testing.assert_array_equal(got, expected, strict=True)
    assert ty.fuse(lambda x: x.flip(0).double())(torch.from_numpy(x))[0] == float(most)
