"""The operator table as data, and the command `ops`."""

import argparse
import json
from typing import Any

from tilery import _signatures
from tilery._core import operators as _core

_TERMS = {
    "matmul": "size(out) * columns(a)",
    "linear": "size(out) * columns(x)",
    "grouped_matmul": "size(x) * columns(weights)",
    "quantized_linear": "size(out) * columns(x)",
    "scaled_matmul": "size(out) * columns(a)",
    "linear_cross_entropy": "size(x) * rows(weight)",
    **{f"conv{n}d": "size(out) * size(weight[0])" for n in (1, 2, 3)},
    **{f"conv_transpose{n}d": "size(x) * size(weight[0])" for n in (1, 2, 3)},
    "attention": "(size(q) + size(out)) * length(k)",
}
"""How many products each operator of the matrix family adds up."""


def _entry(row: _core.Operator) -> dict[str, Any]:
    arrays = [each.name for each in row.parameters if each.role in ("array", "arrays", "operand")]
    # A lookup reads only the entries that it returns.
    read = ["out" if name == "table" else name for name in arrays]
    largest = "out" if row.family in ("pointwise", "movement") else arrays[0]
    elements = _TERMS.get(row.name, f"size({largest})")
    return {
        "name": row.name,
        "family": row.family,
        "signature": _signatures.short_signature(row),
        "summary": row.summary,
        "dtypes": row.dtypes,
        "torch": f"torch.{row.torch}" if row.torch else None,
        "flops_per_element": row.flops,
        "flops": f"{row.flops} * {elements}",
        "bytes": " + ".join(f"bytes({name})" for name in [*read, "out"]),
    }


def manifest() -> list[dict[str, Any]]:
    return [_entry(row) for row in _core.table()]


def dtype_group(dtypes: list[str]) -> str:
    if "bool" in dtypes:
        return "all" if "float32" in dtypes else "bool, integers"
    if "int32" in dtypes:
        return "integers, floats" if "float32" in dtypes else "integers"
    return "floats" if "float8_e5m2" in dtypes else "floats but fp8"


def _listing() -> str:
    lines = []
    for entry in manifest():
        lines += [entry["signature"], f"    {entry['summary']}"]
        facts = [dtype_group(entry["dtypes"]), entry["torch"], entry["flops"], entry["bytes"]]
        labels = ["dtypes", "matches", "FLOPs", "moves"]
        pairs = zip(labels, facts, strict=True)
        lines.append("    " + "; ".join(f"{label}: {fact}" for label, fact in pairs if fact))
    return "\n".join(lines)


def _show(arguments: argparse.Namespace) -> None:
    print(json.dumps(manifest(), indent=2) if arguments.json else _listing())


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="as JSON")
    parser.set_defaults(run=_show)
