"""What a fused function may be given, may reach and may do, and what it is told when it may not."""

import collections
import copy
import math
import re
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import tilery as ty
from tilery._core import operators
from tilery._trace import recording

from .support import assert_near, check_gradients

SCALE = 2.0


@ty.fuse
def add_norm(x, residual, weight):
    h = x + residual
    return ty.rms_norm(h, weight), h


@pytest.fixture
def traces(monkeypatch):
    names, record = [], recording.record
    monkeypatch.setattr(
        recording, "record", lambda *given: names.append(given[1].name) or record(*given)
    )
    return names


def test_the_usual_functions_are_one_kernel(device):
    x, w = torch.randn(64, 512, device=device), torch.randn(512, device=device)
    swiglu = ty.fuse(lambda g, u: F.silu(g) * u)
    masked_softmax = ty.fuse(lambda x, mask: torch.softmax(x * 0.125 + mask, -1))
    for function, inputs in [(swiglu, (x, x)), (add_norm, (x, x, w)), (masked_softmax, (x, w))]:
        assert len(ty.plan(function, *inputs).kernels) == 1


def test_a_written_out_softmax_is_scheduled_as_the_named_one(device):
    x = torch.randn(64, 1000, device=device)
    written = ty.fuse(lambda x: (e := (x - x.amax(-1, True)).exp()) / e.sum(-1, True))
    ours, named = (
        [(k.schedule, k.bytes) for k in ty.plan(f, x).kernels] for f in (written, ty.softmax)
    )
    assert ours == named


def test_intermediates_are_rounded_only_by_a_cast(device):
    x = torch.tensor([1, 2, 5], dtype=torch.bfloat16, device=device)
    assert ty.fuse(lambda x: (x / 3 == (x / 3).max()).sum())(x).item() == 1
    assert ty.fuse(lambda x: x.bfloat16().float())(torch.tensor([1.001], device=device)).item() == 1


def test_nested_arguments_and_results():
    Pair = collections.namedtuple("Pair", "low high")

    @ty.fuse
    def function(pair, *rest, scale=1.0, **named):
        return {"sum": [pair.low + rest[0][1], None], "pair": Pair(named["z"] * scale, 7)}

    x = torch.arange(3.0)
    for scale in (2.0, 3.0):
        result = function(Pair(x, "unused"), [None, x], z=x, scale=scale)
        assert (result["sum"][0].tolist(), result["sum"][1]) == ([0, 2, 4], None)
        assert (result["pair"].low.tolist(), result["pair"].high) == ([0, scale, 2 * scale], 7)


def test_out(device):
    x, w = torch.randn(4, 8, device=device), torch.randn(8, device=device)
    expected = add_norm(x, x, w)
    outs = (torch.empty_like(x), x)
    results = add_norm(x, x, w, out=outs)
    assert all(result is out for result, out in zip(results, outs, strict=True))
    torch.testing.assert_close(outs, expected)
    with pytest.raises(ValueError, match="add_norm: out must hold 2 arrays, got 1"):
        add_norm(x, x, w, out=x)


def test_floats_are_run_time_values(traces):
    function = ty.fuse(lambda x, a, b: F.leaky_relu(x * (1 - a) ** 2, b).clamp(max=-b + 9))
    x = torch.randn(16)
    function(x, 0.5, 0.25)
    planned = operators.cached_call_count()
    for a, b in [(0.1, 0.2), (3.0, 3.0)]:
        assert_near(function(x, a, b), function.__wrapped__(x, a, b), "result")
    assert (len(traces), operators.cached_call_count()) == (1, planned)


def test_a_float_that_is_looked_at_is_not_frozen():
    function = ty.fuse(lambda x, p: x * math.sqrt(p) if isinstance(p, float) and p > 1 else x - p)
    assert [function(torch.ones(1), p).item() for p in (4.0, 0.5, 9.0)] == [2, 0.5, 3]


def test_globals_and_closures_are_never_frozen(traces, monkeypatch):
    def helper(x):
        return x * SCALE

    function, x = ty.fuse(lambda x: helper(x) + offset), np.ones(1)
    offset = 1
    assert [function(x)[0], function(x)[0], len(traces)] == [3, 3, 1]
    monkeypatch.setitem(globals(), "SCALE", 5.0)
    assert function(x)[0] == 6
    offset = np.zeros(1)
    assert function(x)[0] == 5
    offset += 2
    assert function(x)[0] == 7
    helper = np.negative  # noqa: F811
    assert function(x)[0] == 1


def test_mutable_state_is_never_frozen():
    state, x = {"scale": 1}, torch.ones(1)
    by_closure = ty.fuse(lambda x: x * state["scale"])
    by_default = ty.fuse(lambda x, state=state: x * state["scale"])
    for state["scale"] in (2, 3):
        assert by_closure(x).item() == by_default(x).item() == state["scale"]
    noisy = ty.fuse(lambda x: x + torch.rand(1))
    assert noisy(x) != noisy(x)


class Scaled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.eps = torch.nn.Parameter(torch.randn(8)), 1e-6

    @ty.fuse
    def forward(self, x):
        y = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + self.eps) * (1 + self.weight)
        return y if self.training else -y


