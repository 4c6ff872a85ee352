"""A fused function does all that it would do unfused, and its trace never outlives what it read."""

import builtins
import contextlib
import copy
import gc
import itertools
import pickle
import subprocess
import sys
import warnings
import weakref
from typing import NamedTuple

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import tilery as ty

COUNTER = itertools.count()


class Noisy(NamedTuple):
    scale: float

    def noise(self):
        return next(COUNTER)


def test_a_method_of_a_named_tuple_runs_at_each_call():
    function, x = ty.fuse(lambda x, c: x + c.noise()), torch.zeros(1)
    assert len({function(x, Noisy(1.0)).item() for _ in range(3)}) == 3


@pytest.mark.parametrize(
    ("owner", "name", "function"),
    [
        (F, "silu", lambda x: F.silu(x)),
        (np, "exp", lambda x: np.exp(x)),
        (ty, "exp", lambda x: ty.exp(x)),
        (torch.Tensor, "tanh", lambda x: x.tanh()),
        (builtins, "abs", lambda x: abs(x)),
    ],
)
def test_a_library_function_that_is_rebound(owner, name, function, monkeypatch):
    fused, x = ty.fuse(function), torch.ones(1)
    assert max(fused(x), fused(x)) < 3
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, lambda x: x * 7)
        rebound = [fused(x), fused(x)]
    assert (rebound, fused(x) < 3) == ([7, 7], True)


def test_the_keys_of_a_dict_are_told_apart_by_type():
    function, x = ty.fuse(lambda d: sum(x * k for k, x in d.items())), np.array([100], np.int8)
    assert [function({k: x})[0] for k in (2, 2.0, 2, True, 1)] == [-56, 200, -56, 100, 100]


@pytest.mark.parametrize("library", [np, torch])
def test_a_dict_or_a_list_that_the_function_changes(library):
    @ty.fuse
    def step(p, g, state, history):
        state["m"] = 0.9 * state["m"] + g
        history.append(p)
        return p - 0.1 * state["m"]

    first = p = g = library.ones(1)
    state, history = {"m": library.zeros(1), "other": (other := [])}, []
    for _ in range(3):
        p = step(p, g, state, history)
    assert (p.item(), state["m"].item()) == pytest.approx((0.439, 2.71))
    assert (type(state["m"]), state["other"] is other, history[0] is first) == (type(g), True, True)


