"""autocast, torch.compile, CUDA graphs and the registered operators."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing._internal.two_tensor import TwoTensor

import tilery as ty

from .support import assert_near, check_gradients
from .test_gradients import NOT_DIFFERENTIABLE, ROWS, SPECIAL, VIEWS, twins
from .test_tracing import Scaled, add_norm

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script")


@pytest.fixture(autouse=True)
def _fresh():
    torch.compiler.reset()


@ty.fuse
def gated(x, weight, eps=1e-5):
    gate, up = x.reshape(-1, x.shape[-1]).chunk(2, -1)
    y = F.silu(gate) * up / x.size(-1) ** 0.5
    return ty.layer_norm(y, weight[: y.shape[1]], eps=eps).sum(0), y.argmax(1)


def model(x, weight):
    total, best = gated(x * 2, weight, eps=0.1)
    return ty.softmax(total, dim=0) + ty.var(ty.concat([x, x], 1)), best


def fused_calls(graph):
    return sum("tilery.run" in str(node.target) for node in graph.graph.nodes)


@pytest.mark.parametrize("backend", ["eager", "aot_eager", "inductor"])
def test_one_graph_serves_all_shapes(backend, device):
    if backend == "inductor" and device == "cpu":
        # With no arithmetic of torch's own, Inductor has no C++ to compile.
        function = lambda x, weight: gated(x, weight)  # noqa: E731
    else:
        function = model
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend=backend)
    # Counting the backend's calls would also count Dynamo's restarts within one compilation.
    for i, shape in enumerate([(3, 5, 16), (4, 7, 24), (6, 3, 40)]):
        x, weight = torch.randn(shape), torch.randn(shape[-1])
        with torch.compiler.set_stance("fail_on_recompile" if i else "default"):
            check_gradients(compiled, function, x, weight, device=device, floor=1)


def test_a_fused_function_stays_one_call():
    graphs = []

    def keep(graph, _):
        graphs.append(graph)
        return graph

    backend = torch._dynamo.backends.common.aot_autograd(fw_compiler=keep)
    x = torch.randn(4, 8)
    results = torch.compile(add_norm, fullgraph=True, backend=backend)(x, x, x[0])
    torch.testing.assert_close(results, add_norm(x, x, x[0]), rtol=0, atol=0)
    assert [fused_calls(graph) for graph in graphs] == [1]


def test_state_is_not_frozen_by_compiling():
    module, x = Scaled(), torch.randn(4, 8)
    compiled = torch.compile(module, fullgraph=True, backend="aot_eager")
    for module.eps, module.training in [(1e-6, True), (2.0, True), (3.0, True), (3.0, False)]:
        got, expected = compiled(x), module(x)
        assert_near(got, expected, "result")
        assert_near(
            *(torch.autograd.grad(y.sum(), module.weight)[0] for y in (got, expected)), "dw"
        )
        module.weight.data += 1


def squared(x):
    return x * x


def test_fused_modules_and_attributes_compile():
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner, self.last = ty.fuse(torch.nn.Linear(4, 4)), torch.nn.GELU()
            self.square, self.last.forward = ty.fuse(squared), ty.fuse(self.last.forward)

        def forward(self, x):
            return self.last(self.square(self.inner(x)))

    model, x = Model(), torch.randn(4)
    assert_near(torch.compile(model, fullgraph=True, backend="aot_eager")(x), model(x), "result")


def test_numpy_calls_and_in_place_work_compile():
    @ty.fuse
    def function(x):
        h = x * 2
        h += x
        e = np.exp(h - np.max(h, axis=-1, keepdims=True))
        return {"softmax": (e / e.sum(-1, keepdims=True)).T, "rows": x.shape[0]}

    x = torch.randn(4, 8)
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")
    assert compiled(x)["rows"] == 4
    check_gradients(lambda x: compiled(x)["softmax"], lambda x: (3 * x).softmax(-1).T, x)


def test_numpy_calls_take_symbols():
    @ty.fuse
    def function(x, bound):
        return np.sqrt(2 / np.pi) * np.clip(x, -bound, bound) / np.sqrt(x.shape[-1])

    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")
    for size, bound in [(4, 0.5), (9, 0.25)]:
        x = torch.randn(3, size)
        expected = x.clamp(-bound, bound) * (2 / np.pi / size) ** 0.5
        torch.testing.assert_close(compiled(x, bound), expected)


@pytest.mark.filterwarnings("ignore:The given buffer")
def test_an_exported_graph_is_for_its_own_release(tmp_path):
    x, path = torch.randn(2, 4), tmp_path / "norm.pt2"
    torch.export.save(torch.export.export(ty.nn.LayerNorm(4), (x,)), path)
    torch.testing.assert_close(torch.export.load(path).module()(x), F.layer_norm(x, [4]))
    graph = make_fx(lambda x: ty.exp(x))(x).graph
    (call,) = graph.find_nodes(op="call_function", target=torch.ops.tilery.run.default)
    text, _, numbers, sizes = call.args
    with pytest.raises(RuntimeError, match=r"made with tilery 0\.0\.1"):
        torch.ops.tilery.run(text.replace(ty.__version__, "0.0.1"), [x], numbers, sizes)


@pytest.mark.filterwarnings("ignore")
def test_other_tracers_are_refused_by_name():
    if hasattr(torch.jit, "trace"):  # The newest PyTorch has no TorchScript.
        with pytest.raises(RuntimeError, match=r"exp: torch\.jit\.trace is not offered"):
            torch.jit.trace(lambda x: ty.exp(x), torch.ones(2))
    with pytest.raises(RuntimeError, match=r"sum: torch\.func's transforms are not offered"):
        torch.func.grad(ty.sum)(torch.ones(2))


def test_a_function_that_dynamo_cannot_trace_still_runs(capsys):
    function = ty.fuse(lambda x: print("traced") or x * 2)
    compiled = torch.compile(lambda x: function(x) + 1, backend="aot_eager")
    assert (compiled(torch.ones(1)).item(), capsys.readouterr().out) == (3, "traced\n")


def test_plans_and_out_compile():
    x = torch.randn(4, 8)
    softmax, norm = ty.plan(ty.softmax, x, 0), ty.plan(add_norm, x, x, x[0])

    def function(x):
        return norm(softmax(x), x, x[0])

    check_gradients(
        torch.compile(function, fullgraph=True, backend="aot_eager"),
        lambda x: add_norm(x.softmax(0), x, x[0]),
        x,
    )
    out = torch.empty(4, 8)
    torch.compile(ty.exp, fullgraph=True, backend="aot_eager")(x, out=out)
    assert_near(out, x.exp(), "out")


def test_plans_check_their_calls_when_compiled():
    x = torch.randn(4, 8)
    softmax, norm = ty.plan(ty.softmax, x, 0), ty.plan(add_norm, x, x, x[0])
    for function in (lambda x: softmax(x), lambda x: norm(x, weight=x[0], residual=x)):
        compiled = torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")
        torch.testing.assert_close(compiled(x), function(x))
        for call, wrong in [(compiled, x[:3]), (function, TwoTensor(x[:3], x[:3]))]:
            with pytest.raises(Exception, match=r"x was planned as float32 \(4, 8\) on cpu, got"):
                call(wrong)


def test_replaced_kernels_run_when_compiled():
    source = """struct Sevens {
      TILERY_KERNEL void operator()(auto block, auto, auto y) const {
        block.store(y, block.full(ty::shape<8>, 7.0F), 0);
      }
    };"""
    x, kernels = torch.zeros(8), {"exp": (ty.Kernel(source, "Sevens"), (1,))}
    alone = ty.plan(ty.exp, x, kernels=kernels)
    inside = ty.plan(ty.fuse(lambda x: ty.exp(x) + x), x, kernels=kernels)
    for backend in ("eager", "aot_eager"):
        compiled = torch.compile(lambda x: inside(alone(x)), fullgraph=True, backend=backend)
        assert compiled(x).tolist() == [14] * 8


def test_fake_tensors_have_the_real_shapes_and_dtypes():
    x, y, z = torch.rand(5, 7), torch.rand(7), torch.rand(5, 6, 4)
    cases = [(twins(name)[0], x, y) for name in ROWS.keys() - NOT_DIFFERENTIABLE]
    cases += [(ty.fuse(view), z) for view in VIEWS]
    cases += [(lambda x: (ty.any(x, ()), ty.argmax(x), ty.sum(x, (), keepdims=True)), x)]
    for function, *inputs in cases:
        with FakeTensorMode(allow_non_fake_inputs=True) as mode:
            fakes = torch.utils._pytree.tree_leaves(function(*map(mode.from_tensor, inputs)))
        reals = torch.utils._pytree.tree_leaves(function(*inputs))
        assert [(t.shape, t.dtype) for t in fakes] == [(t.shape, t.dtype) for t in reals]


@pytest.mark.parametrize("function", [gated, ty.layer_norm], ids=["fused", "operator"])
def test_opcheck(function, device):
    x, weight = torch.randn(3, 4, 8, device=device), torch.randn(8, device=device)
    graph = make_fx(lambda x, weight: function(x, weight))(x, weight).graph
    (call,) = graph.find_nodes(op="call_function", target=torch.ops.tilery.run.default)
    text, _, numbers, sizes = call.args
    arrays = [x.requires_grad_(), weight.requires_grad_()]
    torch.library.opcheck(torch.ops.tilery.run, (text, arrays, numbers, sizes))
    arrays = [x.detach(), weight.detach()]
    results = torch.ops.tilery.run(text, arrays, numbers, sizes)
    cotangents = [y if y.is_floating_point() else None for y in results]
    torch.library.opcheck(
        torch.ops.tilery.gradient, (text, arrays, numbers, sizes, cotangents, [0, 1])
    )


def test_subclasses_see_the_call():
    a, b = torch.randn(4, 8), torch.randn(4, 8)
    result = ty.softmax(TwoTensor(a, b))
    assert_near(result.b, b.softmax(-1), "second")
    with forward_ad.dual_level(), pytest.raises(RuntimeError, match="forward-mode"):
        ty.exp(forward_ad.make_dual(TwoTensor(a, b), TwoTensor(a, b)))


def test_autocast_gives_torchs_dtypes(device):
    x, y = torch.rand(5, 7, device=device).bfloat16(), torch.rand(7, device=device).bfloat16()
    target = torch.zeros(5, dtype=torch.long, device=device)
    cases = {name: twins(name) for name in ROWS.keys() - NOT_DIFFERENTIABLE - SPECIAL.keys()}
    cases |= {name: SPECIAL[name] for name in ("layer_norm", "rms_norm", "var", "vector_norm")}
    cases["loss"] = (
        lambda x, y: ty.cross_entropy(x, target),
        lambda x, y: F.cross_entropy(x, target),
    )
    layers = {
        "mse_loss": lambda x, y: F.mse_loss(x, x),
        "l1_loss": lambda x, y: F.l1_loss(x, x),
        "binary": lambda x, y: F.binary_cross_entropy_with_logits(x, x),
        "probabilities": lambda x, y: F.cross_entropy(x, x),
        "group_norm": lambda x, y: F.group_norm(x, 1, y),
    }
    cases |= {name: (ty.fuse(layer), layer) for name, layer in layers.items()}
    wrong = []
    for name, (ours, theirs) in cases.items():
        # Fake tensors go through autocast as real ones do, and compile no kernels.
        with torch.autocast(device, torch.bfloat16):
            with FakeTensorMode(allow_non_fake_inputs=True):
                dtype = ours(x, y).dtype
            if dtype != theirs(x, y).dtype:
                wrong.append(name)
    assert wrong == []


def test_autocast_is_part_of_a_call(device):
    x = torch.rand(4, 8, device=device, dtype=torch.bfloat16, requires_grad=True)
    function = ty.fuse(lambda x: x.prod(1))
    plan = ty.plan(function, x)
    assert function(x).dtype == torch.bfloat16
    with torch.autocast(device, torch.bfloat16):
        wide = function(x)
        compiled = torch.compile(function, fullgraph=True, backend="aot_eager")(x)
        assert (wide.dtype, compiled.dtype, plan(x).dtype) == (
            torch.float32,
            torch.float32,
            x.dtype,
        )
    assert function(x.detach()).dtype == torch.bfloat16
    assert_near(
        *(torch.autograd.grad(y.sum(), x)[0] for y in (wide, x.double().prod(1))), "gradient"
    )


def test_autocast_applies_to_its_own_device_alone():
    function = ty.fuse(lambda x: x.prod())
    with FakeTensorMode(), torch.autocast("cpu"):
        given = [torch.empty(3, dtype=torch.bfloat16, device=name) for name in ("cpu", "cuda")]
        assert [function(x).dtype for x in given] == [torch.float32, torch.bfloat16]


@pytest.mark.gpu
def test_cuda_graphs_capture_forward_and_backward():
    x, g = torch.randn(2, 300, 520, device="cuda")
    weight = torch.randn(520, device="cuda")

    def step(function):
        leaves = [t.detach().requires_grad_() for t in (x, weight)]
        y = function(leaves[0], leaves[0], leaves[1])[0]
        return y.detach(), *torch.autograd.grad(y, leaves, g)

    # Nothing is warmed but autograd's own thread: these kernels are first met during the capture.
    expected = lambda: step(lambda x, r, w: [F.rms_norm(x + r, w.shape, w, 1e-6)])  # noqa: E731
    expected()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = step(add_norm)
    x.normal_()
    graph.replay()
    for got, exact in zip(results, expected(), strict=True):
        assert_near(got, exact, "replay")


@pytest.mark.parametrize("compiled", [False, True])
def test_a_dict_of_outs_goes_by_its_keys(compiled):
    function = ty.fuse(lambda x: (x + 1, None, {"a": x + 10, "b": x * 3}))
    if compiled:
        function = torch.compile(function, fullgraph=True, backend="aot_eager")
    x, (first, a, b) = torch.ones(1), (torch.zeros(1) for _ in range(3))
    function(x, out=(first, {"b": b, "a": a}))
    assert (first.item(), a.item(), b.item()) == (2, 11, 3)
    for wrong, message in (
        ((first, {"a": a, "c": b}), "keys of the results"),
        ({"a": first, "b": a, "c": b}, "one array for each result"),
    ):
        with pytest.raises(Exception, match=message):
            function(x * 5, out=wrong)
    assert (first.item(), a.item(), b.item()) == (2, 11, 3)
