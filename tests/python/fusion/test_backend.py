"""`torch.compile(model, backend="tilery")` means what eager PyTorch means."""

import copy
import os
import subprocess
import sys
import weakref

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

import tilery as ty
from tilery._graph.graph import Graph
from tilery._torch import calls
from tilery._torch.backend import cuts, recorder, schedule
from tilery._torch.backend.compiled import CompiledGraph
from tilery._torch.backend.recorder import Recorder

from .support import check_gradients

pytestmark = [pytest.mark.falls_back, pytest.mark.filterwarnings("ignore:.*torch.jit.script")]


@pytest.fixture(autouse=True)
def _fresh():
    torch.compiler.reset()


def whole(function, **options):
    return torch.compile(function, backend="tilery", options={"fallback": False}, **options)


def test_it_needs_no_import():
    script = (
        "import torch; print(torch.compile(torch.exp, backend='tilery')(torch.zeros(1)).item())"
    )
    script += "; import sys; print('tilery' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1.0\nTrue\n"


@pytest.mark.skipif(os.environ.get("TILERY_TEST_FULL") != "1", reason="starts two processes")
def test_a_second_process_is_not_bound_by_the_guards_of_the_first(tmp_path):
    def run(body, lengths):
        script = f"""import torch
f = torch.compile(lambda x: {body}, backend="tilery", dynamic=True)
print([f(torch.ones(n)).sum().item() for n in {lengths}])"""
        caches = dict.fromkeys(("TILERY_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"), str(tmp_path))
        return subprocess.check_output([sys.executable, "-c", script], env=os.environ | caches)

    assert run("x * 3 if len(x) < 6 else x", [4]) == b"[12.0]\n"
    assert run("x * 3", [4, 9]) == b"[12.0, 27.0]\n"


@pytest.mark.gpu
def test_a_second_process_finds_its_kernels_on_the_disk(tmp_path):
    script = """import torch
model, x = torch.nn.LayerNorm(64).cuda(), torch.randn(8, 64).cuda()
torch.compile(model, backend="tilery")(x).sum().backward()
from tilery._core.runtime import compile_count
print(compile_count())"""
    environment = os.environ | {"TILERY_CACHE_DIR": str(tmp_path)}
    first, second = (
        int(subprocess.check_output([sys.executable, "-c", script], env=environment))
        for _ in range(2)
    )
    assert (first > 0, second) == (True, 0)


def block(x, w, b):
    h = F.gelu(F.linear(F.layer_norm(x, x.shape[-1:]), w, b))
    return F.cross_entropy(h.flatten(0, 1), x.argmax(-1).flatten() % 5), h.softmax(-1).mT


