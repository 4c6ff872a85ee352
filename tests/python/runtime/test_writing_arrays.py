"""The arrays that a call makes or is given to write, and inputs whose memory is not their value."""

import ml_dtypes
import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import tilery as ty


class Foreign:
    """An array of a library that offers only DLPack and the array API's namespace."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __array_namespace__(self):
        return Foreign

    @staticmethod
    def from_dlpack(exported):
        return Foreign(torch.from_dlpack(exported))


def test_numpy_results_own_their_memory():
    x = np.arange(6).reshape(2, 3).astype(ml_dtypes.bfloat16)
    for operand in (x, x.T, x[:0].T, x[0, 0, ...]):
        y = ty.neg(operand)
        assert (type(y), y.dtype, y.flags.owndata) == (np.ndarray, x.dtype, True)
        np.testing.assert_array_equal(y, -operand)


def test_torch_results_are_ordinary_tensors(device):
    x = torch.arange(6.0, device=device).reshape(2, 3).T
    y = ty.neg(x)
    assert torch.equal(y, -x)
    assert y.resize_(100).device == x.device
    with torch.inference_mode():
        assert ty.neg(x).is_inference()


def test_another_library_gets_its_own_type(device):
    x = torch.arange(300_000.0, device=device)
    assert torch.equal(ty.neg(Foreign(x)).array, -x)
    assert ty.max(Foreign(x)).array == 299_999
    out = Foreign(torch.empty_like(x))
    assert ty.neg(Foreign(x), out=out) is out
    assert torch.equal(out.array, -x)


def test_swapped_misaligned_and_negated_arrays():
    misaligned = np.zeros(13, np.uint8)[1:].view(np.float32)
    field = np.zeros(3, [("tag", "u1"), ("value", "f4")])["value"]
    misaligned[:] = field[:] = [1, 2, 3]
    negated = torch.tensor([-1.0, -2, -3])._neg_view()
    for x in (np.array([1, 2, 3], ">f4"), misaligned, field, negated):
        assert ty.neg(x).tolist() == [-1, -2, -3]
        assert ty.mul(x, 2, out=x) is x
        assert x.tolist() == [2, 4, 6]


def test_a_read_only_out_is_refused():
    out = np.zeros(3)
    out.flags.writeable = False
    for given in (out, Foreign(out)):
        with pytest.raises(ValueError, match="neg: out must be writable, but is read-only"):
            ty.neg(np.ones(3), out=given)
    assert not out.any()


def under(mode):
    def write(x):
        with mode():
            ty.neg(x, out=x)

    return write


negate = ty.fuse(lambda x: -x)
WRITES = {
    "operator": lambda x: ty.neg(x, out=x),
    "view": lambda x: ty.neg(x[1:], out=x[1:]),
    "fused": lambda x: negate(x, out=x),
    "second out": lambda x: ty.fuse(lambda x: (x + 1, -x))(x, out=(torch.empty_like(x), x)),
    "plan": lambda x: ty.plan(ty.neg, x)(x, out=x),
    "fused plan": lambda x: ty.plan(negate, x)(x, out=x),
    "autocast": under(lambda: torch.autocast("cpu")),
    "mode": under(lambda: FlopCounterMode(display=False)),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_autograd_notices_that_out_was_written(write, device):
    saved = torch.ones(3, device=device)
    write(saved)
    loss = (torch.ones(3, device=device, requires_grad=True) * saved).sum()
    write(saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_running_out_of_memory_leaves_the_process_usable(device):
    huge = torch.ones(1, device=device).expand(2**48)
    with pytest.raises(RuntimeError, match="memory"):
        ty.neg(huge)
    with pytest.raises(MemoryError):
        ty.neg(np.broadcast_to(np.float32(1), 2**48))
    assert ty.neg(huge[:2]).tolist() == [-1, -1]


@pytest.mark.gpu
def test_gpu_arrays_of_two_libraries_are_refused():
    x = torch.ones(3, device="cuda")
    with pytest.raises(TypeError, match="must share a library"):
        ty.add(x, Foreign(x))
