"""Includes run one way through the layers of docs/architecture.md."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Each may include those before it. `interface` is the compiled library's public headers.
HEADER_ONLY = ["core", "math", "layout", "transform", "tile", "kernels", "fusion"]
CORE = ["interface", "runtime", "graph", "gradient", "plan", "cpu", "cuda"]
LAYERS = [*HEADER_ONLY, *CORE, "families", "ops", "exec", "bindings"]


def layer_of(name):
    """Of a header or a source, named as an #include would."""
    first, second = name.removesuffix(".hpp").split("/")[:2]
    if first != "tilery":
        return first
    return second if second in HEADER_ONLY else "interface"


def includes():
    for folder in ("include", "src", "python"):
        for path in (ROOT / folder).rglob("*.[ch]pp"):
            name = str(path.relative_to(ROOT / folder))
            pattern = r'^#include (?:<(?=tilery/)|")([\w/.]+)'
            yield from ((name, used) for used in re.findall(pattern, path.read_text(), re.M))


def test_no_layer_includes_a_later_one():
    pairs = list(includes())
    assert {layer_of(name) for name, _ in pairs} == set(LAYERS)
    rank = {layer: index for index, layer in enumerate(LAYERS)}
    assert not [pair for pair in pairs if rank[layer_of(pair[0])] < rank[layer_of(pair[1])]]


def test_the_back_ends_know_nothing_of_each_other():
    assert not [pair for pair in includes() if set(map(layer_of, pair)) == {"cpu", "cuda"}]


def test_the_graph_the_planner_and_the_executor_name_no_family():
    families = [folder.name for folder in (ROOT / "src/families").iterdir()]
    assert "matmul" in families
    # These layers sort their own lists, so that word counts only as the family's name.
    names = re.compile("|".join(families).replace("sort", "sort.?family|RowSort"), re.I)
    for layer in ("graph", "gradient", "plan", "exec"):
        paths = list((ROOT / "src" / layer).iterdir())
        assert paths
        assert not [path.name for path in paths if names.search(path.read_text())]