def test_one_compile_serves_all_lengths_forward_and_backward(device):
    compiled = whole(block, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for length in (3, 9, 3):
            given = torch.randn(2, length, 8), torch.randn(5, 8), torch.randn(5)
            check_gradients(compiled, block, *given, device=device, floor=1)


def test_a_new_length_plans_only_what_has_that_length(device, monkeypatch):
    def decode(x, w, caches):
        grown = []
        for cache in caches:
            q, k = (F.rms_norm(x, (8,)) @ w.T).tanh().chunk(2, -1)
            grown.append(torch.cat([cache, k]))
            x = x + F.silu((grown[-1] * q).sum(0) * 2 - 1).sin().abs()
        return x, grown

    x, w = torch.randn(1, 8, device=device), torch.randn(16, 8, device=device)
    compiled, caches = whole(decode), list(torch.randn(6, 2, 8, device=device))
    recorded, interpret = [], Recorder.interpret
    monkeypatch.setattr(Recorder, "interpret", lambda *x: recorded.append(x[1]) or interpret(*x))
    for _ in range(4):
        recorded.clear()
        got = compiled(x, w, caches)
        torch.testing.assert_close(got, decode(x, w, caches), atol=1e-3, rtol=1e-3)
        x, caches = got
    assert all("aten.mm" not in each.code for each in recorded)
    assert 0 < len(recorded) <= len(caches)


def test_python_arithmetic_on_a_dynamic_size():
    compiled = whole(lambda x: x * round(len(x), -1), dynamic=True)
    assert [compiled(torch.ones(n))[0].item() for n in (7, 12, 26)] == [10, 10, 30]


def test_inputs_that_are_updated_and_share_memory(device):
    def function(p, q):
        p.mul_(10)
        return p + q

    compiled, make = whole(function), lambda *x: torch.tensor(x, device=device)
    for _ in range(2):
        p = make(1.0, 2, 3)
        assert (compiled(p, make(2.0, 3, 4)).tolist(), p.tolist()) == ([12, 23, 34], [10, 20, 30])
    b = make(1.0, 2, 3, 4)
    assert (compiled(b[:3], b[1:]).tolist(), b.tolist()) == ([30, 50, 34], [10, 20, 30, 4])


def test_results_have_eagers_strides_and_aliases(device):
    def function(x):
        h = x.exp()
        return x / 1.0, x[1], h, h.T[1:], x.softmax(0), x.sum(1, True).expand(-1, 2), torch.ones(2)

    x, compiled = torch.randn(4, 3, device=device).T, whole(function)
    for _ in range(2):
        got, expected = compiled(x), function(x)
        torch.testing.assert_close(got, expected, check_stride=True)
        storages = [y.untyped_storage().data_ptr() for y in (x, *got)]
        assert [storages.index(each) for each in storages] == [0, 1, 0, 3, 3, 5, 6, 7]


def test_buffers_hooks_checkpoints_and_graph_breaks(device):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.first = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4))
            self.second = nn.Sequential(nn.Linear(4, 4), nn.SiLU())
            self.first.register_forward_hook(lambda _, given, y: y * 2)

        def forward(self, x):
            h = self.first(x)
            return checkpoint(self.second, h if h.sum() > -1e9 else -h, use_reentrant=False)

    ours = Model().to(device)
    theirs, compiled = copy.deepcopy(ours), torch.compile(ours, backend="tilery")
    for x in torch.randn(2, 6, 4, device=device):
        for model in (compiled, theirs):
            model(x).square().sum().backward()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    gradients = [[p.grad for p in model.parameters()] for model in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_autocast(device):
    x, w, b = (torch.randn(shape, device=device) for shape in [(2, 3, 8), (5, 8), 5])
    with torch.autocast(device, torch.bfloat16):
        torch.testing.assert_close(whole(block)(x, w, b), block(x, w, b), atol=2e-2, rtol=2e-2)


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
def test_a_convolution_trains_with_any_padding(mode):
    layer = torch.nn.Conv2d(2, 3, 3, padding=(1, 2), padding_mode=mode)
    x = torch.randn(2, 2, 5, 6, requires_grad=True)
    ours, theirs = (torch.autograd.grad(f(x).square().sum(), x) for f in (whole(layer), layer))
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("geometry", [(3, 2, 1), ((2, 3), None, 0, 2, True)])
def test_a_max_pool_saves_a_byte_for_each_window(geometry, device):
    x = torch.randn(2, 8, 13, 12, device=device).contiguous(memory_format=torch.channels_last)
    x.requires_grad_()
    y, expected = whole(lambda x: F.max_pool2d(x, *geometry))(x), F.max_pool2d(x, *geometry)
    assert [saved.nbytes for saved in y.grad_fn.saved_tensors] == [y.numel()]
    ours, theirs = ((z, *torch.autograd.grad(z, x, expected)) for z in (y, expected))
    torch.testing.assert_close(ours, theirs, check_stride=True)
    # Where an operator is left to PyTorch, it calls these.
    sizes = [[3, 3], [2, 2], [1, 1], [1, 1], False]
    values, taps = torch.ops.tilery.max_pool(x.detach(), *sizes)
    found = torch.ops.tilery.max_pool_backward(values, taps, x.shape, x.stride(), *sizes)
    torch.testing.assert_close(found, torch.autograd.grad(F.max_pool2d(x, *sizes), x, values)[0])


def test_dropout_draws_anew_and_again_for_the_gradient(device):
    compiled = whole(lambda x: F.dropout(x).T.contiguous())
    x = torch.ones(300, 300, device=device, requires_grad=True)
    first, second = compiled(x), compiled(x)
    assert (first[:, 1:] == first[:, :-1]).float().mean().item() == pytest.approx(0.5, abs=0.01)
    assert not first.equal(second)
    assert [saved.numel() for saved in second.grad_fn.saved_tensors] == [1]
    assert torch.autograd.grad(second.sum(), x)[0].equal(second.T)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_cross_entropy_saves_no_more_than_its_logits(dtype, reduction, device):
    def loss(x, w, target):
        logits = (x @ w).float().flatten(0, 1)
        return F.cross_entropy(logits, target, ignore_index=7, reduction=reduction)

    x = torch.randint(-2, 3, (2, 8, 8), device=device, dtype=dtype)
    w = torch.randint(-2, 3, (8, 4099), device=device, dtype=dtype, requires_grad=True)
    target, saved = torch.arange(16, device=device), []
    with torch.autograd.graph.saved_tensors_hooks(lambda y: saved.append(y) or y, lambda y: y):
        got = whole(loss)(x, w, target)
    assert [y.dtype for y in saved if y.numel() >= 16 * 4099] == [dtype]
    torch.testing.assert_close(got, expected := loss(x, w, target))
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), w) for y in (got, expected)))


