"""The ways to run a whole model, and one step of it. Each runs in a process of its own."""

import contextlib
import functools
import io
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

from bench.workloads import WORKLOADS, Workload, rewind


def _tilery() -> Any:
    # It is imported only here, so that the peers can run where it is not built.
    import tilery

    return tilery


def _patched(model: Any) -> Any:
    _tilery().nn.patch(model)
    return model


def _onnx_runtime(model: Any) -> Any:
    import onnxruntime

    sessions = []

    def forward(**inputs: torch.Tensor) -> list[torch.Tensor]:
        if not sessions:
            with contextlib.redirect_stdout(io.StringIO()):
                program = torch.onnx.export(model, kwargs=inputs, dynamo=True)
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = torch.get_num_threads()
            sessions.append(
                onnxruntime.InferenceSession(program.model_proto.SerializeToString(), options)
            )
        results = sessions[0].run(None, {name: x.numpy() for name, x in inputs.items()})
        return [torch.from_numpy(result) for result in results]

    return forward


_compiled = functools.partial(torch.compile, dynamic=False)
CONTENDERS: dict[str, Callable[[Any], Any]] = {
    "eager": lambda model: model,
    "tilery": functools.partial(_compiled, backend="tilery", options={"fallback": False}),
    "tilery-graphs": functools.partial(_compiled, backend="tilery", mode="reduce-overhead"),
    "fuse": lambda model: _tilery().fuse(model),
    "patch": _patched,
    "inductor": _compiled,
    "inductor-graphs": functools.partial(_compiled, mode="reduce-overhead"),
    "onnxruntime": _onnx_runtime,
}
PEERS = ("eager", "inductor", "inductor-graphs", "onnxruntime")


def can_run(contender: str, work: Workload) -> bool:
    if contender == "onnxruntime":
        return (work.device, work.dtype, work.trains) == ("cpu", torch.float32, False)
    return work.device == "cuda" or not contender.endswith("graphs")


@functools.cache
def _stepper(label: str, contender: str) -> Callable[[], tuple[float, torch.Tensor]]:
    """Each step gives its seconds, and its loss or the model's first result."""
    work = WORKLOADS[label]
    model, inputs = work.make()
    forward, on_gpu = CONTENDERS[contender](model), work.device == "cuda"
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

    return step


def first_call(label: str, contender: str) -> tuple[float, Any]:
    """Its seconds, and its result as an ndarray. The steps after it record any CUDA graphs."""
    step = _stepper(label, contender)
    seconds, result = step()
    result = result.to("cpu", torch.float64).numpy()
    for _ in range(3):
        step()
    torch.cuda.empty_cache()
    return seconds, result


def later_calls(label: str, contender: str, steps: int) -> tuple[float, float | None]:
    """The median of their milliseconds, and the most GiB that they hold on a GPU."""
    step, on_gpu = _stepper(label, contender), WORKLOADS[label].device == "cuda"
    for _ in range(3 if on_gpu else 1):
        step()
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    milliseconds = statistics.median(step()[0] for _ in range(steps)) * 1e3
    peak = torch.cuda.max_memory_allocated() / 2**30 if on_gpu else None
    torch.cuda.empty_cache()
    # Threads spin for a while after their work, and would slow the next contender.
    time.sleep(0.1)
    return milliseconds, peak
