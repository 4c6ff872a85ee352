"""The functions that are written in terms of tilery's operators hold over every kind of float."""

import numpy as np
import pytest
import torch

import tilery as ty

UNARY = "tan sinh cosh arcsin arccos arctan arcsinh arccosh arctanh cbrt"
DTYPES = [np.float16, np.float32, np.float64]


def floats(dtype):
    info, draw = np.finfo(dtype), np.random.default_rng(0)
    edges = [0, 1, 2, np.inf, np.nan, info.max, info.tiny, info.smallest_subnormal, 1 - info.eps]
    edges += [1 + info.eps, np.log(info.max) + 0.5]
    scattered = np.frombuffer(draw.bytes(100 * info.bits // 8), dtype)
    sizes = np.concatenate([edges, draw.uniform(0, 3, 100), scattered], dtype=dtype)
    return np.concatenate([sizes, -sizes])


def check(ufunc, *operands, ulps=0):
    with np.errstate(all="ignore"):
        pairs = [f(*operands) for f in (ty.fuse(lambda *given: ufunc(*given)), ufunc)]
    for got, expected in zip(*(x if type(x) is tuple else [x] for x in pairs), strict=True):
        assert got.dtype == expected.dtype
        info = np.finfo(got.dtype if ulps else float)
        bounds = {"rtol": ulps * info.eps, "atol": ulps * info.smallest_subnormal}
        np.testing.assert_allclose(got, expected, **bounds, err_msg=ufunc.__name__)
        assert (np.signbit(got) == np.signbit(expected))[got == got].all(), ufunc.__name__


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", DTYPES)
def test_numpys_ufuncs(dtype):
    x = floats(dtype)
    for name in UNARY.split():
        check(getattr(np, name), x, ulps=6)
    for ufunc in (np.arctan2, np.hypot):
        check(ufunc, x, x[:, None], ulps=6)
    for ufunc in (np.negative, np.frexp, np.modf, np.spacing):
        check(ufunc, x)
    check(np.nextafter, x, x[:, None])
    check(np.ldexp, x, np.arange(-2200, 2200, 7, dtype=np.int32)[:, None])


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.int64, np.uint64])
def test_numpys_ufuncs_of_integers(dtype):
    x = np.array([0, 1, 7, 100, np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    check(np.bitwise_count, x)
    check(np.divmod, x, dtype(3))


def test_torchs_functions_and_their_gradients(device):
    names = UNARY.replace("arc", "a").split()[:-1]

    def function(rows):
        *each, y, x = rows
        ones = [getattr(torch, name)(row) for name, row in zip(names, each, strict=True)]
        return torch.stack([*ones, torch.atan2(y, x.flip(0)), torch.hypot(y + 7, x)])

    points = torch.tensor([0, 1, -1, 0.3, -0.6, 2, -5, 40], dtype=torch.float64, device=device)
    rows = points.repeat(len(names) + 2, 1).requires_grad_()
    got, expected = ty.fuse(function)(rows), function(rows)
    torch.testing.assert_close(got, expected, equal_nan=True)
    gradients = [torch.autograd.grad(y.sum(), rows)[0] for y in (got, expected)]
    is_defined = ~expected.isnan()
    torch.testing.assert_close(*(g[is_defined] for g in gradients))
