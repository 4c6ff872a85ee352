"""Seeded rows that look for cliffs: operators and fused programs in any dtype, size and layout,
forward or in both passes, through each interface.
"""

import functools
import math
import random
import re
from collections.abc import Iterator
from typing import Any

import torch

import tilery as ty
from bench import random_rows
from bench.sweep_calls import CALLS, Call, program
from bench.training import with_cotangent
from bench.works import WORKS, Function, Work

# The least and the greatest extent that each letter stands for.
_EXTENTS = {"R": (1, 10**6), "C": (3, 10**6), "n": (1, 32), "c": (1, 256), "o": (1, 256)}
_EXTENTS |= {"d": (4, 32), "h": (4, 256), "w": (4, 256), "@": (64, 64)}
_EXTENTS |= dict.fromkeys("MKN", (1, 4096))
_MOST_ELEMENTS = {"cpu": 2**23, "cuda": 2**27}
_TERMS_FOR_AN_ELEMENT = 32
_DTYPES = ["float32"] * 4 + ["bfloat16"] * 2 + ["float16", "float64", "int32", "int64", "uint8"]
_INTERFACES = ["operator"] * 3 + ["fuse", "backend"]
_WORD = re.compile(r"([^+?<]+)(.*)")


def _words(call: Call) -> list[tuple[str, str]]:
    return [_WORD.findall(word)[0] for word in call.inputs.split()]


def _call(name: str) -> Call:
    return CALLS.get(name) or program(int(name.removeprefix("program")))


def _through(interface: str, call: Call) -> Function:
    if interface == "backend":
        torch.compiler.reset()
        # Otherwise PyTorch's own kernel might be timed as ours.
        strictly = {"fullgraph": True, "options": {"fallback": False}, "dynamic": False}
        return torch.compile(lambda *inputs: call.torch(*inputs), backend="tilery", **strictly)
    return ty.fuse(call.torch) if interface == "fuse" else call.tilery


def _with_values(call: Call, inputs: tuple[torch.Tensor, ...]) -> list[torch.Tensor]:
    pairs = list(zip(_words(call), inputs, strict=True))
    extents = {a: n for (axes, _), x in pairs for a, n in zip(axes, x.shape, strict=True)}

    def made(kind: str, x: torch.Tensor) -> torch.Tensor:
        if kind.startswith("<"):
            return torch.randint(extents[kind[1]], x.shape, device=x.device)
        if not x.is_floating_point():
            # A float32 holds the exponential of each.
            x.remainder_(64)
        return x > 0 if kind == "?" else x.abs_().add_(1) if kind == "+" else x

    return [made(kind, x) for (_, kind), x in pairs]


@functools.lru_cache(1)
def work(label: str) -> Work:
    """`label` is a call's name, an interface and the passes, with slashes between them."""
    name, interface, passes = label.split("/")
    call, trains = _call(name), passes == "both"

    def prepare(*arrays: torch.Tensor) -> list[Any]:
        inputs = _with_values(call, arrays)
        return with_cotangent(name, made, inputs) if trains else inputs

    numpy = None if trains else call.numpy
    slack = WORKS["causal_attention"].slack if name.startswith("attention") else Work.slack
    ours = _through(interface, call)
    made = Work("", ours, call.torch, numpy, trains=trains, prepare=prepare, slack=slack)
    return made


def _shapes(call: Call, draw: random.Random, most: int) -> random_rows.Shapes:
    words = [axes for axes, _ in _words(call)]
    letters = sorted(set("".join(words)) & set(_EXTENTS))
    while True:
        extents = {a: random_rows.extent(draw, *_EXTENTS[a]) for a in letters}
        shapes = tuple(tuple(extents.get(a) or int(a) for a in axes) for axes in words)
        terms = math.prod(extents.values()) / _TERMS_FOR_AN_ELEMENT
        if max(terms, *map(math.prod, shapes)) <= most:
            return shapes


def _result(call: Call, dtype: str, passes: str) -> torch.Tensor | None:
    """PyTorch's, on small inputs. It lacks some dtypes and gradients that tilery has."""
    shapes = [[4 if a in _EXTENTS else int(a) for a in axes] for axes, _ in _words(call)]
    ones = tuple(torch.ones(shape, dtype=getattr(torch, dtype)) for shape in shapes)
    try:
        inputs = _with_values(call, ones)
        inputs[0].requires_grad_(passes == "both")
        result: torch.Tensor = call.torch(*inputs)
        if passes == "both":
            result.sum().backward()
    except RuntimeError:
        return None
    return result


def workloads(seed: int, count: int, device: str) -> Iterator[tuple[str, str, Any, str]]:
    """Each is a work's label, a dtype, the shapes of its inputs and the view of the first."""
    draw = random.Random(seed)
    while count > 0:
        is_program = draw.random() < 0.1
        name = f"program{draw.randrange(10**6)}" if is_program else draw.choice(list(CALLS))
        call, dtype = _call(name), draw.choice(_DTYPES)
        passes = draw.choice(["forward"] * 3 + ["both"])
        if dtype not in call.dtypes or _result(call, dtype, passes) is None:
            continue
        shapes = _shapes(call, draw, _MOST_ELEMENTS[device])
        views = {2: random_rows.VIEWS, 4: ["", "channels_last"]}.get(len(shapes[0]), [""])
        yield f"{name}/{draw.choice(_INTERFACES)}/{passes}", dtype, shapes, draw.choice(views)
        count -= 1
