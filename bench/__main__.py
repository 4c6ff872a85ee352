"""Times tilery beside PyTorch and NumPy. The ratio is the best peer's time over tilery's."""

import argparse
import dataclasses
import json
import os
import re
import sys
from pathlib import Path

import torch

from bench import first_call, peers, report, scaling
from bench.measure import Result, measure, streaming_rate
from bench.rows import ROWS, Row, swept

_PEERS = ["eager", "compiled", "numpy"]
_PROCESSORS = len(os.sched_getaffinity(0))


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "filters",
        nargs="*",
        type=re.compile,
        help="regular expressions; a row runs if any is found in its label, such as '^memory soft'",
    )
    parser.add_argument("--peers", nargs="*", choices=_PEERS, default=_PEERS)
    parser.add_argument("--json", type=Path, help="also write the results here, after each row")
    parser.add_argument(
        "--jobs", type=int, default=_PROCESSORS, help="processes that compile beforehand"
    )
    parser.add_argument("--seed", type=int, default=0, help="of the `sweep` rows")
    parser.add_argument("--list", action="store_true", help="print the labels and stop")
    return parser.parse_args()


def _obstacle(row: Row) -> str | None:
    if row.device == "cuda" and not torch.cuda.is_available():
        return "no GPU"
    missing = row.work.missing()
    return f"tilery has no {', '.join(missing)}" if missing else None


def _run(row: Row, peer_names: list[str]) -> Result:
    try:
        return measure(row, peer_names)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        return Result(row.label, fault=f"{type(error).__name__}: {error}")


def main() -> int:
    options = _parse()
    known = ROWS + swept(options.seed)

    def chosen(label: str) -> bool:
        return not options.filters or any(pattern.search(label) for pattern in options.filters)

    labels = list(filter(chosen, [*(row.label for row in known), "first-call", *scaling.LABELS]))
    if options.list or not labels:
        print("\n".join(labels) or "no row matches; --list shows the labels")
        return 0 if labels else 2
    skipped = {row.label: why for row in known if chosen(row.label) and (why := _obstacle(row))}
    rows = [row for row in known if chosen(row.label) and row.label not in skipped]
    if (jobs := min(options.jobs, len(rows))) > 1:
        peers.warm(rows, jobs, peer="compiled" in options.peers)

    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else None
    rate = streaming_rate() if any(row.device == "cuda" for row in rows) else None
    machine = {"gpu": gpu, "processors": _PROCESSORS, "torch": torch.__version__}
    print(machine, f"streaming at {rate / 1e6:.2f} TB/s" if rate else "")
    print(f"{'':8}{report.HEADING}")
    results: list[Result] = []
    first_calls: dict[str, dict[str, float]] = {}
    growths: dict[str, dict[str, float]] = {}

    def save() -> None:
        if options.json:
            table = [dataclasses.asdict(result) | {"ratio": result.ratio} for result in results]
            content = {"bytes_a_microsecond": rate, "rows": table, "skipped": skipped}
            content["first_call_milliseconds"] = first_calls
            content["growth_at_ten_times"] = growths
            options.json.write_text(json.dumps(machine | content, indent=1))

    for done, row in enumerate(rows, 1):
        results.append(_run(row, options.peers))
        text = report.line(results[-1], rate if row.device == "cuda" else None)
        print(f"{f'{done}/{len(rows)}':8}{text}", flush=True)
        save()
    if "first-call" in labels and gpu:
        first_calls.update(first_call.measure())
    elif "first-call" in labels:
        skipped["first-call"] = "no GPU"
    for label, device in scaling.LABELS.items():
        if label in labels and device == "cuda" and not gpu:
            skipped[label] = "no GPU"
        elif label in labels:
            growths.update(scaling.measure(device))
    save()
    for label, growth in growths.items():
        print(f"{label}: {growth['time']:.1f} times the time, {growth['memory']:.1f} the memory")
    for label, times in first_calls.items():
        print(
            f"first call of {label}: {times['cold']:.0f} ms, {times['from disk']:.1f} ms from disk"
        )
    for label, why in skipped.items():
        print(f"skipped {label}: {why}")
    print("\n".join(report.summary(results)))
    return 1 if any(result.fault for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
