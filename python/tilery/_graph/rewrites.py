"""Rewrites that only renumber nodes."""

from collections.abc import Callable

from tilery._graph.graph import Graph, Node


def relocated(graph: Graph, start: int, *inputs: int) -> tuple[list[Node], list[int]]:
    """The graph's inner nodes and its results, if those began at `start` in a larger graph that has
    its inputs at the given positions.
    """
    inner = graph.nodes[len(inputs) :]
    place = dict(enumerate([*inputs, *range(start, start + len(inner))]))
    nodes = [(name, tuple(map(place.get, operands)), rest) for name, operands, rest in inner]  # type: ignore[arg-type]
    return nodes, [place[result] for result in graph.results]


def pruned(
    make: Callable[..., Graph],
    name: str,
    inputs: tuple[tuple[int, str, bool], ...],
    nodes: tuple[Node, ...],
    results: tuple[int, ...],
    kept_inputs: tuple[int, ...],
) -> tuple[Graph, list[int], tuple[int, ...]]:
    """Drops what the results do not need, and moves the inputs to the front. Each of `inputs` has
    its node, its name and whether it is a number. Gives the graph, the positions in `inputs` of
    those that stay, and the old position of each node.
    """
    needed: set[int | None] = {*results, *(inputs[position][0] for position in kept_inputs)}
    for index in reversed(range(len(nodes))):
        if index in needed:
            needed.update(nodes[index][1])
    kept = [position for position, (index, _, _) in enumerate(inputs) if index in needed]
    inner = [n for n, node in enumerate(nodes) if n in needed and node[0] != "input"]
    origins = (*(inputs[position][0] for position in kept), *inner)
    place: dict[int | None, int] = {index: new for new, index in enumerate(origins)}
    made: list[Node] = [("input", (), (position,)) for position in range(len(kept))]
    made += [(nodes[n][0], tuple(map(place.get, nodes[n][1])), nodes[n][2]) for n in inner]
    names = tuple(inputs[position][1] for position in kept)
    numbers = tuple(new for new, position in enumerate(kept) if inputs[position][2])
    return make(name, names, numbers, tuple(made), tuple(place[x] for x in results)), kept, origins
