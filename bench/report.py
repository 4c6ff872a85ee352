"""Writes the results as a table."""

import statistics
from collections.abc import Sequence

from bench.measure import Result

_CONTENDERS = ("tilery", "eager", "compiled", "numpy")
_WIDTH = 72
HEADING = f"{'microseconds':{_WIDTH}}" + "".join(
    f"{name:>10}" for name in (*_CONTENDERS, "floor", "ratio", "rate")
)


def _cell(value: float | None, digits: int = 1) -> str:
    return " " * 10 if value is None else f"{value:10.{digits}f}"


def line(result: Result, streaming_rate: float | None) -> str:
    if result.fault:
        return f"{result.label:{_WIDTH}}FAILED: {result.fault}"
    times = result.microseconds
    floor = result.bytes / streaming_rate if streaming_rate and result.bytes else None
    rate = ""
    if result.flops:
        rate = f"{_cell(result.flops / times['tilery'] / 1e6, 2)} TFLOP/s"
    elif result.bytes:
        rate = f"{_cell(result.bytes / times['tilery'] / 1e3)} GB/s"
    cells = [
        *(_cell(times.get(name)) for name in _CONTENDERS),
        _cell(floor),
        _cell(result.ratio, 2),
    ]
    peaks = ", ".join(f"{name} {peak >> 20} MiB" for name, peak in result.peak_bytes.items())
    return f"{result.label:{_WIDTH}}{''.join(cells)}{rate}  {peaks}".rstrip()


def summary(results: Sequence[Result]) -> list[str]:
    groups: dict[str, list[float]] = {}
    for result in results:
        if result.ratio:
            groups.setdefault(result.label.split()[0], []).append(result.ratio)
    return [
        f"{group}: {statistics.geometric_mean(ratios):.2f} of the best peer's speed "
        f"(geometric mean of {len(ratios)} rows; lowest {min(ratios):.2f})"
        for group, ratios in groups.items()
    ]
