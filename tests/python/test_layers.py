"""Includes run one way through the layers of docs/architecture.md."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Each may include those before it. `interface` is the compiled library's public headers.
HEADER_ONLY = ["core", "math", "layout", "transform", "tile", "kernels"]
COMPILED = ["interface", "runtime", "graph", "ops", "gradient", "plan", "cpu", "cuda", "exec"]
LAYERS = [*HEADER_ONLY, *COMPILED, "bindings"]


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
