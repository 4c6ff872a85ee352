"""Each operator in the manifest against its entry in PyTorch's OpInfo database.

By default, one dtype of each operator gets the reference inputs. The others get the sample inputs:
all of them on a CPU, and a seeded one on a GPU. TILERY_TEST_FULL=1 runs everything everywhere.
"""

import collections
import functools
import random

import pytest
import torch
from torch.utils._pytree import tree_leaves

import tilery as ty
from tilery._manifest import manifest

from .adapters import ADAPTERS, NotOfferedError
from .support import DTYPES, FULL, map_tensors, mismatch, name_of, rounded, summary, to_device

ENTRIES = {entry["name"]: entry for entry in manifest()}
WITHOUT_OPINFO = {"astype", "bias_relu", "nanargmax", "nanargmin"}
WITHOUT_OPINFO |= {"bitcast", "multiply_high", "positions", "unfold"}  # See test_movement.py.
# These are in test_model_operators.py, test_random.py and test_sampling.py.
FAMILIES = ("random", "sorting", "pooling", "accumulation", "channel normalization")
ELSEWHERE = {name for name, entry in ENTRIES.items() if entry["family"] in FAMILIES}
# These have bounds of their own, in test_matrix_opinfo.py.
MATRIX = {name for name, entry in ENTRIES.items() if entry["family"] == "matrix"}
# The only reasons for which a sample may go unchecked.
NOT_OFFERED = {
    "add": {"alpha"},
    "sub": {"alpha"},
    "prod": {"dtype"},
    "cumsum": {"dtype"},
    "cumprod": {"dtype"},
    "where": {"complex"},
    "concat": {"empty arrays of another rank"},
    "scatter": {"reduce"},
    "cross_entropy": {"weight", "probabilities"},
}


@functools.cache
def opinfo(name):
    from torch.testing._internal.common_methods_invocations import op_db

    wanted = (ENTRIES[name]["torch"] or "").removeprefix("torch.")
    plain = ("", "no_rounding_mode", "constant")
    return next((op for op in op_db if op.name == wanted and op.variant_test_name in plain), None)


def is_narrow(dtype):
    return dtype.is_floating_point and dtype.itemsize < 4


def oracle(name, arguments, options):
    """PyTorch's result, except where docs/numerics.md lists a difference."""
    op = opinfo(name)
    native = op(*arguments, **options)
    if name in ("all", "any"):
        return native.bool()
    if name in ("eq", "ne", "lt", "le", "gt", "ge") and not arguments[0].is_floating_point():
        unwrapped = map_tensors(lambda x: x if x.is_floating_point() else x.long(), arguments)
        return op(*unwrapped)
    if not native.is_floating_point() or name == "nan_to_num":
        return native
    if name == "remainder" and all(map(torch.is_tensor, arguments)):
        # In float32, PyTorch gives NaN where the quotient would overflow.
        return op(*(x.double() for x in arguments)).to(native.dtype)
    # Narrow floats round once; and a reduction is judged against double, not another order of sum.
    pointwise = ENTRIES[name]["family"] == "pointwise"
    if pointwise and not is_narrow(native.dtype):
        return native
    wide = torch.float32 if pointwise else torch.float64
    options = {**options, "dtype": None} if "dtype" in options else dict(options)
    if name == "rms_norm" and native.dtype != wide and options.get("eps") is None:
        options["eps"] = torch.finfo(torch.float32).eps
    arguments = map_tensors(lambda x: x.to(wide) if x.is_floating_point() else x, arguments)
    return rounded(op(*arguments, **options), native.dtype)


def inputs_for(name, device):
    """(dtype, samples) pairs."""
    op = opinfo(name)
    supported = [dtype for dtype in DTYPES if dtype in op.supported_dtypes("cpu")]
    main = torch.float32 if torch.float32 in supported else torch.int32
    others = [dtype for dtype in supported if dtype != main]
    if device == "cuda" and not FULL:
        others = random.Random(name).sample(others, 1)
    for dtype in [main, *others]:
        make = op.reference_inputs if FULL or dtype == main else op.sample_inputs
        yield dtype, make("cpu", dtype)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "name", [name for name in ENTRIES if name not in WITHOUT_OPINFO | MATRIX | ELSEWHERE]
)
def test_matches_pytorch(name, device, record_property):
    function = ADAPTERS.get(name, getattr(ty, name))
    counts, problems = collections.Counter(), []
    for dtype, samples in inputs_for(name, device):
        assert name_of(dtype) in ENTRIES[name]["dtypes"]
        for sample in samples:
            arguments, options = (sample.input, *sample.args), sample.kwargs
            if not any(map(torch.is_tensor, tree_leaves(arguments))):
                counts["numbers alone"] += 1
                continue
            try:
                actual = function(*to_device(arguments, device), **to_device(options, device))
                problem = mismatch(actual, oracle(name, arguments, options))
            except NotOfferedError as reason:
                counts[str(reason)] += 1
                continue
            except (ValueError, TypeError, RuntimeError) as error:
                problem = repr(error)[:200]
            counts["checked"] += 1
            if problem:
                problems.append(f"{name}{summary(arguments)} {summary(options)}: {problem}")
    record_property("opinfo_samples", dict(counts))
    if problems:
        pytest.fail(f"{len(problems)} of {counts['checked']}, first {problems[0]}", pytrace=False)
    assert counts["checked"] > 0
    assert set(counts) - {"checked", "numbers alone"} <= NOT_OFFERED.get(name, set())


def test_no_operator_with_an_entry_is_left_out():
    names = ENTRIES.keys() - ELSEWHERE - MATRIX
    assert {name for name in names if opinfo(name) is None} == WITHOUT_OPINFO
