"""Times attention beside PyTorch's own kernels and a compiled FlexAttention.

The ratio is the best peer's time over tilery's. Decoding has no peer: its ratio is the time that
summing the keys and values takes, which only streams them, over tilery's.
"""

import argparse
import dataclasses
import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

import tilery as ty
from bench import timing
from bench.training import trained
from bench.works import Function

# Two bfloat16 results that each round their probabilities differ by this share of their size.
_MOST_ERROR = 2e-2
_PAGE = 16


@dataclasses.dataclass(frozen=True)
class Case:
    kind: str
    shape: tuple[int, int, int, int]
    """(batch, heads, length, size)"""
    key_heads: int = 0
    trains: bool = True
    device: str = "cuda"
    dtype: torch.dtype = torch.bfloat16

    @property
    def label(self) -> str:
        words = [self.device, self.kind, "x".join(map(str, self.shape)), str(self.dtype)[6:]]
        words += [f"on {self.key_heads}"] * bool(self.key_heads) + ["both"] * self.trains
        return " ".join(words)


CASES = [
    Case("causal", (4, 32, 4096, 128)),
    Case("causal", (8, 12, 1024, 64)),
    Case("causal", (2, 32, 2048, 64), 8),
    Case("window", (2, 16, 8192, 128)),
    Case("documents", (1, 16, 16384, 128)),
    Case("softcap", (2, 16, 4096, 128)),
    *(
        Case(kind, shape, trains=False)
        for kind, shape in [
            ("causal", (4, 24, 1531, 128)),
            ("full", (16, 12, 777, 64)),
            ("causal", (4, 32, 2048, 64)),
            ("causal", (4, 32, 2048, 80)),
            ("causal", (2, 8, 4096, 256)),
        ]
    ),
    *(Case("paged", (batch, 32, 4096, 128), 8, trains=False) for batch in (8, 24, 64)),
    *(
        Case("causal", (2, 12, 1024, 64), 0, True, "cpu", x)
        for x in (torch.float32, torch.bfloat16)
    ),
]


def _by_kernel(kernel: SDPBackend, is_causal: bool) -> Function:
    def call(q: Any, k: Any, v: Any) -> Any:
        with sdpa_kernel(kernel):
            grouped = q.shape[1] != k.shape[1]
            return F.scaled_dot_product_attention(q, k, v, is_causal=is_causal, enable_gqa=grouped)

    return call


def _by_flex(length: int, sees: Function, score: Function | None = None) -> Function:
    mask = create_block_mask(lambda _, __, q, k: (k <= q) & sees(q, k), None, None, length, length)
    return functools.partial(
        torch.compile(flex_attention, dynamic=False), score_mod=score, block_mask=mask
    )


def _contenders(case: Case) -> dict[str, Function]:
    length, options, peers = case.shape[2], dict[str, Any](causal=case.kind != "full"), {}
    if case.kind == "window":
        options["window"], peers["flex"] = 1024, _by_flex(length, lambda q, k: q - k < 1024)
    elif case.kind == "documents":
        options["query_offsets"] = torch.tensor([*range(0, length, 1000), length], device="cuda")
        peers["flex"] = _by_flex(length, lambda q, k: q // 1000 == k // 1000)
    elif case.kind == "softcap":
        options["softcap"] = 50.0
        peers["flex"] = _by_flex(length, lambda q, _: q >= 0, lambda x, *_: 50 * (x / 50).tanh())
    else:
        peers["flash"] = _by_kernel(SDPBackend.FLASH_ATTENTION, options["causal"])
        if case.device == "cuda":
            peers["cudnn"] = _by_kernel(SDPBackend.CUDNN_ATTENTION, options["causal"])
    return {"tilery": functools.partial(ty.attention, **options), **peers}


def _check(case: Case, ours: Any, theirs: Any) -> None:
    for got, expected in zip(ours, theirs, strict=True) if case.trains else [(ours, theirs)]:
        error = (got.float() - expected.float()).norm() / expected.float().norm()
        if not error < _MOST_ERROR:
            raise SystemExit(f"{case.label}: tilery's result is off by {error:.2g} of its size")


def prepare(case: Case) -> Callable[[], dict[str, float]]:
    """Compiles and checks. What it returns gives each contender's microseconds."""
    batch, heads, length, size = case.shape
    draw = functools.partial(torch.randn, device=case.device, dtype=case.dtype)
    k, v = (draw(batch, case.key_heads or heads, length, size) for _ in range(2))
    if case.kind == "paged":
        inputs = [
            draw(batch, heads, 1, size),
            *(x.unflatten(2, (-1, _PAGE)).transpose(1, 2).flatten(0, 1) for x in (k, v)),
        ]
        table = torch.randperm(batch * length // _PAGE, device="cuda").view(batch, -1)
        k, v = (x[table].transpose(1, 2).flatten(2, 3) for x in inputs[1:])
        expected = F.scaled_dot_product_attention(inputs[0], k, v, enable_gqa=True)
        both = torch.cat([k, v]).view(-1, 4096)
        functions: dict[str, Function] = {
            "tilery": functools.partial(ty.attention, page_table=table.int()),
            "streaming": lambda *_: ty.sum(both, 1),
        }
    else:
        inputs = [draw(case.shape), k, v, draw(case.shape)][: 3 + case.trains]
        functions = {
            name: trained(f) if case.trains else f for name, f in _contenders(case).items()
        }
        *_, expected = (function(*inputs) for function in functions.values())
    _check(case, functions["tilery"](*inputs), expected)
    if case.device == "cpu":
        return lambda: timing.on_cpu(
            {name: functools.partial(f, *inputs) for name, f in functions.items()}
        )
    # With this many sets of inputs, none is still in the L2 cache when its turn comes.
    count = 1 + 2**27 // sum(x.nbytes for x in inputs)
    return lambda: timing.on_gpu(functions, [[x.clone() for x in inputs] for _ in range(count)])


def line_for(case: Case, times: dict[str, float]) -> str:
    ratio = min(x for name, x in times.items() if name != "tilery") / times["tilery"]
    return f"{case.label:52} {ratio:5.2f}  " + "  ".join(
        f"{name} {x:.1f}" for name, x in times.items()
    )


def chosen(patterns: list[str]) -> Iterator[Case]:
    for case in CASES:
        is_named = not patterns or any(re.search(pattern, case.label) for pattern in patterns)
        if is_named and (case.device == "cpu" or torch.cuda.is_available()):
            yield case


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.attention", description=__doc__)
    parser.add_argument("patterns", nargs="*", help="regular expressions for the rows' labels")
    for case in chosen(parser.parse_args().patterns):
        print(line_for(case, prepare(case)()), flush=True)


if __name__ == "__main__":
    main()
