# The operators' types. Made from the table by scripts/describe_operators.py.
# ruff: noqa
# fmt: off
from collections.abc import Sequence
from typing import Any, TypeVar

Array = TypeVar("Array")

__all__ = ["neg", "abs", "sign", "reciprocal", "square", "sqrt", "rsqrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tanh", "erf", "floor", "ceil", "round", "trunc", "isnan", "isinf", "isfinite", "logical_not", "bitwise_not", "relu", "selu", "sigmoid", "silu", "mish", "hardsigmoid", "hardswish", "add", "sub", "mul", "div", "floor_divide", "remainder", "pow", "maximum", "minimum", "eq", "ne", "lt", "le", "gt", "ge", "logical_and", "logical_or", "logical_xor", "bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_left_shift", "bitwise_right_shift", "multiply_high", "where", "masked_fill", "lerp", "clamp", "clamp_min", "clamp_max", "nan_to_num", "astype", "bitcast", "bias_relu", "leaky_relu", "elu", "gelu", "softplus", "hardtanh", "sum", "mean", "prod", "max", "min", "argmax", "argmin", "nanargmax", "nanargmin", "all", "any", "count_nonzero", "logsumexp", "var", "std", "vector_norm", "cumsum", "cumprod", "softmax", "log_softmax", "layer_norm", "rms_norm", "cross_entropy", "batch_norm", "group_norm", "instance_norm", "copy", "concat", "pad", "roll", "unfold", "slice_scatter", "positions", "take", "index_select", "gather", "index_copy", "scatter", "index_add", "index_reduce", "scatter_add", "scatter_reduce", "index_put", "bincount", "max_pool1d", "avg_pool1d", "adaptive_max_pool1d", "adaptive_avg_pool1d", "max_pool2d", "avg_pool2d", "adaptive_max_pool2d", "adaptive_avg_pool2d", "max_pool3d", "avg_pool3d", "adaptive_max_pool3d", "adaptive_avg_pool3d", "interpolate", "sort", "argsort", "topk", "searchsorted", "cummax", "cummin", "rand_like", "randn_like", "randint_like", "dropout", "multinomial", "sample", "matmul", "linear", "grouped_matmul", "linear_cross_entropy", "quantize", "dequantize", "quantized_linear", "scaled_matmul", "conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d", "attention"]

def neg(x: Array, *, out: Array | None = None) -> Array:
    """-x. Matches torch.neg."""
def abs(x: Array, *, out: Array | None = None) -> Array:
    """The magnitude of x. Matches torch.abs."""
def sign(x: Array, *, out: Array | None = None) -> Array:
    """-1, 0 or 1. Matches torch.sign."""
def reciprocal(x: Array, *, out: Array | None = None) -> Array:
    """1 / x. Matches torch.reciprocal."""
def square(x: Array, *, out: Array | None = None) -> Array:
    """x * x. Matches torch.square."""
def sqrt(x: Array, *, out: Array | None = None) -> Array:
    """The square root. Matches torch.sqrt."""
def rsqrt(x: Array, *, out: Array | None = None) -> Array:
    """1 / sqrt(x). Matches torch.rsqrt."""
def exp(x: Array, *, out: Array | None = None) -> Array:
    """e to the power x. Matches torch.exp."""
def exp2(x: Array, *, out: Array | None = None) -> Array:
    """2 to the power x. Matches torch.exp2."""
def expm1(x: Array, *, out: Array | None = None) -> Array:
    """exp(x) - 1, accurate near 0. Matches torch.expm1."""
def log(x: Array, *, out: Array | None = None) -> Array:
    """The natural logarithm. Matches torch.log."""
def log2(x: Array, *, out: Array | None = None) -> Array:
    """The logarithm to base 2. Matches torch.log2."""
def log10(x: Array, *, out: Array | None = None) -> Array:
    """The logarithm to base 10. Matches torch.log10."""
def log1p(x: Array, *, out: Array | None = None) -> Array:
    """log(1 + x), accurate near 0. Matches torch.log1p."""
def sin(x: Array, *, out: Array | None = None) -> Array:
    """The sine of x radians. Matches torch.sin."""
def cos(x: Array, *, out: Array | None = None) -> Array:
    """The cosine of x radians. Matches torch.cos."""
