"""On PyTorch's own samples, each of its operators gives PyTorch's value and gradient, in a fused
function and through the backend. A run prints how many were left to PyTorch.

By default it takes a few samples of a part of the entries. TILERY_TEST_FULL=1 takes them all.
"""

import itertools
import os
import re

import pytest
import torch
from torch._functorch.aot_autograd import aot_function
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

import tilery as ty
from tilery._torch.backend import joint, mending
from tilery._torch.backend.compiled import CompiledGraph
from tilery._trace.trace import Trace

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.falls_back]

IS_FULL = os.environ.get("TILERY_TEST_FULL") == "1"
PARTS = 2
DTYPES = [torch.float64, torch.int32]
# By default each entry takes one of these as well.
OTHER_DTYPES = [torch.float32, torch.bfloat16, torch.float16, torch.bool]
OTHER_DTYPES += [torch.int64, torch.int16, torch.int8, torch.uint8]
# An entry that draws random numbers sets this seed itself, which a compiled graph would not do.
SEED = 42
# These give whatever was in memory, look beyond their own elements, or compile for a GPU.
UNDEFINED = ("empty", "new_empty", "resize", "as_strided", "jiterator")
# These draw other numbers than PyTorch does: see ../ops/test_random.py.
RANDOM = re.compile(
    "^rand|^normal|uniform|bernoulli|dropout|multinomial|exponential|cauchy|log_normal|geometric|rrelu"
    "|fractional_max_pool|_lowrank"
)
DROPOUT_P = 9


def entries():
    from torch.testing._internal.common_methods_invocations import op_db

    return [op for op in op_db if not (op.name.startswith(UNDEFINED) or RANDOM.search(op.name))]


def through_backend(function):
    """As torch.compile would, without the time that Dynamo takes."""

    def compiler(module, inputs):
        return CompiledGraph("forward", module)

    def call(*tensors):
        compiled = aot_function(
            function, compiler, partition_fn=joint.partition, keep_inference_input_mutations=True
        )
        torch.manual_seed(SEED)
        with mending.whole_resampling(tensors):
            compiled(*tensors)
        torch.manual_seed(SEED)
        return compiled(*tensors)

    return call


def gradients(results, inputs):
    results = [y for y in results if getattr(y, "requires_grad", False) and y.is_floating_point()]
    if not results:
        return list(map(torch.zeros_like, inputs))
    torch.manual_seed(1)
    cotangents = [torch.randn(y.shape).bfloat16().to(y.dtype) for y in results]
    return torch.autograd.grad(results, inputs, cotangents, materialize_grads=True)


def bounds_for(result, inputs):
    """Below float64, two right answers differ by roundings of the largest terms in their sums."""
    if not result.is_floating_point() or result.dtype is torch.float64:
        return {}
    floats = [x for x in (result, *inputs) if x.is_floating_point() and x.numel()]
    size = max((x.detach().abs().nan_to_num(0, 0, 0).max().item() for x in floats), default=0)
    roundings = torch.finfo(result.dtype).eps * (32 if result.dtype is torch.float32 else 4)
    return {"rtol": roundings, "atol": roundings * size}


def drops_out(op, sample):
    is_module = op.name.endswith("multi_head_attention_forward")
    return sample.args[9] > 0 if is_module else sample.kwargs.get("dropout_p", 0) > 0


def check(op, sample, compile):
    leaves, structure = tree_flatten((sample.input, sample.args, sample.kwargs))
    tensors = [x for x in leaves if isinstance(x, torch.Tensor)]

    def function(*given):
        rest = iter(given)
        first, others, options = tree_unflatten(
            [next(rest) if isinstance(x, torch.Tensor) else x for x in leaves], structure
        )
        results = [y for y in tree_leaves(op(first, *others, **options)) if torch.is_tensor(y)]
        # PyTorch does not say which of equal elements it picks, and so gives a gradient.
        may_tie = op.name == "topk" and tensors[0].dtype != torch.float64
        return [results[0].detach()] if may_tie else results

    def run(call, tensors=tensors):
        given = [x.detach().clone().requires_grad_(x.requires_grad) for x in tensors]
        torch.manual_seed(SEED)
        results = call(*given)
        inputs = [x for x in given if x.requires_grad]
        return results, gradients(results, inputs) if inputs else ()

    def compare(ours, theirs):
        bounds = bounds_for(theirs, tensors)
        torch.testing.assert_close(ours, theirs, equal_nan=True, msg=message, **bounds)

    def exact():
        wide = [x.double() if x.is_floating_point() else x for x in tensors]
        return tree_leaves(run(function, wide))

    if drops_out(op, sample) or not tensors or any(x.layout is not torch.strided for x in tensors):
        return
    expected = run(function)
    if not expected[0] or any(y.layout is not torch.strided for y in tree_leaves(expected)):
        return
    message = lambda text: f"{op.full_name} of {sample.summary()}: {text}"  # noqa: E731
    try:
        pairs = zip(tree_leaves(run(compile(function))), tree_leaves(expected), strict=True)
        for position, (ours, theirs) in enumerate(pairs):
            try:
                compare(ours, theirs)
            except AssertionError:
                # Some of PyTorch's kernels round each step to a narrow dtype, and are further off.
                compare(ours, exact()[position].to(theirs.dtype))
    except Exception:
        if compile is not through_backend or survives_tracing(op, sample):
            raise


def survives_tracing(op, sample):
    """Whether AOTAutograd can trace it, and its graph is right when PyTorch itself runs that."""
    try:
        check(op, sample, lambda function: aot_function(function, lambda module, _: module))
    except Exception:
        return False
    return True


@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.parametrize("compile", [ty.fuse, through_backend], ids=["fuse", "backend"])
def test_each_entry(compile, part, monkeypatch):
    left, failures, fall_back = set(), [], Trace.fall_back
    monkeypatch.setattr(Trace, "fall_back", lambda *x: left.add(op.full_name) or fall_back(*x))
    every = 1 if IS_FULL else 4 if compile is ty.fuse else 24
    chosen = entries()[part :: PARTS * every]
    cases = [*itertools.product(chosen, DTYPES + OTHER_DTYPES * IS_FULL)]
    cases += () if IS_FULL else zip(chosen, itertools.cycle(OTHER_DTYPES))
    for op, dtype in cases:
        if not op.supports_dtype(dtype, "cpu"):
            continue
        trains = dtype.is_floating_point and op.supports_autograd
        trains = trains and dtype in op.supported_backward_dtypes("cpu")
        samples = op.sample_inputs("cpu", dtype, requires_grad=trains)
        if "multi_head_attention" in op.name:
            samples = (x for x in samples if x.args[DROPOUT_P] == 0)
        try:
            for sample in itertools.islice(samples, None if IS_FULL else 3):
                check(op, sample, compile)
        except Exception as error:
            failures.append(f"{op.full_name} {dtype}: {type(error).__name__} {error}"[:400])
    print(f"{len(left)} of {len(chosen)} entries were left to PyTorch: {sorted(left)}")
    assert not failures, "\n".join(failures)
    assert len(left) < 0.6 * len(chosen)
