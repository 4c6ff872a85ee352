"""Work runs where the arrays' library would run it: on its device, its context and its stream."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import tilery as ty

JAX_CPUS = """
import jax, pytest, tilery as ty
first, second = jax.devices("cpu")
x, anywhere = jax.device_put(jax.numpy.arange(3.0), second), jax.numpy.ones(3)
for wide in (False, True):
    with jax.enable_x64(wide):
        results = [ty.neg(x), ty.argmax(x), ty.add(anywhere, x), ty.fuse(lambda x: x * 2)(x)]
    assert [y.device for y in results] == [second] * 4
    assert [y.tolist() for y in results] == [[0, -1, -2], 2, [1, 2, 3], [0, 2, 4]]
assert ty.neg(anywhere).device == first
with pytest.raises(ValueError, match="one device, but got cpu:1 and cpu:0"):
    ty.add(x, jax.device_put(anywhere, first))
"""


def test_jax_results_stay_on_their_cpu():
    pytest.importorskip("jax")
    settings = {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", JAX_CPUS], env=os.environ | settings, check=True)


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "int64"])
def test_cupy_with_negative_strides(cupy, dtype):
    values = (np.arange(1 << 20) % 50).astype(dtype)
    v = cupy.asarray(values)
    ty.add(v[::-1], v, out=v)
    np.testing.assert_array_equal(v.get(), values[::-1] + values)
    flipped = cupy.asarray(values).reshape(1024, -1)[::-2, ::-1]
    np.testing.assert_array_equal(ty.neg(flipped).get(), -values.reshape(1024, -1)[::-2, ::-1])


@pytest.mark.gpu
def test_cupy_strides_that_split_elements_are_refused(cupy):
    x = cupy.ndarray(3, "float32", cupy.zeros(8, "float32").data, strides=(6,))
    with pytest.raises(ValueError, match="strides must be whole elements"):
        ty.neg(x)


@pytest.mark.gpu
def test_a_subclass_of_cupys_array_on_a_side_stream(cupy):
    class Mine(cupy.ndarray):
        pass

    functions = [ty.add, ty.fuse(lambda x, y: x + y)]
    for function in functions:
        function(*cupy.ones((2, 4096, 4096), "float32"))
    for function in functions:
        with cupy.cuda.Stream(non_blocking=True):
            x = cupy.zeros((4096, 4096), "float32")
            for _ in range(200):
                x += 1
            result = function(x.view(type=Mine), x)
            assert isinstance(result, cupy.ndarray)
            assert (result.get() == 400).all()


@pytest.mark.gpu
def test_a_green_context_orders_our_work_with_torchs():
    if not torch.cuda.green_contexts.SUPPORTED:
        pytest.skip("this PyTorch has no green contexts")
    x = torch.zeros(1 << 24, device="cuda")
    y = ty.add(x, 1)
    green = torch.cuda.GreenContext.create(num_sms=16, device_id=x.device.index)
    green.set_context()
    try:
        for count in range(1, 6):
            torch.cuda._sleep(20_000_000)
            x.fill_(count)
            assert (ty.add(x, 1) == count + 1).all()
            for _ in range(50):
                ty.add(y, 1, out=y)
            assert (y == 50 * count + 1).all()
        # This kernel is first loaded while the green context is current.
        assert ty.fuse(lambda x: x * 3 - 14)(x)[-1] == 1
    finally:
        green.pop_context()
    torch.cuda.synchronize()
    assert ty.fuse(lambda x: x * 3 - 14)(x)[-1] == 1
