"""Plans, tuning, and calls from threads, streams and CUDA graphs."""

import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import tilery as ty
from tilery import _core


def test_a_plan_from_specs_tells_its_outputs_and_kernels(device):
    plan = ty.plan(ty.argmax, ty.Spec((8, 1000), torch.bfloat16, device), axis=1)
    assert plan.outputs == [ty.Spec((8,), "int64", device)]
    (kernel,) = plan.kernels
    assert kernel.bytes == 8 * 1000 * 2 + 8 * 8
    assert all(text in str(plan) for text in (kernel.schedule, kernel.configuration, kernel.source))
    x = torch.randn(8, 1000, device=device).bfloat16()
    assert torch.equal(plan(x), x.argmax(1))


def test_numbers_and_strides_may_change(device):
    x = torch.arange(12.0, device=device).reshape(3, 4)
    plan = ty.plan("clamp", x, 0.0, 1.0)
    assert torch.equal(plan(x, 2.0, max=5), x.clamp(2, 5))
    other = x.reshape(4, 3).T
    assert torch.equal(plan(other, 1.0, 7.0, out=torch.empty_like(x)), other.clamp(1, 7))


def test_options_default_to_the_planned_ones():
    x = np.ones((2, 3), np.float32)
    plan = ty.plan(ty.rms_norm, x, eps=3.0)
    np.testing.assert_allclose(plan(x), x / 2, rtol=1e-6)
    np.testing.assert_allclose(plan(x, eps=15.0), x / 4, rtol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((np.ones(5, "i4"), 0), "x was planned as int32 (4,) on cpu, got int32 (5,) on cpu"),
        ((np.ones(4, "i2"), 0), "x was planned as int32 (4,) on cpu, got int16 (4,) on cpu"),
        ((np.ones(4, "i4"), 0, 1), "max was planned as None, got a number"),
        ((np.ones(4, "i4"),), "min was planned as a number, got None"),
        ((np.ones(4, "i4"), np.ones(4, "i4")), "min was planned as a number, got int32 (4,)"),
        ((np.ones(4, "i4"), 0.5), "the result was planned as int32"),
    ],
)
def test_another_call_is_refused(arguments, words):
    plan = ty.plan(ty.clamp, ty.Spec((4,), "int32"), min=0)
    with pytest.raises((ValueError, TypeError), match=re.escape(f"clamp: {words}")):
        plan(*arguments)


def test_planning_checks_numbers_and_names():
    with pytest.raises(ValueError, match="clamp: max must lie in uint8's range"):
        ty.plan(ty.clamp, ty.Spec((4,), "uint8"), max=700)
    with pytest.raises(TypeError, match="plan: needs one of tilery's operators"):
        ty.plan(np.add, ty.Spec((4,)), 1)
    with pytest.raises(TypeError, match="must be an array"):
        ty.relu(ty.Spec((4,)))


MARKED_CLAMP = """
struct Clamp {
  TILERY_KERNEL void operator()(auto block, auto x, double low, auto y) const {
    auto row = block.load(x, ty::shape<1, 64>, block.id(0), 0);
    block.store(y, ty::clamp_min(row, static_cast<float>(low)) + 100.0F, block.id(0), 0);
  }
};
"""


def test_a_users_kernel_replaces_an_operator(device):
    x, kernel = torch.randn(5, 50, device=device), ty.Kernel(MARKED_CLAMP, "Clamp")
    plan = ty.plan(ty.clamp, x, min=0.0, kernels={"clamp": (kernel, (5,))})
    assert [each.schedule for each in plan.kernels] == ["replacement"]
    assert torch.equal(plan(x, 0.5), x.clamp(min=0.5) + 100)
    with pytest.raises(ValueError, match='kernels must name one of "clamp", got "clmap"'):
        ty.plan(ty.clamp, x, min=0.0, kernels={"clmap": (kernel, 5)})
    with pytest.raises(TypeError, match=r"must be a \(Kernel, grid\) pair"):
        ty.plan(ty.clamp, x, min=0.0, kernels={"clamp": kernel})


def test_the_call_cache_is_bounded():
    x = np.ones(5000, np.float32)
    for length in range(1, len(x)):
        assert ty.sum(x[:length]) == length
    assert _core.operators.cached_call_count() == 4096


def test_threads_that_start_together_each_get_their_own_result(device):
    inputs = [torch.full((4, 30_011), float(i), device=device) for i in range(8)]
    barrier = threading.Barrier(len(inputs))

    def work(x):
        barrier.wait()
        return ty.sum(x).item(), ty.plan(ty.sum, x, 1, tune=True)(x)[0].item()

    with ThreadPoolExecutor(len(inputs)) as pool:
        assert list(pool.map(work, inputs)) == [(4 * 30_011 * i, 30_011 * i) for i in range(8)]


