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


def chart(rows: list[Row], title: str, path: Path) -> None:
    rows = sorted(rows, key=lambda row: row["ratio"])
    figure = Figure(figsize=(8, 1 + 0.22 * len(rows)), layout="constrained")
    axes = figure.subplots()
    labels = [row["label"].partition(" ")[2].partition(",")[0] for row in rows]
    bars = axes.barh(labels, [row["ratio"] for row in rows], color="#4878a8")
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
    parser.add_argument("results", type=Path)
    parser.add_argument("--chart", type=Path, help="an SVG file for the `memory` rows")
    options = parser.parse_args()
    results = json.loads(options.results.read_text())
    if failed := [row["label"] for row in results["rows"] if not row["ratio"]]:
        parser.error(f"these rows failed or have no peer: {', '.join(failed)}")
    for group, found in itertools.groupby(results["rows"], _group):
        rows = list(found)
        print(f"{group}\n\n{table(rows, results['bytes_a_microsecond'])}\n")
        if group == "memory" and options.chart:
            chart(rows, results["gpu"], options.chart)


if __name__ == "__main__":
    main()
