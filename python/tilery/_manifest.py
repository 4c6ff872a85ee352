"""The operator table as data, as the reference page's tables and as the type stub."""

import argparse
import itertools
import json
from typing import Any

from tilery import _signatures
from tilery._core import operators as _core

_TERMS = {
    "matmul": "size(out) * columns(a)",
    "linear": "size(out) * columns(x)",
    "conv2d": "size(out) * size(weight[0])",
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


def _dtype_group(dtypes: list[str]) -> str:
    if "bool" in dtypes:
        return "all" if "float32" in dtypes else "bool, integers"
    if "int32" in dtypes:
        return "integers, floats"
    return "floats" if "float8_e5m2" in dtypes else "floats but fp8"


def markdown() -> str:
    lines = []
    for family, entries in itertools.groupby(manifest(), lambda entry: entry["family"]):
        lines += [f"### {family.capitalize()}", ""]
        lines += ["| Operator | Gives | dtypes | Matches | FLOPs |", "|---|---|---|---|--:|"]
        for entry in entries:
            cells = [
                f"`{entry['signature']}`",
                entry["summary"].replace("*", r"\*"),
                _dtype_group(entry["dtypes"]),
                f"`{entry['torch']}`" if entry["torch"] else "",
                str(entry["flops_per_element"]),
            ]
            lines.append(f"| {' | '.join(cells)} |")
        lines.append("")
    return "\n".join(lines)


def stub() -> str:
    lines = [
        "# The operators' types. Made from the table by `python -m tilery ops --stub`.",
        "# ruff: noqa",
        "# fmt: off",
        "from collections.abc import Sequence",
        "from typing import TypeVar",
        "",
        'Array = TypeVar("Array")',
        "",
        f"__all__ = {json.dumps([row.name for row in _core.table()])}",
        "",
    ]
    for row in _core.table():
        lines += [_signatures.header(row), f'    """{_signatures.docstring(row)}"""']
    return "\n".join(lines) + "\n"


def _listing() -> str:
    lines = []
    for entry in manifest():
        lines += [entry["signature"], f"    {entry['summary']}"]
        facts = [_dtype_group(entry["dtypes"]), entry["torch"], entry["flops"], entry["bytes"]]
        labels = ["dtypes", "matches", "FLOPs", "moves"]
        pairs = zip(labels, facts, strict=True)
        lines.append("    " + "; ".join(f"{label}: {fact}" for label, fact in pairs if fact))
    return "\n".join(lines) + "\n"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    forms = parser.add_mutually_exclusive_group()
    for flag, text, form in [
        ("--json", "as JSON", lambda: json.dumps(manifest(), indent=2) + "\n"),
        ("--markdown", "as the tables in docs/operators.md", markdown),
        ("--stub", "as the type stub tilery/_operators.pyi", stub),
    ]:
        forms.add_argument(flag, dest="form", action="store_const", const=form, help=text)
    parser.set_defaults(run=lambda parsed: print((parsed.form or _listing)(), end=""))