TUNED = """
import sys, torch, tilery as ty
x = torch.full((1000,), 3.0, device=sys.argv[1])
assert (ty.mul(x, 2, out=x) == 6).all()
x = torch.randn(64, 40_000, device=sys.argv[1])
torch.testing.assert_close(ty.softmax(x), x.softmax(1))
print(ty.plan(ty.softmax, x).kernels)
"""


def test_tuning_harms_no_argument_and_is_remembered(device, tmp_path):
    def run():
        settings = {**os.environ, "TILERY_TUNE": "1", "TILERY_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-c", TUNED, device]
        result = subprocess.run(command, env=settings, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr[-300:]
        assert "dropped" not in result.stderr
        return result.stdout, {path: path.stat().st_ino for path in tmp_path.rglob("*tuning*")}

    first = run()
    assert first[1]
    assert run() == first


@pytest.mark.gpu
def test_new_lengths_compile_little_and_new_numbers_nothing():
    x = torch.ones(8, 65_536, device="cuda")
    lengths = {4 * round(16_384 ** (i / 259)) for i in range(260)}
    by_schedule = {}
    for length in sorted(lengths):
        (kernel,) = ty.plan(ty.rms_norm, x[:, :length]).kernels
        by_schedule.setdefault(kernel.schedule, set()).add(kernel.source)
    assert max(map(len, by_schedule.values())) <= 40, {k: len(v) for k, v in by_schedule.items()}
    assert len({ty.plan(ty.rms_norm, x, eps=eps).kernels[0].source for eps in (1e-6, 0.5)}) == 1


@pytest.mark.gpu
def test_work_follows_a_slow_producer_on_its_stream():
    x = torch.zeros(1 << 20, device="cuda")
    ty.sum(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)
        x.fill_(1)
        assert ty.sum(x).item() == 1 << 20


@pytest.mark.gpu
@pytest.mark.parametrize("tune", [False, True])
def test_a_first_call_inside_a_capture(tune):
    x = torch.zeros(3, 500_009 + tune, dtype=torch.float64, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = ty.plan(ty.sum, x, 1, tune=True)(x) if tune else ty.sum(x, 1)
    x.fill_(2)
    graph.replay()
    assert result.tolist() == [2 * x.shape[1]] * 3


@pytest.mark.gpu
def test_a_warmed_plan_with_out_allocates_nothing():
    x, out = torch.ones(1 << 24, device="cuda"), torch.empty((), device="cuda")
    plan = ty.plan(ty.sum, x)
    plan(x, out=out)
    before = torch.cuda.memory_stats()["allocation.all.allocated"]
    plan(x, out=out)
    assert torch.cuda.memory_stats()["allocation.all.allocated"] == before
    assert out.item() == 1 << 24


@pytest.mark.gpu
def test_a_new_threads_first_action():
    x, out = torch.ones(100, device="cuda"), torch.empty(100, device="cuda")
    ty.add(x, 1, out=out)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(ty.add, x, 2, out=out).result()
    assert (out == 3).all()


FORKED = """
import os, sys, numpy as np, tilery as ty
assert ty.sum(np.ones(1 << 22, np.float32)) == 1 << 22
if os.fork() == 0:
    import torch
    x = torch.from_numpy(np.ones(1 << 22, np.float32)).to(sys.argv[1])
    os._exit(ty.sum(x).item() != 1 << 22)
sys.exit(os.wait()[1] != 0)
"""


def test_a_child_forked_after_cpu_work_can_use_any_device(device):
    result = subprocess.run([sys.executable, "-c", FORKED, device], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-300:]


def test_a_child_forked_after_cpu_work_can_use_torchs_threads():
    script = """if True:
        import os, signal, sys, numpy as np, torch, tilery as ty
        torch.set_num_threads(2)
        x = np.ones(1 << 22, np.float32)
        ty.exp(x)
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(torch.ones(1 << 22).sum().item() != 1 << 22)
        sys.exit(os.wait()[1] != 0 or bool(ty.sum(x) != 1 << 22))"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ty.Spec(3), "Spec: shape must be a sequence of integers"),
        (lambda: ty.Spec([1.5]), "Spec: shape must be a sequence of integers"),
        (lambda: ty.Spec([-1]), "Spec: each extent must lie in"),
        (lambda: ty.plan(ty.exp, ty.Spec([1]), tune=3.0), "plan: tune must be True or False"),
        (lambda: ty.plan(ty.exp, ty.Spec([1]), kernels=[1]), "plan: kernels must be a dict"),
        (lambda: ty.Plan(), "make one with tilery.plan"),
        (lambda: ty.Kernel(b"", "A"), "Kernel: source must be text or a path"),
        (lambda: ty.Kernel("", 3), "Kernel: entry must be a name"),
    ],
)
def test_what_makes_no_plan(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
