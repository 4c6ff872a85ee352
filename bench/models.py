"""Times whole models on tilery, beside eager PyTorch and Inductor.

A training step is forward, backward and fused AdamW. The ratio is eager's time over a contender's,
and the error is how far its first result is from eager's, as a share of that result's size.
"""

import argparse
import collections
import contextlib
import dataclasses
import gc
import json
import math
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from bench.workloads import WORKLOADS, Workload, rewind

# Rounding to bfloat16 at other places moves a deep model's result by a few hundredths.
_MOST_ERROR = {torch.float32: 1e-2, torch.bfloat16: 1e-1}
_PEERS = ("eager", "inductor", "inductor-graphs")


def _fused(model: Any) -> Any:
    # tilery is imported only here, so that the peers can run where it is not built.
    import tilery as ty

    return ty.fuse(model)


def _patched(model: Any) -> Any:
    import tilery as ty

    ty.nn.patch(model)
    return model


_CONTENDERS: dict[str, Callable[[Any], Any]] = {
    "eager": lambda model: model,
    "tilery": lambda model: torch.compile(
        model, backend="tilery", dynamic=False, options={"fallback": False}
    ),
    "tilery-graphs": lambda model: torch.compile(
        model, backend="tilery", dynamic=False, mode="reduce-overhead"
    ),
    "fuse": _fused,
    "patch": _patched,
    "inductor": lambda model: torch.compile(model, dynamic=False),
    "inductor-graphs": lambda model: torch.compile(model, dynamic=False, mode="reduce-overhead"),
}


@dataclasses.dataclass
class Timing:
    milliseconds: float
    first_call_seconds: float
    peak_gibibytes: float
    """Of GPU memory."""


def measure(work: Workload, contender: str, steps: int) -> tuple[Timing, torch.Tensor]:
    """Also gives the first step's loss, or the model's first result."""
    model, inputs = work.make()
    forward, on_gpu = _CONTENDERS[contender](model), work.device == "cuda"
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

    def step() -> tuple[float, torch.Tensor]:
        rewind(inputs)
        if on_gpu:
            torch.cuda.synchronize()
        start = time.perf_counter()
        autocast = torch.autocast("cuda", torch.bfloat16) if on_gpu else contextlib.nullcontext()
        with autocast if work.trains else torch.no_grad():
            result = forward(**inputs)[0]
        if work.trains:
            result.backward()
            optimizer.step()
            optimizer.zero_grad()
        if on_gpu:
            torch.cuda.synchronize()
        return time.perf_counter() - start, result.detach()

    first_call, result = step()
    result = result.to("cpu", torch.float64)
    for _ in range(3):
        step()
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    seconds = statistics.median(step()[0] for _ in range(steps))
    peak = torch.cuda.max_memory_allocated() / 2**30 if on_gpu else math.nan
    return Timing(seconds * 1e3, first_call, peak), result


def summarise(rows: list[dict[str, Any]]) -> None:
    """For each kind of row, the time of the best peer that ran over that of the backend."""
    leads = collections.defaultdict(list)
    for ours in (row for row in rows if row["contender"] == "tilery"):
        peers = [x for x in rows if x["label"] == ours["label"] and x["contender"] in _PEERS]
        best = min(peer["milliseconds"] for peer in peers)
        leads[ours["label"].split()[0]].append(best / ours["milliseconds"])
    for kind, ratios in leads.items():
        mean = statistics.geometric_mean(ratios)
        print(f"{kind}, over the best peer: geometric mean {mean:.2f}, worst {min(ratios):.2f}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.models", description=__doc__)
    parser.add_argument("filters", nargs="*", type=re.compile, help="such as '^training gpt2'")
    others = [name for name in _CONTENDERS if name != "eager"]
    parser.add_argument("--contenders", nargs="+", choices=others, default=["tilery", "inductor"])
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--json", type=Path, help="also write the results here, after each row")
    options = parser.parse_args()
    rows: list[dict[str, Any]] = []
    print(f"{'':56}{'ms':>9}{'ratio':>7}{'GiB':>7}{'first, s':>10}{'error':>9}")
    for label, work in WORKLOADS.items():
        if options.filters and not any(pattern.search(label) for pattern in options.filters):
            continue
        if work.device == "cuda" and not torch.cuda.is_available():
            print(f"skipped {label}: no GPU")
            continue
        for contender in ["eager", *options.contenders]:
            torch.compiler.reset()
            gc.collect()
            timing, result = measure(work, contender, options.steps)
            if contender == "eager":
                eager, expected = timing, result
            error = float((result - expected).norm() / expected.norm())
            ratio, is_right = (
                eager.milliseconds / timing.milliseconds,
                error <= _MOST_ERROR[work.dtype],
            )
            rows.append(
                {"label": label, "contender": contender, "ratio": ratio, "is_right": is_right}
                | dataclasses.asdict(timing)
            )
            print(
                f"{label:40}{contender:16}{timing.milliseconds:9.2f}{ratio:7.2f}"
                f"{timing.peak_gibibytes:7.2f}{timing.first_call_seconds:10.1f}{error:9.1e}"
                f"{'' if is_right else '  WRONG'}",
                flush=True,
            )
            if options.json:
                options.json.write_text(json.dumps(rows, indent=1))
    summarise(rows)
    return 0 if all(row["is_right"] for row in rows) else 1


if __name__ == "__main__":
    raise SystemExit(main())
