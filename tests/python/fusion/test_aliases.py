"""A fused function sees a write to its argument's memory, whichever name the write goes through."""

import collections
import contextlib
import dataclasses
import functools
import logging
import sys
import tracemalloc
import types
import weakref

import numpy as np
import pytest
import torch

import tilery as ty

G = np.zeros(4)
LOG = logging.getLogger(__name__)


def around(write):
    def function(x):
        before = x + 1
        write()
        return before + x

    return function


def write_global():
    G[0] = 5


class Holder:
    def __init__(self, array):
        self.array = array

    def write(self):
        self.first[...] = 5

    @property
    def first(self):
        return self.array[:1]

    def __setitem__(self, index, value):
        self.array[index] = value

    def step(self, x):
        before = x + 1
        self.write()
        return before + x


@dataclasses.dataclass(slots=True)
class Slotted:
    array: object


class Module(torch.nn.Module):
    def forward(self):
        G[0] = 5


def through(owner, find):
    return lambda: find(owner).put(0, 5)


def assign(holder):
    holder[0] = 5


def with_default(array=G):
    array[0] = 5


WRITES = {
    "global": write_global,
    "nested code": lambda: [G.put(n, 5) for n in [0]],
    "closure": through(G[::2], lambda view: view),
    "default": with_default,
    "method": Holder(G).write,
    "special method": functools.partial(assign, Holder(G)),
    "bound built-in": functools.partial(G.put, 0, 5),
    "containers": through({"a": [collections.deque([G])]}, lambda d: d["a"][0][0]),
    "namespace": through(types.SimpleNamespace(a=G), lambda space: space.a),
    "slots": through(Slotted(G), lambda holder: holder.array),
    "class attribute": through(type("Shared", (), {"array": G})(), lambda holder: holder.array),
    "getattr": through(Holder(G), lambda holder: getattr(holder, "ARRAY".lower())),
    "globals": lambda: globals()["G"].put(0, 5),
    "module": through(sys.modules[__name__], lambda module: module.G),
    "weak reference": through(weakref.ref(G), lambda reference: reference()),
    "object array": through(np.array([G, None], object), lambda array: array[0]),
    "memoryview": functools.partial(memoryview(G).__setitem__, 0, 5),
    "decorated": contextlib.contextmanager(lambda: (yield))()(write_global),
    "tensor": functools.partial(torch.from_numpy(G)[:1].fill_, 5),
    "torch module": Module(),
    "past the bound": through([[[n] for n in range(5000)], G], lambda items: items[1]),
}


@pytest.fixture(autouse=True)
def _reset():
    G[:] = 1, 2, 3, 4


@pytest.mark.parametrize("name", WRITES)
@pytest.mark.parametrize("size", [4, 3])
def test_a_write_under_another_name(name, size):
    x = G if size == 4 else G[:size]
    assert ty.fuse(around(WRITES[name]))(x).tolist() == [7, 5, 7, 9][:size]


def test_a_write_through_self_or_another_argument():
    assert ty.fuse(Holder(G).step)(G[:2]).tolist() == [7, 5]
    G[0] = 1
    assert ty.fuse(lambda x, holder: holder.step(x))(G[:2], Holder(G)).tolist() == [7, 5]


@pytest.mark.gpu
def test_a_write_to_a_cupy_argument():
    array = pytest.importorskip("cupy").arange(1.0, 5)
    assert ty.fuse(Holder(array).step)(array[:2]).tolist() == [7, 5]
    array[0] = 1
    assert ty.fuse(Holder(array[:1]).step)(array).tolist() == [7, 5, 7, 9]


def test_a_write_to_the_buffer_that_owns_the_memory():
    buffer = bytearray([1, 2])
    function = ty.fuse(around(lambda: buffer.reverse()))
    assert function(np.frombuffer(buffer, np.uint8)).tolist() == [4, 4]


def test_views_and_writes_of_both_names_see_each_other():
    def function(x):
        tail = x[1:]
        before = tail * 1
        G[1] = 10
        x *= 2
        G[2] += 1
        return before, tail + G[:3]

    assert [y.tolist() for y in ty.fuse(function)(G)] == [[2, 3, 4], [22, 27, 15]]
    assert G.tolist() == [2, 20, 7, 8]


def test_an_alias_may_appear_between_calls():
    holder = Holder(np.zeros(4))
    functions = ty.fuse(holder.step), ty.plan(ty.fuse(holder.step), G)
    assert [function(G).tolist() for function in functions] == [[3, 5, 7, 9]] * 2
    holder.array = G
    for function in (*functions, ty.fuse(lambda x: functions[0](x))):
        G[0] = 1
        assert function(G).tolist() == [7, 5, 7, 9]


def test_an_argument_with_no_other_name_is_not_copied():
    x, out = np.ones(1 << 18), np.empty(1 << 18)
    holder = Holder(np.zeros(4))
    holder.unread, holder.history = x, [[n] for n in range(5000)]

    @ty.fuse
    def function(x):
        LOG.debug("a step")
        return holder.step(x)

    function(x, out=out)
    tracemalloc.start()
    try:
        function(x, out=out)
        assert tracemalloc.get_traced_memory()[1] < x.nbytes / 4
    finally:
        tracemalloc.stop()
    assert (out == 3).all()
