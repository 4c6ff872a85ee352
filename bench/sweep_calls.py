"""How the sweep calls each operator, in tilery and in PyTorch."""

import operator
import random
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F

import tilery as ty
from bench.works import Function
from tilery._manifest import manifest

_MANIFEST = {entry["name"]: entry for entry in manifest()}


@dataclass(frozen=True)
class Call:
    inputs: str
    """A word for each input, with a letter or a digit for each axis.

    A last `+` asks for positive values, `?` for bools, and `<R` for indices below the extent R.
    """
    tilery: Function
    torch: Function
    dtypes: list[str]
    numpy: Function | None = None


CALLS: dict[str, Call] = {}


def _plainly(function: Function, *inputs: object) -> object:
    """As `operator.call`, which torch.compile cannot trace."""
    return function(*inputs)


def _bound(call: Function, function: Function) -> Function:
    return lambda *inputs: call(function, *inputs)


def _add(
    names: str, inputs: str, ours: Function | None = None, theirs: Function | None = None
) -> None:
    """`ours` and `theirs` take the library's function first. PyTorch's is the manifest's."""
    for name in names.split():
        entry, call = _MANIFEST[name], ours or _plainly
        match = entry["torch"] and operator.attrgetter(entry["torch"].removeprefix("torch."))(torch)
        ufunc = getattr(np, name, None)
        is_alike = isinstance(ufunc, np.ufunc) or entry["family"] in ("reduction", "scan")
        CALLS[" ".join([name, inputs]).replace(" ", ":")] = Call(
            inputs,
            _bound(call, getattr(ty, name)),
            _bound(theirs or call, match),
            entry["dtypes"],
            _bound(call, ufunc) if ufunc and is_alike else None,
        )


_add("neg abs sign square exp exp2 expm1 sin cos tanh erf floor ceil round trunc", "RC")
_add("isnan isinf isfinite logical_not bitwise_not nan_to_num copy", "RC")
_add("relu selu sigmoid silu mish hardsigmoid hardswish leaky_relu elu gelu", "RC")
_add("softplus hardtanh", "RC")
_add("reciprocal sqrt rsqrt log log2 log10 log1p", "RC+")
for _other in ("RC", "C", "R1"):
    _add("add sub mul maximum minimum eq ne lt le gt ge", f"RC {_other}")
_add("logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor", "RC RC")
_add("clamp_min clamp_max", "RC C")
_add("div", "RC RC+")
_add("floor_divide remainder bitwise_left_shift bitwise_right_shift", "RC", lambda f, x: f(x, 3))
_add("pow", "RC+", lambda f, x: f(x, 5))
_add("pow", "RC+ RC+")
_add("where", "RC RC? C", lambda f, x, mask, y: f(mask, x, y))
_add("masked_fill", "RC C?", lambda f, x, mask: f(x, mask, 1))
_add("lerp", "RC RC", lambda f, x, y: f(x, y, 0.25))
_add("clamp", "RC", lambda f, x: f(x, 0, 1))
_add("astype", "RC", lambda f, x: f(x, torch.int16))
_add("bias_relu", "RC C", None, lambda _, x, bias: torch.relu(x + bias))

_ALONG = "sum mean max min argmax argmin count_nonzero logsumexp cumsum softmax log_softmax"
for _shape, _axis in (("RC", 0), ("CR", 1), ("nRc", 1)):
    _add(_ALONG, _shape, lambda f, x, axis=_axis: f(x, axis))
    _add("all any", f"{_shape}?", lambda f, x, axis=_axis: f(x, axis))
    _add("vector_norm", _shape, lambda f, x, axis=_axis: f(x, dim=axis))
    _add("var std", _shape, lambda f, x, axis=_axis: f(x, axis, correction=0))
_add("prod cumprod", "R9", lambda f, x: f(x, 1))
_add("cummax cummin", "RC", lambda f, x: f(x, 1)[0])

_add("layer_norm", "RC C C", None, lambda f, x, w, b: f(x, w.shape, w, b))
_add("rms_norm", "RC C", None, lambda f, x, w: f(x, w.shape, w, 1e-6))
_add("cross_entropy", "RC R<C")
_add("batch_norm", "nchw c c", lambda f, x, w, b: f(x, None, None, w, b, training=True))
_add("group_norm", "nchw c c", lambda f, x, w, b: f(x, 1, w, b))
_add("instance_norm", "nchw")

