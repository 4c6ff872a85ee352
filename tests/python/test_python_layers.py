"""Imports run one way through the Python layers of docs/architecture.md."""

import ast
import graphlib
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "python/tilery"
# Each may import those before it. Any other module of the package is part of `public`.
LAYERS = ["base", "_graph", "_trace", "_torch", "public", "nn"]
BASE = {"_core", "_foreign", "_versions", "_public", "_partition"}


def modules():
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        yield ".".join(parts).removesuffix(".__init__"), ast.parse(path.read_text())


MODULES = dict(modules())


def imported_by(node):
    """Imports inside functions count. Those that only a type checker follows do not."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        for alias in node.names:
            whole = f"{node.module}.{alias.name}"
            yield whole if whole in MODULES else node.module
    elif not (isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test)):
        for child in ast.iter_child_nodes(node):
            yield from imported_by(child)


IMPORTS = {name: set(imported_by(tree)) for name, tree in MODULES.items()}
OWN = {name: {x for x in used if x.split(".")[0] == "tilery"} for name, used in IMPORTS.items()}


def layer_of(module):
    part = [*module.split("."), ""][1]
    return "base" if part in BASE else part if part in LAYERS else "public"


def test_no_layer_imports_a_later_one():
    assert set(map(layer_of, MODULES)) == set(LAYERS)
    rank = {module: LAYERS.index(layer_of(module)) for module in {*OWN}.union(*OWN.values())}
    assert not [(name, x) for name, used in OWN.items() for x in used if rank[x] > rank[name]]


def test_no_modules_import_each_other_in_a_circle():
    assert {*graphlib.TopologicalSorter(OWN).static_order()} >= MODULES.keys()


def test_an_array_library_is_imported_only_by_its_own_layer():
    def packages(prefix):
        return {
            x.split(".")[0] for name in IMPORTS if name.startswith(prefix) for x in IMPORTS[name]
        }

    assert not {"torch", "numpy", "jax", "cupy"} & packages("tilery._graph")
    assert "torch" not in packages("tilery._trace")
