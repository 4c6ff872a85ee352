"""torch.compile as a peer, and the filling of all compile caches by several processes at once."""

import contextlib
import fcntl
import multiprocessing
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import torch

from bench.rows import Row
from bench.works import Function


def compiled(row: Row) -> Function:
    torch.compiler.reset()
    tuned = row.device == "cuda" and row.work.flops is None
    options = {"coordinate_descent_tuning": tuned, "compile_threads": 1}
    return row.whole(torch.compile(row.work.torch, dynamic=False, options=options))


def _take_turns_at_timing(lock_path: str) -> None:
    """A peer that was tuned on a contended GPU would be slower than it should be."""
    from torch._inductor.runtime.benchmarking import benchmarker

    benchmark = benchmarker.benchmark_gpu

    def alone(*arguments: Any, **options: Any) -> Any:
        with Path(lock_path).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return benchmark(*arguments, **options)

    benchmarker.benchmark_gpu = alone


def _compile(row: Row, peer: bool) -> str:
    inputs = row.inputs()
    # Measuring meets the same error again, and reports it.
    with contextlib.suppress(OSError, RuntimeError, TypeError, ValueError):
        row.whole(row.work.ours())(*inputs)
    if peer and row.has_compiled_peer:
        compiled(row)(*inputs)
    del inputs
    if row.device == "cuda":
        torch.cuda.empty_cache()
    return row.label


def warm(rows: Sequence[Row], jobs: int, peer: bool) -> None:
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.NamedTemporaryFile() as lock,
        ProcessPoolExecutor(jobs, context, _take_turns_at_timing, (lock.name,)) as pool,
    ):
        tasks = [pool.submit(_compile, row, peer) for row in rows]
        for done, task in enumerate(as_completed(tasks), 1):
            print(f"[{done}/{len(rows)}] compiled {task.result()}", file=sys.stderr)
