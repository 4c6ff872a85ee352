"""A module's Python stops running once it is known to repeat, and runs again after any change."""

import collections
import contextvars
import copy
import functools
import gc
import itertools
import random
import sys
import time
import types
import weakref

import numpy as np
import pytest
import torch
import transformers

import tilery as ty
from tilery._trace import recording

SCALE = 2.0
TABLE = {"shift": [1.0]}
CONTEXT = contextvars.ContextVar("context", default=1.0)
settings = types.ModuleType("settings")
settings.gain, settings.level0 = 1.0, [1.0]


@pytest.fixture
def runs(monkeypatch):
    names, record = [], recording.record
    monkeypatch.setattr(recording, "record", lambda *given: names.append(0) or record(*given))
    return names


@pytest.fixture(autouse=True)
def no_grad():
    with torch.no_grad():
        yield


def settle(fused, runs, *arguments):
    for _ in range(3):
        fused(*arguments)
    runs.clear()
    result = fused(*arguments)
    assert runs == []
    return result


def helper(x, times=1.0):
    return x * times


class Base(torch.nn.Module):
    offset = 0.0

    def act(self, x):
        return x.relu()


class Net(Base):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.LayerNorm(4))
        self.options = types.SimpleNamespace(power=2, kind="tanh")
        self.order = collections.OrderedDict(a=torch.neg, b=torch.exp)
        self.factor0 = 1.0
        self.register_buffer("gate", torch.ones(()))
        self.register_buffer("bias", torch.arange(4.0))
        self.bias.note = 1.0

    def forward(self, x, extra=0.5):
        x = self.act(self.layers(x)) ** self.options.power + self.offset + extra
        x = getattr(torch.nn.functional, self.options.kind)(x) * getattr(self, f"factor{0}")
        for function in self.order.values():
            x = function(x)
        x = helper(x) * SCALE + TABLE["shift"][0] + (1 + self.bias) * self.bias.note
        x = x * settings.gain * getattr(settings, f"level{0}")[0] * CONTEXT.get()
        x = x + torch.arange(4) * self.gate.item() + (1 if self.gate > 0 else 7)
        return x + 3 if self.training else x + torch.is_grad_enabled()