_add("concat", "RC Rc", lambda f, x, y: f([x, y], 1))
_add("pad", "RC", lambda f, x: f(x, (1, 2, 0, 3)))
_add("roll", "RC", lambda f, x: f(x, 1, 1))
_add("unfold", "Rw", lambda f, x: f(x, 3, 2), lambda f, x: f(x, 1, 3, 2).contiguous())
_add("slice_scatter", "RC 1C", lambda f, x, y: f(x, y, 0, 0, 1))
_add("take", "RC w<R", None, lambda f, x, i: f(x, 0, i))
_add("index_select", "RC w<C", lambda f, x, i: f(x, i, 1), lambda f, x, i: f(x, 1, i))
_add("gather", "RC Rn<C", lambda f, x, i: f(x, i, 1), lambda f, x, i: f(x, 1, i))
_add("index_copy", "RC 1<R 1C", None, lambda f, x, i, y: f(x, 0, i, y))
_add("scatter", "RC 1C<R 1C", None, lambda f, x, i, y: f(x, 0, i, y))
_add("index_add", "wC R<w RC", None, lambda f, x, i, y: f(x, 0, i, y))
_add("scatter_add", "wC RC<w RC", None, lambda f, x, i, y: f(x, 0, i, y))
_add(
    "scatter_reduce",
    "wC RC<w RC",
    lambda f, x, i, y: f(x, i, y, reduce="amax"),
    lambda f, x, i, y: f(x, 0, i, y, "amax"),
)
_add(
    "index_put",
    "wC R<w RC",
    lambda f, x, i, y: f(x, i[None], y, accumulate=True),
    lambda f, x, i, y: f(x, (i,), y, accumulate=True),
)

_add("sort", "RC", lambda f, x: f(x)[0], lambda f, x: f(x, stable=True)[0])
_add("argsort", "RC", None, lambda f, x: f(x, stable=True))
_add("topk", "Rw", lambda f, x: f(x, 4)[0])

for _rank, _pixels in ((1, "w"), (2, "hw"), (3, "dhw")):
    _add(f"max_pool{_rank}d avg_pool{_rank}d", f"nc{_pixels}", lambda f, x: f(x, 3, 2, 1))
    _add(
        f"adaptive_max_pool{_rank}d adaptive_avg_pool{_rank}d", f"nc{_pixels}", lambda f, x: f(x, 3)
    )
    _add(f"conv{_rank}d", f"nc{_pixels} oc{'3' * _rank}", lambda f, x, w: f(x, w, padding=1))
    _add(
        f"conv_transpose{_rank}d", f"nc{_pixels} co{'2' * _rank}", lambda f, x, w: f(x, w, stride=2)
    )
_add("interpolate", "nchw", lambda f, x: f(x, (2 * x.shape[2], 2 * x.shape[3])))

_add("matmul", "MK KN")
_add("matmul", "nMK nKN")
_add("linear", "MK NK N")
_add("attention", "1nM@ 1nN@ 1nN@")

_STEPS: list[Function] = [
    torch.add,
    torch.sub,
    torch.mul,
    torch.maximum,
    lambda x, y: torch.tanh(x) * y,
    lambda x, y: F.silu(x) + y,
    lambda x, y: x / (1 + y * y),
    lambda x, y: x - y.mean(-1, keepdim=True),
    lambda x, y: x * y.softmax(-1),
    lambda x, y: x + y.amax(0, keepdim=True),
]


def program(seed: int) -> Call:
    """Two to eight steps, each of which reads the last result and an input or earlier value."""
    draw = random.Random(seed)
    others = [0, 1, *(draw.randrange(5 + i) for i in range(draw.randint(0, 6)))]
    steps = [(draw.choice(_STEPS), other) for other in others]

    def function(x: torch.Tensor, row: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        values = [y, row, x]
        for step, other in steps:
            values.append(step(values[-1], values[other]))
        return values[-1]

    return Call("RC C RC", ty.fuse(function), function, ["float32", "float64"])
