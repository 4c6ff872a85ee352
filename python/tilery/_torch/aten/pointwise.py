"""Elementwise operators, conversions and new tensors."""

from typing import Any

from tilery._graph import copies, formulas, ops, trigonometry, views
from tilery._graph.builder import UnsupportedError, Value
from tilery._torch.aten.table import CONDITIONS, TABLE, Lowering, Output, lowering

_NARROW = ("float16", "bfloat16")


def _promoted(out: Output, *operands: Any) -> list[Any]:
    """Tensors take the result's dtype before any arithmetic. Numbers keep their own precision."""
    return [x.to(out.dtype) if type(x) is Value else x for x in operands]


def _in_dtype(name: str) -> Lowering:
    return lambda out, *operands: getattr(ops, name)(*_promoted(out, *operands))


def _as_given(name: str) -> Lowering:
    return lambda out, *operands: getattr(ops, name)(*operands)


_IN_DTYPE = """neg abs sign reciprocal sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin cos tanh
    erf floor ceil trunc bitwise_not relu sigmoid silu mish hardsigmoid hardswish floor_divide pow
    maximum minimum bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift clamp
    clamp_min clamp_max lerp leaky_relu softplus hardtanh"""
_AS_GIVEN = """isnan isinf logical_not logical_and logical_or logical_xor eq ne lt le gt ge gelu
    masked_fill"""
TABLE.update({name: _in_dtype(name) for name in _IN_DTYPE.split()})
TABLE.update({name: _as_given(name) for name in _AS_GIVEN.split()})
TABLE.update({"sgn": TABLE["sign"], "round.default": _in_dtype("round")})
TABLE.update(__lshift__=TABLE["bitwise_left_shift"], __rshift__=TABLE["bitwise_right_shift"])


def _summands(out: Output, *operands: Any) -> list[Any]:
    """On a CPU, PyTorch rounds a number to a narrow dtype before it adds."""
    rounds = out.dtype in _NARROW and not out.is_cuda
    return list(map(out.array, operands)) if rounds else _promoted(out, *operands)


def _with_alpha(operator: Lowering) -> Lowering:
    def lower(out: Output, x: Any, other: Any, alpha: Any) -> Any:
        x, other = _summands(out, x, other)
        if type(alpha) is int and alpha == 1:
            return operator(x, other)
        if out.dtype == "bool":
            raise UnsupportedError("alpha with bool")
        return operator(out.array(x).widened(), out.array(other).widened() * alpha)

    return lower


TABLE.update(add=_with_alpha(ops.add), sub=_with_alpha(ops.sub))
TABLE["rsub"] = lambda out, x, other, alpha: TABLE["sub"](out, other, x, alpha)
TABLE["remainder"] = lambda out, x, y: ops.remainder(out.array(x), out.array(y))


def _factors(out: Output, x: Any, y: Any) -> list[Any]:
    """On a CPU, a second operand of rank 0 keeps its precision as a number does."""
    if out.dtype in _NARROW and not out.is_cuda and type(y) is Value and y.ndim == 0:
        return [out.array(x).widened(), y.to("float32")]
    return _promoted(out, x, y)


@lowering("mul")
def _mul(out: Output, x: Any, y: Any) -> Value:
    return ops.mul(*_factors(out, x, y))


@lowering("div")
def _div(out: Output, x: Any, y: Any, rounding_mode: str | None = None) -> Any:
    if rounding_mode is None:
        return ops.div(*_factors(out, x, y))
    x, y = out.array(x), out.array(y)
    if rounding_mode == "floor":
        return ops.floor_divide(x, y)
    return ops.trunc(x / y) if x.is_float else ops.floor_divide(x - formulas.fmod(x, y), y)


for _name in ("fmax", "fmin", "fmod", "copysign"):
    TABLE[_name] = lambda out, x, y, name=_name: getattr(formulas, name)(out.array(x), out.array(y))


for _name in "tan sinh cosh asin acos atan atan2 asinh acosh atanh hypot".split():  # noqa: SIM905
    TABLE[_name] = lambda out, *operands, name=_name: getattr(trigonometry, name)(
        *(out.array(x).widened() for x in operands)
    )

