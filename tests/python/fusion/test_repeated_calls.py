"""Calls that are made again and again: their shortcuts, their memory and the GIL."""

import ctypes
import functools
import gc
import os
import sys
import threading

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import tilery as ty
from tilery._trace import fused

CALLS = 1_000_000 if os.environ.get("TILERY_TEST_FULL") else 8_000


@pytest.fixture
def long_ways(monkeypatch):
    names, call = [], fused.Fused.call
    monkeypatch.setattr(fused.Fused, "call", lambda *given: names.append(0) or call(*given))
    return names


def test_a_shortcut_tells_apart_all_that_a_function_can(long_ways):
    def pure(x, extra=0, scale=1.0, shift=0.0):
        part = x[: extra[0]] if isinstance(extra, list | tuple) else x * (2 if extra else 3)
        return (part * (scale + 1) + shift + x.shape[-1], extra == "a")

    x = torch.arange(6.0)
    arrays = [x, x.int(), x[:3], x.view(2, 3), x.view(3, 2), x.numpy(), x.int().numpy()]
    extras = [0, 1, True, False, None, "a", "b", "", (1,), [2], (2, 1)]
    options = [{}, {"scale": 2.0}, {"shift": 2.0}, {"shift": 3.0, "scale": 4.0}, {"scale": 2}]
    cases = [(a, extra, {}) for a in arrays for extra in extras] + [(x, 0, o) for o in options]
    ours = ty.fuse(pure)
    for _ in range(2):
        long_ways.clear()
        for array, extra, named in cases:
            (got, flag), expected = ours(array, extra, **named), pure(array, extra, **named)
            assert (type(got), got.dtype, flag) == (
                type(expected[0]),
                expected[0].dtype,
                expected[1],
            )
            assert got.tolist() == expected[0].tolist()
    assert long_ways == []


def test_a_partial_has_a_shortcut_and_may_still_change(long_ways):
    partial = functools.partial(lambda first, x, scale=1, shift=0: x * scale + shift + first, 10)
    function, x = ty.fuse(partial), np.ones(3)
    for keywords, expected in [
        ({}, 11),
        ({"scale": 2}, 12),
        ({"scale": 3}, 13),
        ({"shift": 4}, 17),
    ]:
        partial.keywords.update(keywords)
        assert function(x)[0] == expected
        long_ways.clear()
        assert function(x)[0] == expected
        assert long_ways == []


def test_plans_and_out_have_shortcuts(long_ways):
    x, out = np.ones(3), np.empty(3)
    function = ty.fuse(lambda x, a: x * a)
    for call in (function, ty.plan(function, x, 1.0)):
        call(x, 1.0)
        long_ways.clear()
        assert (call(x, 2.0)[0], call(x, 3.0, out=out) is out, out[0]) == (2, True, 3)
        assert long_ways == []


def test_a_warm_call_still_notices_torchs_modes():
    seen = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), options=None):
            seen.append(str(function))
            return function(*arguments, **(options or {}))

    def check(call):
        x = torch.ones(2, dtype=torch.bfloat16)
        assert [call(x).dtype, call(x).dtype] == [x.dtype] * 2
        with torch.autocast("cpu"):
            assert call(x).dtype == torch.float32
        with Watch():
            call(x)
        assert seen.pop() == "tilery.run.default"

    for call in (ty.prod, ty.fuse(lambda x: x.prod())):
        check(call)
        with torch.inference_mode():
            check(call)
        assert call(torch.ones(2, requires_grad=True)).requires_grad


def allocated_bytes():
    class Counts(ctypes.Structure):
        _fields_ = (("values", ctypes.c_size_t * 10),)

    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Counts
    gc.collect()
    counts = mallinfo().values
    return counts[4] + counts[7]


def test_changing_shapes_leak_nothing():
    """There are more shapes than the caches hold, so the first calls fill them."""
    x, w = torch.ones(80, 80), torch.ones(1, requires_grad=True)
    function, scale = ty.fuse(lambda x, a: (x * a).sum(-1)), 1.5

    def calls(first, count):
        for n in range(first, first + count):
            part = x.as_strided((2 + n % 71, 2 + n % 67), (n % 3, 1))
            if n % 16 == 0:
                function(part[:2], w).sum().backward()
            elif n % 16 == 1:
                with pytest.raises(ValueError, match="broadcast"):
                    ty.add(part, x)
            elif n % 4 == 0:
                function(part.numpy(), scale)
            else:
                ty.add(part, scale)

    def state():
        references = [sys.getrefcount(each) for each in (x, w, scale)]
        return allocated_bytes(), sys.getallocatedblocks(), references

    calls(0, 6_000)
    before = state()
    calls(6_000, CALLS)
    after = state()
    # The caches are emptied when full, so what they hold varies by this much.
    assert after[0] - before[0] < 2**19
    assert after[1] - before[1] < 8_000
    assert after[2] == before[2]


@pytest.mark.parametrize("call", [ty.sum, ty.fuse(lambda x: (x * x).sum())])
def test_a_long_call_lets_other_threads_run(call):
    """The array is one element, repeated. With so long an interval, no thread is made to yield."""
    x, asked, ran = np.broadcast_to(np.float32(1), (2**14, 2**12)), threading.Event(), []
    call(x)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread = threading.Thread(target=lambda: asked.wait() and ran.append(True))
        thread.start()
        asked.set()
        assert any(call(x) and ran for _ in range(200))
        thread.join()
    finally:
        sys.setswitchinterval(interval)
