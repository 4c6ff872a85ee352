"""The clocks. Contenders take turns, so that heat and other load fall on all of them alike."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

Function = Callable[..., Any]

_MOST_REPLAYED_MICROSECONDS = 20_000


def _medians(samplers: dict[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    samples = [[sample() for sample in samplers.values()] for _ in range(rounds + 1)][1:]
    return dict(zip(samplers, map(statistics.median, zip(*samples, strict=True)), strict=True))


def _gpu_microseconds(work: Callable[[], Any]) -> float:
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    work()
    stop.record()
    stop.synchronize()
    return float(start.elapsed_time(stop)) * 1e3


def on_gpu(functions: dict[str, Function], input_sets: Sequence[Sequence[Any]]) -> dict[str, float]:
    """Microseconds a call, in a CUDA graph of 8 calls or more that rotate through the inputs.

    A contender that needs more than 20 ms a call keeps the time of one warmed call. PyTorch's
    softmax down a million rows takes a second, and its replays would take minutes.
    """
    calls = len(input_sets) * -(-8 // len(input_sets))

    def sampler(function: Function) -> Callable[[], float]:
        function(*input_sets[0])
        # The lesser of two, since the first may wait for the allocator.
        once = min(_gpu_microseconds(lambda: function(*input_sets[0])) for _ in range(2))
        if once > _MOST_REPLAYED_MICROSECONDS:
            return lambda: once
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for call in range(calls):
                function(*input_sets[call % len(input_sets)])

        def sample() -> float:
            # The first replay keeps the GPU busy while the host queues the one that is timed.
            graph.replay()
            return _gpu_microseconds(graph.replay) / calls

        return sample

    return _medians({name: sampler(function) for name, function in functions.items()}, rounds=10)


def _await_idle_threads() -> None:
    """A contender's threads spin after its call, OpenBLAS's for about 0.1 s, and slow the next."""
    nap = 0.02
    for _ in range(50):
        used = time.process_time()
        time.sleep(nap)
        if time.process_time() - used < nap / 10:
            return


def on_cpu(calls: dict[str, Callable[[], Any]]) -> dict[str, float]:
    """Microseconds a call, its output's allocation and release included."""

    def sampler(call: Callable[[], Any]) -> Callable[[], float]:
        def sample() -> float:
            _await_idle_threads()
            call()
            times: list[float] = []
            while len(times) < 3 or sum(times) < 0.02:
                start = time.perf_counter()
                call()
                times.append(time.perf_counter() - start)
            return statistics.median(times) * 1e6

        return sample

    return _medians({name: sampler(call) for name, call in calls.items()}, rounds=5)


def on_host(functions: dict[str, Function], inputs: Sequence[torch.Tensor]) -> dict[str, float]:
    """Microseconds of host time a call, in batches too short to fill a GPU's queue."""
    calls = 200

    def sampler(function: Function) -> Callable[[], float]:
        def sample() -> float:
            if inputs[0].is_cuda:
                torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(calls):
                function(*inputs)
            return (time.perf_counter() - start) * 1e6 / calls

        return sample

    return _medians({name: sampler(function) for name, function in functions.items()}, rounds=25)
