"""NumPy's products."""

import math
from typing import Any

from tilery._graph import ops, views
from tilery._graph.builder import UnsupportedError, Value, integers
from tilery._trace.numpy.oracle import Oracle, translation


def _promoted(ask: Oracle, *operands: Any) -> list[Value]:
    if any(type(x) is not Value for x in operands):
        raise UnsupportedError("a product of anything but arrays")
    dtype = ask("concatenate", list(operands))
    return [x.to(dtype) for x in operands]


def _contracted(a: Value, b: Value, batch: int, count: int) -> Value:
    """Both start with the batch axes. The last `count` axes of `a` meet the next ones of `b`."""
    rows, columns = a.shape[batch : a.ndim - count], b.shape[batch + count :]
    if (inner := a.shape[a.ndim - count :]) != b.shape[batch : batch + count]:
        raise ValueError(f"the summed extents must be the same, got {a.shape} and {b.shape}")
    left = views.reshape(a, *a.shape[:batch], math.prod(rows), math.prod(inner))
    right = views.reshape(b, *b.shape[:batch], math.prod(inner), math.prod(columns))
    product = ops.matmul(left, right) if count else left * right
    return views.reshape(product, (*product.shape[:batch], *rows, *columns))


@translation
def _matmul(ask: Oracle, a: Any, b: Any) -> Any:
    return ops.matmul(*_promoted(ask, a, b))


@translation
def _matvec(ask: Oracle, a: Any, b: Any) -> Any:
    a, b = _promoted(ask, a, b)
    if a.ndim < 2 or b.ndim < 1:
        raise UnsupportedError(f"matvec of the ranks {a.ndim} and {b.ndim}")
    return views.select(ops.matmul(a, views.expand_dims(b, -1)), -1, 0)


@translation
def _vecmat(ask: Oracle, a: Any, b: Any) -> Any:
    a, b = _promoted(ask, a, b)
    if a.ndim < 1 or b.ndim < 2:
        raise UnsupportedError(f"vecmat of the ranks {a.ndim} and {b.ndim}")
    return views.select(ops.matmul(views.expand_dims(a, -2), b), -2, 0)


@translation
def _vecdot(ask: Oracle, a: Any, b: Any) -> Any:
    a, b = _promoted(ask, a, b)
    if a.ndim < 1 or a.shape[-1:] != b.shape[-1:]:
        raise UnsupportedError(f"vecdot of the shapes {a.shape} and {b.shape}")
    return ops.sum(a.widened() * b.widened(), -1).to(a.dtype)


@translation
def _tensordot(ask: Oracle, a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = _promoted(ask, a, b)
    if views.is_integer(axes):
        return _contracted(a, b, 0, axes)
    left, right = map(integers, axes)
    a = views.move_axes(a, left, range(-len(left), 0))
    return _contracted(a, views.move_axes(b, right, range(len(left))), 0, len(left))


@translation
def _dot(ask: Oracle, a: Any, b: Any) -> Any:
    a, b = _promoted(ask, a, b)
    if 0 in (a.ndim, b.ndim):
        return a * b
    return ops.matmul(a, b) if b.ndim <= 2 else _tensordot(ask, a, b, (-1, -2))


@translation
def _outer(ask: Oracle, a: Any, b: Any) -> Any:
    a, b = _promoted(ask, a, b)
    return views.reshape(a, -1, 1) * views.reshape(b, -1)


def _labels(subscripts: str, operands: list[Value]) -> tuple[list[list[str]], list[str]]:
    """The label of each axis of each operand, and of the result. Digits label those under `...`."""
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")

    def spelt(term: str, spare: int) -> list[str]:
        before, dots, after = term.partition("...")
        return [*before, *(map(str, range(spare)[::-1]) if dots else ()), *after]

    terms = given.split(",")
    spares = [
        x.ndim - len(term.replace("...", "")) for term, x in zip(terms, operands, strict=True)
    ]
    inputs = [spelt(term, spare) for term, spare in zip(terms, spares, strict=True)]
    if not arrow:
        wanted = "..." + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))
    result = spelt(wanted, max(spares))
    known = {label for labels in inputs for label in labels}
    is_valid = given.translate(dict.fromkeys(map(ord, ",."))).isalpha() and known >= {*result}
    is_valid &= all(label in result for label in known if label.isdigit())
    is_valid &= [len({*labels}) for labels in inputs] == [x.ndim for x in operands]
    if not is_valid or len({*result}) != len(result):
        raise UnsupportedError(f"einsum of {subscripts!r}")
    return inputs, result


def _arranged(x: Value, labels: list[str], order: list[str]) -> Value:
    """Sums the axes that are not in `order`, and puts the others in it."""
    if summed := [axis for axis, label in enumerate(labels) if label not in order]:
        x = ops.sum(x, summed).to(x.dtype)
    kept = [label for label in labels if label in order]
    return views.permute(x, [kept.index(label) for label in order])


@translation
def _einsum(ask: Oracle, subscripts: Any, *operands: Any, optimize: Any = False) -> Any:
    if not isinstance(subscripts, str):
        raise UnsupportedError("einsum with lists of axes")
    x, *others = arrays = _promoted(ask, *operands)
    (labels, *later), result = _labels(subscripts, arrays)
    if not others and len(result) == x.ndim:
        raise UnsupportedError("an einsum that gives a view")
    for y in others:
        theirs = later.pop(0)
        needed = {*result, *(label for each in later for label in each)}
        batch = [c for c in labels if c in theirs and c in needed]
        inner = [c for c in labels if c in theirs and c not in needed]
        rows = [c for c in labels if c not in theirs and c in needed]
        columns = [c for c in theirs if c not in labels and c in needed]
        a, b = (
            _arranged(x, labels, batch + rows + inner),
            _arranged(y, theirs, batch + inner + columns),
        )
        x, labels = _contracted(a, b, len(batch), len(inner)), batch + rows + columns
    return _arranged(x, labels, result)