def test_no_zeros_are_made_for_a_result_that_is_not_used(monkeypatch):
    def function(x):
        return x.exp().sum(), x.sin()

    compiled, x = whole(function), torch.randn(5, requires_grad=True)
    absent, call = [], CompiledGraph.__call__
    monkeypatch.setattr(
        CompiledGraph,
        "__call__",
        lambda graph, given: absent.append(sum(y is None for y in given)) or call(graph, given),
    )
    for used in (slice(1), slice(2), slice(1, 2), slice(1)):
        losses = (sum(y.sum() for y in each(x)[used]) for each in (compiled, function))
        torch.testing.assert_close(*(torch.autograd.grad(loss, x) for loss in losses))
    assert absent[1::2] == [1, 0, 1, 1]


def test_pooling_to_one_pixel_stays_in_the_graph():
    def pool(x):
        return F.adaptive_avg_pool2d(x, 1).flatten(1) * 2

    x = torch.randn(2, 3, 4, 4).contiguous(memory_format=torch.channels_last)
    check_gradients(whole(pool), pool, x)


def test_the_gradients_of_norms_and_biases_that_are_summed_together(device):
    def layers(x, w, b, scale):
        for _ in range(2):
            x = x + F.linear(F.layer_norm(x, (96,), scale), w, b)
        return F.layer_norm(x, (96,), scale)

    given = torch.randn(3, 70, 96), torch.randn(96, 96) / 10, torch.randn(96), torch.randn(96)
    check_gradients(whole(layers), layers, *given, device=device)


def test_a_permutation_is_drawn_anew(device):
    compiled = whole(lambda x: x[torch.randperm(len(x), device=device)])
    first, second = (compiled(x := torch.arange(100, device=device)) for _ in range(2))
    assert first.sort().values.equal(x)
    assert not first.equal(second)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_an_image_of_bytes_is_resized_as_in_eager(mode):
    def resize(x):
        return F.interpolate(x, scale_factor=1.7, mode=mode)

    x = torch.randint(256, (1, 3, 9, 9), dtype=torch.uint8)
    assert torch.compile(resize, backend="tilery")(x).equal(resize(x))


def test_sizes_and_numbers_that_come_from_tensors():
    def function(x):
        return x[x > 0].sum() + x * x.argmax().item()

    compiled = torch.compile(function, backend="tilery", fullgraph=True)
    for x in torch.randn(3, 9):
        torch.testing.assert_close(compiled(x), function(x))


def with_lgamma(x):
    return (x * 2).lgamma() + 1


def test_what_is_left_to_torch_is_explained_or_refused():
    x = torch.randn(8)
    explanation = ty.explain(with_lgamma, x)
    assert (len(explanation.kernels), explanation.flops) == (2, 16)
    assert [each.operator for each in explanation.fallbacks] == ["aten.lgamma.default"]
    assert "return (x * 2).lgamma() + 1" in str(explanation)
    assert "in all: 2 kernels, 128 bytes, 16 FLOPs" in str(explanation)
    with pytest.raises(
        RuntimeError, match=r"cannot run aten\.lgamma(.|\n)*test_backend.py:\d+: return"
    ):
        whole(with_lgamma)(x)
    with pytest.raises(Exception, match='the only option is "fallback"'):
        torch.compile(with_lgamma, backend="tilery", options={"fall_back": False})(x)


