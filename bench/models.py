"""Times whole models on tilery, beside eager PyTorch and Inductor.

A training step is forward, backward and fused AdamW. The ratio is the best peer's time over a
contender's, and the error is how far its first result is from eager's, as a share of that result's
size.
"""

import argparse
import collections
import contextlib
import json
import math
import multiprocessing
import re
import statistics
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench.contenders import CONTENDERS, PEERS, can_run, first_call, later_calls
from bench.workloads import WORKLOADS

Row = dict[str, Any]

# Rounding to bfloat16 at other places moves a deep model's result by a few hundredths.
_MOST_ERROR = {torch.float32: 1e-2, torch.bfloat16: 1e-1}
_TURNS = 3


def measure(labels: list[str], options: argparse.Namespace) -> Iterator[Row]:
    """The contenders take turns, once all have compiled."""
    names = ["eager", *options.contenders]
    runs = [(label, name) for label in labels for name in names if can_run(name, WORKLOADS[label])]
    with contextlib.ExitStack() as stack:
        context = multiprocessing.get_context("spawn")
        processes = {run: stack.enter_context(ProcessPoolExecutor(1, context)) for run in runs}
        firsts = {}
        for run, process in processes.items():
            firsts[run] = process.submit(first_call, *run)
            if not options.together:
                firsts[run].result()
        results = {run: first.result() for run, first in firsts.items()}
        turns = collections.defaultdict(list)
        for run in runs * _TURNS:
            turns[run].append(processes[run].submit(later_calls, *run, options.steps).result())
    times = {run: statistics.median(time for time, _ in turns[run]) for run in runs}
    for run in runs:
        label, name = run
        (seconds, result), (_, expected) = results[run], results[label, "eager"]
        error = float(np.linalg.norm(result - expected) / np.linalg.norm(expected))
        yield {
            "label": label,
            "contender": name,
            "milliseconds": times[run],
            "ratio": min(times.get((label, peer), math.inf) for peer in PEERS) / times[run],
            "peak_gibibytes": turns[run][-1][1],
            "first_call_seconds": seconds,
            "error": error,
            "is_right": error <= _MOST_ERROR[WORKLOADS[label].dtype],
        }


def summarise(rows: list[Row]) -> None:
    leads = collections.defaultdict(list)
    for ours in (row for row in rows if row["contender"] == "tilery"):
        leads[ours["label"].split()[0]].append(ours["ratio"])
    for kind, ratios in leads.items():
        mean = statistics.geometric_mean(ratios)
        print(f"{kind}, over the best peer: geometric mean {mean:.2f}, worst {min(ratios):.2f}")


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.models", description=__doc__)
    parser.add_argument("filters", nargs="*", type=re.compile, help="such as '^training gpt2'")
    others = [name for name in CONTENDERS if name != "eager"]
    parser.add_argument("--contenders", nargs="+", choices=others, default=["tilery", "inductor"])
    parser.add_argument("--steps", type=int, default=5, help=f"in each of {_TURNS} turns")
    parser.add_argument(
        "--together",
        action="store_true",
        help="compile all at once, which needs their memory at once and slows each first call",
    )
    parser.add_argument("--json", type=Path, help="also write the results here, after each row")
    return parser.parse_args()


def main() -> int:
    options = _parse()
    labels = []
    for label, work in WORKLOADS.items():
        if options.filters and not any(pattern.search(label) for pattern in options.filters):
            continue
        if work.device == "cuda" and not torch.cuda.is_available():
            print(f"skipped {label}: no GPU")
        else:
            labels.append(label)
    rows: list[Row] = []
    print(f"{'':56}{'ms':>9}{'ratio':>7}{'GiB':>7}{'first, s':>10}{'error':>9}")
    for group in [labels] if options.together else [[label] for label in labels]:
        for row in measure(group, options):
            rows.append(row)
            print(
                f"{row['label']:40}{row['contender']:16}{row['milliseconds']:9.2f}"
                f"{row['ratio']:7.2f}{row['peak_gibibytes'] or math.nan:7.2f}"
                f"{row['first_call_seconds']:10.1f}{row['error']:9.1e}"
                f"{'' if row['is_right'] else '  WRONG'}",
                flush=True,
            )
        if options.json:
            options.json.write_text(json.dumps({"models": rows}, indent=1))
    summarise(rows)
    return 0 if all(row["is_right"] for row in rows) else 1


if __name__ == "__main__":
    raise SystemExit(main())
