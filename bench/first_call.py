"""The time of a kernel's first call in a new process, with an empty cache and with a filled one."""

import json
import os
import subprocess
import sys
import tempfile
import time

import torch

from bench.rows import ROWS, Row


def measure() -> dict[str, dict[str, float]]:
    """Milliseconds for each memory-bound row, "cold" and "from disk". The first opens NVRTC too."""
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "TILERY_CACHE_DIR": folder}
        command = [sys.executable, "-m", "bench.first_call"]
        cold, warm = (
            json.loads(subprocess.check_output(command, env=environment)) for _ in range(2)
        )
    return {label: {"cold": cold[label], "from disk": warm[label]} for label in cold}


def _milliseconds(row: Row) -> float:
    inputs, function = row.inputs(), row.work.ours()
    # So that the allocator already holds memory for the outputs and the workspace.
    held = [torch.empty_like(inputs[0]) for _ in range(2)]
    held += [torch.empty(size, dtype=torch.uint8, device="cuda") for size in (1, 1 << 22)]
    del held
    torch.cuda.synchronize()
    start = time.perf_counter()
    function(*inputs)
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e3


if __name__ == "__main__":
    rows = [row for row in ROWS if row.group == "memory"]
    print(json.dumps({row.label: _milliseconds(row) for row in rows if not row.work.missing()}))