def test_explain_shows_the_backward_pass_and_changes_no_gradient():
    model = nn.Linear(8, 4)
    assert "backward graph" in str(ty.explain(model, torch.randn(2, 8)))
    assert model.weight.grad is None


def test_tilerys_own_calls_are_inlined():
    scaled = ty.fuse(lambda x: x * 2)
    assert (
        len(ty.explain(lambda x: ty.softmax(scaled(x + 1)).log(), torch.randn(4, 8)).kernels) == 1
    )
    function = lambda x: ty.softmax(scaled(x + 1)).log()  # noqa: E731
    check_gradients(whole(function), lambda x: (2 * x).log_softmax(-1), torch.randn(4, 8))


def test_bad_input_names_the_operator_and_the_line():
    compiled = whole(lambda table, i: F.embedding(i, table) + 1)
    for index in (7, 0, 7):
        try:
            assert compiled(torch.ones(3, 2), torch.tensor([index])).tolist() == [[2, 2]]
        except ValueError as error:
            index = str(error)
        assert index == 0 or all(x in index for x in ("got 7", "aten.embedding", "F.embedding(i"))


@pytest.mark.parametrize(
    "broken", [(calls, "splice"), (Graph, "function")], ids=["trace", "launch"]
)
def test_a_failure_inside_names_the_operator_and_the_line(broken, monkeypatch):
    def fail(*_):
        raise RuntimeError("out of order")

    monkeypatch.setattr(*broken, property(fail) if Graph in broken else fail)
    with pytest.raises(RuntimeError, match=r"out of order\n  in aten.erf.*\n  at .*: .*x.erf()"):
        whole(lambda x: x.erf())(torch.ones(3))


def test_a_long_graph_is_cut_into_launches(monkeypatch):
    monkeypatch.setattr(recorder, "_MOST_NODES", 4)
    function, x = lambda x: x.sin().cos().exp().log().tanh().neg(), torch.randn(3)
    assert len(ty.explain(function, x).kernels) == 2
    torch.testing.assert_close(whole(function)(x), function(x))


def test_a_long_compile_counts_its_seconds_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr("tilery._torch.backend.compiled._QUIET_SECONDS", 0)
    whole(lambda x: x.flip(0).lerp(x, 0.3))(torch.ones(3))
    assert "tilery: compiling a forward graph, 0 s" in capsys.readouterr().err


def test_saved_tensors_are_freed_as_the_backward_pass_goes(monkeypatch):
    monkeypatch.setattr(cuts, "_LEAST_FREED_BYTES", 0)
    compiled = whole(nn.Sequential(*(m for _ in range(8) for m in (nn.Linear(4, 4), nn.Tanh()))))
    x, saved, alive, run = torch.randn(512, 4), [], [], schedule.Launch.run

    def counting(launch, values):
        alive.append(sum(reference() is not None for reference in saved))
        return run(launch, values)

    def note(tensor):
        saved.extend([weakref.ref(tensor.untyped_storage())] if tensor.numel() > 100 else [])
        return tensor.detach()

    monkeypatch.setattr(schedule.Launch, "run", counting)
    for _ in range(2):
        with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            loss = compiled(x).sum()
        alive.clear()
        loss.backward()
        assert alive[-1] < alive[0] / 2
        saved.clear()


def test_no_launch_ends_where_it_would_hand_on_all_that_it_frees(monkeypatch):
    monkeypatch.setattr(cuts, "_LEAST_FREED_BYTES", 0)
    x, w = torch.randn(64, 4, requires_grad=True), torch.randn(4, 501, requires_grad=True)
    loss = whole(lambda x, w: F.cross_entropy(x @ w, torch.arange(64)))(x, w)
    made, run = [], schedule.Launch.run
    monkeypatch.setattr(schedule.Launch, "run", lambda *x: made.extend(y := run(*x)) or y)
    loss.backward()
    assert max(y.numel() for y in made) == w.numel()


@pytest.mark.gpu
def test_a_scalar_on_the_cpu_is_read_at_each_call():
    compiled, x = whole(lambda x, scale: x * scale + x * (scale + 1)), torch.ones(2, device="cuda")
    assert [compiled(x, torch.tensor(scale))[0].item() for scale in (2.0, 3.0, 4.0)] == [5, 7, 9]