def tanh(x: Array, *, out: Array | None = None) -> Array:
    """The hyperbolic tangent. Matches torch.tanh."""
def erf(x: Array, *, out: Array | None = None) -> Array:
    """The error function. Matches torch.erf."""
def floor(x: Array, *, out: Array | None = None) -> Array:
    """Rounds down. Matches torch.floor."""
def ceil(x: Array, *, out: Array | None = None) -> Array:
    """Rounds up. Matches torch.ceil."""
def round(x: Array, *, out: Array | None = None) -> Array:
    """Rounds to the nearest integer, ties to even. Matches torch.round."""
def trunc(x: Array, *, out: Array | None = None) -> Array:
    """Rounds towards 0. Matches torch.trunc."""
def isnan(x: Array, *, out: Array | None = None) -> Array:
    """Whether x is NaN. Matches torch.isnan."""
def isinf(x: Array, *, out: Array | None = None) -> Array:
    """Whether x is infinite. Matches torch.isinf."""
def isfinite(x: Array, *, out: Array | None = None) -> Array:
    """Whether x is neither infinite nor NaN. Matches torch.isfinite."""
def logical_not(x: Array, *, out: Array | None = None) -> Array:
    """Whether x is 0. Matches torch.logical_not."""
def bitwise_not(x: Array, *, out: Array | None = None) -> Array:
    """Flips each bit. Matches torch.bitwise_not."""
def relu(x: Array, *, out: Array | None = None) -> Array:
    """max(x, 0). Matches torch.nn.functional.relu."""
def selu(x: Array, *, out: Array | None = None) -> Array:
    """The self-normalising ELU. Matches torch.nn.functional.selu."""
def sigmoid(x: Array, *, out: Array | None = None) -> Array:
    """1 / (1 + exp(-x)). Matches torch.sigmoid."""
def silu(x: Array, *, out: Array | None = None) -> Array:
    """x * sigmoid(x). Matches torch.nn.functional.silu."""
def mish(x: Array, *, out: Array | None = None) -> Array:
    """x * tanh(softplus(x)). Matches torch.nn.functional.mish."""
def hardsigmoid(x: Array, *, out: Array | None = None) -> Array:
    """clamp(x + 3, 0, 6) / 6. Matches torch.nn.functional.hardsigmoid."""
def hardswish(x: Array, *, out: Array | None = None) -> Array:
    """x * hardsigmoid(x). Matches torch.nn.functional.hardswish."""
