"""Turns the benchmark's JSON into the tables and the chart of docs/performance.md."""

import argparse
import itertools
import json
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

Row = dict[str, Any]


def _group(row: Row) -> str:
    return str(row["label"].split()[0])


def table(rows: list[Row], rate: float | None) -> str:
    """Microseconds, in Markdown. The floor is left out where moving bytes is not the limit."""
    names = list(dict.fromkeys(name for row in rows for name in row["microseconds"]))
    floors = rate is not None and not _group(rows[0]).startswith(("cpu", "host"))
    heads = [*names, *["floor"] * floors, "ratio"]
    lines = [
        f"| Work | dtype | Shapes | {' | '.join(heads)} |",
        "|---" * 3 + "|--:" * len(heads) + "|",
    ]
    for row in rows:
        times = [row["microseconds"].get(name) for name in names]
        if floors:
            times.append(None if row["flops"] else row["bytes"] / rate)
        cells = ["" if time is None else f"{time:.1f}" for time in times]
        lines.append(f"| {' | '.join([*row['label'].split()[1:4], *cells])} | {row['ratio']:.2f} |")
    return "\n".join(lines)


def models_table(rows: list[Row]) -> str:
    """Milliseconds, with a column for each contender, and tilery's ratio."""
    names = list(dict.fromkeys(row["contender"] for row in rows))
    lines = [f"| Model | {' | '.join(names)} | ratio |", "|---" + "|--:" * (len(names) + 1) + "|"]
    for label, found in itertools.groupby(rows, lambda row: row["label"]):
        runs = {row["contender"]: row for row in found}
        cells = [f"{runs[name]['milliseconds']:.2f}" if name in runs else "" for name in names]
        lines.append(f"| {label} | {' | '.join(cells)} | {runs['tilery']['ratio']:.2f} |")
    return "\n".join(lines)


def chart(ratios: dict[str, float], title: str, path: Path) -> None:
    rows = sorted(ratios.items(), key=lambda row: row[1])
    figure = Figure(figsize=(8, 1 + 0.22 * len(rows)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(*zip(*rows, strict=True), color="#4878a8")
    axes.bar_label(bars, fmt="%.2f", padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(title=title, xlabel="speed over the best peer's")
    axes.margins(y=0.01)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "tilery"}):
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.publish", description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="of `bench`, or of `bench.models`")
    parser.add_argument(
        "--chart", type=Path, help="an SVG file for the `memory` rows or the models"
    )
    options = parser.parse_args()
    files = [json.loads(path.read_text()) for path in options.results]
    if models := [row for results in files for row in results.get("models", ())]:
        if wrong := [row["label"] for row in models if not row["is_right"]]:
            parser.error(f"these rows failed: {', '.join(wrong)}")
        print(models_table(models))
        ours = {row["label"]: row["ratio"] for row in models if row["contender"] == "tilery"}
        if options.chart:
            chart(ours, "Whole models", options.chart)
    for results in (results for results in files if "rows" in results):
        if failed := [row["label"] for row in results["rows"] if not row["ratio"]]:
            parser.error(f"these rows failed or have no peer: {', '.join(failed)}")
        for group, found in itertools.groupby(results["rows"], _group):
            rows = list(found)
            print(f"{group}\n\n{table(rows, results['bytes_a_microsecond'])}\n")
            ours = {row["label"].partition(" ")[2].partition(",")[0]: row["ratio"] for row in rows}
            if group == "memory" and options.chart:
                chart(ours, results["gpu"], options.chart)


if __name__ == "__main__":
    main()
