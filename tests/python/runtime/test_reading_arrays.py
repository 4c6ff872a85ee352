"""What a call sees of each library's arrays, and which arrays it refuses."""

import ctypes
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad
from torch.testing._internal.two_tensor import TwoTensor

from tilery._core.runtime import describe

PLAIN = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]
EXTENDED = ["bfloat16", "float8_e4m3fn", "float8_e5m2"]


class OnlyDlpack:
    def __init__(self, array, versioned):
        self.array, self.versioned = array, versioned
        self.__dlpack_device__ = array.__dlpack_device__

    def __dlpack__(self, **options):
        if "max_version" in options and not self.versioned:
            raise TypeError("unexpected keyword")
        return self.array.__dlpack__(**options)


class Metres(np.ndarray):
    def __array_ufunc__(self, *arguments, **options):
        return NotImplemented


class Seconds(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, arguments=(), options=None):
        return super().__torch_function__(function, types, arguments, options)


@pytest.mark.parametrize("dtype", PLAIN + EXTENDED)
def test_numpy_is_viewed_in_place(dtype):
    x = np.zeros((4, 6), getattr(ml_dtypes, dtype, dtype))[::-1, 1::2]
    x.flags.writeable = False
    assert describe(x) == (x.ctypes.data, (4, 3), (-6, 2), dtype, "cpu", 0)


@pytest.mark.parametrize("dtype", PLAIN + EXTENDED)
def test_torch_is_viewed_in_place(dtype, device):
    x = torch.empty((4, 6), dtype=getattr(torch, dtype), device=device).T[1::2]
    expected = (x.data_ptr(), (3, 4), (2, 6), dtype, str(x.device))
    assert describe(x)[:5] == expected
    assert describe(OnlyDlpack(x, versioned=True))[:5] == expected
    assert describe(OnlyDlpack(x, versioned=False))[:5] == expected


def test_scalars_and_empty_arrays():
    assert describe(np.float16(2))[1:4] == ((), (), "float16")
    assert describe(np.zeros(3, np.longlong))[3] == "int64"
    assert describe(torch.tensor(2))[1:4] == ((), (), "int64")
    assert describe(torch.empty(0, 3))[1] == describe(np.empty((0, 3)))[1] == (0, 3)


def test_a_swapped_broadcast_array_is_not_expanded():
    x = np.broadcast_to(np.arange(3, dtype=">f4"), (10**9, 3))
    assert describe(x)[1:4] == ((10**9, 3), (0, 1), "float32")


@pytest.mark.gpu
def test_the_current_stream_is_seen():
    x, stream = torch.zeros(1, device="cuda"), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        assert describe(x)[5] == stream.cuda_stream
    assert describe(x)[5] == 0


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: [1.0], TypeError, "must be an array, but got list"),
        (lambda: None, TypeError, "must be an array"),
        (lambda: np.zeros(2, np.complex64), TypeError, "complex64"),
        (lambda: np.zeros(2, object), TypeError, "object"),
        (lambda: np.zeros((1,) * 17), ValueError, "17 axes"),
        (lambda: np.ma.zeros(2), TypeError, "masked"),
        (lambda: np.zeros(2).view(Metres), TypeError, "own __array_ufunc__ would be ignored"),
        (lambda: torch.zeros(2).as_subclass(Seconds), TypeError, "own __torch_function__"),
        (lambda: torch.zeros(2, dtype=torch.complex128), TypeError, "complex128"),
        (lambda: torch.zeros((1,) * 17), ValueError, "17 axes"),
        (lambda: torch.zeros(2, device="meta"), TypeError, "not a plain"),
        (lambda: torch.eye(2).to_sparse(), TypeError, "not a plain"),
        (lambda: torch._efficientzerotensor(3), TypeError, "no memory"),
        (lambda: FakeTensorMode().from_tensor(torch.ones(2)), TypeError, "subclass"),
        (lambda: TwoTensor(torch.ones(4), torch.ones(4))[1:], TypeError, "subclass"),
        (lambda: torch.ones(2, requires_grad=True), RuntimeError, "requires grad"),
    ],
)
def test_refusals(make, error, words):
    with pytest.raises(error, match=f"describe: an operand .*{words}"):
        describe(make())


def test_subclasses_that_leave_arithmetic_alone_are_read(tmp_path):
    mapped = np.memmap(tmp_path / "values", np.float32, "w+", shape=2)
    for x in (mapped, torch.ones(2).as_subclass(type("Tagged", (torch.Tensor,), {}))):
        assert describe(x)[1] == (2,)
    with torch._C.DisableTorchFunctionSubclass():
        assert describe(torch.ones(2).as_subclass(Seconds))[1] == (2,)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_negative_stride_that_was_divided_as_unsigned(dtype):
    class LikeCupy(OnlyDlpack):
        def __dlpack__(self, **options):
            capsule = super().__dlpack__(**options)
            contents = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
                ("PyCapsule_GetPointer", ctypes.pythonapi)
            )
            strides = ctypes.c_void_p.from_address(contents(capsule, b"dltensor") + 32)
            ctypes.c_uint64.from_address(strides.value).value = 2**64 // self.array.itemsize - 1
            return capsule

    assert describe(LikeCupy(np.ones(4, dtype)[::-1], versioned=False))[2] == (-1,)


def test_parameters_are_read_when_grad_mode_is_off():
    weight = torch.nn.Parameter(torch.ones(2))
    with torch.no_grad():
        assert describe(weight)[0] == weight.data_ptr()


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_a_tangent_is_never_dropped():
    with forward_ad.dual_level():
        assert describe(torch.ones(2))[1] == (2,)
        with pytest.raises(RuntimeError, match="tangent"):
            describe(forward_ad.make_dual(torch.ones(2), torch.ones(2)))


def test_no_reference_is_leaked():
    for x in (np.ones(3), np.ones(3, ">f4"), torch.ones(3), OnlyDlpack(np.ones(3), True)):
        inner = getattr(x, "array", x)
        before = sys.getrefcount(inner)
        describe(x)
        assert sys.getrefcount(inner) == before


def test_our_dlpack_structs_are_the_standard_ones():
    root = Path(__file__).parents[3]
    command = ["c++", "-std=c++20", "-fsyntax-only", f"-I{Path(torch.__file__).parent}/include"]
    source = Path(__file__).with_name("dlpack_structs.cc")
    subprocess.run([*command, f"-I{root}/python", source], check=True)
