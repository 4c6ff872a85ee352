"""How time and memory grow when a matrix has ten times the rows, or ten times the columns."""

import functools
from collections.abc import Iterator

import torch

import tilery as ty
from bench import timing
from bench.training import TRAINING_WORKS
from bench.works import WORKS

LABELS = {"scaling": "cuda", "cpu-scaling": "cpu"}
# Rows and columns of float32: 128 MiB, so that no cache serves the smaller size.
_BASES = {
    "gelu": (16384, 2048),
    "sum_all": (16384, 2048),
    "sum_cols": (16384, 2048),
    "argmax_rows": (16384, 2048),
    "softmax": (16384, 2048),
    "softmax_cols": (16384, 2048),
    "layer_norm": (16384, 2048),
    "cross_entropy": (4194304, 8),
}


def _costs(name: str, rows: int, cols: int, device: str) -> tuple[float, int]:
    """Microseconds, and the bytes of the result and the workspace."""
    inputs = [torch.randn(rows, cols, device=device)]
    if name == "layer_norm":
        inputs += torch.randn(2, cols, device=device)
    if name == "cross_entropy":
        inputs.append(torch.randint(cols, (rows,), device=device))
    function = (TRAINING_WORKS | WORKS)[name].tilery
    memory = function(*inputs).nbytes + ty.plan(ty.fuse(function), *inputs).workspace_bytes
    if device == "cuda":
        return timing.on_gpu({name: function}, [inputs])[name], memory
    return timing.on_cpu({name: functools.partial(function, *inputs)})[name], memory


def measure(device: str) -> Iterator[tuple[str, dict[str, float]]]:
    """The factors by which "time" and "memory" grow: 10 is linear."""
    for name, (rows, cols) in _BASES.items():
        time, memory = _costs(name, rows, cols, device)
        for shape in ((10 * rows, cols), (rows, 10 * cols)):
            later, more = _costs(name, *shape, device)
            label = f"{device} {name} {rows}x{cols} to {shape[0]}x{shape[1]}"
            yield label, {"time": later / time, "memory": more / memory}