def test_self_is_never_frozen_and_its_parameters_get_gradients(device):
    module, x = Scaled().to(device), torch.randn(4, 8, device=device)
    for module.eps, module.training in [(1e-6, True), (2.0, True), (2.0, False)]:
        got, expected = module(x), Scaled.forward.__wrapped__(module, x)
        assert_near(got, expected, "result")
        assert_near(
            *(torch.autograd.grad(y.sum(), module.weight)[0] for y in (got, expected)), "dw"
        )
    assert_near(copy.deepcopy(module)(x), expected, "copy")
    plan = ty.plan(module.forward, x)
    module.train()
    assert_near(plan(x), -expected, "plan")


def test_in_place_work_on_intermediates():
    def function(x):
        h = alias = x * 2
        h += x
        h.mul_(3)
        return F.relu(alias, inplace=True), h[0] + 1

    check_gradients(ty.fuse(function), function, torch.randn(3, 4))


def test_fused_functions_nest():
    x = torch.randn(4, 8)

    @ty.fuse
    def outer(x):
        return ty.fuse(lambda y: y + x)(add_norm(x, x, x[0])[1])

    assert_near(outer(x), 3 * x, "result")
    assert len(ty.plan(outer, x).kernels) == 1


@pytest.mark.falls_back
@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: x if x.sum() > 0 else -x, "branching on an array's value needs real arrays"),
        (lambda x: x * x.max().item(), "_local_scalar_dense"),
        (lambda x: torch.lgamma(x), "aten.lgamma"),
        (lambda x: np.linalg.det(x), "numpy.det needs real arrays"),
        (lambda x: np.sum(x, initial=1), "initial"),
        (lambda x: torch.poisson(x), "draws random numbers"),
        (lambda x: x + x[:2], "broadcast"),
        (lambda x: ty.add(x, x[:2]), r"must broadcast together, got \(3, 3\) and \(2, 3\)"),
    ],
)
def test_errors_name_the_cause_and_the_line(function, words):
    with pytest.raises((TypeError, ValueError), match=words) as caught:
        ty.plan(ty.fuse(function), torch.ones(3, 3))
    line = int(re.search(r"at .*test_tracing.py:(\d+): \S", str(caught.value))[1])
    assert line in {number for _, _, number in function.__code__.co_lines()}


@pytest.mark.falls_back
def test_a_value_does_not_outlive_a_call_that_failed():
    kept = []
    with pytest.raises(ZeroDivisionError):
        ty.fuse(lambda x: kept.append(x + 1) or 1 / 0)(torch.ones(2))
    for use in (ty.exp, lambda x: x + 1, ty.fuse(lambda x: x), torch.sort):
        with pytest.raises(ValueError, match="valid only during that call"):
            use(kept[0])


def test_long_chains_and_many_inputs():
    def chain(x):
        for _ in range(500):
            x = (x * 1.001).sin()
        return x

    check_gradients(ty.fuse(chain), chain, torch.rand(33, dtype=torch.float64))
    inputs = torch.randn(100, 9).unbind()
    weigh = lambda *parts: sum(n * part for n, part in enumerate(parts))  # noqa: E731
    check_gradients(ty.fuse(weigh), weigh, *inputs)


def test_plans_take_specs_and_check_their_calls():
    function = ty.fuse(lambda x, scale=1.0: x.astype("float64").max(axis=1) * scale)
    x = np.ones((2, 3), np.float32)
    function(x)
    plan = ty.plan(function, ty.Spec((2, 3)), scale=3.0)
    assert plan.outputs == [ty.Spec((2,), "float64")]
    assert (plan(x)[0], plan(x, scale=4.0)[0], plan(x, 5.0)[0]) == (3, 4, 5)
    for wrong in (x[:1], x.astype(np.float64)):
        with pytest.raises(ValueError, match=r"x was planned as float32 \(2, 3\) on cpu, got"):
            plan(wrong)


def test_threads_share_a_function():
    function, barrier, results = ty.fuse(lambda x, a: (x * a).sum()), threading.Barrier(8), {}

    def work(n):
        barrier.wait()
        results[n] = function(np.ones(100), float(n)).item()

    threads = [threading.Thread(target=work, args=(n,)) for n in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {n: 100 * n for n in range(8)}


def test_no_array_library_is_imported_unasked():
    script = """if True:
        import sys, tilery as ty
        assert not {"torch", "numpy", "jax", "cupy"} & sys.modules.keys()
        import numpy as np
        assert ty.fuse(lambda x: np.exp(x).sum())(np.zeros(3)) == 3 and "torch" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_functions_own_out_is_not_taken_for_ours():
    function, x = ty.fuse(lambda x, out=1.0: x + out), torch.ones(2)
    for call in (function, ty.plan(function, x)):
        assert [call(x)[0], call(x)[0]] == [2, 2]
        with pytest.raises(TypeError, match="has a parameter of that name"):
            call(x, out=torch.zeros(2))
    assert function(x, 3 * x)[0] == 4
    assert ty.fuse(ty.neg)(x, out=x)[0] == -1
    assert ty.fuse(ty.fuse(lambda x: -x))(x, out=x)[0] == 1


@pytest.mark.parametrize("trains", [False, True])
def test_recording_a_call_refuses_what_making_it_does(trains):
    x = torch.ones(2, 2, requires_grad=trains)
    with pytest.raises(TypeError, match="keepdims"):
        ty.sum(x, keepdims="no")
    with pytest.raises(TypeError, match="list or tuple of arrays"):
        ty.concat(x, 0)