def add(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """x + y. Matches torch.add."""
def sub(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """x - y. Matches torch.sub."""
def mul(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """x * y. Matches torch.mul."""
def div(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """x / y, as a float. Matches torch.div."""
def floor_divide(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """x / y, rounded down. Matches torch.floor_divide."""
def remainder(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """What floor_divide leaves, with the sign of y. Matches torch.remainder."""
def pow(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """x to the power y. Matches torch.pow."""
def maximum(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """The greater of x and y, or NaN if either is. Matches torch.maximum."""
def minimum(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """The lesser of x and y, or NaN if either is. Matches torch.minimum."""
def eq(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """x == y. Matches torch.eq."""
def ne(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """x != y. Matches torch.ne."""
def lt(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """x < y. Matches torch.lt."""
def le(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """x <= y. Matches torch.le."""
def gt(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """x > y. Matches torch.gt."""
def ge(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """x >= y. Matches torch.ge."""
def logical_and(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """Whether neither is 0. Matches torch.logical_and."""
def logical_or(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """Whether either is not 0. Matches torch.logical_or."""
def logical_xor(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """Whether exactly one is 0. Matches torch.logical_xor."""
def bitwise_and(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """The bits set in both. Matches torch.bitwise_and."""
def bitwise_or(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """The bits set in either. Matches torch.bitwise_or."""
def bitwise_xor(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """The bits set in exactly one. Matches torch.bitwise_xor."""
def bitwise_left_shift(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """x shifted left by y bits. A count outside the dtype's width gives 0. Matches torch.bitwise_left_shift."""
def bitwise_right_shift(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """x shifted right by y bits, and filled with its sign. Matches torch.bitwise_right_shift."""
def multiply_high(x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """The upper half of the product that has twice the dtype's width."""
def where(condition: Array, x: Array | float, y: Array | float, *, out: Array | None = None) -> Array:
    """x where the condition holds, and y elsewhere. Matches torch.where."""
def masked_fill(x: Array, mask: Array, value: Array | float, *, out: Array | None = None) -> Array:
    """value where the mask holds, and x elsewhere, in x's dtype. Matches torch.masked_fill."""
def lerp(x: Array | float, end: Array | float, weight: Array | float, *, out: Array | None = None) -> Array:
    """x + weight * (end - x). Matches torch.lerp."""
def clamp(x: Array, min: Array | float | None = None, max: Array | float | None = None, *, out: Array | None = None) -> Array:
    """Raises x to min, then lowers it to max. Either may be left out. Matches torch.clamp."""
def clamp_min(x: Array, min: Array | float, *, out: Array | None = None) -> Array:
    """Raises x to min. Matches torch.clamp_min."""
def clamp_max(x: Array, max: Array | float, *, out: Array | None = None) -> Array:
    """Lowers x to max. Matches torch.clamp_max."""
def nan_to_num(x: Array, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None, out: Array | None = None) -> Array:
    """Replaces NaN and the infinities; those by default with the dtype's extremes. Matches torch.nan_to_num."""
def astype(x: Array, dtype: object, *, out: Array | None = None) -> Array:
    """Converts to a dtype. Matches torch.Tensor.to."""
def bitcast(x: Array, dtype: object, *, out: Array | None = None) -> Array:
    """The same bits, read as another dtype of that size."""
def bias_relu(x: Array, bias: Array | float, *, out: Array | None = None) -> Array:
    """relu(x + bias)."""
def leaky_relu(x: Array, *, negative_slope: float = 0.01, out: Array | None = None) -> Array:
    """x where it is positive, and x * negative_slope elsewhere. Matches torch.nn.functional.leaky_relu."""
def elu(x: Array, *, alpha: float = 1.0, out: Array | None = None) -> Array:
    """x where it is positive, and alpha * expm1(x) elsewhere. Matches torch.nn.functional.elu."""
def gelu(x: Array, *, approximate: str = "none", out: Array | None = None) -> Array:
    """x times the normal distribution function, or with "tanh" its usual approximation. Matches torch.nn.functional.gelu."""
def softplus(x: Array, *, beta: float = 1.0, threshold: float = 20.0, out: Array | None = None) -> Array:
    """log1p(exp(beta * x)) / beta, or x where beta * x passes the threshold. Matches torch.nn.functional.softplus."""
def hardtanh(x: Array, *, min_val: float = -1.0, max_val: float = 1.0, out: Array | None = None) -> Array:
    """Clamps x, in its own dtype. Matches torch.nn.functional.hardtanh."""
def sum(x: Array, axis: int | Sequence[int] | None = None, *, keepdims: bool = False, dim: int | Sequence[int] | None = None, keepdim: bool | None = None, out: Array | None = None) -> Array:
    """The sum. Matches torch.sum."""
def mean(x: Array, axis: int | Sequence[int] | None = None, *, keepdims: bool = False, dim: int | Sequence[int] | None = None, keepdim: bool | None = None, out: Array | None = None) -> Array:
    """The mean. Matches torch.mean."""
def prod(x: Array, axis: int | Sequence[int] | None = None, *, keepdims: bool = False, dim: int | Sequence[int] | None = None, keepdim: bool | None = None, out: Array | None = None) -> Array:
    """The product. Matches torch.prod."""
def max(x: Array, axis: int | Sequence[int] | None = None, *, keepdims: bool = False, dim: int | Sequence[int] | None = None, keepdim: bool | None = None, out: Array | None = None) -> Array:
    """The greatest element, or NaN if there is one. Matches torch.amax."""
def min(x: Array, axis: int | Sequence[int] | None = None, *, keepdims: bool = False, dim: int | Sequence[int] | None = None, keepdim: bool | None = None, out: Array | None = None) -> Array:
    """The least element, or NaN if there is one. Matches torch.amin."""
def argmax(x: Array, axis: int | Sequence[int] | None = None, *, keepdims: bool = False, dim: int | Sequence[int] | None = None, keepdim: bool | None = None, out: Array | None = None) -> Array:
    """The position of the first NaN, or else of the first greatest element. Matches torch.argmax."""
def argmin(x: Array, axis: int | Sequence[int] | None = None, *, keepdims: bool = False, dim: int | Sequence[int] | None = None, keepdim: bool | None = None, out: Array | None = None) -> Array:
    """The position of the first NaN, or else of the first least element. Matches torch.argmin."""
def nanargmax(x: Array, axis: int | Sequence[int] | None = None, *, keepdims: bool = False, dim: int | Sequence[int] | None = None, keepdim: bool | None = None, out: Array | None = None) -> Array:
    """As argmax, but skips NaN; 0 if there is nothing else."""
def nanargmin(x: Array, axis: int | Sequence[int] | None = None, *, keepdims: bool = False, dim: int | Sequence[int] | None = None, keepdim: bool | None = None, out: Array | None = None) -> Array:
    """As argmin, but skips NaN; 0 if there is nothing else."""
def all(x: Array, axis: int | Sequence[int] | None = None, *, keepdims: bool = False, dim: int | Sequence[int] | None = None, keepdim: bool | None = None, out: Array | None = None) -> Array:
    """Whether no element is 0. Matches torch.all."""
def any(x: Array, axis: int | Sequence[int] | None = None, *, keepdims: bool = False, dim: int | Sequence[int] | None = None, keepdim: bool | None = None, out: Array | None = None) -> Array:
    """Whether some element is not 0. Matches torch.any."""
def count_nonzero(x: Array, axis: int | Sequence[int] | None = None, *, keepdims: bool = False, dim: int | Sequence[int] | None = None, keepdim: bool | None = None, out: Array | None = None) -> Array:
    """How many elements are not 0. Matches torch.count_nonzero."""
def logsumexp(x: Array, axis: int | Sequence[int] | None = None, *, keepdims: bool = False, dim: int | Sequence[int] | None = None, keepdim: bool | None = None, out: Array | None = None) -> Array:
    """log(sum(exp(x))), without overflow. Matches torch.logsumexp."""
def var(x: Array, axis: int | Sequence[int] | None = None, *, keepdims: bool = False, correction: float = 0, dim: int | Sequence[int] | None = None, keepdim: bool | None = None, out: Array | None = None) -> Array:
    """The variance: squared deviations from the mean, over their count less the correction. Matches torch.var."""
def std(x: Array, axis: int | Sequence[int] | None = None, *, keepdims: bool = False, correction: float = 0, dim: int | Sequence[int] | None = None, keepdim: bool | None = None, out: Array | None = None) -> Array:
    """The square root of var. Matches torch.std."""
def vector_norm(x: Array, axis: int | Sequence[int] | None = None, *, keepdims: bool = False, ord: float = 2, dim: int | Sequence[int] | None = None, keepdim: bool | None = None, out: Array | None = None) -> Array:
    """sum(abs(x) ** ord) ** (1 / ord), with the usual cases for 0 and infinity. Matches torch.linalg.vector_norm."""
def cumsum(x: Array, axis: int | None = None, *, dim: int | None = None, out: Array | None = None) -> Array:
    """The sum of each element and those before it. Matches torch.cumsum."""
def cumprod(x: Array, axis: int | None = None, *, dim: int | None = None, out: Array | None = None) -> Array:
    """The product of each element and those before it. Matches torch.cumprod."""
def softmax(x: Array, axis: int = -1, *, dim: int | None = None, out: Array | None = None) -> Array:
    """exp(x) over its sum along the axis. Matches torch.softmax."""
def log_softmax(x: Array, axis: int = -1, *, dim: int | None = None, out: Array | None = None) -> Array:
    """x less its logsumexp along the axis. Matches torch.log_softmax."""
def layer_norm(x: Array, weight: Array | None = None, bias: Array | None = None, *, eps: float = 1e-5, out: Array | None = None) -> Array:
    """(x - mean) / sqrt(var + eps) * weight + bias, over the last axis or all of the weight's. Matches torch.nn.functional.layer_norm."""
def rms_norm(x: Array, weight: Array | None = None, *, eps: float = 1e-6, out: Array | None = None) -> Array:
    """x / sqrt(mean(x * x) + eps) * weight, over the last axis or all of the weight's. Matches torch.nn.functional.rms_norm."""
def cross_entropy(logits: Array, target: Array, *, ignore_index: int = -100, reduction: str = "mean", out: Array | None = None) -> Array:
    """-log_softmax(logits) at each target, with the classes on the last axis. Matches torch.nn.functional.cross_entropy."""
def batch_norm(x: Array, running_mean: Array | None = None, running_var: Array | None = None, weight: Array | None = None, bias: Array | None = None, *, training: bool = False, momentum: float = 0.1, eps: float = 1e-5, out: Any | None = None) -> Any:
    """Normalises each channel, by the running statistics or in training by its own. It then also gives the new running_mean and running_var, if it has any. Matches torch.nn.functional.batch_norm."""
def group_norm(x: Array, num_groups: int, weight: Array | None = None, bias: Array | None = None, *, eps: float = 1e-5, out: Array | None = None) -> Array:
    """Normalises each group of an image's channels. Matches torch.nn.functional.group_norm."""
def instance_norm(x: Array, weight: Array | None = None, bias: Array | None = None, *, eps: float = 1e-5, out: Array | None = None) -> Array:
    """Normalises each channel of each image. Matches torch.nn.functional.instance_norm."""
def copy(x: Array, *, out: Array | None = None) -> Array:
    """A compact copy, or with out, x broadcast and converted into any view. Matches torch.clone."""
def concat(arrays: Sequence[Array], axis: int | None = None, *, dim: int | None = None, out: Array | None = None) -> Array:
    """The arrays end to end along the axis. Matches torch.cat."""
def pad(x: Array, widths: int | Sequence[int], value: Array | float = 0, *, out: Array | None = None) -> Array:
    """x with value around it. Each pair of widths is for one axis, the last first. A negative one cuts. Matches torch.nn.functional.pad."""
def roll(x: Array, shift: int, axis: int = -1, *, dim: int | None = None, out: Array | None = None) -> Array:
    """Moves each element shift places along the axis, and those that leave one end to the other. Matches torch.roll."""
def unfold(x: Array, size: int, step: int = 1, axis: int = -1, *, dim: int | None = None, out: Array | None = None) -> Array:
    """Windows of size elements along the axis, step apart. A new last axis runs along each. Matches torch.Tensor.unfold."""
def slice_scatter(x: Array, source: Array | float, axis: int = 0, start: int | None = None, stop: int | None = None, step: int = 1, *, dim: int | None = None, out: Array | None = None) -> Array:
    """x with source in the place of a slice. With out=x, only that slice is written. Matches torch.slice_scatter."""
def positions(x: Array, axis: int | None = None, *, dim: int | None = None, out: Array | None = None) -> Array:
    """Each element's position along the axis. Only x's shape is read."""
def take(table: Array, indices: Array, axis: int = 0, *, dim: int | None = None, out: Array | None = None) -> Array:
    """The table's entries along the axis at each index. Negative ones count from the end. Matches torch.index_select."""
def index_select(x: Array, indices: Array, axis: int = 0, *, dim: int | None = None, out: Array | None = None) -> Array:
    """As take, but a negative index is an error. Matches torch.index_select."""
def gather(x: Array, indices: Array, axis: int = 0, *, dim: int | None = None, out: Array | None = None) -> Array:
    """For each index, the element of x at its place, but at that index along the axis. Matches torch.gather."""
def index_copy(x: Array, indices: Array, source: Array | float, axis: int = 0, *, dim: int | None = None, out: Array | None = None) -> Array:
    """x with source's entries along the axis at each index, the last of equal ones. With out=x, only those are written. Matches torch.index_copy."""
def scatter(x: Array, indices: Array, source: Array | float, axis: int = 0, *, dim: int | None = None, out: Array | None = None) -> Array:
    """x with each element of source where gather would read it, the last of several in row-major order. Matches torch.scatter."""
def index_add(x: Array, indices: Array, source: Array | float, axis: int = 0, *, dim: int | None = None, out: Array | None = None) -> Array:
    """x with each of source's entries along the axis added at its index. Matches torch.index_add."""
def index_reduce(x: Array, indices: Array, source: Array | float, axis: int = 0, *, reduce: str, include_self: bool = True, dim: int | None = None, out: Array | None = None) -> Array:
    """As index_add, but reduce is "sum", "prod", "mean", "amax" or "amin". Matches torch.index_reduce."""
def scatter_add(x: Array, indices: Array, source: Array | float, axis: int = 0, *, dim: int | None = None, out: Array | None = None) -> Array:
    """x with each element of source added where gather would read it. Matches torch.scatter_add."""
def scatter_reduce(x: Array, indices: Array, source: Array | float, axis: int = 0, *, reduce: str, include_self: bool = True, dim: int | None = None, out: Array | None = None) -> Array:
    """As scatter_add, with index_reduce's reductions. An element that no index names is kept. Matches torch.scatter_reduce."""
def index_put(x: Array, indices: Array, source: Array | float, *, accumulate: bool = False, out: Array | None = None) -> Array:
    """x after x[tuple(indices)] = source, where the last of equal indices prevails or all are added. Matches torch.index_put."""
def bincount(x: Array, length: int, weights: Array | None = None, *, out: Array | None = None) -> Array:
    """How often x holds each number below length, or the sum of the weights there. Those may have more axes. Matches torch.bincount."""
def max_pool1d(x: Array, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, padding: int | Sequence[int] = 0, dilation: int | Sequence[int] = 1, *, ceil_mode: bool = False, return_indices: bool = False, out: Any | None = None) -> Any:
    """The greatest element of each window, and with return_indices its row-major position. Matches torch.nn.functional.max_pool1d."""
def avg_pool1d(x: Array, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, padding: int | Sequence[int] = 0, *, ceil_mode: bool = False, count_include_pad: bool = True, divisor_override: int | None = None, out: Array | None = None) -> Array:
    """The mean of each window. Matches torch.nn.functional.avg_pool1d."""
def adaptive_max_pool1d(x: Array, output_size: int | Sequence[int], *, return_indices: bool = False, out: Any | None = None) -> Any:
    """The greatest element of each of output_size windows that cover x. Matches torch.nn.functional.adaptive_max_pool1d."""
def adaptive_avg_pool1d(x: Array, output_size: int | Sequence[int], *, out: Array | None = None) -> Array:
    """The mean of each of output_size windows that cover x. Matches torch.nn.functional.adaptive_avg_pool1d."""
def max_pool2d(x: Array, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, padding: int | Sequence[int] = 0, dilation: int | Sequence[int] = 1, *, ceil_mode: bool = False, return_indices: bool = False, out: Any | None = None) -> Any:
    """The greatest element of each window, and with return_indices its row-major position. Matches torch.nn.functional.max_pool2d."""
def avg_pool2d(x: Array, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, padding: int | Sequence[int] = 0, *, ceil_mode: bool = False, count_include_pad: bool = True, divisor_override: int | None = None, out: Array | None = None) -> Array:
    """The mean of each window. Matches torch.nn.functional.avg_pool2d."""
def adaptive_max_pool2d(x: Array, output_size: int | Sequence[int], *, return_indices: bool = False, out: Any | None = None) -> Any:
    """The greatest element of each of output_size windows that cover x. Matches torch.nn.functional.adaptive_max_pool2d."""
def adaptive_avg_pool2d(x: Array, output_size: int | Sequence[int], *, out: Array | None = None) -> Array:
    """The mean of each of output_size windows that cover x. Matches torch.nn.functional.adaptive_avg_pool2d."""
def max_pool3d(x: Array, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, padding: int | Sequence[int] = 0, dilation: int | Sequence[int] = 1, *, ceil_mode: bool = False, return_indices: bool = False, out: Any | None = None) -> Any:
    """The greatest element of each window, and with return_indices its row-major position. Matches torch.nn.functional.max_pool3d."""
def avg_pool3d(x: Array, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, padding: int | Sequence[int] = 0, *, ceil_mode: bool = False, count_include_pad: bool = True, divisor_override: int | None = None, out: Array | None = None) -> Array:
    """The mean of each window. Matches torch.nn.functional.avg_pool3d."""
def adaptive_max_pool3d(x: Array, output_size: int | Sequence[int], *, return_indices: bool = False, out: Any | None = None) -> Any:
    """The greatest element of each of output_size windows that cover x. Matches torch.nn.functional.adaptive_max_pool3d."""
def adaptive_avg_pool3d(x: Array, output_size: int | Sequence[int], *, out: Array | None = None) -> Array:
    """The mean of each of output_size windows that cover x. Matches torch.nn.functional.adaptive_avg_pool3d."""
def interpolate(x: Array, size: int | Sequence[int], *, mode: str = "nearest", align_corners: bool = False, out: Array | None = None) -> Array:
    """x with that size along the axes after its second. The mode is "nearest", "nearest-exact" or "linear". Matches torch.nn.functional.interpolate."""
def sort(x: Array, axis: int = -1, *, descending: bool = False, dim: int | None = None, out: tuple[Array, Array] | None = None) -> tuple[Array, Array]:
    """The elements in order along the axis, and the positions that they came from. Matches torch.sort."""
def argsort(x: Array, axis: int = -1, *, descending: bool = False, dim: int | None = None, out: Array | None = None) -> Array:
    """The positions that sort gives. Matches torch.argsort."""
def topk(x: Array, k: int, axis: int = -1, *, largest: bool = True, dim: int | None = None, out: tuple[Array, Array] | None = None) -> tuple[Array, Array]:
    """The k greatest elements along the axis, in order, and their positions. Matches torch.topk."""
def searchsorted(x: Array, values: Array | float, *, right: bool = False, out: Array | None = None) -> Array:
    """The first place, or the last, where each value could go in the sorted last axis of x. Matches torch.searchsorted."""
def cummax(x: Array, axis: int | None = None, *, dim: int | None = None, out: tuple[Array, Array] | None = None) -> tuple[Array, Array]:
    """The greatest of each element and those before it, and its last position. Matches torch.cummax."""
def cummin(x: Array, axis: int | None = None, *, dim: int | None = None, out: tuple[Array, Array] | None = None) -> tuple[Array, Array]:
    """The least of each element and those before it, and its last position. Matches torch.cummin."""
def rand_like(x: Array, *, seed: Array | int | None = None, offset: int = 0, out: Array | None = None) -> Array:
    """Uniform numbers from 0 to under 1, with x's shape and dtype. Matches torch.rand_like."""
def randn_like(x: Array, *, seed: Array | int | None = None, offset: int = 0, out: Array | None = None) -> Array:
    """Normal numbers of mean 0 and variance 1, with x's shape and dtype. Matches torch.randn_like."""
def randint_like(x: Array, low: int, high: int, *, seed: Array | int | None = None, offset: int = 0, out: Array | None = None) -> Array:
    """Uniform integers from low to under high, with x's shape and dtype. Matches torch.randint_like."""
def dropout(x: Array, p: float = 0.5, *, seed: Array | int | None = None, offset: int = 0, out: Array | None = None) -> Array:
    """x / (1 - p), but 0 where rand_like's float32 number is less than p. Matches torch.nn.functional.dropout."""
def multinomial(x: Array, num_samples: int, *, replacement: bool = False, seed: Array | int | None = None, offset: int = 0, out: Array | None = None) -> Array:
    """Positions along the last axis, each drawn by its weight in x. Matches torch.multinomial."""
def sample(logits: Array, temperature: Array | float = 1.0, top_k: int | None = None, top_p: Array | float | None = None, *, seed: Array | int | None = None, offset: int = 0, out: Array | None = None) -> Array:
    """One position for each row, by softmax(logits / temperature), among the top_k greatest, and of those the fewest that have the chance top_p."""
def matmul(a: Array, b: Array, *, tf32: bool = False, out: Array | None = None) -> Array:
    """The matrix product over the last two axes. The others broadcast, and either may be a vector. Matches torch.matmul."""
def linear(x: Array, weight: Array, bias: Array | None = None, *, tf32: bool = False, out: Array | None = None) -> Array:
    """x @ weight.T + bias. Matches torch.nn.functional.linear."""
def grouped_matmul(x: Array, weights: Array, ends: Array, *, out: Array | None = None) -> Array:
    """Multiplies the rows of x from ends[g - 1] to before ends[g] by weights[g]. With one matrix of weights the groups cut K, and each has a result."""
def linear_cross_entropy(x: Array, weight: Array, target: Array, *, ignore_index: int = -100, reduction: str = "mean", label_smoothing: float = 0.0, softcap: float | None = None, out: Array | None = None) -> Array:
    """cross_entropy(linear(x, weight), target), which holds the logits of only some rows at a time."""
def quantize(weight: Array, format: str, group: int | None = None, *, zero_points: bool = False, out: Any | None = None) -> Any:
    """The weight as "int4", "int8" or "fp8", with a scale for each group along a row."""
def dequantize(values: Array, scales: Array, zeros: Array | None = None, *, out: Array | None = None) -> Array:
    """(values - zeros) * scales: the weight that quantize's results stand for."""
def quantized_linear(x: Array, values: Array, scales: Array, zeros: Array | None = None, bias: Array | None = None, *, out: Array | None = None) -> Array:
    """linear with the weight dequantize(values, scales, zeros), which is not stored."""
def scaled_matmul(a: Array, b: Array, a_scales: Array | None = None, b_scales: Array | None = None, bias: Array | None = None, dtype: object | None = None, *, fast: bool = False, out: Array | None = None) -> Array:
    """(a * a_scales) @ (b * b_scales) + bias for float8 or int8, with scales for the whole, for rows and columns, or for blocks."""
def conv1d(x: Array, weight: Array, bias: Array | None = None, *, stride: int | Sequence[int] = 1, padding: int | Sequence[int] = 0, dilation: int | Sequence[int] = 1, tf32: bool = False, groups: int = 1, out: Array | None = None) -> Array:
    """Each filter's sum over each window of the zero-padded image, plus bias. Keeps x's layout. Matches torch.nn.functional.conv1d."""
def conv2d(x: Array, weight: Array, bias: Array | None = None, *, stride: int | Sequence[int] = 1, padding: int | Sequence[int] = 0, dilation: int | Sequence[int] = 1, tf32: bool = False, groups: int = 1, out: Array | None = None) -> Array:
    """Each filter's sum over each window of the zero-padded image, plus bias. Keeps x's layout. Matches torch.nn.functional.conv2d."""
def conv3d(x: Array, weight: Array, bias: Array | None = None, *, stride: int | Sequence[int] = 1, padding: int | Sequence[int] = 0, dilation: int | Sequence[int] = 1, tf32: bool = False, groups: int = 1, out: Array | None = None) -> Array:
    """Each filter's sum over each window of the zero-padded image, plus bias. Keeps x's layout. Matches torch.nn.functional.conv3d."""
def conv_transpose1d(x: Array, weight: Array, bias: Array | None = None, *, stride: int | Sequence[int] = 1, padding: int | Sequence[int] = 0, dilation: int | Sequence[int] = 1, tf32: bool = False, groups: int = 1, output_padding: int | Sequence[int] = 0, out: Array | None = None) -> Array:
    """Adds each element of x, times its channel's filters, to a window of the result. Matches torch.nn.functional.conv_transpose1d."""
def conv_transpose2d(x: Array, weight: Array, bias: Array | None = None, *, stride: int | Sequence[int] = 1, padding: int | Sequence[int] = 0, dilation: int | Sequence[int] = 1, tf32: bool = False, groups: int = 1, output_padding: int | Sequence[int] = 0, out: Array | None = None) -> Array:
    """Adds each element of x, times its channel's filters, to a window of the result. Matches torch.nn.functional.conv_transpose2d."""
def conv_transpose3d(x: Array, weight: Array, bias: Array | None = None, *, stride: int | Sequence[int] = 1, padding: int | Sequence[int] = 0, dilation: int | Sequence[int] = 1, tf32: bool = False, groups: int = 1, output_padding: int | Sequence[int] = 0, out: Array | None = None) -> Array:
    """Adds each element of x, times its channel's filters, to a window of the result. Matches torch.nn.functional.conv_transpose3d."""
def attention(q: Array, k: Array, v: Array, *, causal: bool = False, scale: float | None = None, key_lengths: Array | None = None, mask: Array | None = None, window: int | None = None, softcap: float | None = None, sinks: Array | None = None, dropout: float = 0.0, seed: Array | int | None = None, offset: int = 0, query_offsets: Array | None = None, key_offsets: Array | None = None, page_table: Array | None = None, return_lse: bool = False, out: Any | None = None) -> Any:
    """softmax(scale * q @ k.mT) @ v over (batch, heads, length, size). If causal, the last query lines up with the last key. Matches torch.nn.functional.scaled_dot_product_attention."""
