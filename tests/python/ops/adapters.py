"""Turns the arguments of a torch function into a call of ours, where names or defaults differ."""

import torch

import tilery as ty


class NotOfferedError(Exception):
    """The sample needs an argument that we lack."""


def _with_dtype(function):
    def adapted(x, *arguments, dtype=None, **options):
        if dtype not in (None, x.dtype) or (dtype is not None and not dtype.is_floating_point):
            raise NotOfferedError("dtype")
        return function(x, *arguments, **options)

    return adapted


def _with_alpha(function):
    def adapted(x, y, alpha=1):
        if alpha != 1:
            raise NotOfferedError("alpha")
        return function(x, y)

    return adapted


def _variance(function):
    def adapted(x, unbiased=True, *, correction=None, **options):
        return function(
            x, correction=int(unbiased) if correction is None else correction, **options
        )

    return adapted


def _norm(function, default_eps):
    def adapted(x, shape, *parameters, eps=None):
        eps = default_eps(x.dtype) if eps is None else eps
        if any(each is not None for each in parameters):
            return function(x, *parameters, eps=eps)
        return function(x.flatten(-len(shape)), eps=eps).reshape(x.shape)

    return adapted


def _cross_entropy(logits, target, weight=None, **options):
    if weight is not None:
        raise NotOfferedError("weight")
    if target.dtype.is_floating_point:
        raise NotOfferedError("probabilities")
    return ty.cross_entropy(logits.movedim(min(1, logits.dim() - 1), -1), target, **options)


def _where(x, condition, y):
    if complex in (type(x), type(y)):
        raise NotOfferedError("complex")
    return ty.where(condition, x, y)


def _concat(arrays, dim=0):
    if len({each.dim() for each in arrays}) > 1:
        raise NotOfferedError("empty arrays of another rank")
    return ty.concat(arrays, dim)


def _take_with(function):
    def adapted(x, dim, index):
        result = function(x, index.reshape(-1), dim)
        return result if x.dim() else result.reshape(())

    return adapted


def _copy(x, memory_format=torch.preserve_format):
    if memory_format == torch.preserve_format:
        return ty.copy(x)
    return ty.copy(x, out=torch.empty_like(x, memory_format=memory_format))


def _float32_eps(dtype):
    return torch.finfo(torch.promote_types(dtype, torch.float32)).eps


def _pad(x, widths, mode="constant", value=None):
    return ty.pad(x, widths, 0 if value is None else value)


def _roll(x, shifts, dims=None):
    if dims is None:
        return ty.roll(x.reshape(-1), shifts).reshape(x.shape)
    for shift, axis in zip(shifts, dims, strict=True) if type(dims) is tuple else [(shifts, dims)]:
        x = ty.roll(x, shift, axis)
    return x


def _scatter(x, dim, index, source, reduce=None):
    if reduce is not None:
        raise NotOfferedError("reduce")
    if torch.is_tensor(source):
        source = source[tuple(map(slice, index.shape))]
    return ty.scatter(x, index, source, dim)


ADAPTERS = {
    "add": _with_alpha(ty.add),
    "sub": _with_alpha(ty.sub),
    "prod": _with_dtype(ty.prod),
    "cumsum": _with_dtype(ty.cumsum),
    "cumprod": _with_dtype(ty.cumprod),
    "var": _variance(ty.var),
    "std": _variance(ty.std),
    "logsumexp": lambda x, dim, keepdim=False: ty.logsumexp(x, dim, keepdims=keepdim),
    "layer_norm": _norm(ty.layer_norm, lambda dtype: 1e-5),
    "rms_norm": _norm(ty.rms_norm, _float32_eps),
    "cross_entropy": _cross_entropy,
    "where": _where,
    "concat": _concat,
    "take": _take_with(ty.take),
    "index_select": _take_with(ty.index_select),
    "gather": lambda x, dim, index: ty.gather(x, index, dim),
    "index_copy": lambda x, dim, index, source: ty.index_copy(x, index, source, dim),
    "scatter": _scatter,
    "pad": _pad,
    "roll": _roll,
    "copy": _copy,
}