CHANGES = {
    "weight's values": lambda net, _: net.layers[0].weight.data.mul_(3),
    "weight": lambda net, _: setattr(net.layers[0], "weight", torch.nn.Parameter(torch.eye(4))),
    "weight's data": lambda net, _: setattr(net.layers[0].weight, "data", torch.rand(4, 4).T),
    "buffer's values": lambda net, _: net.bias.numpy().fill(9),
    "buffer's shape": lambda net, _: setattr(net.bias, "data", torch.rand(3, 1)),
    "tensor's attribute": lambda net, _: setattr(net.bias, "note", 4.0),
    "item": lambda net, _: net.gate.fill_(2),
    "branch": lambda net, _: net.gate.fill_(-1),
    "child": lambda net, _: net.layers.append(torch.nn.Sigmoid()),
    "child's eps": lambda net, _: setattr(net.layers[1], "eps", 5.0),
    "mode": lambda net, _: net.train(),
    "hook": lambda net, _: net.layers[1].register_forward_hook(lambda *given: -given[2]),
    "namespace": lambda net, _: setattr(net.options, "kind", "sigmoid"),
    "order": lambda net, _: net.order.move_to_end("a"),
    "made name": lambda net, _: setattr(net, "factor0", 3.0),
    "shadow": lambda net, _: setattr(net, "offset", -1.0),
    "class's value": lambda _, patch: patch.setattr(Base, "offset", -1.0),
    "override": lambda _, patch: patch.setattr(Net, "act", lambda _, x: x, raising=False),
    "global": lambda _, patch: patch.setitem(globals(), "SCALE", 5.0),
    "global's item": lambda _, patch: patch.setitem(TABLE, "shift", [4.0]),
    "module's value": lambda _, patch: patch.setattr(settings, "gain", 2.0),
    "module's list": lambda _, patch: settings.level0.insert(0, settings.level0[0] + 1),
    "default": lambda _, patch: patch.setattr(helper, "__defaults__", (6.0,)),
    "code": lambda _, patch: patch.setattr(helper, "__code__", (lambda x, times=1: -x).__code__),
    "torch's function": lambda _, patch: patch.setattr(torch.nn.functional, "tanh", torch.sin),
    "context": lambda *_: CONTEXT.set(CONTEXT.get() + 1),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_is_followed(change, runs, monkeypatch):
    torch.manual_seed(0)
    net, x = Net().eval(), torch.randn(3, 4)
    fused = ty.fuse(net)
    before = settle(fused, runs, x)
    torch.testing.assert_close(before, net(x))
    change(net, monkeypatch)
    assert not torch.allclose(before, net(x))
    torch.testing.assert_close(fused(x), net(x))
    torch.testing.assert_close(settle(fused, runs, x), net(x))


def test_arguments_and_modes_are_followed(runs):
    net, x = Net().eval(), torch.randn(3, 4)
    fused, twin = ty.fuse(net), copy.deepcopy(net)
    for given in [(x, 0.5), (x, 0.25), (x[:1], 0.5)]:
        torch.testing.assert_close(settle(fused, runs, *given), net(*given))
    with torch.autocast("cpu"):
        torch.testing.assert_close(settle(fused, runs, x), net(x), atol=0.05, rtol=0)
    with torch.enable_grad():
        got, expected = settle(fused, runs, x), twin(x)
        torch.testing.assert_close(got, expected)
        (got.sum() + expected.sum()).backward()
    torch.testing.assert_close(net.layers[0].weight.grad, twin.layers[0].weight.grad)

    state = types.SimpleNamespace()
    same = ty.fuse(lambda a, b: a + (a is b) + len(vars(state)))
    torch.testing.assert_close(settle(same, runs, x, x), x + 1)
    torch.testing.assert_close(same(x, x.clone()), x)


def test_work_on_weights_keeps_its_own_modes_and_gradients(runs):
    weight = torch.ones(2, 2, requires_grad=True)

    @ty.fuse
    def function(x):
        with torch.no_grad():
            fixed = weight * 5
            fixed[0] = 0
        with torch.autocast("cpu"):
            rounded = weight @ torch.full((2, 2), 1.001)
        return x * fixed + x * weight.exp().log() + rounded.detach()

    with torch.enable_grad():
        result = settle(function, runs, torch.ones(2, 2))
        result.sum().backward()
    torch.testing.assert_close(result, torch.tensor([[3.0, 3], [8, 8]]))
    torch.testing.assert_close(weight.grad, torch.ones(2, 2))


def test_each_replay_draws_anew(runs):
    state, x = types.SimpleNamespace(p=0.5), torch.ones(200)
    fused = ty.fuse(lambda x: ty.dropout(x, state.p))
    first = settle(fused, runs, x)
    torch.manual_seed(1)
    second = fused(x)
    torch.manual_seed(1)
    assert (first.equal(second), fused(x).equal(second)) == (False, True)


def effects():
    state, log, count = types.SimpleNamespace(n=0), [], torch.zeros(())
    numbers, array, rng = itertools.count(), np.zeros(1), random.Random(0)
    draw = functools.partial(rng.uniform, 0, 1)

    def counter():
        state.n += 1
        return state.n

    def in_array():
        array[0] += 1
        return float(array[0])

    def in_loop():
        return sum(n for n, _ in zip(numbers, "a", strict=False))

    def by_operator():
        ty.add(count, 1, out=count)
        return count

    return {
        "attribute": counter,
        "list": lambda: log.append(0) or len(log),
        "tensor": lambda: count.add_(1),
        "operator's out": by_operator,
        "ndarray": in_array,
        "iterator": in_loop,
        "random": draw,
        "map": lambda: next(map(rng.getrandbits, [20])),
        "clock": lambda: time.perf_counter_ns() % 2**20,
        "torch.rand": lambda: torch.rand(()),
    }


@pytest.mark.parametrize("name", effects())
def test_what_moves_by_itself_is_run_at_each_call(name):
    source = effects()[name]
    fused, x = ty.fuse(lambda x: x + source()), torch.zeros(1)
    assert len({fused(x).item() for _ in range(12)}) == 12


def test_effects_that_the_caller_undoes_are_not_lost(capsys):
    log, x = [], torch.zeros(1)
    logs = ty.fuse(lambda x: log.append(0) or x + 1)
    prints = ty.fuse(lambda x: print(len(log)) or x + 1)
    for _ in range(8):
        logs(x)
        assert log.pop() == 0
        prints(x)
    assert capsys.readouterr().out == "0\n" * 8


def test_a_debugger_keeps_its_hook():
    fused, seen = ty.fuse(Net()), []

    def hook(frame, *_):
        seen.append(frame.f_code)

    old = sys.gettrace()
    sys.settrace(hook)
    try:
        for _ in range(5):
            fused(torch.ones(4))
        assert sys.gettrace() is hook
    finally:
        sys.settrace(old)
    assert seen.count(Net.forward.__code__) == 5


def test_a_replay_keeps_no_argument_and_dies_with_its_module(runs):
    net, x = Net(), torch.ones(4)
    fused, references = ty.fuse(net), [weakref.ref(x), weakref.ref(net.layers[0].weight)]
    settle(fused, runs, x)
    del x
    gc.collect()
    assert references[0]() is None
    del net, fused
    gc.collect()
    assert references[1]() is None


@pytest.mark.parametrize("name", ["Llama", "Bert"])
def test_a_stock_model_is_replayed_even_after_torch_compile_has_run(name, runs):
    torch.compile(helper, backend="eager")(torch.ones(2))
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "vocab_size": 9}
    config = getattr(transformers, f"{name}Config")(num_hidden_layers=1, use_cache=False, **sizes)
    model, ids = transformers.AutoModel.from_config(config).eval(), torch.randint(9, (2, 5))
    got, expected = settle(ty.fuse(model), runs, ids), model(ids)
    assert (type(got), list(got)) == (type(expected), list(expected))
    torch.testing.assert_close(got.last_hidden_state, expected.last_hidden_state)