class Running(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.mu = nn.Linear(2, 2), torch.zeros(2)

    def forward(self, x):
        self.mu = 0.9 * self.mu + x.mean(0)
        return self.linear(x - self.mu).tanh()


def test_a_tensor_that_the_function_keeps_is_real(device):
    def run(wrap):
        torch.manual_seed(0)
        module, kept = Running().to(device), []
        module.mu = module.mu.to(device)
        module.linear.register_forward_hook(lambda _, given, y: kept.extend([*given, y, y[0]]))
        call = wrap(module)
        total = sum(call(torch.randn(3, 2, device=device)).sum() for _ in range(2))
        assert {type(x) for x in (module.mu, *kept)} == {torch.Tensor}
        (total + kept[1].sum()).backward()
        return module.mu, kept, module.linear.weight.grad

    torch.testing.assert_close(run(ty.fuse), run(lambda module: module))


def test_a_tensor_that_is_kept_and_returned_is_one_object():
    kept, x = [], torch.ones(2)
    y = ty.fuse(lambda x: kept.extend([x, x * 2]) or kept[1])(x)
    assert (y is kept[1], y.tolist(), kept[0].data_ptr()) == (True, [2, 2], x.data_ptr())


def test_an_attribute_that_the_function_sets_on_a_tensor():
    def function(x):
        y = x * 2
        x.seen, y.origin = True, x + 1
        return y

    y = ty.fuse(function)(x := torch.ones(1))
    assert (x.seen, type(y.origin), y.origin.item()) == (True, torch.Tensor, 2)


def test_an_ndarray_that_the_function_keeps_is_an_error():
    kept = []
    with pytest.raises(TypeError, match="kept one of its arrays"):
        ty.fuse(lambda x: kept.append(x + 1) or x * 2)(np.ones(2))
    assert np.asarray(kept[0]).tolist() == [2, 2]


def test_an_object_that_is_returned_holds_real_tensors():
    outputs = pytest.importorskip("transformers.modeling_outputs")
    result = ty.fuse(lambda x: outputs.BaseModelOutput(last_hidden_state=x * 2))(torch.ones(2))
    assert (type(result[0]), result.last_hidden_state.tolist()) == (torch.Tensor, [2, 2])


HALVE = """struct Halve {
  TILERY_KERNEL void operator()(auto block, auto x) const {
    block.store(x, block.load(x, ty::shape<2>, 0) * 0.5F, 0);
  }
};"""


@pytest.mark.falls_back
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize(
    "halve",
    [
        lambda s: s.data.mul_(0.5),
        lambda s: s.view(1, 2).div_(2),
        lambda s: np.multiply(s.numpy(), 0.5, out=s.numpy()),
        lambda s: F.batch_norm(torch.zeros(3, 2), s, torch.ones(2), training=True, momentum=0.5),
        lambda s: ty.mul(s, 0.5, out=s),
        lambda s: ty.Kernel(HALVE, "Halve")(s, grid=1),
    ],
)
def test_a_captured_tensor_that_changes_after_its_use(halve, mode):
    def function(x):
        y = x * s
        halve(s)
        return y, x * s

    with mode():
        s = torch.ones(2)
        assert [y.tolist() for y in ty.fuse(function)(torch.ones(2))] == [[1, 1], [0.5, 0.5]]


def test_a_numpy_scalar_that_is_reshaped_is_an_array():
    def function(x):
        a = b = x.sum().reshape(1)
        a += 1
        return b

    assert ty.fuse(function)(np.array([1, 2, 3])).tolist() == [7]


def test_an_unused_result_gives_no_gradient_under_a_dispatch_mode():
    a, b = torch.tensor([0.0, 4], requires_grad=True), torch.ones(2, requires_grad=True)
    with FlopCounterMode(display=False):
        ty.fuse(lambda a, b: (a * 2, a.sqrt() + b))(a, b)[0].sum().backward()
    assert (a.grad.tolist(), b.grad) == ([2, 2], None)


@pytest.mark.parametrize("watch", [torch.Tensor.retain_grad, lambda h: h.register_hook(print)])
def test_a_result_never_shows_part_of_its_gradient(watch):
    x = torch.tensor([1.0, 2], requires_grad=True)
    h, loss = ty.fuse(lambda x: (h := x * 2, (h * h).sum()))(x)
    watch(h)
    with pytest.raises(RuntimeError, match="another result is computed from it"):
        (loss + h.sum()).backward()


def test_a_kept_tensor_never_shows_part_of_its_gradient():
    kept, x = [], torch.ones(2, requires_grad=True)
    loss = ty.fuse(lambda x: kept.append(x * 2) or kept[0].square().sum())(x)
    kept[0].retain_grad()
    with pytest.raises(RuntimeError, match="another result is computed from it"):
        loss.backward()
    loss = ty.fuse(lambda x: kept.append(x * 2) or kept[1].square().sum())(x)
    with pytest.raises(RuntimeError, match="another result is computed from it"):
        torch.autograd.grad(loss + kept[1].sum(), kept[1])


@ty.fuse
def hidden_and_loss(x):
    h = x * 2
    return h, (h * h).sum()


@pytest.mark.parametrize("mode", [contextlib.nullcontext, lambda: FlopCounterMode(display=False)])
def test_autograd_grad_never_gives_part_of_a_gradient(mode, device):
    x = torch.tensor([1.0, 2], device=device, requires_grad=True)
    with mode():
        h, loss = hidden_and_loss(x)
    loss += 1
    for inputs in (h, [h, x], iter([x, h]), torch.autograd.graph.get_gradient_edge(h)):
        with pytest.raises(RuntimeError, match="another result is computed from it"):
            torch.autograd.grad(loss + h.sum(), inputs, retain_graph=True)
    with pytest.raises(RuntimeError, match="another result is computed from it"):
        torch.autograd.grad(loss, h, allow_unused=True)


def test_autograd_grad_gives_each_gradient_that_is_whole(device):
    def grad(output, *inputs):
        return [g.tolist() for g in torch.autograd.grad(output, inputs, retain_graph=True)]

    x = torch.tensor([1.0, 2], device=device, requires_grad=True)
    (h, loss), (other, _) = hidden_and_loss(x), hidden_and_loss(x)
    assert grad(loss + h.sum(), x) == [[10, 18]]
    assert grad(3 * loss + h.sum(), loss, x) == [3, [26, 50]]
    assert grad(h.sum(), h, x) == [[1, 1], [2, 2]]
    assert grad(loss + other.sum(), other, x) == [[1, 1], [10, 18]]


def test_results_that_feed_each_other_are_plain_tensors():
    chain = ty.fuse(lambda x: (a := x * 2, b := a * a, b.sum()))
    x, seen = torch.tensor([1.0, 2], requires_grad=True), []
    results = chain(x)
    with warnings.catch_warnings(action="error"):
        pickle.dumps(results)
    results[2].register_hook(seen.append)
    results[2].backward()
    assert (x.grad.tolist(), seen) == ([8, 16], [1])
    gc.disable()
    try:
        results = chain(x)
        torch.autograd.grad(results[2], x)
        references = list(map(weakref.ref, (*results, results[0].grad_fn)))
        del results
        assert [reference() for reference in references] == [None] * 4
    finally:
        gc.enable()


@pytest.mark.falls_back
def test_retain_grad_inside_the_function():
    @ty.fuse
    def function(x):
        (h := x * 2).retain_grad()
        return h, (h * h).sum()

    h, loss = function(torch.tensor([1.0, 2], requires_grad=True))
    (loss + h.sum()).backward()
    assert h.grad.tolist() == [5, 9]


def copies_of(thing):
    return copy.deepcopy(thing), pickle.loads(pickle.dumps(thing))


def halved(x):
    return x / 2


@ty.fuse
def doubled(x):
    return x * 2


def test_fused_functions_and_plans_are_copied_and_pickled():
    x = np.ones(2, np.int32)
    for function in (ty.fuse(halved), doubled, ty.neg):
        plan, expected = ty.plan(function, x), function(x)
        for other in (*copies_of(function), *copies_of(plan)):
            assert (other(x).tolist(), other(x).dtype) == (expected.tolist(), expected.dtype)
        with pytest.raises(ValueError, match="x was planned as"):
            copies_of(plan)[1](x[:1])
    assert copies_of(ty.plan(ty.sum, x[None], 0))[1](x[None]).tolist() == [1, 1]


def test_a_copy_of_a_plan_keeps_its_workspace_limit():
    x = np.ones((64, 64))
    plan = ty.plan(ty.exp, x, workspace_limit=0)
    assert [other._recipe[2]["workspace_limit"] for other in copies_of(plan)] == [0, 0]


def test_a_pickled_function_loads_in_another_process():
    script = "import pickle, sys, numpy; print(pickle.load(sys.stdin.buffer)(numpy.arange(1.0, 3)))"
    written = pickle.dumps(ty.fuse(ty.neg))
    assert subprocess.check_output([sys.executable, "-c", script], input=written) == b"[-1. -2.]\n"


def test_a_fused_module_is_a_module():
    plain, x = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2)), torch.randn(4, 2)
    outer, twin = nn.ModuleDict({"a": ty.fuse(plain)}), nn.ModuleDict({"a": copy.deepcopy(plain)})
    assert list(map(id, outer.parameters())) == list(map(id, plain.parameters()))
    assert outer.state_dict().keys() == twin.state_dict().keys()
    twin["a"][0].weight.data += 1
    outer.load_state_dict(twin.state_dict())
    torch.testing.assert_close(outer["a"](x), twin["a"](x))
    torch.testing.assert_close(outer.state_dict(), twin.state_dict())
    outer.eval().double()
    assert (plain.training, outer["a"].training, outer["a"](x.double()).dtype) == (
        False,
        False,
        torch.float64,
    )
    for other in copies_of(outer["a"]):
        assert other(x.double()).equal(outer["a"](x.double()))
        assert {*map(id, other.parameters())}.isdisjoint(map(id, plain.parameters()))


def test_a_copy_of_a_module_with_a_fused_forward_has_its_own_weights():
    module, x = nn.Linear(1, 1, bias=False), torch.ones(1)
    module.forward = ty.fuse(module.forward)
    for other in copies_of(module):
        other.weight.data.fill_(5)
        assert (other(x).item(), module(x).item()) == (5, module.weight.item())
