"""Writes what is made from the operator table: the type stub, and the reference page's tables."""

import itertools
import json
from pathlib import Path

from tilery import _signatures
from tilery._core import operators
from tilery._manifest import dtype_group, manifest

ROOT = Path(__file__).parents[1]


def markdown() -> str:
    lines = []
    for family, entries in itertools.groupby(manifest(), lambda entry: entry["family"]):
        lines += [f"### {family.capitalize()}", ""]
        lines += ["| Operator | Gives | dtypes | Matches | FLOPs |", "|---|---|---|---|--:|"]
        for entry in entries:
            cells = [
                f"`{entry['signature']}`",
                entry["summary"].replace("*", r"\*"),
                dtype_group(entry["dtypes"]),
                f"`{entry['torch']}`" if entry["torch"] else "",
                str(entry["flops_per_element"]),
            ]
            lines.append(f"| {' | '.join(cells)} |")
        lines.append("")
    return "\n".join(lines)


def stub() -> str:
    lines = [
        "# The operators' types. Made from the table by scripts/describe_operators.py.",
        "# ruff: noqa",
        "# fmt: off",
        "from collections.abc import Sequence",
        "from typing import Any, TypeVar",
        "",
        'Array = TypeVar("Array")',
        "",
        f"__all__ = {json.dumps([row.name for row in operators.table()])}",
        "",
    ]
    for row in operators.table():
        lines += [_signatures.header(row), f'    """{_signatures.docstring(row)}"""']
    return "\n".join(lines) + "\n"


def texts() -> dict[Path, str]:
    page, tables = ROOT / "docs/operators.md", markdown()
    prose, _ = page.read_text().split(tables.partition("\n")[0] + "\n")
    return {ROOT / "python/tilery/_operators.pyi": stub(), page: prose + tables}


if __name__ == "__main__":
    for path, text in texts().items():
        path.write_text(text)