TABLE["signbit"] = lambda out, x: formulas.signbit(x)


@lowering("where.self")
def _where(out: Output, condition: Value, x: Any, y: Any) -> Value:
    return ops.where(condition, out.array(x), out.array(y))


@lowering("nan_to_num")
def _nan_to_num(out: Output, x: Value, nan: Any, posinf: Any, neginf: Any) -> Value:
    return ops.nan_to_num(x, nan=0.0 if nan is None else nan, posinf=posinf, neginf=neginf)


@lowering("elu")
def _elu(out: Output, x: Value, alpha: Any, scale: Any, input_scale: Any) -> Any:
    if type(scale) is int and type(input_scale) is int and scale == input_scale == 1:
        return ops.elu(x, alpha=alpha)
    x = x.widened()
    return ops.elu(ops.where(x > 0, x, x * input_scale), alpha=alpha) * scale


@lowering("gelu_backward")
def _gelu_backward(out: Output, gradient: Value, x: Value, approximate: str) -> Value:
    # An open gate makes it a node of its own, as the slope needs, and still passes its gradient.
    x = views.broadcast_to(x.widened(), out.shape)
    x = copies.gated(x, out.builder.full((), True, "bool"))
    cotangent = views.broadcast_to(gradient.to(x.dtype), out.shape)
    return out.builder.add("vjp", [x, ops.gelu(x, approximate=approximate), cotangent])


@lowering("log_sigmoid_forward")
def _log_sigmoid(out: Output, x: Value) -> Any:
    # The second result is for PyTorch's own backward kernel, which on a GPU needs none.
    buffer = out.builder.full([0], 0, out.dtype) if out.is_cuda else ops.exp(-ops.abs(x))
    return -ops.softplus(-x, threshold=40.0), buffer


@lowering("_to_copy clone lift_fresh_copy")
def _to_copy(out: Output, x: Value, *_: Any) -> Value:
    # A float becomes a small integer by way of int64, so it wraps where tilery's cast saturates.
    is_small = out.dtype in ("uint8", "int8", "int16")
    return x.to("int64") if x.is_float and is_small else x


@lowering("copy")
def _copy(out: Output, target: Value, source: Any, *_: Any) -> Any:
    source = _to_copy(out, source) if type(source) is Value else source
    return views.broadcast_to(out.array(source), out.shape)


TABLE["fill"] = _copy
TABLE["scalar_tensor"] = lambda out, value, *_: out.full(value)
TABLE["full"] = TABLE["full_like"] = lambda out, _, value, *__: out.full(value)
TABLE["new_full"] = lambda out, x, size, value, *_: out.full(value)
lowering("ones ones_like new_ones")(lambda out, *_: out.full(1))
lowering(
    """zero zeros zeros_like new_zeros empty empty_like empty_strided empty_permuted new_empty
    new_empty_strided _efficientzerotensor"""
)(lambda out, *_: out.full(0))


@lowering("arange.start_step")
def _arange(out: Output, start: Any, end: Any, step: Any, *_: Any) -> Any:
    positions = copies.arange(out.builder, out.shape[0])
    if type(start) is int and type(step) is int:
        return positions if (start, step) == (0, 1) else positions * step + start
    if "float" not in out.dtype:
        raise UnsupportedError("a range of integers with bounds that are floats")
    return positions.to("float64") * step + start


# The decompositions do not cut a tensor's fraction off, as the kernels do for integers.
for _name in ("Tensor_Tensor", "Tensor_Scalar", "Scalar_Tensor"):
    CONDITIONS[f"linspace.{_name}"] = lambda *given: "int" not in str(given[3])
    CONDITIONS[f"logspace.{_name}"] = lambda *given: "int" not in str(given[4])

TABLE["arange.start"] = lambda out, start, end, *_: _arange(out, start, end, 1)
TABLE["arange.default"] = lambda out, end, *_: _arange(out, 0, end, 1)
