"""What the operators' tests share: moving data, judging results and choosing schedules."""

import os

import torch

from tilery._plan import make_plan

FULL = os.environ.get("TILERY_TEST_FULL") == "1"

FLOAT8 = [torch.float8_e4m3fn, torch.float8_e5m2]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
DTYPES = [torch.bool, *INTEGERS, *FLOATS, *FLOAT8]


def name_of(dtype):
    return str(dtype).removeprefix("torch.")


def map_tensors(function, value):
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, list | tuple):
        return type(value)(map_tensors(function, item) for item in value)
    if isinstance(value, dict):
        return {key: map_tensors(function, item) for key, item in value.items()}
    return value


def to_device(value, device):
    """Keeps strides and offsets, which `Tensor.to` does not."""

    def move(x):
        if x.device.type == device:
            return x
        raw = torch.empty(0, dtype=torch.uint8).set_(x.untyped_storage()).to(device)
        moved = torch.empty(0, dtype=x.dtype, device=device)
        return moved.set_(raw.untyped_storage(), x.storage_offset(), x.shape, x.stride())

    return map_tensors(move, value)


def summary(value):
    def describe(x):
        return f"{name_of(x.dtype)}{tuple(x.shape)}:{x.stride()}+{x.storage_offset()}"

    return str(map_tensors(describe, value)).replace("'", "").replace(" ", "")


def tolerance(dtype):
    """(relative, absolute): PyTorch's defaults, and one unit in the last place for float8."""
    return {
        torch.float8_e4m3fn: (2**-3, 2**-9),
        torch.float8_e5m2: (2**-2, 2**-16),
        torch.float16: (1e-3, 1e-5),
        torch.bfloat16: (2**-7, 1e-5),
        torch.float32: (1.3e-6, 1e-5),
        torch.float64: (1e-12, 1e-12),
    }.get(dtype, (0, 0))


def rounded(x, dtype):
    """As the contract casts a float to a float."""
    return (x.clamp(-448, 448) if dtype == torch.float8_e4m3fn else x).to(dtype)


def mismatch(actual, expected, slack=0.0, exact=False):
    """One line on the first difference, or None. `slack` adds to the absolute tolerance."""
    actual = actual.cpu()
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"got {summary(actual)}, expected {summary(expected)}"
    if actual.dtype.is_floating_point:
        relative, absolute = (0, 0) if exact else tolerance(actual.dtype)
        actual, expected = actual.double(), expected.double()
        close = (actual - expected).abs() <= absolute + slack + relative * expected.abs()
        same = (actual == expected) | (actual.isnan() & expected.isnan())
        wrong = ~(same | (close & expected.isfinite()))
    else:
        wrong = actual != expected
    if not wrong.any():
        return None
    at = tuple(wrong.nonzero()[0].tolist())
    return f"{int(wrong.sum())} wrong; at {at} got {actual[at].item()}, not {expected[at].item()}"


def plans_by_schedule(function, *arguments, **options):
    """Plans that between them use every schedule that can serve the call."""

    def plan(candidate):
        return make_plan(function, arguments, options, candidate=candidate)

    first = plan(0)
    offered = first._planned.schedules
    firsts = {names.index(name) for names in offered for name in names}
    everything = range(max(map(len, offered), default=0))
    on_cpu = first.outputs[0].device == "cpu"
    later = sorted(set(everything if FULL or on_cpu else firsts) - {0})
    plans = [first, *map(plan, later)]
    for stage, names in enumerate(offered):
        assert {each._planned.chosen[stage] for each in plans} == set(names)
    return plans


def check_everywhere(device, expected, function, *arguments, slack=0.0, exact=False, **options):
    """Runs the call through every schedule, and returns the results by the schedules that ran."""
    arguments, options = to_device((arguments, options), device)
    results = {}
    for plan in plans_by_schedule(function, *arguments, **options):
        result = results[tuple(k.schedule for k in plan.kernels)] = plan(*arguments, **options)
        if problem := mismatch(result, expected, slack, exact):
            call = f"{function.__name__}{summary(arguments)} {summary(options)}"
            raise AssertionError(f"{call} by {plan.kernels}: {problem}")
    return results
